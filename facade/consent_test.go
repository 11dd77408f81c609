package facade_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

const scores = "run,public,private\n0,1,hidden-a\n1,2,hidden-b\n"

func (s *scene) draft(id string, spec view.Spec) *facade.Confirmation {
	s.Helper()
	c, err := s.Gate.Artifacts.Release(s.Context(), id, &spec)
	s.Must(err)
	s.Cleanup(c.Close)
	return c
}

func confirm(c *facade.Confirmation) error { return c.Confirm(c.Token(), facade.Attention{}) }

func (s *scene) sealedFiles() int {
	files, err := os.ReadDir(filepath.Join(s.Dir.Sealed(), "artifacts"))
	s.Must(err)
	return len(files)
}

func lines(from, to int64) view.Spec { return view.Spec{Form: view.Lines, From: from, To: to} }

func TestConsentIsBoundToTheBytesShown(t *testing.T) {
	s := onStock(t)
	id := s.held(s.ada, scores)
	part, whole := s.draft(id, lines(1, 2)), s.draft(id, view.Spec{})
	equal(t, "another view's token", whole.Confirm(part.Token(), facade.Attention{}), handoff.ErrMismatch)
	equal(t, "its record", s.lastRecord("release").Result, audit.Failure)
	equal(t, "the state", s.state(s.ada, id), "held")

	token := part.Token()
	s.Must(part.Confirm(token, facade.Attention{Took: 3 * time.Second, Shown: 0.4}))
	shown, err := io.ReadAll(part.Text)
	s.Must(err)
	equal(t, "what the agent reads", s.ada.Read(id), string(shown))
	lacks(t, s.ada.Transcript(), "hidden-b")
	r := s.lastRecord("release")
	equal(t, "the record", fmt.Sprint(r.Agent, " ", r.Approved, r.ReviewMillis, r.ShownPercent, " ", r.ArtifactID), "ada true 3000 40 "+id)
	lacks(t, fmt.Sprint(s.Gate.Recent(500)), token)

	fails(t, part.Confirm(token, facade.Attention{}), "closed")
	token = whole.Token()
	whole.Close()
	fails(t, whole.Confirm(token, facade.Attention{}), "closed")
	equal(t, "files: the content and one release", s.sealedFiles(), 2)
}

func TestATokenExpires(t *testing.T) {
	s := onStock(t)
	id := s.held(s.ada, scores)
	c := s.draft(id, view.Spec{})
	s.Advance(2 * time.Minute)
	equal(t, "the old token", confirm(c), handoff.ErrExpired)
	equal(t, "the state", s.state(s.ada, id), "held")
	s.Must(confirm(c))
}

func TestAReleaseIsCheckedAgainAsItCommits(t *testing.T) {
	each(t, map[string]func(*scene){
		"revoked":           func(s *scene) { s.Must(s.Gate.Agents.Revoke("ada")) },
		"paired":            func(s *scene) { s.pair("ada") },
		"given a bearer":    func(s *scene) { s.bearer("ada") },
		"a stricter policy": func(s *scene) { s.Policy(func(p *policy.Policy) { p.Pairing = policy.PairingRelease }) },
	}, func(t *testing.T, change func(*scene)) {
		s := onStock(t)
		c := s.draft(s.held(s.ada, scores), view.Spec{})
		change(s)
		equal(t, "confirmed", confirm(c) == nil, false)
		equal(t, "releases", len(s.Gate.Artifacts.Given("ada", 100)), 0)
	})
}

func TestFurtherViewsRevocationAndRestart(t *testing.T) {
	s := onStock(t)
	id := s.held(s.ada, scores)
	s.Release(id, lines(1, 1))
	s.Release(id, lines(2, 2))
	s.Restart()
	page := decoded[tools.ArtifactPage](t, s.ada.Call(tools.ReadArtifact, ofArtifact, id))
	equal(t, "the newest view", *page.Content, "0,1,hidden-a\n")
	const earlier = `{"artifact_id":%q,"cursor":%q}`
	equal(t, "the earlier view", s.ada.Call(tools.ReadArtifact, earlier, id, page.EarlierCursor).Content, "run,public,private\n")
	equal(t, "releases", s.Gate.Agents.List()[0].Releases, 2)

	given := s.Gate.Artifacts.Given("ada", 100)
	s.Must(s.Gate.Artifacts.Revoke(id, given[1].ReleaseID))
	s.ada.Refused(tools.InvalidArgument, tools.ReadArtifact, earlier, id, page.EarlierCursor)
	fails(t, s.Gate.Artifacts.Revoke(id, given[1].ReleaseID), "already")
	s.Must(s.Gate.Artifacts.Revoke(id, given[0].ReleaseID))
	equal(t, "releases", s.Gate.Agents.List()[0].Releases, 0)
	equal(t, "files", s.sealedFiles(), 1)
	s.Restart()
	reply := s.ada.Call(tools.ReadArtifact, ofArtifact, id)
	equal(t, "the state and content", reply.State+reply.Content, "denied")
}

