package confine_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"glados-agent/internal/test/testkit"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestPrivateHomeLastsAndIsConnected(t *testing.T) {
	f := newFixture(t)
	f.expect(f.shell("echo mine >~/note; cat ~/.claude.json ~/.codex/config.toml", "--agent", "a"), 0, `"--agent", "a"`, "'--agent', 'a'")
	f.expect(f.shell("cat ~/note", "--agent", "a"), 0, "mine")
	f.cannot("cat "+f.Dir.Confined("a")+"/note", "--agent", "b")
}

func TestLinksInThePrivateHomeLeadNowhere(t *testing.T) {
	f := newFixture(t)
	victim := f.write("user/settings/settings.json", "{}")
	f.expect(f.shell("cd; rm -r .claude.json .gemini; ln -s "+victim+" .claude.json; ln -s "+filepath.Dir(victim)+" .gemini"), 0)
	f.expect(f.shell("true"), 0, "warning: Claude Code is not connected")
	f.expect(f.command("/bin/sh", "-c", `test "$(cat `+victim+`)" = {}`), 0)
}

func TestKeyArrivesAndLeavesWhileRunning(t *testing.T) {
	f := newFixture(t)
	key := f.Dir.AgentKey("agent")
	out := f.start(f.shell("echo started; until grep -s made " + key + "; do sleep 0.02; done; while test -e " + key + "; do sleep 0.02; done; echo gone"))
	f.await(out, "started")
	f.expect(f.command("/bin/sh", "-c", "echo made later >"+key), 0)
	f.await(out, "made later")
	check(t, os.Remove(key))
	f.await(out, "gone")
}

func TestOverlapNeedsAllow(t *testing.T) {
	f := newFixture(t)
	source := filepath.Dir(f.write("user/work/exp/sub/program.py", "source"))
	f.link("shortcut", source)
	check(t, f.Dir.WriteStaged([]string{filepath.Dir(source)}))
	for dir, reason := range map[string]string{
		f.work: "staged source", filepath.Dir(source): "staged source", f.root + "/shortcut": "staged source",
		string(f.Dir): "glados-agent's home", f.user: "your home folder", "/": "cannot be opened",
	} {
		cmd := f.confine()
		cmd.Dir = dir
		f.refused(cmd, reason)
	}
	f.refused(f.confine("--allow", f.write("other", "")), "staged source", "--allow "+f.work)
	f.expect(f.shell("cat exp/sub/program.py", "--allow", "."), 0, "warning: --allow lets the agent into the staged source")
	f.expect(f.shell("cat exp/sub/program.py", "--allow", "exp"), 0)
	f.write("home/staged.json", "{")
	f.refused(f.confine(), "damaged")
}

func TestAllowedParentKeepsSecretsOut(t *testing.T) {
	f := newFixture(t)
	f.write("home/agents/other.key", "key")
	f.write("user/.config/gh/hosts.yml", "token")
	allow := []string{"--allow", f.root}
	f.expect(f.shell("echo >"+f.root+"/new", allow...), 0)
	f.cannot("cat "+f.Dir.Vault(), allow...)
	f.cannot("cat "+f.Dir.Vault(), "--allow", string(f.Dir))
	f.cannot("cat "+f.Dir.AgentKey("other"), allow...)
	for _, part := range []string{"run", "sandboxes", "agents/other.key", "vault.age"} {
		f.refused(f.confine("--allow", filepath.Join(string(f.Dir), part)), "the console's own")
	}
	f.cannot("cat ../.config/gh/hosts.yml", allow...)
	f.expect(f.shell("cat ../.config/gh/hosts.yml", "--allow", "../.config/gh"), 0, "warning")
	f.cannot("mv ../.config ../moved", allow...)
}

func TestTokenInTheWorkingFolderStaysHidden(t *testing.T) {
	f := newFixture(t)
	f.write("user/work/.token.glados", "token")
	f.refused(f.confine(), "the GitHub token in")
	f.cannot("grep token .token.glados", "--allow", ".")
}

func TestAllowDoesNotFollowTheAgentsLinks(t *testing.T) {
	f := newFixture(t)
	f.link("user/work/data", filepath.Dir(f.write("user/private/diary", "")))
	f.refused(f.confine("--allow", "data"), "which the agent could have made")
	f.refused(f.confine("--allow", "missing"), "no such file")
}

func TestProgramsThatRunOutsideCannotBeReplaced(t *testing.T) {
	f := newFixture(t)
	binary := f.copy(testkit.Binary(t), "user/work/build/bin/glados-agent")
	f.expect(f.command(binary, "confine", "sh", "-c", "! rm -f build/bin/glados-agent && ! mv build moved && touch build/bin/other"), 0)
	script := "#!/bin/sh\necho ran0 | tee " + f.work + "/ran"
	f.write("user/work/.venv/bin/bwrap", script)
	f.env = append(f.env, "PATH="+f.work+"/.venv/bin:/usr/bin:/bin")
	f.expect(f.confine("sh", "-c", "exit 7"), 7)
	if out, _ := f.command(testkit.Binary(t), "doctor").CombinedOutput(); !strings.Contains(string(out), "isolated sandbox") || exists(f.work+"/ran") {
		t.Errorf("the bwrap on PATH was run, or the system's was not:\n%s", out)
	}
	f.startAgent()
	f.env = append(f.env, "GLADOS_AGENT_BWRAP="+f.write("user/work/own/bwrap", script))
	if out, _ := f.command(testkit.Binary(t), "doctor").CombinedOutput(); !strings.Contains(string(out), "agent can change") || exists(f.work+"/ran") {
		t.Errorf("doctor ran a bwrap that a running agent can write:\n%s", out)
	}
	f.work = f.user + "/other"
	f.env = append(f.env, "GLADOS_AGENT_BWRAP="+f.write("user/other/bwrap", script))
	f.refused(f.confine(), "could replace")
}

