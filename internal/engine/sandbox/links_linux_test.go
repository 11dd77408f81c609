package sandbox

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
)

// linked gives a Python trial a bundle with links, which may be read.
func (b fixture) linked(code string, links ...Link) Trial {
	bundle := b.home + "/bundle"
	b.write(bundle+"/lib.py", "frozen")
	t := b.bundleTrial(bundle, code)
	for _, link := range links {
		_ = os.Symlink(link.Target, bundle+"/"+link.Path) // an earlier trial may have made it
		t.Read = append(t.Read, link.Target)
	}
	t.Links = links
	return t
}

func (b fixture) wantFile(path, want string) {
	b.Helper()
	if got, _ := os.ReadFile(path); string(got) != want {
		b.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func TestWritesToALinkedFolderStayTheTrials(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.needLandlock(3)
		data := b.TempDir()
		b.write(data+"/deep/old", "old")
		for range 2 {
			trial := b.linked(`import fcntl, os
assert [f for _, _, files in os.walk("data") for f in files] == ["old"] and open("../data/deep/old").read() == "old"
lock = open("data/deep/new", "x"); fcntl.flock(lock, fcntl.LOCK_EX); lock.write("new"); lock.close()
try: open("data/deep/old", "w").write("changed")
except PermissionError: assert os.path.islink("data/deep/old")
os.rename("data/deep", "data/moved")`, Link{Path: "data", Target: data, Writable: true})
			b.expect(trial, Outcome{})
			b.wantFile(trial.Dir+"/data/moved/new", "new")
			b.wantFile(data+"/deep/old", "old")
			b.wantFile(data+"/deep/new", "")
		}
	})
}

func TestALargeLinkedFolderIsNotListed(t *testing.T) {
	inBothModes(t, func(b fixture) {
		data := b.TempDir()
		for i := range maxMirrored + 1 {
			b.write(fmt.Sprint(data, "/deep/", i), "")
		}
		trial := b.linked("import os\nassert sum(len(files) for _, _, files in os.walk('data')) == 1001", Link{Path: "data", Target: data, Writable: true})
		b.expect(trial, Outcome{})
		if size := folderSize(trial.Dir, 1<<30); size > 5*minFileSize {
			b.Errorf("the trial's folder has %d entries", size/minFileSize)
		}
	})
}

func TestAliasHidesTheLiveFolder(t *testing.T) {
	inBothModes(t, func(b fixture) {
		if !b.runner.namespaces || !canMountReadOnly() {
			b.Skip("an alias takes namespaces")
		}
		live := b.TempDir()
		for _, name := range []string{"lib.py", "later.py", "venv/site.py", "data/f", "pyvenv.cfg"} {
			b.write(live+"/"+name, "live")
		}
		for _, overlay := range []bool{true, false, true} {
			trial := b.linked(`import os
os.chdir("`+live+`")
assert open("lib.py").read() == "frozen" and not os.path.exists("later.py")
for name in "venv/site.py", "data/f", "pyvenv.cfg":
    assert open(name).read() == "live"
    try: open(name, "w").write("changed")
    except OSError: pass
open("new", "x").write("new")`, Link{Path: "venv", Target: live + "/venv"}, Link{Path: "data", Target: live + "/data", Writable: true}, Link{Path: "pyvenv.cfg", Target: live + "/pyvenv.cfg"})
			if trial.Alias = live; !overlay {
				trial.OverlayWork = ""
			}
			b.expect(trial, Outcome{})
			b.wantFile(trial.Dir+"/new", "new")
			for _, name := range []string{"venv/site.py", "data/f", "pyvenv.cfg"} {
				b.wantFile(live+"/"+name, "live")
			}
		}
	})
}

func TestObserverSeesMaskedOutputAndStopsTheTrial(t *testing.T) {
	inBothModes(t, func(b fixture) {
		trial := b.trial("printf 'a hunt'; sleep 0.02; echo er2; echo b >&2; sleep 60")
		trial.Secrets = []string{"hunter2"}
		var seen [2]string
		stop := make(chan struct{})
		outcome, err := b.runner.Observe(context.Background(), trial, Observer{Stop: stop, Output: func(s Stream, text []byte) {
			if seen[s] += string(text); strings.Count(seen[Stdout]+seen[Stderr], "\n") == 2 {
				close(stop)
			}
		}})
		if err != nil || outcome.Ending != Stopped || seen != [2]string{"a *******\n", "b\n"} {
			b.Errorf("got %v, %v, %q", outcome, err, seen)
		}
		b.wantFile(trial.Stdout, "a *******\n")
		b.expect(b.trial("true"), Outcome{})
	})
}
