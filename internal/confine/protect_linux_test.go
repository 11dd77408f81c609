package confine_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"glados-agent/internal/examples"
	"glados-agent/internal/test/testkit"
)

// makeVenv makes a virtual environment at a path under root, and returns its bin and site-packages folders.
func (f *fixture) makeVenv(path string) (bin, packages string) {
	f.t.Helper()
	const python = "/usr/bin/python3"
	if _, err := exec.LookPath(python); err != nil {
		f.t.Skip(err)
	}
	path = filepath.Join(f.root, path)
	f.expect(f.command(python, "-m", "venv", "--without-pip", path), 0)
	found, _ := filepath.Glob(path + "/lib/python*/site-packages")
	return path + "/bin", found[0]
}

// withPath runs start with more folders first on PATH.
func (f *fixture) withPath(folders string, start func()) {
	saved := f.env
	f.env = append(slices.Clone(saved), "PATH="+folders+":/usr/bin:/bin")
	start()
	f.env = saved
}

// readOnly checks that each script fails in one sandbox, which can write beside them.
func (f *fixture) readOnly(scripts []string, flags ...string) {
	f.t.Helper()
	script := "echo >" + f.work + "/beside || exit"
	for _, s := range scripts {
		script += "\nif (" + s + "); then echo 'could: " + s + "'; exit 1; fi"
	}
	f.expect(f.shell(script, flags...), 0, "Read-only, because")
}

func (f *fixture) example() string {
	check(f.t, examples.Write(f.user+"/experiments"))
	return f.user + "/experiments/addnums"
}

func (f *fixture) startAgent() (*exec.Cmd, *testkit.Output) {
	cmd := f.shell("echo started; sleep 600")
	out := f.start(cmd)
	f.await(out, "started")
	return cmd, out
}

func TestWhatTheConsoleRunsIsReadOnly(t *testing.T) {
	f := newFixture(t)
	bin, packages := f.makeVenv("user/work/envs/venv")
	f.write("user/work/lib/src/module.py", "")
	check(t, os.WriteFile(packages+"/editable.pth", []byte(f.work+"/lib/src\n"), 0o600))
	f.link("user/bin/tool", f.write("user/work/scripts/tool", ""))
	f.write("user/work/up/file", "")
	f.link("user/work/links/current", f.user+"/bin")
	policy := f.write("user/work/policy.yml", "preset: scoped\n")
	f.PassphraseFile = f.write("user/work/passphrase", testkit.Passphrase)
	path := []string{bin, f.user + "/bin", f.work + "/later/bin", f.work + "/up/../../bin", f.work + "/links/current"}
	f.withPath(strings.Join(path, ":"), func() { f.startHeadless("--policy", policy) })

	f.readOnly([]string{
		"echo >" + packages + "/evil.pth", "echo >>envs/venv/pyvenv.cfg", "rm envs/venv/bin/python3", "mv envs/venv envs/old", "mv envs old",
		"echo >lib/src/module.py", "mv lib old", "echo >scripts/tool", "mkdir -p later/bin", "mv up old", "rm links/current",
		"echo >policy.yml", "grep horse passphrase",
	})
	f.expect(f.shell("envs/venv/bin/python3 -c 'import module' && echo >envs/other && echo >scripts/other"), 0)
	f.expect(f.command("/bin/sh", "-c", "! test -e later"), 0)

	inside := f.confine()
	inside.Dir = f.work + "/lib/src"
	f.refused(inside, "trials or the console run what is in")
	f.cannot("echo >lib/src/module.py", "--allow", "lib/src/module.py")
}

func TestWhatAConsoleWouldRunIsReadOnlyBeforeTheFirstStarts(t *testing.T) {
	f := newFixture(t)
	bin, packages := f.makeVenv("user/work/.venv")
	f.withPath(bin, func() {
		f.readOnly([]string{"echo >" + packages + "/evil.pth", "mv .venv old"})
		f.startAgent()
		f.startHeadless()
	})
}

// The kernel lets a mount point be renamed from a mount namespace that lacks the mount.
func TestAnInnerSandboxCannotMoveAProtectedFolder(t *testing.T) {
	f := newFixture(t)
	f.write("user/work/tools/tool", "")
	f.withPath(f.work+"/tools", func() {
		f.cannot("bwrap --unshare-all --ro-bind /usr /usr --ro-bind /lib /lib --ro-bind-try /lib64 /lib64 --proc /proc mv /proc/self/fd/9/tools /proc/self/fd/9/old 9<.")
	})
}

func TestProtectedPathsRuleOutUserNamespaces(t *testing.T) {
	f := newFixture(t)
	f.installProbe()
	const anyWay = "./probe userns clone || ./probe userns clone3 || ./probe userns unshare"
	f.expect(f.shell(strings.ReplaceAll(anyWay, "||", "&&")), 0)
	f.write("user/work/tools/tool", "")
	f.withPath(f.work+"/tools", func() { f.cannot(anyWay) })
}

