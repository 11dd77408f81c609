package facade

import (
	"context"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/panics"
)

// callLimit keeps every call under the 45 s that the least patient client allows.
const callLimit = 44 * time.Second

// maxWait leaves time for the one request that follows a wait.
const maxWait = callLimit - 3*time.Second

// Agents is the handle that transports get. It can make tool calls, and nothing else.
type Agents struct{ b *Broker }

// Agents returns the transports' handle.
func (b *Broker) Agents() Agents { return Agents{b} }

// call is one tool call on its way through the broker.
type call struct {
	who     tools.Identity
	agent   agent
	tool    *tools.Tool
	args    tools.Args
	backend *backend // fixed for the call, whatever login or logout happens meanwhile
	record  audit.Record
	queued  bool // it put an approval in the queue, so its record is never summarised
}

// proven reports whether the caller showed a key or a bearer, and not just a name.
func (c *call) proven() bool { return c.who.Name == "" || c.agent.paired() }

func (c *call) wait() time.Duration {
	return min(time.Duration(c.args.WaitSeconds)*time.Second, maxWait)
}

// reads and mutations hold each tool's handler. A read returns its reply; a
// mutation only plans, and mutate carries the plan out.
var (
	reads = map[string]func(*Broker, context.Context, *call) ([]byte, error){
		tools.GetAccess:       (*Broker).getAccess,
		tools.ListBundles:     (*Broker).listBundles,
		tools.ListActivity:    (*Broker).listActivity,
		tools.ListExperiments: (*Broker).listExperiments,
		tools.GetExperiment:   (*Broker).getExperiment,
		tools.ReadArtifact:    (*Broker).readArtifact,
	}
	mutations = map[string]func(*Broker, context.Context, *call, *plan) error{
		tools.UploadBundle:     (*Broker).planUpload,
		tools.SubmitExperiment: (*Broker).planSubmit,
		tools.StartExperiment:  (*Broker).planStart,
		tools.UpdateExperiment: (*Broker).planUpdate,
		tools.CancelExperiment: (*Broker).planCancel,
		tools.DeleteExperiment: (*Broker).planDelete,
		tools.RequestArtifact:  (*Broker).planRequest,
	}
)

// Call is the one road that every tool call takes: identify, validate,
// authorize, record the intent, make one request, project or seal, and record the outcome.
func (a Agents) Call(ctx context.Context, who tools.Identity, tool string, arguments []byte) ([]byte, *tools.Failure) {
	b := a.b
	if !b.enter() {
		return nil, errClosing
	}
	defer b.work.Done()
	c := &call{who: who, tool: tools.Find(tool), backend: b.backend.Load()}
	if err := panics.Catch(func() error { return b.admit(c, arguments) }); err != nil {
		return b.conclude(c, nil, err)
	}
	if !c.tool.ReadOnly {
		return b.mutate(ctx, c)
	}
	if c.tool.Route != "" || c.args.WaitSeconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(glados.WithAgent(ctx, c.agent.Name), callLimit)
		defer cancel()
		defer context.AfterFunc(b.ctx, cancel)()
	}
	reply, err := panics.CatchResult(func() ([]byte, error) { return reads[tool](b, ctx, c) })
	return b.conclude(c, reply, err)
}

// admit identifies the caller and validates the call.
func (b *Broker) admit(c *call, arguments []byte) error {
	c.record = audit.Record{Agent: unknownName, Action: "unknown_tool"}
	if c.tool != nil {
		c.record.Action = c.tool.Name
	}
	var failure *tools.Failure
	c.agent, failure = b.identify(c.who)
	c.record.Agent = c.agent.Name
	switch {
	case failure != nil:
		return failure
	case !b.rules.Load().throttle.Allow(b.now(), c.agent.Name, c.proven()):
		return errTooFast
	case c.tool == nil:
		return errNoTool
	case b.damaged() && c.tool.Name != tools.GetAccess:
		return errDamaged
	}
	b.live.seen(c.agent.Name, c.tool.Name, b.now())
	c.args, failure = c.tool.Parse(arguments)
	if failure != nil {
		return failure
	}
	c.record.ExperimentID = c.args.ExperimentID
	return nil
}

// readmit is for a call that has waited: what the operator did meanwhile holds for it too.
func (b *Broker) readmit(c *call) error {
	a, failure := b.identify(c.who)
	switch {
	case failure != nil:
		return failure
	case b.damaged():
		return errDamaged
	}
	c.agent = a
	return nil
}

// conclude records a call's outcome, and turns its error into the only form that an agent may read.
func (b *Broker) conclude(c *call, reply []byte, err error) ([]byte, *tools.Failure) {
	if err == nil && len(reply) > tools.MaxReply {
		err = errOversized
	}
	var failure *tools.Failure
	c.record.Result = audit.Success
	if err != nil {
		failure, reply = c.backend.explain(err), nil
		c.record.Result, c.record.Error, c.record.Detail = audit.Failure, string(failure.Code), cause(err)
	}
	switch hasIntent := c.record.EventID != ""; {
	case hasIntent:
		b.recordOutcome(c.record)
	case failure != nil && !c.queued:
		b.refusals.note(c.record)
	default:
		b.log.Note(c.record)
	}
	return reply, failure
}

// Admit reports whether a bearer is valid now, and records it if not.
func (a Agents) Admit(who tools.Identity) bool {
	if _, known := a.b.bearer(who.Bearer); known {
		return true
	}
	a.Refuse("", "unknown bearer")
	return false
}

// Refuse records a connection or request that a transport turned away.
func (a Agents) Refuse(name, reason string) {
	a.b.refusals.note(audit.Record{Agent: recordedName(name), Action: "connect", Result: audit.Failure, Error: string(tools.Denied), Detail: reason})
}
