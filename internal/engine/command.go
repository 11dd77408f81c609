package engine

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/experiment"
)

var systemPath = []string{"/usr/local/bin", "/usr/bin", "/bin"}

// environment is a trial's variables, by name.
type environment map[string]string

// set takes each variable as NAME=value.
func (e environment) set(variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		e[name] = value
	}
}

func (e environment) list() (variables []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		variables = append(variables, name+"="+e[name])
	}
	return variables
}

// lineBuffering is the environment that coreutils' stdbuf would set, if it is installed. With it,
// a C program that is killed has not lost its last lines. AddressSanitizer must be told to allow it.
var lineBuffering = sync.OnceValue(func() []string {
	for _, pattern := range []string{"/usr/lib*/coreutils/libstdbuf.so", "/usr/lib/*/coreutils/libstdbuf.so"} {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return []string{"LD_PRELOAD=" + found[0], "_STDBUF_O=L", "ASAN_OPTIONS=verify_asan_link_order=0"}
		}
	}
	return nil
})

// request is how the trial starts. Of the console's environment it gets only the choice of GPUs and of libraries.
func (t trial) request(a allotment) (sandbox.Trial, error) {
	env := environment{
		"PATH": strings.Join(t.searchPath(), ":"), "HOME": filepath.Join(t.folder(), t.trialHome()), "LANG": "C.UTF-8",
		"PYTHONUNBUFFERED": "1", // Python would keep what it prints in a buffer, and lose it at a timeout
	}
	if folders := loader.SearchPath(); len(folders) > 0 {
		env[loader.PathVar] = strings.Join(folders, ":")
	}
	env.set(slices.Concat(t.interpreter.Env, sandbox.GPUChoice(), a.env())...)
	command, err := t.command()
	if err != nil {
		return sandbox.Trial{}, err
	}
	if command.Args[0] != t.interpreter.Path {
		env.set(lineBuffering()...)
	}
	env.set(command.Env...)
	for name, secret := range t.access.Secrets {
		env[name] = secret.Reveal()
	}
	t.source.addHook(env, t.hookDir(), t.folder())
	return sandbox.Trial{
		Argv: command.Args, Env: env.list(), Dir: t.folder(), Bundle: t.bundle(), OverlayWork: t.overlayWork(),
		Links: t.links.inside, Alias: t.source.alias(), Read: t.readable, Network: t.access.Network,
		Timeout: t.manifest.Timeout, Memory: demandOf(t.manifest).memory,
		Stdout: t.stdout(), Stderr: t.stderr(), Secrets: t.masks,
	}, nil
}

func (w *workspace) searchPath() []string {
	if w.interpreter.Path == "" {
		return slices.Concat(w.interpreter.Bin, systemPath)
	}
	return slices.Concat([]string{w.hookDir(), filepath.Dir(w.interpreter.Path)}, w.interpreter.Bin, systemPath)
}

func (t trial) command() (experiment.Command, error) {
	if !t.isSweep() {
		return experiment.Command{Args: t.manifestCommand()}, nil
	}
	command, err := t.values.Command(experiment.Launch{
		Interpreter: cmp.Or(t.interpreter.Path, python), Home: filepath.Join(t.folder(), t.trialHome()),
		ConfigFile: t.configFile(), ArgsFile: t.argsFile(),
		EnvVar: func(name string) (string, bool) {
			value, ok := t.access.EnvVars[name]
			return value.Reveal(), ok
		},
	})
	if err != nil {
		return command, fault{err}
	}
	// env searches the trial's PATH, and gives a script with no #! line to sh. It would take a name with = for a variable.
	if name := command.Args[0]; !filepath.IsAbs(name) && !strings.Contains(name, "=") {
		command.Args = append([]string{"/usr/bin/env", "--"}, command.Args...)
	}
	command.Env = slices.Concat(offlineVariables, command.Env)
	return command, nil
}

// offlineVariables keep wandb, and "uv run", from needing the network.
var offlineVariables = []string{"WANDB_MODE=offline", "WANDB_ERROR_REPORTING=false", "UV_NO_SYNC=1"}

// manifestCommand runs the program as GLADOS does, with the path of its config.
func (t trial) manifestCommand() []string {
	argv := []string{filepath.Join(t.folder(), t.manifest.Executable), up + configName(t.manifest, t.n)}
	switch interpreterName(t.manifest.Executable) {
	case python:
		return append([]string{t.interpreter.Path}, argv...)
	case java:
		// The JVM ignores HOME and TMPDIR, and keeps its counters in /tmp.
		return append([]string{t.interpreter.Path, "-XX:-UsePerfData", "-Duser.home=" + t.folder(), "-Djava.io.tmpdir=" + t.folder(), "-jar"}, argv...)
	}
	return argv
}
