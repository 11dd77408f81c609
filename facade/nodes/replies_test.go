package nodes_test

import (
	"context"
	"strings"
	"testing"

	"glados-agent/facade/gateway"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/rig"
)

// puppet is a node's broker that answers what it is given, and tells what it was sent.
type puppet struct {
	gateway.Caller
	answers chan string
	sent    chan string
}

func (puppet) Standing(tools.Identity) tools.Standing { return tools.Standing{Paired: true} }
func (puppet) Forget(tools.Identity) *tools.Failure   { return nil }

func (p puppet) Call(ctx context.Context, _ tools.Identity, _ string, arguments []byte) ([]byte, *tools.Failure) {
	p.sent <- string(arguments)
	select {
	case answer := <-p.answers:
		if code, refuses := strings.CutPrefix(answer, "!"); refuses {
			return nil, tools.Fail(tools.Code(code), "CANARY")
		}
		return []byte(answer), nil
	case <-ctx.Done():
		return nil, tools.ErrInternal // the connection has closed, so this is not sent
	}
}

func withPuppet(t *testing.T) (*pair, puppet) {
	p := newPair(t)
	node := puppet{p.node.Gate.Calls, make(chan string, 1), make(chan string, 1)}
	p.serve(node)
	p.add()
	return p, node
}

func TestANodesRepliesAreCutToWhatTheToolAllows(t *testing.T) {
	p, node := withPuppet(t)
	const id, otherID = `"aaaaaaaaaaaaaaaaaaaaaaaa"`, `"bbbbbbbbbbbbbbbbbbbbbbbb"`
	const experiment, artifact = `"experiment_id":` + id, `"artifact_id":"a"`
	a := p.laptop.Agent("claude")
	for _, c := range []struct{ tool, arguments, answer, want string }{
		{sweeps.GetExperiment, experiment, `{"id":` + id + `,"status":"RUNNING","loss":0.1,"Name":"CANARY"}`, `{"id":` + id + `,"status":"RUNNING"}`},
		{sweeps.GetExperiment, experiment, `{"id":` + id + `,"status":"FAILED","started_on":"CANARY","tags":["\u0061",{}]}`, `{"id":` + id + `,"tags":["a"]}`},
		{sweeps.GetExperiment, experiment, `{"id":` + id + `,"name":"` + strings.Repeat("CANARY", 300) + `"}`, `{"id":` + id + `}`},
		{sweeps.GetExperiment, experiment, `{"id":` + otherID + `}`, "unavailable"},
		{sweeps.GetExperiment, experiment, `{"id":` + id + `,"id":` + id + `}`, "unavailable"},
		{sweeps.GetExperiment, experiment, `{"id":` + id + `}` + strings.Repeat(" ", tools.MaxReply), "unavailable"},
		{sweeps.GetExperiment, experiment, strings.Repeat("[", 7000), "unavailable"},
		{sweeps.GetExperiment, experiment, `null`, "unavailable"},
		{sweeps.GetExperiment, experiment, "{\"id\":" + id + ",\"name\":\"\xff\"}", "unavailable"},
		{sweeps.ListExperiments, `"name":"n"`, `{"experiments":[{"id":"CANARY"},{"id":` + id + `}],"next_cursor":"CANARY CANARY"}`, `{"experiments":[{"id":` + id + `}]}`},
		{tools.ReadArtifact, artifact, `{` + artifact + `,"state":"held","content":"CANARY","view":"CANARY"}`, `{` + artifact + `,"state":"held"}`},
		{tools.ReadArtifact, artifact, `{` + artifact + `,"state":"CANARY"}`, "unavailable"},
		{tools.ReadArtifact, artifact, `{` + artifact + `,"state":"released","content":"a\n"}`, `{` + artifact + `,"state":"released","content":"a\n"}`},
		{sweeps.RequestArtifact, experiment + `,"kind":"logs"`, `{"artifact_id":"CANARY","state":"held"}`, "outcome_unknown"},
		{sweeps.StartExperiment, experiment, `{}`, "outcome_unknown"},
		{sweeps.StartExperiment, experiment, `!CANARY`, "outcome_unknown"},
		{sweeps.StartExperiment, experiment, `!over_budget`, "over_budget"},
		{sweeps.GetExperiment, experiment, `!CANARY`, "unavailable"},
	} {
		node.answers <- c.answer
		reply, failure := a.Try(c.tool, `{"node":"lab",%s}`, c.arguments)
		got := string(reply.JSON)
		if failure != nil {
			got = string(failure.Code)
		}
		if <-node.sent; got != c.want {
			t.Errorf("%s: %.80s gives %s, want %s", c.tool, c.answer, got, c.want)
		}
	}
	for _, tool := range rig.Catalog.Tools {
		if !strings.Contains(string(tool.InputSchema), `"node":`) {
			t.Errorf("%s does not take node", tool.Name)
		}
	}
	if logged := string(tools.Encode(p.laptop.Gate.Recent(100))); strings.Contains(a.Transcript()+logged, "CANARY") {
		t.Errorf("the node's words got through:\n%s\n%s", a.Transcript(), logged)
	}
}

func TestArgumentsReachTheNodeUnchanged(t *testing.T) {
	p, node := withPuppet(t)
	const parameters = `"parameters":[{"name":"x","min":0.10,"max":9007199254740993,"step":1E-05}]`
	node.answers <- "!denied"
	p.laptop.Agent("claude").Refused(tools.Denied, sweeps.SubmitExperiment, `{"\u006eode":"lab","bundle_id":"b","name":"n",%s}`, parameters)
	if sent := <-node.sent; !strings.Contains(sent, parameters) || strings.Contains(sent, "lab") {
		t.Errorf("the node was sent %s", sent)
	}
}

func TestAMutationThatTheNodesBrokerDropsIsUnknown(t *testing.T) {
	p, node := withPuppet(t)
	closed := make(chan error, 1)
	go func() {
		<-node.sent
		closed <- p.socket.Close()
	}()
	p.laptop.Agent("claude").Refused(tools.OutcomeUnknown, sweeps.UploadBundle, `{"node":"lab","bundle_id":"b"}`)
	p.node.Must(<-closed)
}
