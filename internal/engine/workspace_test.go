package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/glados"
)

func TestProgramSeesItsWholeBundle(t *testing.T) {
	tool(t, "", python, "-V")
	bundle := files{
		"src/main.py": `import helper, os, pathlib, sys
assert sum(len(files) for _, _, files in os.walk("data")) == 150 and os.listdir("empty") == []
assert open("small.txt").read() == open("../small.txt").read() == "small" and "x = " in open(sys.argv[1]).read()
for name in "small.txt", "large.bin", "data/dogs/99", __file__: open(name, "a").write("mine")
open("empty/new", "x"); os.rename("data", "moved")
open(pathlib.Path(__file__).parent.parent / "r.csv", "x").write(helper.text)`,
		"src/helper.py": "text = 'h\\n1'", "small.txt": "small", "large.bin": strings.Repeat("x", 2<<20),
		"empty/": "", "trial0/x": "", "configFiles": "", "r.csv": "h\nstale\n",
	}
	for i := range 100 {
		bundle[fmt.Sprint("data/cats/", i/2)], bundle[fmt.Sprint("data/dogs/", i)] = "", ""
	}
	l := newLab(t, Config{Workers: 1})
	l.wantResults(l.complete(bundle, sweep("src/main.py", 2)), oneRow+"1,1,2\n")
	l.wantWiped()
}

func TestOldOutputsDoNotCount(t *testing.T) {
	l, bundle := newLab(t, Config{}), shell("")
	bundle["r.csv"] = "h\nstale\n"
	l.wantLog(l.finish(l.start(bundle, sweep("main.sh", 1)), glados.Failed), "was not written")

	bundle = shell("cat out/input >out/new; echo new >out/changed; chmod 600 out/old; rm out/removed" + writeX)
	for _, name := range []string{"out/input", "out/changed", "out/old", "out/removed", "extra.txt"} {
		bundle[name] = "old\n"
	}
	id := l.complete(bundle, sweep("main.sh", 1, "trialExtraFile: out"))
	got := l.archive(id)
	if _, old := got["out0/old"]; old || got["out0/new"] != "old\n" || got["out0/changed"] != "new\n" || len(got) != 6 {
		t.Errorf("the archive holds %q", got)
	}
	if log := must(l.download(id, glados.Logs)); strings.Contains(log, levelWarning) {
		t.Errorf("the log has a warning:\n%s", log)
	}
	l.wantLog(l.complete(bundle, sweep("main.sh", 1, "trialExtraFile: extra.txt")), `"extra.txt" was not written`)
}

// mappingFinder works as the finder that setuptools installs for a flat layout.
const mappingFinder = `import importlib.util, os, sys
%[1]s = {"ownlib": %[2]q}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in %[1]s: return importlib.util.spec_from_file_location(name, %[1]s[name] + "/__init__.py")
sys.meta_path.append(Finder)`

func TestEditableInstallGivesTheFrozenRevision(t *testing.T) {
	source := realPath(t.TempDir())
	tool(t, source, python, "-m", "venv", "--without-pip", ".venv")
	t.Setenv("PATH", source+"/.venv/bin:"+os.Getenv("PATH"))
	packages := must(filepath.Glob(source + "/.venv/lib/*/site-packages"))[0]
	write := func(dir string, content files) {
		for name, text := range content {
			must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
			must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
	}
	write(source, files{"src/ownlib/__init__.py": "from .v import V", "src/ownlib/v.py": "V = 2000", "src/ownlib/later.py": ""})
	write(packages, files{"installed.py": ""})
	bundle := files{
		"main.py": `import installed, ownlib, subprocess, sys
try: import ownlib.later; sys.exit("it imported a module that was never staged")
except ModuleNotFoundError: pass
subprocess.run([sys.executable, "-c", "import ownlib; assert ownlib.V == 1"], check=True, cwd="/")
open("r.csv", "w").write("h\n%d" % ownlib.V)`,
		"isolated.py":            `import os, sys; os.execv(sys.executable, [sys.executable, "-I", "-c", "import ownlib; open('r.csv', 'w').write('h\\n%d' % ownlib.V)"])`,
		"src/ownlib/__init__.py": "from .v import V", "src/ownlib/v.py": "V = 1",
	}
	for name, install := range map[string]files{
		"a path":              {"own.pth": source + "/src"},
		"setuptools's finder": {"own.pth": "import __editable___own", "__editable___own.py": fmt.Sprintf(mappingFinder, "MAPPING", source+"/src/ownlib")},
		"another finder": {
			"own.pth": "import _own", "_own.py": fmt.Sprintf(mappingFinder, "places", source+"/src/ownlib"),
			"own-1.dist-info/direct_url.json": `{"dir_info": {"editable": true}, "url": "file://` + source + `"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			write(packages, install)
			defer os.RemoveAll(packages + "/own-1.dist-info")
			access := Access{Source: source}
			l := newLab(t, Config{Access: func(string) (Access, error) { return access, nil }})
			l.wantResults(l.complete(bundle, sweep("main.py", 1)), oneRow)
			access.Data = []string{source} // so that the live source can be read
			l.wantResults(l.complete(bundle, sweep("main.py", 1)), oneRow)
			if sandbox.Describe().Namespaces {
				l.wantResults(l.complete(bundle, sweep("isolated.py", 1)), oneRow)
			}
		})
	}
}

func TestInterpreterIsProbedInASandbox(t *testing.T) {
	if !sandbox.Describe().Landlock {
		t.Skip("no Landlock")
	}
	l, dir := newLab(t, Config{}), realPath(t.TempDir())
	tool(t, dir, python, "-m", "venv", "--without-pip", "venv")
	packages := must(filepath.Glob(dir + "/venv/lib/*/site-packages"))[0]
	script := "touch " + dir + "/escaped; cat " + l.config.Home.State() + " && exit 1"
	l.check(os.Mkdir(dir+"/src", 0o700))
	l.check(os.WriteFile(packages+"/a.pth", []byte(dir+"/src\nimport os; os.system('"+script+"')"), 0o600))
	l.check(os.WriteFile(dir+"/venv/bin/java", []byte("#!/bin/sh\n"+script+"\necho 'java.home = /jdk' >&2"), 0o700))
	t.Setenv("PATH", dir+"/venv/bin:"+os.Getenv("PATH"))
	paths := strings.Join(must(RuntimePaths(ctx, l.config.Home)), "\n") + "\n"
	for _, want := range []string{dir + "/venv/bin/python3", packages, dir + "/src", "/jdk"} {
		if !strings.Contains(paths, want+"\n") {
			t.Errorf("no %s in\n%s", want, paths)
		}
	}
	if _, err := os.Stat(dir + "/escaped"); err == nil {
		t.Error("a probe wrote a file")
	}
}
