package facade

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
)

func (o Operator) confirmApproval(a approval) *Confirmation {
	b, requester := o.b, o.b.agentNamed(a.Agent)
	facts := []Fact{{"Agent", a.Agent + " (" + b.standing(a.Agent) + ")"}}
	for _, need := range a.Needs {
		facts = append(facts, Fact{"Asks to", need.Doc()})
	}
	if a.Args.ExperimentID != "" {
		facts = append(facts, Fact{"Experiment", b.experimentName(a.Scope, a.Args.ExperimentID)})
	}
	if bu, ok := b.bundles.Get(a.Args.BundleID); ok {
		facts = append(facts, Fact{"Bundle", fmt.Sprintf("%s, revision %d", bu.Name, bu.Revision)})
		if len(a.Args.Parameters) > 0 {
			facts = append(facts, Fact{"Declared", DescribeOffers(bu.Offers)})
		}
	}
	facts = append(facts, Fact{"Cost", fmt.Sprintf("%d trials", a.Trials)})
	arguments := jsontext.Value(tools.Encode(a.Args))
	_ = arguments.Indent(jsontext.WithIndent("  ")) // it is valid JSON
	return o.confirmation(&Confirmation{
		Verb: "approve", Done: "approved: " + a.Agent + " may make this call once, within an hour", Title: "Approve this call, once", Facts: facts,
		deed: deed{action: "approve", detail: a.Tool, agent: a.Agent, approvalID: a.ID, bundleID: a.Args.BundleID, experimentID: a.Args.ExperimentID},
		commit: func() error {
			b.mu.Lock()
			defer b.mu.Unlock()
			if err := b.checkUnchanged(requester); err != nil {
				return err
			}
			if !requester.paired() && b.policy().Pairing == policy.PairingAlways {
				return errors.New("the policy now refuses unpaired agents")
			}
			return b.answerApproval(a.ID, approved, "")
		},
	}, a.Tool+" "+string(arguments)+"\n")
}

func (b *Broker) approvalTitle(a approval) string {
	subject := a.Args.Name
	if bu, ok := b.bundles.Get(a.Args.BundleID); ok && subject == "" {
		subject = bu.Name
	}
	if a.Args.ExperimentID != "" {
		subject = b.experimentName(a.Scope, a.Args.ExperimentID)
	}
	if a.Trials > 0 {
		return fmt.Sprintf("%s, %d trials: %s", a.Tool, a.Trials, subject)
	}
	return a.Tool + " " + subject
}
