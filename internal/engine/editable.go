package engine

import (
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/tree"
)

//go:embed sitecustomize.py
var siteCustomize []byte

// liveSource is the folder that a bundle was staged from, when the interpreter would import from it,
// as after "pip install -e". Trials import their frozen copy instead. Otherwise it is zero.
type liveSource struct {
	dir       string
	holdsHome bool
	unchanged []string // what lies in dir but is no part of the bundle, such as a virtual environment
}

func findLiveSource(i interpreter, source, work string) liveSource {
	if info, err := os.Stat(source); source == "" || i.Path == "" || err == nil && !info.IsDir() {
		return liveSource{}
	}
	live := liveSource{dir: source, holdsHome: tree.Within(realPath(work), source)}
	for _, path := range append(i.installation(), work) {
		if path = realPath(path); path != source && tree.Within(path, source) {
			live.unchanged = append(live.unchanged, path)
		}
	}
	overlaps := func(path string) bool { return live.holds(path) || tree.Within(source, realPath(path)) }
	if !slices.ContainsFunc(slices.Concat(i.Read, i.Projects), overlaps) {
		return liveSource{}
	}
	return live
}

// holds reports whether trials get a frozen copy in place of path.
func (s liveSource) holds(path string) bool {
	path = realPath(path)
	within := func(dir string) bool { return tree.Within(path, dir) }
	return s.dir != "" && within(s.dir) && !slices.ContainsFunc(s.unchanged, within)
}

// alias is where a trial's folder is to appear too. That reaches a Python that bypasses the hook, as "python -I" does.
func (s liveSource) alias() string {
	if s.holdsHome {
		return "" // it would cover the trial's own folder
	}
	return s.dir
}

// realPath leaves a path that does not exist as it is.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// install writes the hook that redirects the imports into a new folder.
func (s liveSource) install(hookDir string) error {
	if s.dir == "" {
		return nil
	}
	if strings.Contains(hookDir, ":") {
		return fault{errors.New("the staged folder is an editable install, which needs a home with no colon in its path")}
	}
	if err := os.MkdirAll(hookDir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(hookDir, "sitecustomize.py"), siteCustomize, 0o600)
}

// addHook turns the hook on for a trial.
func (s liveSource) addHook(env environment, hookDir, trialDir string) {
	if s.dir != "" {
		env.set("GLADOS_SOURCE="+s.dir, "GLADOS_TRIAL="+trialDir, "GLADOS_UNCHANGED="+strings.Join(s.unchanged, "\n"))
		env["PYTHONPATH"] = strings.TrimSuffix(hookDir+":"+env["PYTHONPATH"], ":")
	}
}
