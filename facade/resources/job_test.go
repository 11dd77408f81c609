package resources_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
	"glados-agent/internal/tree"
	"glados-agent/keys"
)

const ofRun = `{"resource_id":%q,"action":"run"}`

func (s *scene) start(name string) rig.Reply {
	s.Helper()
	return s.ada.Call(resources.StartJob, ofRun, name)
}

func (s *scene) output(job rig.Reply) string { return s.give(job.ArtifactID, view.Spec{}) }

func (s *scene) status(job rig.Reply) string {
	return s.ada.Call(resources.GetJob, `{"job_id":%q}`, job.JobID).Status
}

// gated names a command that ends once the file "go" is written.
func (s *scene) gated(name string) string {
	return fmt.Sprintf(`%s: {command: [sh, -c, 'until test -e "$0"; do sleep 0.05; done', %q], in: thesis}`, name, s.path("go"))
}

// afterAMoment moves the clock to where the job's next fixed moment is ten minutes away.
func (s *scene) afterAMoment(job rig.Reply) {
	for _, j := range s.Resources.Jobs.Recent(10) {
		if j.ID == job.JobID {
			s.Advance(engine.NextMoment(j.Started, j.Started.Add(time.Hour)).Sub(j.Started))
		}
	}
}

func TestACommandGetsItsValuesUnchanged(t *testing.T) {
	s := newScene(t, map[string]string{"eval.py": "import os, sys, util\nprint(sys.argv[1:], util.x, os.environ['KEY'])\nsys.exit(3)\n", "util.py": "x = 7\n", ".env": ""},
		`eval: {command: [python3, eval.py, "--split=${split}", "${rate}"], in: thesis, secrets: [KEY], parameters: {split: [val, "a b; $(c)"], rate: {min: 0, max: 0.5}}}`)
	s.Must(s.Gate.Secrets.Set("KEY", keys.NewSecret("hunter22")))
	const call = `{"resource_id":"eval","action":"run","parameters":[%s]}`
	const split, rate = `{"name":"split","value":"a b; $(c)"}`, `{"name":"rate","value":0.10}`
	for _, parameters := range []string{
		"", split, split + "," + split + "," + rate, split + "," + rate + `,{"name":"more","value":"1"}`,
		rate + `,{"name":"split","value":"train"}`, split + `,{"name":"rate","value":"0.6"}`,
	} {
		s.ada.Refused(tools.InvalidArgument, resources.StartJob, call, parameters)
	}
	s.ada.Refused(tools.InvalidArgument, resources.StartJob, `{"resource_id":"eval","action":"stop","parameters":[%s,%s]}`, split, rate)
	s.ada.Refused(tools.InvalidArgument, resources.StartJob, ofRun, "thesis")
	job := s.ada.Call(resources.StartJob, call, split+","+rate)
	equal(t, "for the operator", s.Await(job.ArtifactID).Detail, "exit code 3")
	equal(t, "the output", s.output(job), "['--split=a b; $(c)', '0.10'] 7 ********\n[exit code 3]\n")
}

