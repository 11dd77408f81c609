package engine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"glados-agent/internal/tree"
)

// These match what Python, the C library, shells and common tools print.
var (
	missingModule   = regexp.MustCompile(`No module named '?([\w.]+)`)
	missingVariable = regexp.MustCompile(`^KeyError: '([A-Z][A-Z0-9_]+)'|: ([A-Z][A-Z0-9_]+): (?:unbound variable|parameter not set)`)
	missingCommand  = regexp.MustCompile(`: ([\w.+-]+): (?:command )?not found`)
	networkRefusal  = regexp.MustCompile(`(?i)network is unreachable|name resolution|name or service not known|could not resolve|` +
		`unknownhost|urlopen error|ConnectionError|failed to establish a new connection|couldn't connect|failed to connect|connection refused`)
	connectRefusal      = regexp.MustCompile(`(?s)\.(?:connect|bind)\(.*PermissionError: \[Errno 13\] Permission denied$`)
	sharedMemoryRefusal = regexp.MustCompile(`(?s)(?:_multiprocessing\.SemLock|_posixshmem\.shm_open)\(.*PermissionError`)
	fileRefusal         = regexp.MustCompile(`(?i)permission denied|read-only file system|no such file|not found|does ?n[o']t exist|cannot open|unable to open`)
	pathInLine          = regexp.MustCompile(`'([^']+)'|"([^"]+)"|‘([^’]+)’|([^\s'":]*/[^\s'":]+)`)
)

// remedy says what would let a failed trial pass, if its output shows that.
func (t trial) remedy(rec record) string {
	if !rec.failed() {
		return ""
	}
	if rec.Status == statusTimedOut {
		return "Allow it more seconds. " + t.lineToAdd("timeout: "+fmt.Sprint(10*int64(t.manifest.Timeout.Seconds())), "Raise timeout in the manifest.")
	}
	if sharedMemoryRefusal.MatchString(rec.Stderr) {
		return "Python's multiprocessing needs /dev/shm, and trials get one only with user namespaces, which this machine does not allow. " +
			`"glados-agent doctor" says how to allow them. Until then, use threads, or a DataLoader with num_workers=0.`
	}
	lines := strings.Split(rec.Stdout+"\n"+rec.Stderr, "\n")
	for _, line := range slices.Backward(lines) {
		if remedy := t.remedyForLine(line); remedy != "" {
			return t.masks.Text(remedy)
		}
	}
	if connectRefusal.MatchString(rec.Stderr) {
		return t.networkRemedy()
	}
	return ""
}

func (t trial) remedyForLine(line string) string {
	if match := missingModule.FindStringSubmatch(line); match != nil {
		return fmt.Sprintf("%s has no module %s. Install it there, or choose the environment that has it. %s", t.interpreter.Path, match[1],
			t.lineToAdd("python: PATH/TO/ENV/bin/python", "Activate that before you start glados-agent."))
	}
	if match := missingVariable.FindStringSubmatch(line); match != nil {
		name := cmp.Or(match[1], match[2])
		return "Trials do not get your environment. " + t.lineToAdd(
			fmt.Sprintf("env: {%s: VALUE}\n  # or, after \"glados-agent secret set %[1]s\":\n  secrets: [%[1]s]", name), "A sweep.yaml can set "+name+".")
	}
	if networkRefusal.MatchString(line) {
		return t.networkRemedy()
	}
	if match := missingCommand.FindStringSubmatch(line); match != nil {
		if command, err := onPath(match[1]); err == nil {
			dir := filepath.Dir(command)
			return fmt.Sprintf("Trials do not get your PATH, which has %s. %s", command, t.lineToAdd(
				fmt.Sprintf("data: [%s]\n  env: {PATH: %q}", quoted(dir), dir+":"+strings.Join(systemPath, ":")), "Call it by that path, and pass --data "+quoted(dir)+"."))
		}
	}
	if !fileRefusal.MatchString(line) {
		return ""
	}
	for _, match := range slices.Backward(pathInLine.FindAllStringSubmatch(line, -1)) {
		if remedy := t.fileRemedy(cmp.Or(match[1:]...)); remedy != "" {
			return remedy
		}
	}
	return ""
}

func (t trial) networkRemedy() string {
	if t.access.Network {
		return ""
	}
	return "Trials have no network. " + t.lineToAdd("network: true", "Pass --network.")
}

// fileRemedy explains a path that the trial could not open, if the sandbox is why.
func (t trial) fileRemedy(named string) string {
	source := t.access.sourceFolder()
	path, relative := t.outsidePath(named)
	switch inBundle, _ := filepath.Rel(source, path); {
	case relative && tree.Within(path, source) && t.links.covers(inBundle) && tree.Exists(filepath.Dir(path)):
		return "" // an ordinary mistake, or no overlay
	case relative && tree.Within(path, source) && tree.Exists(path) && !tree.Exists(filepath.Join(t.bundle(), inBundle)):
		return fmt.Sprintf("%s is left out of the bundle: \"glados-agent check\" says why.", inBundle)
	case relative && (tree.Within(path, source) || !tree.Exists(path)):
		return ""
	case !tree.Exists(path) && tree.Exists(filepath.Dir(path)) && filepath.IsAbs(named) || tree.Exists(path) && !relative && tree.WithinAny(realPath(path), t.readable):
		return "Trials write only in their own folder. Give the program a relative path in place of " + path + "."
	case !tree.Exists(path):
		return ""
	}
	folder := path
	if !isFolder(folder) {
		folder = filepath.Dir(folder)
	}
	if home, err := os.UserHomeDir(); err == nil && tree.Within(folder, home) {
		folder = "~" + strings.TrimPrefix(folder, home)
	}
	return fmt.Sprintf("Trials cannot read %s. %s", path, t.lineToAdd("data: ["+quoted(folder)+"]", "Pass --data "+quoted(folder)+"."))
}

// outsidePath is what a trial's path would mean to the same program if the user ran it in the source.
// relative reports whether the two differ.
func (t trial) outsidePath(named string) (path string, relative bool) {
	if !filepath.IsAbs(named) {
		named = filepath.Join(t.folder(), named)
	} else if !strings.HasPrefix(named, t.dir) {
		return filepath.Clean(named), false
	}
	home, _ := os.UserHomeDir()
	inHome, _ := filepath.Rel(filepath.Join(t.folder(), t.trialHome()), named)
	inFolder, _ := filepath.Rel(t.folder(), named)
	if path = filepath.Join(t.access.sourceFolder(), inFolder); !tree.Exists(path) && filepath.IsLocal(inHome) && tree.Exists(filepath.Join(home, inHome)) {
		return filepath.Join(home, inHome), true
	}
	return path, true
}

// lineToAdd is the step to take in a sweep file, or else the one for a manifest.
func (t trial) lineToAdd(line, forManifest string) string {
	if !t.isSweep() {
		return forManifest
	}
	return "Add to the sweep file:\nglados:\n  " + line
}

// quoted quotes a path unless both YAML and a shell take it as it is.
func quoted(path string) string {
	if strings.ContainsAny(path, " \t\"'\\,:#[]{}$&*?;|<>()`") {
		return strconv.Quote(path)
	}
	return path
}