func TestARunWaitsWhileAnAgentCanChangeItsPackages(t *testing.T) {
	f := newFixture(t)
	bin, packages := f.makeVenv("venv")
	f.withPath(bin, func() { f.startHeadless("--stage", f.example()) })
	agent, _ := f.startAgent()
	// The package is installed after both have started.
	check(t, os.WriteFile(packages+"/editable.pth", []byte(filepath.Dir(f.write("user/work/src/module.py", ""))), 0o600))
	caller := testkit.Connect(t, f.command(testkit.Binary(t), "mcp"))
	job := caller.Start(`"name":"sweep"`)
	status := func(seconds int) string {
		text, _ := caller.Call("get_experiment", fmt.Sprintf(`{"experiment_id":%q,"wait_seconds":%d}`, job.ExperimentID, seconds))
		return text
	}
	if text := status(2); !strings.Contains(text, "RUNNING") || strings.Contains(text, `"current_permutation":1`) {
		t.Errorf("while the agent runs: %s", text)
	}
	f.readOnly([]string{"echo >src/module.py"})
	check(t, agent.Process.Kill())
	testkit.Eventually(t, "the run to end", func() bool { return strings.Contains(status(1), "COMPLETED") })
}

func TestUserSitePackagesAreReadOnly(t *testing.T) {
	f := newFixture(t)
	_, packages := f.makeVenv("venv") // for its version
	site := f.user + "/.local" + strings.TrimPrefix(packages, f.root+"/venv")
	f.readOnly([]string{"mkdir -p " + site}, "--allow", f.user)
	check(t, os.MkdirAll(site, 0o700))
	f.readOnly([]string{"echo >" + site + "/evil.pth", "mv ../.local ../old"}, "--allow", f.user)
}

func TestALinkThatCannotBeProtectedIsRefused(t *testing.T) {
	f := newFixture(t)
	f.link("user/work/tools", filepath.Dir(f.write("tools/tool", "")))
	f.withPath(f.work+"/tools", func() { f.refused(f.confine(), "could replace the link") })
}

func TestDataFoldersNeedAllowAndStayReadOnly(t *testing.T) {
	f := newFixture(t)
	data := filepath.Dir(f.write("user/work/sets/data/rows", "private"))
	f.startHeadless("--stage", f.example(), "--data", data)
	f.refused(f.confine(), "the data folder "+data)
	f.expect(f.shell("cat sets/data/rows", "--allow", "sets/data"), 0, "private", "lets the agent into the data folder")
	f.readOnly([]string{"echo >sets/data/rows", "echo >sets/data/new", "mv sets old"}, "--allow", ".")
}

func TestTheConsoleRefusesWhatARunningAgentCanChange(t *testing.T) {
	f := newFixture(t)
	bin, _ := f.makeVenv("user/work/.venv")
	outsideBin, packages := f.makeVenv("venv")
	check(t, os.WriteFile(packages+"/editable.pth", []byte(filepath.Dir(f.write("user/work/src/module.py", ""))), 0o600))
	f.link("user/work/link", f.root+"/elsewhere")
	binary := f.copy(testkit.Binary(t), "user/work/build/glados-agent")
	source := f.example()
	agent, _ := f.startAgent()

	const refusal = "a confined agent can change"
	for _, path := range []string{bin, outsideBin, f.work + "/later", f.work + "/link", f.work + "/src/../../bin"} {
		f.withPath(path, func() { f.expect(f.headless(), 1, refusal) })
	}
	for _, data := range []string{f.work + "/src", f.user} {
		f.expect(f.headless("--stage", source, "--data", data), 1, refusal)
	}
	f.expect(f.headless("--stage", source, "--data", "/usr/share"), 1, "a confined agent can read")
	f.expect(f.headless("--policy", f.write("user/work/policy.yml", "preset: scoped\n")), 1, refusal)
	copied := f.headless()
	copied.Path = binary
	f.expect(copied, 1, refusal)

	check(t, agent.Process.Kill())
	testkit.Eventually(t, "the record to lapse", func() bool { return f.Dir.ConfinedFolders() == nil })
	f.withPath(bin, func() { f.startHeadless("--stage", source, "--data", f.work+"/src") })
}

func TestReplacingAProtectedFolderStopsTheAgent(t *testing.T) {
	f := newFixture(t)
	f.write("user/work/tools/bin/tool", "")
	f.withPath(f.work+"/tools/bin", func() {
		agent, out := f.startAgent()
		check(t, os.Rename(f.work+"/tools", f.work+"/old"))
		f.await(out, "the agent was stopped: "+f.work+"/tools was removed or replaced")
		if agent.Wait() == nil {
			t.Error("confine reported success")
		}
	})
}
