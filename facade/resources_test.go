package facade_test

import (
	"fmt"

	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
)

// sampleForResources is sample for the tools of the resources module. It is empty for any other.
func (s *scene) sampleForResources(tool string) string {
	const run = `{"resource_id":"nap","action":"run","request_id":"sample"}`
	switch tool {
	case resources.InspectResource:
		return fmt.Sprintf(`{"resource_id":%q,"what":"listing"}`, s.bundle)
	case resources.ProposeChange:
		return fmt.Sprintf(`{"resource_id":%q,"action":"create","name":"notes.txt","reason":"a sample"}`, s.bundle)
	case resources.StartJob, resources.GetJob, resources.CancelJob:
		s.Policy(func(p *policy.Policy) { p.Resources = policy.Resources{"nap": {Command: []string{"sleep", "600"}}} })
		if tool == resources.StartJob {
			return run
		}
		return fmt.Sprintf(`{"job_id":%q}`, s.ada.Call(resources.StartJob, run).JobID)
	}
	return ""
}