func TestACommandOnlyReadsItsFolder(t *testing.T) {
	if box := sandbox.Describe(); !box.Landlock || !box.Network {
		t.Skip("this kernel has no full sandbox")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	s := newScene(t, map[string]string{"a": "shown-a\n", "plain/b": "shown-b\n", "sub/c": "shown-c\n", ".env": "SECRET", "sub/key": privateKey + "SECRET", "venv/passphrase": "SECRET",
		".env~": "SECRET", "key~": privateKey + "SECRET", "caf\xe9/.env": "SECRET", "two\nlines": privateKey + "SECRET", ".ssh/config": "SECRET",
		"app/pyvenv.cfg": "", "app/.env": "SECRET", "app/lib/cacert.pem": "shown-d\n"})
	s.Must(s.Dir.ProtectConsole(nil, []string{s.path("venv/passphrase")}))
	script := fmt.Sprintf(`cat a plain/b sub/c app/lib/cacert.pem app/.env .env venv/passphrase sub/key %[1]s/.env %[1]s/sub/key plain/../.env %[2]s *~ .env~ caf*/.env two* .ssh/config; mv sub moved; cat moved/key; touch .env; rm .env; cat .env ../work/.env; echo x > a; echo x > plain/b; echo x > new; echo x > %[1]s/a`, s.dir, s.Dir.Vault())
	dial := fmt.Sprintf(`import socket; socket.create_connection(("127.0.0.1", %d))`, listener.Addr().(*net.TCPAddr).Port)
	s.name(fmt.Sprintf(`look: {command: [sh, -c, %q], in: thesis}`, script), fmt.Sprintf(`blind: {command: [cat, %q]}`, s.path("a")),
		fmt.Sprintf(`offline: {command: [python3, -c, %q]}`, dial), fmt.Sprintf(`online: {command: [python3, -c, %q], network: true}`, dial))
	out := s.output(s.start("look"))
	contains(t, out, "shown-a\nshown-b\nshown-c\nshown-d\n")
	lacks(t, out, "SECRET")
	lacks(t, out, "age-encryption")
	equal(t, "the folder", s.content("a")+s.content("plain/b")+s.content("new"), "shown-a\nshown-b\n"+absent)
	lacks(t, s.output(s.start("blind")), "shown")
	contains(t, s.output(s.start("offline")), "[exit code 1]")
	contains(t, s.output(s.start("online")), "[exit code 0]")
}

func TestWhatLiesBesideASecretIsNotCopied(t *testing.T) {
	s := newScene(t, map[string]string{"0": "", ".env": "SECRET"}, `count: {command: [sh, -c, "ls -A | wc -l"], in: thesis}`, `mounts: {command: [cat, /proc/self/mounts], in: thesis}`)
	if !strings.Contains(s.output(s.start("mounts")), "overlay "+s.dir) {
		t.Skip("the sandbox has no overlay here")
	}
	for n := range 6000 {
		s.Must(os.Link(s.path("0"), s.path(fmt.Sprint(n+1))))
	}
	equal(t, "the entries", s.output(s.start("count")), "6001\n[exit code 0]\n")
}

func TestACommandNeverFindsTheHomeInItsFolder(t *testing.T) {
	if !sandbox.Describe().Landlock {
		t.Skip("this kernel has no Landlock")
	}
	s := newScene(t, nil)
	home := tree.Trace(string(s.Dir)).Real
	s.Must(os.WriteFile(filepath.Dir(home)+"/notes", []byte("shown\n"), 0o600))
	s.name(fmt.Sprintf("around: {folder: %q}", filepath.Dir(home)), fmt.Sprintf("look: {command: [cat, notes, %s/vault.age, %q], in: around}", filepath.Base(home), s.Dir.Vault()))
	out := s.output(s.start("look"))
	contains(t, out, "shown\n")
	contains(t, out, "Permission denied")
	lacks(t, out, "glados-agent vault")
	lacks(t, out, "age-encryption")
}

func TestHowAJobEndedHasNoInfluenceBeforeARelease(t *testing.T) {
	s := newScene(t, nil, `passes: {command: ["true"]}`, `fails: {command: ["false"]}`, `missing: {command: [no-such-program]}`,
		`slow: {command: [sleep, 600], timeout: 1}`, `floods: {command: [head, -c, 17M, /dev/zero]}`, `unkeyed: {command: ["true"], secrets: [NONE]}`)
	jobs := map[string]rig.Reply{}
	for name, end := range map[string]string{"passes": "", "fails": "exit code 1", "missing": "exit code 127", "slow": "timed out", "floods": "more than 16 MiB", "unkeyed": "no secret NONE"} {
		jobs[end] = s.start(name)
	}
	for end, job := range jobs {
		contains(t, s.Await(job.ArtifactID).Detail, end)
	}
	s.Advance(time.Hour)
	for end, job := range jobs {
		seen := anonymous(job) + s.status(job) + anonymous(s.ada.Call(tools.ReadArtifact, `{"artifact_id":%q}`, job.ArtifactID))
		equal(t, end, seen, `{"job_id":"ID","artifact_id":"ID"}COMPLETED{"artifact_id":"ID","state":"held"}`)
	}
	lacks(t, s.Gate.Recent(500), "exit code")
}

func TestAnEndIsShownOnlyAtAFixedMoment(t *testing.T) {
	s := newScene(t, nil)
	s.name(s.gated("slow"))
	job := s.start("slow")
	s.afterAMoment(job)
	s.write("go", "")
	s.Await(job.ArtifactID)
	equal(t, "once it has really ended", s.status(job), "RUNNING")
	s.Agent("bob").Refused(tools.NotAvailable, resources.StartJob, ofRun, "slow")
	equal(t, "a repeat", s.start("slow").JobID, job.JobID)
	equal(t, "a cancellation", s.ada.Call(resources.CancelJob, `{"job_id":%q}`, job.JobID).Status, "CANCELLED")
}

func TestARestartTellsNothingThatWasNotShown(t *testing.T) {
	s := newScene(t, nil)
	s.name(`shown: {command: ["true"]}`, s.gated("ended"), `runs: {command: [sleep, 600]}`)
	shown, ended, runs := s.start("shown"), s.start("ended"), s.start("runs")
	s.Await(shown.ArtifactID)
	s.afterAMoment(ended)
	s.write("go", "")
	s.Await(ended.ArtifactID)
	s.Restart()
	for range 2 {
		equal(t, "the statuses", s.status(shown)+" "+s.status(ended)+" "+s.status(runs), "COMPLETED UNKNOWN UNKNOWN")
		s.Advance(time.Hour)
		s.Restart()
	}
	equal(t, "the output", s.output(ended), "[exit code 0]\n")
}

func TestAJobRunsOnceAndHoldsItsResource(t *testing.T) {
	s := newScene(t, nil, `nap: {command: [sleep, 600]}`, `other: {command: ["true"]}`)
	const withID = `{"resource_id":%q,"action":"run","request_id":%q}`
	job := s.ada.Call(resources.StartJob, withID, "nap", "one")
	s.ada.Refused(tools.InvalidArgument, resources.StartJob, withID, "other", "one")
	s.ada.Refused(tools.NotAvailable, resources.StartJob, withID, "nap", "two")
	for _, tool := range []string{resources.GetJob, resources.CancelJob} {
		s.Agent("bob").Refused(tools.NotFound, tool, `{"job_id":%q}`, job.JobID)
	}
	s.Restart()
	equal(t, "a repeat", string(s.ada.Call(resources.StartJob, withID, "nap", "one").JSON), string(job.JSON))
	equal(t, "after the broker stopped", fmt.Sprint(s.status(job), len(s.Resources.Jobs.Running())), "UNKNOWN0")
	contains(t, s.output(job), "the outcome is unknown")

	job = s.ada.Call(resources.StartJob, withID, "nap", "two")
	s.ada.Call(resources.CancelJob, `{"job_id":%q}`, job.JobID)
	equal(t, "a cancelled one", s.output(job), "[cancelled]\n")
}

func TestAJobEndsWithItsPermission(t *testing.T) {
	for name, end := range map[string]func(*scene, string){
		"cancelled": func(s *scene, id string) { s.Must(s.Resources.Jobs.Cancel(id)) },
		"revoked":   func(s *scene, _ string) { s.Must(s.Gate.Agents.Revoke("ada")) },
		"redefined": func(s *scene, _ string) { s.name(`nap: {command: [sleep, 601]}`) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, nil, `nap: {command: [sleep, 600]}`)
			end(s, s.start("nap").JobID)
			testkit.Eventually(t, "the job's end", func() bool { return len(s.Resources.Jobs.Running()) == 0 })
			equal(t, "cancelled", s.Resources.Jobs.Recent(1)[0].Cancelled, true)
		})
	}
}