func TestInstallsUnderTheUsersHome(t *testing.T) {
	f := newFixture(t)
	const tries = "; cat $U/.npmrc $U/.local/bin/other $U/.nvm/v1/etc/npmrc; echo >>$0 && echo secret; exit 0\n"
	for _, path := range []string{".npmrc", ".local/bin/other", ".nvm/v1/etc/npmrc"} {
		f.write("user/"+path, "secret")
	}
	f.write("user/.local/bin/python3", "")
	f.write("user/.nvm/v1/include/node/node.h", "")
	f.copy("/bin/sh", "user/.nvm/v1/bin/mynode")
	f.write("user/.nvm/v1/lib/node_modules/dep/index", "npm works")
	f.write("user/.nvm/v1/lib/node_modules/@a/host/cli", "#!/usr/bin/env mynode\ncat $U/.nvm/v1/lib/node_modules/dep/index"+tries)
	f.link("user/.nvm/v1/bin/npm-host", "../lib/node_modules/@a/host/cli")
	f.write("user/.local/share/host/versions/1/data", "native works")
	f.link("user/.local/bin/native-host", f.write("user/.local/share/host/versions/1/host", "#!/bin/sh\ncat $U/.local/share/host/versions/1/data"+tries))
	f.write("user/.local/bin/script-host", "#!/bin/sh\necho script works"+tries)
	f.env = append(f.env, "U="+f.user, "PATH="+f.user+"/.nvm/v1/bin:"+f.user+"/.local/bin:/usr/bin:/bin")
	for _, kind := range []string{"npm", "native", "script"} {
		if out := f.expect(f.confine("--env", "U", kind+"-host"), 0, kind+" works"); strings.Contains(out, "secret") {
			t.Errorf("%s: %s", kind, out)
		}
	}
}

func TestTheAgentsOwnProgramChoosesNoMounts(t *testing.T) {
	f := newFixture(t)
	private := f.write("user/private/tool", "#!/bin/sh\necho secret")
	f.write("user/work/script", "#!"+private+"\n")
	f.link("user/work/link", private)
	for _, program := range []string{"./script", "./link"} {
		f.expect(f.command(program), 0, "secret")
		f.expect(f.confine(program), 1, "add them with --allow")
	}
}

func TestStagedSourceInsideAnInstallIsHidden(t *testing.T) {
	f := newFixture(t)
	source := f.write("user/node_modules/exp/program.py", "source")
	check(t, f.Dir.WriteStaged([]string{filepath.Dir(source)}))
	host := f.write("user/node_modules/host", "#!/bin/sh\ncat "+source+" || exit 42")
	f.expect(f.command(host), 0)
	f.expect(f.confine(host), 42)
}

func TestOpenFoldersAreOnRecordWhileRunning(t *testing.T) {
	f := newFixture(t)
	extra := f.write("extra", "")
	cmd := f.shell("echo started; sleep 600", "--allow", extra)
	f.await(f.start(cmd), "started")
	if got := f.Dir.ConfinedFolders(); !slices.Equal(got, []string{extra, f.Dir.Confined("agent"), f.work}) {
		t.Errorf("while running: %q", got)
	}
	check(t, cmd.Process.Kill())
	testkit.Eventually(t, "the record to lapse", func() bool { return f.Dir.ConfinedFolders() == nil })
}

func TestRefusesWithoutIsolation(t *testing.T) {
	f := newFixture(t)
	f.env = append(f.env, "GLADOS_AGENT_BWRAP="+f.root+"/bin/bwrap")
	f.refused(f.confine(), "not the whole path of a program", "apt install bubblewrap", "An unconfined agent can")
	f.write("bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
	f.refused(f.confine(), "uid map", "apparmor_parser", "An unconfined agent can")

	// Each of these bubblewraps leaves out one part of the isolation.
	vault := f.Dir.Vault()
	for edit, failure := range map[string]string{
		"--unshare-ipc) continue": "ns/ipc is the same as outside",
		"--unshare-net) continue": "ns/net is the same as outside",
		"--chdir) set -- \"$@\" --ro-bind " + filepath.Dir(vault) + " " + filepath.Dir(vault): string(f.Dir) + " is the same as outside",
		"--chdir) set -- \"$@\" --dev-bind /dev/pts /dev/pts":                                 "/dev/pts is the same as outside",
		"--chdir) set -- \"$@\" --cap-add CAP_SYS_ADMIN":                                      "has capabilities",
		"--remount-ro) a=--dir": "root folder is writable",
	} {
		f.write("bin/bwrap", "#!/bin/sh\nfor a; do shift; case $a in "+edit+";; esac; set -- \"$@\" \"$a\"; done\nPATH=/usr/bin:/bin exec bwrap \"$@\"")
		f.refused(f.confine(), failure)
	}
}

func TestDoctorAndConfineAgree(t *testing.T) {
	f := newFixture(t)
	doctor := func(want string) {
		if out, _ := f.command(testkit.Binary(t), "doctor").CombinedOutput(); !strings.Contains(string(out), want) {
			t.Errorf("doctor did not say %q:\n%s", want, out)
		}
	}
	testkit.FailCalls(t, unix.ENOSYS, testkit.OldKernelLacks...)
	f.expect(f.confine("true"), 0)
	doctor("makes an isolated sandbox")
	testkit.FailCalls(t, unix.EINVAL, unix.SYS_SECCOMP)
	f.refused(f.confine(), "forbidding user namespaces")
	doctor("forbidding user namespaces")
}
