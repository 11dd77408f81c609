package engine

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/home"
	"glados-agent/internal/test/testkit"
	"glados-agent/internal/tree"
	"glados-agent/keys"
)

// sweepFile runs main.sh with x from 1 to 2, unless more has a command.
func sweepFile(more string) *experiment.Experiment {
	return must(experiment.Parse([]byte("program: main.sh\nmethod: grid\nmetric: {name: h, goal: minimize}\nparameters: {x: {values: [1, 2]}}\n" + more)))
}

func labWith(t *testing.T, access Access) *lab {
	return newLab(t, Config{Access: func(string) (Access, error) { return access, nil }})
}

const twoRows = oneRow + "1,2,2\n"

func TestPythonIsTheBundlesInterpreterInAnyCommand(t *testing.T) {
	t.Parallel()
	dir := realPath(t.TempDir())
	tool(t, dir, python, "-m", "venv", "--without-pip", ".venv")
	must(0, os.Symlink(realPath(dir+"/.venv/bin/python"), dir+"/.venv/bin/other"))
	must(0, os.Remove(dir+"/.venv/bin/python")) // as on Debian, nothing there has that name
	must(0, os.WriteFile(dir+"/.venv/bin/report", []byte("#!/bin/sh\npython -m pkg $1"), 0o700))
	l := labWith(t, Access{Source: dir, Python: dir + "/.venv/bin/other"})
	bundle := files{
		"pkg/__main__.py": "import os, sys\nassert sys.prefix == os.environ['VIRTUAL_ENV'] == '" + dir + "/.venv'\nprint('h=' + sys.argv[1][4:])",
		"main.sh":         ". .venv/bin/activate && python -m pkg $1",
	}
	for _, command := range []string{`command: [python, -m, pkg, "${args}"]`, `command: [report, "${args}"]`, ""} {
		l.wantResults(l.complete(bundle, sweepFile(command)), twoRows)
	}
}

func TestACommandOnTheOperatorsPathRuns(t *testing.T) {
	prefix := testkit.Project(t, files{"bin/tool": `#!/bin/sh` + "\n" + `. "$(dirname "$0")/../lib/tool.sh"`, "lib/tool.sh": `echo "h=${1#--x=}"`, "private": ""})
	t.Setenv("PATH", prefix+"/bin:/usr/bin:/bin")
	l := newLab(t, Config{})
	l.wantResults(l.complete(files{}, sweepFile(`command: [tool, "${args}"]`)), twoRows)
	l.wantLog(l.finish(l.start(files{}, sweepFile(`command: [absent, "${args}"]`)), glados.Failed), "absent", "No such file")

	t.Setenv("HOME", prefix)
	var i interpreter
	if i.addTool("tool"); !slices.Equal(i.Read, []string{prefix + "/bin/tool"}) {
		t.Errorf("a command in ~/bin opens %q", i.Read)
	}
}

func TestFoldersAreFoundWhereTheProgramLooks(t *testing.T) {
	root := testkit.Project(t, files{
		"user/.cache/other/f": "", "scratch/hub/weights": "7", "user/a/b/exp/runs/old/best.pt": "old", "user/a/b/sets/f": "beside", "user/far/f": "far",
	})
	must(0, os.Symlink(root+"/scratch/hub", root+"/user/.cache/hub"))
	t.Setenv("HOME", root+"/user")
	t.Setenv("PATH", "/usr/bin:/bin")
	source := root + "/user/a/b/exp"
	l := labWith(t, Access{
		Source: source, InPlace: []InPlace{{"runs", source + "/runs"}}, Data: []string{root + "/scratch/hub", root + "/user/a/b/sets", root + "/user/far"},
	})
	script := `set -e
[ "$(cat ~/.cache/hub/weights ../sets/f ../../../far/f ~/far/f runs/old/best.pt)" = 7besidefarfarold ] && [ ! -e ~/.cache/other ]
mkdir ~/.cache/hub/.locks runs/new; echo new >runs/new/1.pt; ln -s 1.pt runs/new/best.pt`
	id := l.complete(files{"main.sh": script + "\necho h=${1#--x=}", "model.pkl": "old"}, sweepFile("glados: {keep: [runs/*/best.pt, model.pkl]}"))
	l.wantResults(id, twoRows)
	l.wantLog(id, `"model.pkl" was not written`)
	archive := l.archive(id)
	if kept := slices.DeleteFunc(slices.Sorted(maps.Keys(archive)), func(name string) bool { return !strings.HasPrefix(name, "trial") }); !slices.Equal(kept, []string{"trial0/runs/new/best.pt", "trial1/runs/new/best.pt"}) || archive[kept[0]] != "new\n" {
		t.Errorf("the archive holds %q", archive)
	}
	if tree.Exists(source+"/runs/new") || tree.Exists(root+"/scratch/hub/.locks") {
		t.Error("a trial wrote in a real folder")
	}
	l.wantResults(l.complete(shell(script+writeX), sweep("main.sh", 1)), oneRow)
}

