package resources_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/facade/tools"
)

func TestACallIsCheckedAgainAsItCommits(t *testing.T) {
	for tool, arguments := range map[string]string{
		resources.InspectResource: `{"resource_id":"thesis","what":"listing"}`,
		resources.StartJob:        `{"resource_id":"ls","action":"run"}`,
		resources.ProposeChange:   `{"resource_id":"thesis","action":"create","name":"a","reason":""}`,
	} {
		t.Run(tool, func(t *testing.T) {
			const ls = `ls: {command: [ls], in: thesis}`
			s := newScene(t, map[string]string{"sub/a": ""}, ls)
			duringNextPlan := s.Resources.Catalog.Interruptible()
			duringNextPlan(func() {
				s.Policy(func(p *policy.Policy) {
					p.Resources = policy.Resources{"thesis": {Folder: s.path("sub"), Changes: true}, "ls": p.Resources["ls"]}
				})
			})
			s.ada.Refused(tools.NotAvailable, tool, "%s", arguments)
			duringNextPlan(func() { s.Must(s.Gate.Agents.Revoke("ada")) })
			if _, failure := s.ada.Try(tool, "%s", arguments); failure == nil {
				t.Error("a revoked agent's call went ahead")
			}
			equal(t, "jobs and waiting items", len(s.Resources.Jobs.Recent(1))+len(s.Gate.Queue.Items()), 0)
		})
	}
}

func TestOfAgentsThatStartAtOnceOneGetsTheResource(t *testing.T) {
	s := newScene(t, nil, `nap: {command: [sleep, 600]}`)
	var started atomic.Int32
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			if _, failure := s.Agent(fmt.Sprint("agent", i)).Try(resources.StartJob, ofRun, "nap"); failure == nil {
				started.Add(1)
			}
		})
	}
	group.Wait()
	equal(t, "the jobs", started.Load(), 1)
}
