package engine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/glados"
)

const oneRow = "Experiment Run,h,x\n0,1,1\n"

// tool runs a command in dir, and skips the test if it is not installed.
func tool(tb testing.TB, dir, name string, args ...string) {
	tb.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); errors.Is(err, exec.ErrNotFound) {
		tb.Skip("no", name)
	} else if err != nil {
		tb.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// native is a trivial compiled program named "main".
func native(tb testing.TB) files {
	dir := tb.TempDir()
	must(0, os.WriteFile(dir+"/main.c", []byte(`#include <stdio.h>
int main(void) { return fputs("h\n1\n", fopen("r.csv", "w")) < 0; }`), 0o600))
	tool(tb, dir, "cc", "-o", "main", "main.c")
	return files{"main": string(must(os.ReadFile(dir + "/main")))}
}

func TestNativeBinary(t *testing.T) {
	l := newLab(t, Config{})
	l.wantResults(l.complete(native(t), sweep("main", 1)), oneRow)
	l.wantLog(l.finish(l.start(files{"main": "words"}, sweep("main", 1)), glados.Failed), "could not be started (exec format error)")
}

func TestJar(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(0, os.WriteFile(dir+"/Main.java", []byte(`class Main { public static void main(String[] a) throws Exception {
		java.io.File.createTempFile("abc", null);
		java.nio.file.Files.write(java.nio.file.Paths.get("r.csv"), "h\n1\n".getBytes()); } }`), 0o600))
	tool(t, dir, "javac", "Main.java")
	tool(t, dir, "jar", "cfe", "main.jar", "Main", "Main.class")
	l := newLab(t, Config{})
	l.wantResults(l.complete(files{"main.jar": string(must(os.ReadFile(dir + "/main.jar")))}, sweep("main.jar", 1)), oneRow)
}

func TestNumpyStarts(t *testing.T) {
	if exec.Command(python, "-c", "import numpy").Run() != nil {
		t.Setenv("PATH", "/usr/bin:/bin")
		if exec.Command(python, "-c", "import numpy").Run() != nil {
			t.Skip("no numpy")
		}
	}
	l := newLab(t, Config{})
	program := files{"main.py": "import numpy as n\nopen('r.csv', 'w').write('h\\n%d' % (n.eye(300) @ n.eye(300))[0, 0])"}
	l.wantResults(l.complete(program, sweep("main.py", 1)), oneRow)
}

func TestVirtualEnvironment(t *testing.T) {
	dir := t.TempDir()
	tool(t, dir, python, "-m", "venv", "--without-pip", "venv")
	must(0, os.WriteFile(must(filepath.Glob(dir + "/venv/lib/*/site-packages"))[0]+"/installed.py", []byte("text = 'h\\n1'"), 0o600))
	program := files{"main.py": "import installed\nopen('r.csv', 'w').write(installed.text)"}
	l := newLab(t, Config{})
	l.wantLog(l.finish(l.start(program, sweep("main.py", 1)), glados.Failed), "No module named 'installed'")
	t.Setenv("PATH", dir+"/venv/bin:"+os.Getenv("PATH"))
	l.wantResults(l.complete(program, sweep("main.py", 1)), oneRow)
	program["main.sh"] = "#!/bin/sh\npython3 main.py"
	l.wantResults(l.complete(program, sweep("main.sh", 1)), oneRow)
	if sandbox.Describe().Landlock {
		l.check(os.WriteFile(dir+"/venv/.env", nil, 0o600))
		l.wantLog(l.finish(l.start(files{"main.py": "open('" + dir + "/venv/.env')"}, sweep("main.py", 1)), glados.Failed), "PermissionError")
	}
}

func TestOnlyTheChoiceOfGPUsIsPassedOn(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "1")
	t.Setenv("CONSOLE_ONLY", "private")
	l := newLab(t, Config{})
	l.wantResults(l.complete(shell("x=$CUDA_VISIBLE_DEVICES$CONSOLE_ONLY"+writeX), sweep("main.sh", 1)), oneRow)
}