func TestAFolderInPlaceNeverShowsTheHome(t *testing.T) {
	if !sandbox.Describe().Landlock {
		t.Skip("no Landlock")
	}
	var access Access
	l := newLab(t, Config{Access: func(string) (Access, error) { return access, nil }})
	access.InPlace = []InPlace{{"sealed", l.config.Home.Sealed()}}
	l.wantLog(l.finish(l.start(shell("ls sealed/outputs || exit 1"+writeX), sweep("main.sh", 1)), glados.Failed), "Permission denied")
}

func TestSecretsAreMaskedInAllThatIsKept(t *testing.T) {
	t.Parallel()
	const secret, variable = "hunter2hunter2", "from-the-shell"
	l := labWith(t, Access{
		Secrets: map[string]keys.Secret{"TOKEN": keys.NewSecret(secret)}, EnvVars: map[string]keys.Secret{"OUTSIDE": keys.NewSecret(variable)},
	})
	id := l.complete(files{"main.sh": `[ $TOKEN$INSIDE = ` + secret + variable + ` ] || exit 1
mkdir out; { head -c 1048570 /dev/zero | tr '\0' .; echo $TOKEN; } | tee out/$TOKEN; echo $INSIDE >&2
echo "{\"h\": 1, \"$TOKEN\": 2, \"note\": \"$TOKEN\"}" >metrics.json
[ $1 = --x=1 ] || { printf 'Error: hunter2\033[0mhunter2\n' >&2; exit 1; }`,
	}, sweepFile(`glados: {keep: out, secrets: TOKEN, env: {INSIDE: "${envvar:OUTSIDE}"}}`))
	archive := l.archive(id)
	all := fmt.Sprint(archive, l.Progress(id), l.Follow(id, 100))
	for _, kind := range []glados.Kind{glados.Results, glados.Logs, glados.Curves} {
		all += must(l.download(id, kind))
	}
	stars := strings.Repeat("*", len(secret))
	if strings.Contains(all, secret) || strings.Contains(all, variable) || !strings.HasSuffix(archive["trial0/out/"+stars], "."+stars+"\n") {
		t.Errorf("got %s", strings.ReplaceAll(all, "....", ""))
	}
}

func TestEachTrialHasItsOwnGPUsAndThreads(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
	t.Setenv("PATH", "/usr/bin:/bin")
	l, program := newLab(t, Config{Workers: 2}), files{"main.sh": "echo h=$OMP_NUM_THREADS$OPENBLAS_NUM_THREADS$CUDA_VISIBLE_DEVICES | tr -d ,; sleep 0.1"}
	l.pool.machine.cores = 8
	for settings, want := range map[string][2]string{
		"{}": {"44467", "44467"}, "{gpus: 0, cpus: 3}": {"33", "33"}, "{gpus: 1}": {"444", "446"}, "{gpus: 2, env: {OMP_NUM_THREADS: 1}}": {"1846", "1846"},
	} {
		l.wantResults(l.complete(program, sweepFile("glados: "+settings)), fmt.Sprintf("Experiment Run,h,x\n0,%s,1\n1,%s,2\n", want[0], want[1]))
	}
	for settings, want := range map[string]string{"gpus: 4": "this machine offers 3", "cpus: 9": "this machine has 8", "memory: 900TiB": "memory: 900 TiB"} {
		l.wantLog(l.finish(l.start(program, sweepFile("glados: {"+settings+"}")), glados.Failed), want)
	}
}