func TestAWaitingReadEndsWithTheDecision(t *testing.T) {
	type decision struct {
		decide func(s *scene, id string)
		want   string
	}
	each(t, map[string]decision{
		"release":    {func(s *scene, id string) { s.Release(id, view.Spec{}) }, "hidden-a"},
		"denial":     {func(s *scene, id string) { s.Must(s.Gate.Queue.Deny([]string{id}, " ask for less ")) }, `"state":"denied","note":"ask for less"`},
		"revocation": {func(s *scene, _ string) { s.Must(s.Gate.Agents.Revoke("ada")) }, "denied: the operator revoked"},
	}, func(t *testing.T, c decision) {
		s := onStock(t)
		id := s.held(s.ada, scores)
		wait := later(s.ada, tools.ReadArtifact, `{"artifact_id":%q,"wait_seconds":45}`, id)
		testkit.Eventually(t, "the call", func() bool { return s.Gate.Agents.List()[0].LastCall.Tool == tools.ReadArtifact })
		c.decide(s, id)
		wait()
		contains(t, s.ada.Transcript(), c.want)
	})
}

func TestDenialWorksInBulkAndIsNoApproval(t *testing.T) {
	s := onStock(t)
	experiment := s.finished(scores)
	ids := []string{s.ada.Request(experiment, view.Results), "gone", s.held(s.ada, scores)}
	fails(t, s.Gate.Queue.Deny(ids, strings.Repeat("x", 501)), "500")
	equal(t, "the one that is gone", errors.Is(s.Gate.Queue.Deny(ids, ""), facade.ErrGone), true)
	equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
	equal(t, "user_approval", s.lastRecord("deny").Approved, false)
	equal(t, "asking again gives the same", s.ada.Request(experiment, view.Results) == ids[0], false)
}

func TestTheDiffIsAgainstThatAgentsLastRelease(t *testing.T) {
	s := onStock(t)
	request := func(a *rig.Agent, name string) string {
		s.stock.Supply(stocktest.Outputs{glados.Results: stocktest.Bytes(name + "\n")})
		return a.Request(a.Run(s.bundle, name), view.Results)
	}
	previous := func(id string) string {
		r, err := s.Gate.Artifacts.Review(s.Context(), id)
		s.Must(err)
		defer r.Close()
		if r.Previous == nil {
			return ""
		}
		text, _ := io.ReadAll(r.Previous.Data)
		return strings.TrimSpace(string(text))
	}
	first, second, third, bobs := request(s.ada, "first"), request(s.ada, "second"), request(s.ada, "third"), request(s.Agent("bob"), "bob's")
	for _, id := range []string{second, first, bobs} {
		s.Release(id, view.Spec{})
	}
	for range 2 {
		equal(t, "before the third, the first and bob's", previous(third)+","+previous(first)+","+previous(bobs), "first,second,")
		s.Restart()
	}
	s.Must(s.Gate.Artifacts.Revoke(first, s.Gate.Artifacts.Given("ada", 100)[1].ReleaseID))
	equal(t, "after a revocation", previous(third), "second")
}

func TestS3TokensAreMasked(t *testing.T) {
	each(t, map[string]func(*scene){
		"logged in":       func(*scene) {},
		"after a logout":  func(s *scene) { s.Must(s.Sweeps.Logins.Logout()); s.Restart() },
		"under a new one": func(s *scene) { s.loginAs("tok-bob"); s.loginAs("tok-carol") },
	}, func(t *testing.T, change func(*scene)) {
		s := onStock(t)
		shaped := "gho_" + strings.Repeat("A1", 18)
		leaky := "key,value\n" + stocktest.Token + "," + shaped + "\n"
		id, denied := s.held(s.ada, leaky), s.held(s.ada, leaky)
		change(s)
		s.Release(id, view.Spec{})
		equal(t, "the release", s.ada.Read(id), "key,value\n*********,"+strings.Repeat("*", 40)+"\n")
		s.Must(s.Gate.Queue.Deny([]string{denied}, "it holds "+stocktest.Token))
		equal(t, "the note", s.ada.Call(tools.ReadArtifact, ofArtifact, denied).Note, "it holds *********")
	})
}

