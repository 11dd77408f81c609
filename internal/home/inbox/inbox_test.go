package inbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"

	"glados-agent/internal/home"
	"glados-agent/internal/state"
	"glados-agent/internal/test/testkit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func staging(n int) Proposal { return Proposal{Stage: &Stage{Path: fmt.Sprint("/", n)}} }

// watch returns a function that waits until n proposals were taken, and returns all that were.
func watch(t *testing.T, dir home.Dir) func(n int) ([]string, []Proposal) {
	var mu sync.Mutex
	var ids []string
	var proposals []Proposal
	w, err := Watch(dir, func(id string, p Proposal) {
		mu.Lock()
		defer mu.Unlock()
		ids, proposals = append(ids, id), append(proposals, p)
	})
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	return func(n int) (gotIDs []string, got []Proposal) {
		testkit.Eventually(t, "the proposals", func() bool {
			mu.Lock()
			defer mu.Unlock()
			gotIDs, got = ids, proposals
			return len(got) >= n
		})
		return gotIDs, got
	}
}

func TestEachProposalIsTakenOnce(t *testing.T) {
	dir := home.Dir(filepath.Join(t.TempDir(), "home"))
	want := []Proposal{{Stage: &Stage{Path: "/a", Network: true, Data: []string{"/b"}}}, {Pair: &Pair{"bot", []byte{1}}}, staging(1), staging(2)}
	must(t, errors.Join(Put(dir, want[0]), Put(dir, want[0])))
	taken := watch(t, dir)
	must(t, Put(dir, want[1]))
	ids, _ := taken(2)
	must(t, errors.Join(Remove(dir, ids[0]), Remove(dir, ids[0]), Put(dir, want[2])))
	taken(3)
	if left, _ := list(dir); len(left) != 2 {
		t.Errorf("the inbox holds %q", left)
	}
	_ = os.RemoveAll(dir.Inbox()) // may race with its restoring
	must(t, Put(dir, want[3]))
	if _, got := taken(4); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestMalformedProposalsAreEmpty(t *testing.T) {
	dir := home.Dir(t.TempDir())
	must(t, os.Mkdir(dir.Inbox(), 0o700))
	good := `{"version":1,"proposal":{"stage":{"path":"/a"}}}`
	bad := []string{
		"", strings.Replace(good, "1", "2", 1), strings.Replace(good, "/a", "a", 1), strings.Replace(good, `"/a"`, `"/a","confirmed":true`, 1),
		strings.Replace(good, "/a", strings.Repeat("/a", maxSize), 1),
	}
	for _, text := range bad {
		must(t, os.WriteFile(pathOf(dir, state.NewID(idPrefix)), []byte(text), 0o600))
	}
	must(t, errors.Join(
		os.WriteFile(pathOf(dir, "type this token"), []byte(good), 0o600),
		os.Symlink(pathOf(dir, "type this token"), pathOf(dir, state.NewID(idPrefix))),
		syscall.Mkfifo(pathOf(dir, state.NewID(idPrefix)), 0o600),
	))
	if _, got := watch(t, dir)(0); !reflect.DeepEqual(got, make([]Proposal, len(bad))) {
		t.Errorf("got %+v", got)
	}
	if Remove(dir, "../vault") == nil {
		t.Error("Remove took a path")
	}
}

func TestInboxIsBounded(t *testing.T) {
	dir := home.Dir(t.TempDir())
	if Put(dir, Proposal{Pair: &Pair{Key: make([]byte, maxSize)}}) == nil {
		t.Error("Put took a huge proposal")
	}
	must(t, os.Mkdir(dir.Inbox(), 0o700))
	for range maxWaiting + 5 {
		must(t, os.WriteFile(pathOf(dir, state.NewID(idPrefix)), nil, 0o600))
	}
	if err := Put(dir, staging(1)); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	taken := watch(t, dir)
	ids, _ := taken(0)
	if len(ids) != maxWaiting {
		t.Fatalf("%d were taken", len(ids))
	}
	must(t, Remove(dir, ids[0]))
	taken(maxWaiting + 1)
}
