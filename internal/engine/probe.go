package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// RuntimePaths lists the files and folders that trials and the broker run or read for
// the Python and the Java on PATH: the commands, their installations, their packages and
// libraries, and the targets of editable installs. Some may not exist yet. One that does not run
// is reported in the error, beside the paths that are known all the same.
func RuntimePaths(ctx context.Context, dir home.Dir) (paths []string, err error) {
	for name, probe := range map[string]probe{python: probePython, java: probeJava} {
		command, missing := onPath(name)
		if missing != nil {
			continue
		}
		found, failed := new(interpreters).resolve(ctx, dir, name, probe)
		if paths, err = append(paths, command), errors.Join(err, failed); failed == nil {
			paths = slices.Concat(paths, []string{found.Path}, found.Read, found.libraryFolders(Access{}))
		}
	}
	return append(paths, loader.SearchPath()...), err
}

// probe asks a command where it is installed.
type probe func(ctx context.Context, dir home.Dir, command string) (interpreter, error)

// interpreters remembers where each command on PATH led, since a shim can take
// longer than ten trials. What that interpreter needs is asked anew for each run.
type interpreters struct{ real sync.Map }

// resolve asks the interpreter where it is installed. It does so in a sandbox,
// since that runs the user's code: a shim, a .pth file, a sitecustomize module.
func (c *interpreters) resolve(ctx context.Context, dir home.Dir, name string, probe probe) (interpreter, error) {
	command, err := onPath(name)
	if err != nil || name == "" {
		return interpreter{}, err
	}
	if known, ok := c.real.Load(command); ok {
		if found, err := probe(ctx, dir, known.(string)); err == nil {
			return found, nil
		}
	}
	found, err := probe(ctx, dir, command)
	if err != nil {
		return interpreter{}, fmt.Errorf("%s does not run: %w", command, err)
	}
	c.real.Store(command, found.Path)
	return found, nil
}

// pythonProbe prints the interpreter, the user's own packages, every path that it loads from, an
// empty field, and the projects that are installed as editable. It names parts of a prefix, since
// the whole may be a project's folder or the user's home.
const pythonProbe = `import os, site, sys
parts = "bin lib lib64 libexec include share etc ssl pyvenv.cfg conda-meta".split()
paths = [os.path.realpath(sys.executable)]
paths += [os.path.join(prefix, part) for prefix in (sys.prefix, sys.base_prefix) for part in parts] + sys.path
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        paths += [p + suffix for p in getattr(module, "MAPPING", {}).values() for suffix in ("", ".py")]
projects = []
for folder in sys.path:
    try: names = [name for name in os.listdir(folder) if name.endswith(".dist-info")]
    except OSError: continue
    for name in names:
        try:
            with open(os.path.join(folder, name, "direct_url.json")) as f:
                import json, urllib.parse
                origin = json.load(f)
            if origin["dir_info"]["editable"]:
                projects.append(urllib.parse.unquote(urllib.parse.urlparse(origin["url"]).path))
        except Exception: pass
fields = [sys.executable, site.getuserbase(), *filter(os.path.isabs, paths), "", *projects]
sys.stdout.buffer.write(b"\0" + b"".join(os.fsencode(p) + b"\0" for p in fields))`

func probePython(ctx context.Context, dir home.Dir, command string) (interpreter, error) {
	out, _, err := sandbox.Probe(ctx, string(dir), command, "-E", "-c", pythonProbe)
	if err != nil {
		return interpreter{}, err
	}
	fields := strings.Split(string(out), "\x00")
	if len(fields) > 2 {
		fields = fields[1 : len(fields)-1] // without whatever a shim printed before and after
	}
	end := slices.Index(fields, "")
	if end < 3 || !filepath.IsAbs(fields[0]) {
		return interpreter{}, errNoLocation
	}
	found := interpreter{Path: fields[0], Env: []string{userBaseVar + fields[1]}, Read: fields[2:end], Projects: fields[end+1:]}
	if slices.ContainsFunc(found.Read, func(path string) bool { return tree.Within(path, filepath.Join(fields[1], "lib")) }) {
		scripts := filepath.Join(fields[1], "bin") // those of the user's own packages
		found.Bin, found.Read = []string{scripts}, append(slices.Clip(found.Read), scripts)
	}
	// Activation sets these, and some packages find their data by them.
	switch prefix := filepath.Dir(filepath.Dir(found.Path)); {
	case tree.Exists(filepath.Join(prefix, "pyvenv.cfg")):
		found.Env = append(found.Env, "VIRTUAL_ENV="+prefix)
	case tree.Exists(filepath.Join(prefix, "conda-meta")):
		found.Env = append(found.Env, "CONDA_PREFIX="+prefix)
	}
	return found, nil
}

var errNoLocation = errors.New("it did not say where it is installed")

func probeJava(ctx context.Context, dir home.Dir, command string) (interpreter, error) {
	_, out, err := sandbox.Probe(ctx, string(dir), command, "-XX:-UsePerfData", "-XshowSettings:properties", "-version")
	if err != nil {
		return interpreter{}, err
	}
	match := regexp.MustCompile(`(?m)^\s*java\.home = (/.*)$`).FindSubmatch(out)
	if match == nil {
		return interpreter{}, errNoLocation
	}
	javaHome := string(match[1])
	return interpreter{Path: filepath.Join(javaHome, "bin", java), Read: []string{javaHome}}, nil
}