func TestJobsCountAsUnreviewed(t *testing.T) {
	s := newScene(t, nil, `a: {command: ["true"]}`, `b: {command: ["true"]}`)
	s.Policy(func(p *policy.Policy) { p.Limits.UnreviewedExperiments = 1 })
	job := s.start("a")
	s.ada.Refused(tools.ApprovalRequired, resources.StartJob, ofRun, "b")
	s.output(job)
	s.start("b")
}

// The project's socket is one that the test names, and never makes. The daemons' tests have real ones.
func TestAnActionNeedsAnApprovalOrAGrantForThatResource(t *testing.T) {
	t.Setenv("DOCKER_HOST", "unix://"+t.TempDir()+"/docker.sock")
	t.Run("scene", func(t *testing.T) {
		named := []string{`db: {compose: db, actions: [restart, stop]}`, `alias: {compose: db, actions: [restart]}`, `web: {compose: web, actions: [restart]}`}
		s := newScene(t, nil, named...)
		const restart = `{"resource_id":%q,"action":"restart"}`
		refused := func(agent *rig.Agent, name string) {
			t.Helper()
			agent.Refused(tools.ApprovalRequired, resources.StartJob, restart, name)
		}
		allowed := func() {
			t.Helper()
			job := s.ada.Call(resources.StartJob, restart, "db")
			contains(t, s.Await(job.ArtifactID).Detail, "there is no Docker socket")
			s.Advance(time.Minute)
		}
		grant := func() { s.Confirm(s.Resources.Catalog.Grant("ada", "db", time.Hour)) }
		s.ada.Refused(tools.InvalidArgument, resources.StartJob, `{"resource_id":"db","action":"start"}`)
		s.Must(s.Gate.Agents.Grant("ada", policy.Capabilities, time.Hour, keys.NewSecret(testkit.Passphrase)))
		refused(s.ada, "db")
		s.Confirm(s.Gate.Queue.Open(s.Item(facade.ApprovalItem).ID))
		allowed()
		refused(s.ada, "db")

		grant()
		allowed()
		allowed()
		refused(s.ada, "web")
		refused(s.ada, "alias")
		refused(s.Agent("bob"), "db")
		for _, end := range []func(){
			func() { s.Advance(time.Hour) },
			func() { s.Must(s.Gate.Permits.End("ada", policy.Operate("db"))) },
			func() { s.Must(s.Gate.Agents.Revoke("ada")); s.Must(s.Gate.Agents.Readmit("ada")) },
			func() { s.name(strings.Replace(named[0], "compose: db", "compose: other", 1)) },
		} {
			grant()
			end()
			refused(s.ada, "db")
		}
	})
}