func TestExportIsWholeAndNeverOverwrites(t *testing.T) {
	s := onStock(t)
	text := "a\n" + stocktest.Token + "\n"
	id, path := s.held(s.ada, text), filepath.Join(t.TempDir(), "results.csv")
	read := func() string {
		data, err := os.ReadFile(path)
		s.Must(err)
		return string(data)
	}
	s.Must(os.WriteFile(path, []byte("mine"), 0o600))
	equal(t, "it exists", errors.Is(s.Gate.Artifacts.Export(id, path, false), fs.ErrExist), true)
	equal(t, "the file", read(), "mine")
	s.Must(s.Gate.Artifacts.Export(id, path, true))
	equal(t, "the file", read(), text)
	equal(t, "the record", s.lastRecord("export").ArtifactID, id)
	equal(t, "the state", s.state(s.ada, id), "held")
	fails(t, s.Gate.Artifacts.Export(id, filepath.Join(path+".d", "x"), false), "no such file")
}

func TestTheOperatorsOwnCopyCannotBeReleased(t *testing.T) {
	s := onStock(t)
	experiment := s.finished(scores)
	id, err := s.Sweeps.Experiments.Fetch(t.Context(), experiment, view.Results)
	s.Must(err)
	again, _ := s.Sweeps.Experiments.Fetch(t.Context(), experiment, view.Results)
	equal(t, "a second fetch", again, id)
	_, err = s.Gate.Artifacts.Release(t.Context(), id, &view.Spec{})
	fails(t, err, "nobody")
	s.ada.Refused(tools.NotFound, tools.ReadArtifact, ofArtifact, id)
	equal(t, "the queue and the agents", len(s.Gate.Queue.Items())+len(s.Gate.Agents.List()), 1)
}

func TestACutDownloadWaitsForTheOperator(t *testing.T) {
	s := onStock(t)
	big := strings.Repeat(scores, 10_000)
	s.stock.Cut(glados.RouteResults, 0)
	id := s.held(s.ada, big)
	for _, n := range []int{100_000, len(big)} {
		equal(t, "the item, the state and the files", fmt.Sprint(s.Await(id).Problem, " ", s.state(s.ada, id), " ", s.sealedFiles()), "missing held 0")
		s.stock.Cut(glados.RouteResults, int64(n))
		fails(t, s.Choose(s.Await(id), "f"), "did not finish")
	}
	_, err := s.Gate.Artifacts.Release(t.Context(), id, nil)
	fails(t, err, "not arrived")
	s.Must(s.Choose(s.Await(id), "f"))
	s.Release(id, view.Spec{})
	equal(t, "the results are whole", s.ada.Read(id) == big, true)
}

func TestADownloadThatAQuitInterruptsGoesOn(t *testing.T) {
	s := onStock(t)
	var id string
	defer s.stall(glados.RouteResults, func() { id = s.ada.Call(sweeps.RequestArtifact, ofRequest, s.finished(scores), "results").ArtifactID })()
	equal(t, "the queue while it arrives", len(s.Gate.Queue.Items()), 0)
	s.Restart()
	s.Release(s.Await(id).ID, view.Spec{})
	equal(t, "the results", s.ada.Read(id), scores)
}

func TestADraftOfADeniedArtifactCannotBeReleased(t *testing.T) {
	s := onStock(t)
	id := s.held(s.ada, scores)
	c := s.draft(id, view.Spec{})
	s.Must(s.Gate.Queue.Deny([]string{id}, ""))
	fails(t, confirm(c), "already been decided")
}

func TestExportKeepsFormulasAsText(t *testing.T) {
	s := onStock(t)
	const table = "a,b\n=HYPERLINK(1),-1.5\n"
	id := s.held(s.ada, table)
	for name, want := range map[string]string{"results.csv": "a,b\n'=HYPERLINK(1),-1.5\n", "results.txt": table} {
		path := filepath.Join(t.TempDir(), name)
		s.Must(s.Gate.Artifacts.Export(id, path, false))
		got, err := os.ReadFile(path)
		s.Must(err)
		equal(t, name, string(got), want)
	}
}