func TestDemandsDecideHowManyTrialsRunAtOnce(t *testing.T) {
	newTestPool := func() *pool {
		p := newPool(8, "")
		p.machine = machine{8, 100, func() (string, []string) { return "GPUS", []string{"0", "1", "2"} }}
		return p
	}
	// granted asks for a worker, and leaves the request waiting if there is none.
	granted := func(s *share) *slot {
		s.pool.waiting = append(s.pool.waiting, s)
		if s.pool.grant(); len(s.granted) == 0 {
			return nil
		}
		return <-s.granted
	}
	for d, want := range map[demand]int{{}: 8, {cpus: 3}: 2, {memory: 25}: 4, {gpus: 1}: 3, {gpus: 2, cpus: 2}: 1} {
		s := must(newTestPool().join(d))
		for more := true; more; {
			more = granted(s) != nil
		}
		if s.held != want {
			t.Errorf("%+v: %d at once, want %d", d, s.held, want)
		}
	}
	p := newTestPool()
	gpus, small, large := must(p.join(demand{gpus: 3})), must(p.join(demand{})), must(p.join(demand{cpus: 8}))
	first, second, third := granted(gpus), granted(gpus), granted(small)
	if second != nil || third == nil {
		t.Fatal("a run that waits for GPUs held up one that needs none")
	}
	if granted(large) != nil || granted(small) != nil {
		t.Fatal("a small demand overtook a large one")
	}
	p.withdraw(gpus)
	p.withdraw(small)
	first.release()
	if third.release(); len(large.granted) != 1 {
		t.Error("the large demand was not met")
	}
}

func TestATrialIsHeldToItsMemory(t *testing.T) {
	t.Parallel()
	tool(t, "", python, "-V")
	l := newLab(t, Config{})
	program := files{"main.sh": `python3 -c 'import time; x = b"x" * (80 << 20); time.sleep(20)'`}
	l.wantLog(l.finish(l.start(program, sweepFile("run_cap: 1\nglados: {memory: 40MiB}")), glados.Failed), "it used more than 40 MiB")
}

func TestTryNamesTheRemedy(t *testing.T) {
	if !sandbox.Describe().Landlock || !sandbox.Describe().Network {
		t.Skip("no Landlock, or the network is not blocked")
	}
	tool(t, "", python, "-V")
	root := testkit.Project(t, files{"user/.cache/hub/w": "", "user/exp/ignored": "", "user/sets/f": "", "else where/f": ""})
	access := Access{Source: root + "/user/exp", Python: must(new(interpreters).resolve(ctx, home.Dir(t.TempDir()), python, probePython)).Path}
	t.Setenv("HOME", root+"/user")
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	for code, want := range map[string]string{
		"import absent":                              "has no module absent",
		"open('" + root + "/else where/f')":          `data: ["` + root + `/else where"]`,
		"open('../sets/f')":                          "data: [~/sets]",
		"open(os.environ['HOME'] + '/.cache/hub/w')": "data: [~/.cache/hub]",
		"open('ignored')":                            "ignored is left out of the bundle",
		"open('" + root + "/new', 'w')":              "a relative path",
		"os.environ['HF_TOKEN']":                     "secrets: [HF_TOKEN]",
		"import socket; socket.socket().connect(('127.0.0.1', " + port + "))": "network: true",
		"open('typo')": "",
	} {
		m := sweepFile(`command: [python, main.py]`)
		job := Job{m, section(files{"main.py": "import os\n" + code}.zip()), access}
		tried := must(Try(ctx, home.Dir(t.TempDir()), job, m.Trial(0), nil))
		if tried.Passed || !strings.Contains(tried.Remedy, want) || want == "" && tried.Remedy != "" {
			t.Errorf("%s: got %+v, want %q", code, tried, want)
		}
	}
}

func TestAShortVariableIsNotMaskedOutOfAMetric(t *testing.T) {
	t.Setenv("PATH", "/usr/bin:/bin")
	l := labWith(t, Access{EnvVars: map[string]keys.Secret{"STEPS": keys.NewSecret("1000")}})
	l.wantResults(l.complete(files{"main.sh": "echo h=0.310005"}, sweepFile("run_cap: 1")), "Experiment Run,h,x\n0,0.310005,1\n")
}

func TestAnEngineLeavesARunningTryAlone(t *testing.T) {
	t.Setenv("PATH", "/usr/bin:/bin")
	l, m := newLab(t, Config{}), sweepFile("")
	restart := sync.OnceFunc(func() {
		l.shut()
		l.open()
	})
	job := Job{Experiment: m, Zip: section(files{"main.sh": "echo h=1"}.zip())}
	if tried, err := Try(ctx, l.config.Home, job, m.Trial(0), func(sandbox.Stream, []byte) { restart() }); err != nil || !tried.Passed {
		t.Errorf("got %+v, %v", tried, err)
	}
	l.wantWiped()
}
