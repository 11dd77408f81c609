package confine_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

func TestPrivateHomeLastsAndIsConnected(t *testing.T) {
	w := newWorld(t)
	w.expect(w.shell("echo mine >~/note; cat ~/.claude.json ~/.codex/config.toml", "--agent", "a"), 0, `"--agent", "a"`, "'--agent', 'a'")
	w.expect(w.shell("cat ~/note", "--agent", "a"), 0, "mine")
	w.cannot("cat "+w.Dir.Confined("a")+"/note", "--agent", "b")
}

func TestLinksInThePrivateHomeLeadNowhere(t *testing.T) {
	w := newWorld(t)
	victim := w.write("user/settings/settings.json", "{}")
	w.expect(w.shell("cd; rm -r .claude.json .gemini; ln -s "+victim+" .claude.json; ln -s "+filepath.Dir(victim)+" .gemini"), 0)
	w.expect(w.shell("true"), 0, "warning: Claude Code is not connected")
	w.expect(w.command("/bin/sh", "-c", `test "$(cat `+victim+`)" = {}`), 0)
}

func TestKeyArrivesAndLeavesWhileRunning(t *testing.T) {
	w := newWorld(t)
	key := w.Dir.AgentKey("agent")
	out := w.start(w.shell("echo started; until grep -s made " + key + "; do sleep 0.02; done; while test -e " + key + "; do sleep 0.02; done; echo gone"))
	w.await(out, "started")
	w.expect(w.command("/bin/sh", "-c", "echo made later >"+key), 0)
	w.await(out, "made later")
	check(t, os.Remove(key))
	w.await(out, "gone")
}

func TestOverlapNeedsAllow(t *testing.T) {
	w := newWorld(t)
	source := filepath.Dir(w.write("user/work/exp/sub/program.py", "source"))
	w.link("shortcut", source)
	check(t, w.Dir.WriteStaged([]string{filepath.Dir(source)}))
	for dir, reason := range map[string]string{
		w.work: "staged source", filepath.Dir(source): "staged source", w.root + "/shortcut": "staged source",
		string(w.Dir): "glados-agent's home", w.user: "your home folder", "/": "cannot be opened",
	} {
		cmd := w.confine()
		cmd.Dir = dir
		w.refused(cmd, reason)
	}
	w.refused(w.confine("--allow", w.write("other", "")), "staged source", "--allow "+w.work)
	w.expect(w.shell("cat exp/sub/program.py", "--allow", "."), 0, "warning: --allow lets the agent into the staged source")
	w.expect(w.shell("cat exp/sub/program.py", "--allow", "exp"), 0)
	w.write("home/staged.json", "{")
	w.refused(w.confine(), "damaged")
}

func TestAllowedParentKeepsSecretsOut(t *testing.T) {
	w := newWorld(t)
	w.write("home/agents/other.key", "key")
	w.write("user/.config/gh/hosts.yml", "token")
	allow := []string{"--allow", w.root}
	w.expect(w.shell("echo >"+w.root+"/new", allow...), 0)
	w.cannot("cat "+w.Dir.Vault(), allow...)
	w.cannot("cat "+w.Dir.Vault(), "--allow", string(w.Dir))
	w.cannot("cat "+w.Dir.AgentKey("other"), allow...)
	w.cannot("cat ../.config/gh/hosts.yml", allow...)
	w.expect(w.shell("cat ../.config/gh/hosts.yml", "--allow", "../.config/gh"), 0, "warning")
	w.cannot("mv ../.config ../moved", allow...)
}

func TestTokenInTheWorkingFolderStaysHidden(t *testing.T) {
	w := newWorld(t)
	w.write("user/work/.token.glados", "token")
	w.refused(w.confine(), "the GitHub token in")
	w.cannot("grep token .token.glados", "--allow", ".")
}

func TestAllowDoesNotFollowTheAgentsLinks(t *testing.T) {
	w := newWorld(t)
	w.link("user/work/data", filepath.Dir(w.write("user/private/diary", "")))
	w.refused(w.confine("--allow", "data"), "which the agent could have made")
	w.refused(w.confine("--allow", "missing"), "no such file")
}

func TestProgramsThatRunOutsideCannotBeReplaced(t *testing.T) {
	w := newWorld(t)
	binary := w.copy(testkit.Binary(t), "user/work/build/bin/glados-agent")
	w.expect(w.command(binary, "confine", "sh", "-c", "! rm -f build/bin/glados-agent && ! mv build moved && touch build/bin/other"), 0)
	w.write("user/work/.venv/bin/bwrap", "#!/bin/sh\necho ran0")
	w.env = append(w.env, "PATH="+w.work+"/.venv/bin:/usr/bin:/bin")
	w.refused(w.confine(), "could replace")
}

