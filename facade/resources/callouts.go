package resources

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/tree"
	"glados-agent/internal/visible"
)

// unsandboxed lists the files that some other program runs or obeys with the operator's own rights.
// A pattern is in lower case. One that ends in a slash is a folder, at any depth.
var unsandboxed = []struct{ what, patterns string }{
	{"a Git hook or setting", `.githooks/ githooks/ git-hooks/ .husky/ .hooks/ pre-commit pre-push pre-rebase pre-receive pre-merge-commit commit-msg
		prepare-commit-msg post-commit post-checkout post-merge post-rewrite post-receive post-update .pre-commit-*.y*ml *lefthook*.y*ml .gitattributes .gitmodules .gitconfig`},
	{"a build file", `makefile* gnumakefile *.mk *.make justfile .justfile taskfile.y*ml cmakelists.txt *.cmake meson.build configure* snakefile *.smk rakefile
		build.rs cargo.toml .cargo/ *.gradle* pom.xml package.json *latexmkrc dvc.yaml`},
	{"read by Python's tools", `setup.py setup.cfg pyproject.toml conftest.py tox.ini noxfile.py sitecustomize.py usercustomize.py *.pth
		requirements*.txt environment.y*ml pip.conf uv.toml uv.lock poetry.lock pixi.toml .python-version`},
	{"a shell script or a start-up file", `*.sh *.bash *.zsh *.fish *.sbatch *.slurm .*shrc .*profile .bash_* .zshenv .zlogin .*vimrc .exrc .nvim.lua .dir-locals.el
		.gdbinit .mise.toml mise.toml .tmux.conf .config/ crontab`},
	{"a container's or a service's definition", `dockerfile* *.dockerfile containerfile* *compose*.y*ml *.service *.timer *.socket *.container .devcontainer/`},
	{"read by CI", `.github/ .gitlab-ci.yml .circleci/ .ci/ jenkinsfile`},
	{"read by an editor or an agent's host", `.vscode/ .idea/ .claude/ .codex/ .cursor/ .gemini/ .mcp.json claude.md agents.md gemini.md`},
}

// outsideSandbox says what a file is, if its path shows that it runs outside any sandbox.
func outsideSandbox(file string) string {
	parts := strings.SplitAfter(strings.ToLower(file), "/")
	for _, kind := range unsandboxed {
		for pattern := range strings.FieldsSeq(kind.patterns) {
			if slices.ContainsFunc(parts, func(part string) bool { ok, _ := path.Match(pattern, part); return ok }) {
				return kind.what
			}
		}
	}
	return ""
}

// isLinkedHook reports whether a repository around the file has a hook that is a link to it.
func isLinkedHook(file string) bool {
	for dir := file; dir != "/"; {
		dir = path.Dir(dir)
		hooks := path.Join(dir, ".git/hooks")
		entries, _ := os.ReadDir(hooks)
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return tree.Trace(path.Join(hooks, e.Name())).Real == file }) {
			return true
		}
	}
	return false
}

// callouts lists what the diff alone would not make plain. What a restaging adds to a trial's reach is among that one's warnings.
func (x *drafter) callouts(d draft) (warnings []view.Warning) {
	add := func(applies bool, short, format string, values ...any) {
		if applies {
			warnings = append(warnings, view.Warning{Short: short, Long: fmt.Sprintf(format, values...)})
		}
	}
	file, bundles := d.path(), x.catalog.bundles.Staged()
	staged := slices.ContainsFunc(bundles, func(b bundle.Bundle) bool { return holds(b.Scope(), file) })
	protected, _ := x.host.Home.Protected() // the draft has just read it
	what := outsideSandbox(path.Join(path.Base(d.scope.Folder), d.name))
	switch {
	case slices.ContainsFunc(protected.Code, func(code string) bool { return tree.Within(file, tree.Trace(code).Real) }):
		what = "your policy, on your PATH, or among your Python's packages"
	case isLinkedHook(file):
		what = "a Git hook, by a link in .git/hooks"
	case what == "" && !staged && d.before.Mode&0o111 != 0:
		what = "executable"
	}
	add(what != "", "runs outside a sandbox", "This file is %s: it may run outside a sandbox, with all your rights.", what)
	for _, b := range bundles {
		add(tree.WithinAny(file, b.Access.Folders()), "read in place", "The trials of %s read this file in place, even those that run now.", b.Name)
	}
	for _, r := range x.catalog.Named() {
		isProgram := len(r.Command) > 0 && r.Command[0] == file
		add((isProgram || r.inFolder != "" && tree.Within(file, r.inFolder)) && r.reach() != "", "reaches further",
			"The command %s can read or run this file with %s.", r.ID, r.reach())
	}
	add(d.before.Shared && d.after.Exists, "hard link", "The file has other names, by hard links. They keep the old content, and are no longer linked to it.")
	add(countHidden(d.after.Data) > countHidden(d.before.Data), "hidden characters", "It adds control, bidirectional or zero-width characters, shown as ␛ or <U+202E>.")
	return warnings
}

func countHidden(text []byte) (n int) {
	for _, r := range strings.ReplaceAll(string(text), "\r\n", "\n") {
		if r != '\n' && r != '\t' && visible.Hidden(r) {
			n++
		}
	}
	return n
}
