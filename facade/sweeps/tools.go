package sweeps

import (
	"glados-agent/facade"
	"glados-agent/facade/tools"
)

// The tools' names.
const (
	ListBundles      = "list_bundles"
	UploadBundle     = "upload_bundle"
	SubmitExperiment = "submit_experiment"
	StartExperiment  = "start_experiment"
	ListExperiments  = "list_experiments"
	GetExperiment    = "get_experiment"
	UpdateExperiment = "update_experiment"
	CancelExperiment = "cancel_experiment"
	DeleteExperiment = "delete_experiment"
	RequestArtifact  = "request_artifact"
)

// Instructions implements facade.Module.
func (*Module) Instructions() string {
	return `Runs experiments for a person, the operator, who watches from a console. You cannot open or run their
programs yourself: use these tools, and begin by calling list_bundles.
You see results only when the operator releases them, so ask once: to tune, submit ONE experiment with method bayes over
the whole space, not a series of small grids. The order: list_bundles, upload_bundle (once per revision),
submit_experiment, start_experiment, request_artifact, then read_artifact with wait_seconds until the operator
releases or denies it. The operator may release only a part, so say in "reason" what you need. get_experiment shows
progress, but not whether trials passed. After a break, list_activity shows where you were. Errors read "code: what to do next".`
}

// Tools implements facade.Module.
func (m *Module) Tools() []facade.Handler {
	return []facade.Handler{
		facade.Read(tools.Tool{
			Name: ListBundles, Title: "List bundles",
			Description: "List the programs that the operator has staged, each with the parameters that you may sweep. Start here.",
		}, m.Bundles.page),
		facade.Handle(tools.Tool{
			Name: UploadBundle, Title: "Upload a bundle", Route: "uploadFile", Idempotent: true,
			Description: "Send a staged bundle to the server. Needed before submit_experiment whenever list_bundles says uploaded is false.",
		}, m.Bundles.upload),
		facade.Handle(tools.Tool{
			Name: SubmitExperiment, Title: "Submit an experiment", Route: "submitExp", Idempotent: true,
			Description: "Create an experiment from an uploaded bundle. To find the best values, submit one experiment with method bayes and enough trials: " +
				"it learns from each trial, so you need no results in between. Next call start_experiment. " +
				"The same request_id, or with none the same arguments within ten minutes, returns the first experiment.",
		}, m.launcher.submit),
		facade.Handle(tools.Tool{
			Name: StartExperiment, Title: "Start an experiment", Route: "start", Idempotent: true,
			Description: "Run an experiment that you submitted. It is started at most once, so repeating the call is safe. Next call request_artifact for its results.",
		}, m.launcher.start),
		facade.Read(tools.Tool{
			Name: ListExperiments, Title: "List experiments", Route: "queryExp",
			Description: "List the operator's experiments with their status and progress, optionally only those with exactly this name.",
		}, m.Experiments.page),
		facade.Read(tools.Tool{
			Name: GetExperiment, Title: "Get an experiment", Route: "queryExp",
			Description: "Get one experiment's status and progress. With wait_seconds it first waits for the experiment to end: prefer that to polling. " +
				"COMPLETED does not say that its trials passed; the results do.",
		}, m.Experiments.show),
		facade.Handle(tools.Tool{
			Name: UpdateExperiment, Title: "Rename or retag an experiment", Route: "updateExp", Idempotent: true,
			Description: "Change an experiment's name, its tags or both. Stock GLADOS does not support it.",
		}, m.Experiments.planUpdate),
		facade.Handle(tools.Tool{
			Name: CancelExperiment, Title: "Cancel an experiment", Route: "cancelExp", Destructive: true, Idempotent: true,
			Description: "Stop an experiment for good. Stock GLADOS does not support it.",
		}, m.Experiments.planCancel),
		facade.Handle(tools.Tool{
			Name: DeleteExperiment, Title: "Delete an experiment", Route: "deleteExp", Destructive: true, Idempotent: true,
			Description: "Delete an experiment that is not running, with its outputs. Needs the operator's approval. Stock GLADOS does not support it.",
		}, m.Experiments.planDelete),
		facade.Handle(tools.Tool{
			Name: RequestArtifact, Title: "Request an artifact", Route: "downloadResult, downloadLogs or downloadZip", Idempotent: true,
			Description: "Ask the operator for a started experiment's results, logs or archive. You need not wait for its end. " +
				"You get only an id; the content is held for review. Then call read_artifact.",
		}, m.request),
	}
}
