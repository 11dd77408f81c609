package confine_test

import (
	"os"
	"testing"

	"glados-agent/internal/test/testkit"
)

// makeWorktree makes the working folder a worktree of user/repository.
func (f *fixture) makeWorktree() {
	f.needs("git")
	f.write("user/.gitconfig", "[user]\nname = \"Ada \\\"L\\\" #1\"\nemail = ada@example.com\n[http]\nextraHeader = secret\n")
	f.write("user/repository/exp/program.py", "source")
	f.expect(f.command("/bin/sh", "-c", "cd ../repository && git init -q && git add . && git commit -qm first && git worktree add -q "+f.work), 0)
}

func TestGitCommitsInAWorktreeAsTheUser(t *testing.T) {
	f := newFixture(t)
	f.makeWorktree()
	f.expect(f.shell("git commit -q --allow-empty -m second && ! git config http.extraHeader && ! test -e ../repository/exp"), 0, f.user+"/repository/.git")
	f.expect(f.command("/usr/bin/git", "log", "-1", "--format=%s by %an <%ae>"), 0, `second by Ada "L" #1 <ada@example.com>`)
}

func TestARepositoryThatHoldsAStagedSourceNeedsAllow(t *testing.T) {
	f := newFixture(t)
	f.makeWorktree()
	check(t, f.Dir.WriteStaged([]string{f.user + "/repository/exp"}))
	f.expect(f.shell("git status"), 128, "add --allow "+f.user+"/repository/.git")
	f.expect(f.shell("git status", "--allow", f.user+"/repository/.git"), 0)
}

func TestAGitFileThatTheAgentWroteOpensNothing(t *testing.T) {
	f := newFixture(t)
	f.makeWorktree()
	link, err := os.ReadFile(f.work + "/.git")
	check(t, err)
	f.work = f.user + "/other"
	f.write("user/other/.git", string(link))
	f.cannot("cat ../repository/.git/config")
}

func TestAUserWithNoEntryGetsOne(t *testing.T) {
	f := newFixture(t)
	if os.Getuid() != 0 {
		t.Skip("only root can become a user who is not in /etc/passwd")
	}
	f.uid = 54321
	f.env = append(f.env, "USER=ada")
	f.expect(f.shell("id; grep ^ada /etc/passwd"), 0, "uid=54321(ada) gid=54321(ada)", f.Dir.Confined("agent"))
}

func TestTheUsersOwnNodeAndLinkedFoldersAreOnPath(t *testing.T) {
	f := newFixture(t)
	f.write("user/.nvm/v1/include/node/node.h", "")
	f.write("user/.nvm/v1/bin/node", "#!/bin/sh\n")
	f.link("user/.nvm/v1/bin/npm", f.write("user/.nvm/v1/lib/node_modules/npm/cli", "#!/bin/sh\necho npm of nvm"))
	f.link("user/.nix-profile", "/usr")
	private := f.write("user/.nvm/v1/lib/python3/site-packages/mine.py", "")
	f.withPath(f.user+"/.nvm/v1/bin:"+f.user+"/.nix-profile/bin", func() {
		f.expect(f.shell("npm; command -v env"), 0, "npm of nvm", ".nix-profile/bin/env")
		f.cannot("cat " + private)
	})
}

func TestACommandGetsItsLibrariesAndNothingBesideThem(t *testing.T) {
	f := newFixture(t)
	program, searchPath := testkit.ProgramWithLibraries(t, f.user+"/opt")
	private := f.write("user/opt/spack/lib/mine.py", "")
	f.env = append(f.env, "LD_LIBRARY_PATH=:"+searchPath+":"+f.user+"/opt/conda/lib")
	f.expect(f.confine(program), 42)
	script := f.write("user/host", "#!"+program+"\n")
	f.expect(f.confine(script), 42)
	f.cannot("cat " + private + " || cat " + f.write("user/opt/conda/lib/mine.py", ""))
}