func TestInstallsUnderTheUsersHome(t *testing.T) {
	w := newWorld(t)
	const tries = "; cat $U/.npmrc $U/.local/bin/other $U/.nvm/v1/etc/npmrc; echo >>$0 && echo secret; exit 0\n"
	for _, path := range []string{".npmrc", ".local/bin/other", ".nvm/v1/etc/npmrc"} {
		w.write("user/"+path, "secret")
	}
	w.write("user/.local/bin/python3", "")
	w.write("user/.nvm/v1/include/node/node.h", "")
	w.copy("/bin/sh", "user/.nvm/v1/bin/mynode")
	w.write("user/.nvm/v1/lib/node_modules/dep/index", "npm works")
	w.write("user/.nvm/v1/lib/node_modules/@a/host/cli", "#!/usr/bin/env mynode\ncat $U/.nvm/v1/lib/node_modules/dep/index"+tries)
	w.link("user/.nvm/v1/bin/npm-host", "../lib/node_modules/@a/host/cli")
	w.write("user/.local/share/host/versions/1/data", "native works")
	w.link("user/.local/bin/native-host", w.write("user/.local/share/host/versions/1/host", "#!/bin/sh\ncat $U/.local/share/host/versions/1/data"+tries))
	w.write("user/.local/bin/script-host", "#!/bin/sh\necho script works"+tries)
	w.env = append(w.env, "U="+w.user, "PATH="+w.user+"/.nvm/v1/bin:"+w.user+"/.local/bin:/usr/bin:/bin")
	for _, kind := range []string{"npm", "native", "script"} {
		if out := w.expect(w.confine("--env", "U", kind+"-host"), 0, kind+" works"); strings.Contains(out, "secret") {
			t.Errorf("%s: %s", kind, out)
		}
	}
}

func TestTheAgentsOwnProgramChoosesNoMounts(t *testing.T) {
	w := newWorld(t)
	private := w.write("user/private/tool", "#!/bin/sh\necho secret")
	w.write("user/work/script", "#!"+private+"\n")
	w.link("user/work/link", private)
	for _, program := range []string{"./script", "./link"} {
		w.expect(w.command(program), 0, "secret")
		w.expect(w.confine(program), 1, "add them with --allow")
	}
}

func TestStagedSourceInsideAnInstallIsHidden(t *testing.T) {
	w := newWorld(t)
	source := w.write("user/node_modules/exp/program.py", "source")
	check(t, w.Dir.WriteStaged([]string{filepath.Dir(source)}))
	host := w.write("user/node_modules/host", "#!/bin/sh\ncat "+source+" || exit 42")
	w.expect(w.command(host), 0)
	w.expect(w.confine(host), 42)
}

func TestOpenFoldersAreOnRecordWhileRunning(t *testing.T) {
	w := newWorld(t)
	extra := w.write("extra", "")
	cmd := w.shell("echo started; sleep 600", "--allow", extra)
	w.await(w.start(cmd), "started")
	if got := w.Dir.ConfinedFolders(); !slices.Equal(got, []string{extra, w.work}) {
		t.Errorf("while running: %q", got)
	}
	check(t, cmd.Process.Kill())
	testkit.Eventually(t, "the record to lapse", func() bool { return w.Dir.ConfinedFolders() == nil })
}

func TestRefusesWithoutWalls(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "PATH="+w.root+"/bin")
	w.refused(w.confine(), "not on PATH", "apt install bubblewrap", "An unconfined agent can")
	w.write("bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
	w.refused(w.confine(), "uid map", "apparmor_parser", "An unconfined agent can")

	// Each of these bubblewraps leaves out one wall.
	vault := w.Dir.Vault()
	for edit, breach := range map[string]string{
		"--unshare-ipc) continue": "ns/ipc is the same as outside",
		"--chdir) set -- \"$@\" --ro-bind " + filepath.Dir(vault) + " " + filepath.Dir(vault): string(w.Dir) + " is the same as outside",
		"--chdir) set -- \"$@\" --dev-bind /dev/pts /dev/pts":                                 "/dev/pts is the same as outside",
		"--chdir) set -- \"$@\" --cap-add CAP_SYS_ADMIN":                                      "has capabilities",
		"--remount-ro) a=--dir": "root folder is writable",
	} {
		w.write("bin/bwrap", "#!/bin/sh\nfor a; do shift; case $a in "+edit+";; esac; set -- \"$@\" \"$a\"; done\nPATH=/usr/bin:/bin exec bwrap \"$@\"")
		w.refused(w.confine(), breach, "was not started")
	}
}