func TestMissingRuntimeChangesNothing(t *testing.T) {
	l, dir := newLab(t, Config{}), t.TempDir()
	id := l.create(files{"main.py": ""}, sweep("main.py", 1))
	t.Setenv("PATH", dir)
	if got := fmt.Sprint(CheckRuntime("a.py"), CheckRuntime("a.jar"), CheckRuntime("a")); got != "no python3 on PATH no java on PATH <nil>" {
		t.Errorf("got %s", got)
	}
	for _, want := range []string{"no python3 on PATH", "does not run"} {
		err := l.Start(ctx, id)
		if !errors.Is(err, glados.ErrUnavailable) || !strings.Contains(err.Error(), want) || l.Progress(id).Status != glados.Created {
			t.Errorf("got %v, want %q", err, want)
		}
		l.check(os.WriteFile(dir+"/python3", []byte("#!/bin/sh\nexit 127"), 0o700))
	}
}

func TestBadBundleFailsWithItsCause(t *testing.T) {
	l := newLab(t, Config{Limits: smallLimits})
	for want, data := range map[string][]byte{
		"not a valid zip":      []byte("words"),
		"no program named":     files{"other": ""}.zip(),
		"leads out of the zip": files{"../../escaped": ""}.zip(),
		"limit on disk":        files{"main.sh": strings.Repeat("0", 5<<20)}.zip(),
	} {
		id := must(l.submit(must(l.Upload(ctx, "b.zip", section(data))).ID, sweep("main.sh", 1)))
		l.check(l.Start(ctx, id))
		l.wantLog(l.finish(id, glados.Failed), want)
		l.wantWiped()
	}
}

var smallLimits = sandbox.Limits{Memory: 512 << 20, Tasks: 40, Output: 1 << 20, Disk: 4 << 20}

func TestUnrulyTrialsFailAlone(t *testing.T) {
	t.Parallel()
	l, outside := newLab(t, Config{Limits: smallLimits, Workers: 3}), t.TempDir()
	l.check(os.WriteFile(outside+"/r.csv", []byte("h\nprivate\n"), 0o600))
	id := l.complete(shell(`case $x in
1) ln -s `+outside+`/r.csv r.csv; exit;;
2) mkfifo r.csv; exit;;
3) yes | head -c 9000000;;
4) head -c 9000000 /dev/zero >big;;
5) [ -d /proc ] || exit 1; for i in $(seq 60); do sleep 30 & done; wait;;
esac`+writeX), sweep("main.sh", 6))
	l.wantResults(id, "Experiment Run,h,x,Trial Status\n0,,1,failed\n1,,2,failed\n2,,3,failed\n3,,4,failed\n4,,5,failed\n5,6,6,passed\n")
	l.wantLog(id, `Trial#0 failed: its result file "r.csv" is a link`, "Trial#2 failed: it printed more than 1.0 MiB", "Trial#3 failed: it wrote more than 4.0 MiB")
	if kept := len(l.archive(id)["log2.txt"]); kept != maxFloodKept {
		t.Errorf("%d bytes of the flood were kept", kept)
	}
	nested := sweep("main.sh", 1)
	nested.TrialResult = "out/r.csv"
	l.wantLog(l.finish(l.start(shell("ln -s "+outside+" out"), nested), glados.Failed), "cannot be read")
}

func TestTrialsReachOnlyWhatWasAllowed(t *testing.T) {
	if !sandbox.Describe().Landlock {
		t.Skip("no Landlock")
	}
	var access Access
	l, data := newLab(t, Config{Access: func(string) (Access, error) { return access, nil }}), t.TempDir()
	l.check(os.WriteFile(data+"/r.csv", []byte("h\n1\n"), 0o600))
	program := shell("cat " + l.config.Home.State() + " || ls ../.. || touch ../x || touch ../../bundle/x || cp " + data + "/r.csv .")
	l.wantLog(l.finish(l.start(program, sweep("main.sh", 1)), glados.Failed), "Permission denied")
	access.Data = []string{filepath.Dir(data)} // which holds the home too
	l.wantResults(l.complete(program, sweep("main.sh", 1)), oneRow)
}
