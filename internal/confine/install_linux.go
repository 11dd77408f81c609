package confine

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/tree"
)

// system is what any program needs to run, resolve names and verify TLS, as
// patterns. Of /etc it has only parts that hold no credential, and the policy
// that an administrator sets for agent hosts.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys/devices/system/cpu",
	"/nix/store", "/run/current-system/sw", "/etc/static/ssl/certs", "/etc/static/pki/tls/certs", "/snap", "/var/lib/snapd/snap",
	homebrew + "/bin", homebrew + "/Cellar", homebrew + "/lib", homebrew + "/opt", homebrew + "/share",
	homebrew + "/etc/ca-certificates", homebrew + "/etc/openssl*/cert.pem",
	"/etc/alternatives", "/etc/ld.so.*", "/etc/os-release", "/etc/localtime",
	"/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/gai.conf", "/etc/nsswitch.conf", "/etc/services", "/etc/protocols",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf", "/var/lib/ca-certificates",
	"/etc/terminfo", "/etc/inputrc", "/etc/mime.types", "/etc/fonts", "/etc/java*", "/etc/python3*",
	"/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode",
}

const (
	homebrew        = "/home/linuxbrew/.linuxbrew"
	maxInterpreters = 4 // as in the kernel
	maxShebang      = 256
)

// install lists what a program needs besides the system: its file, its
// package, its libraries, and the same for its interpreter. It stops at whatever the agent can
// write, since a link or a first line there could name any file of the user's.
func install(program, userHome string, writable []string) []string {
	var paths []string
	for range maxInterpreters {
		r := tree.Trace(program)
		if program == "" || r.Touches(writable) {
			break
		}
		paths = append(paths, program)
		paths = append(paths, packageOf(r.Real, userHome)...)
		paths = append(paths, runtimeOf(program, userHome)...) // a virtual environment's python is a link out of it
		paths = append(paths, loader.Linked(r.Real, writable)...)
		program = interpreter(r.Real)
	}
	return paths
}

// nodeTools lists the user's Node, as from nvm, without which npm and npx would silently be the system's.
// It leaves out the rest of their prefix, which may be a conda environment with the user's own code, and the closed folders.
func nodeTools(closed []string) (paths []string) {
	for _, name := range []string{"node", "npm", "npx"} {
		path, err := exec.LookPath(name)
		if r := tree.Trace(path); err == nil && !r.Touches(closed) {
			paths = slices.Concat(paths, []string{path}, loader.Linked(r.Real, closed))
			if prefix, _, ok := strings.Cut(r.Real, "/node_modules/"); ok {
				paths = append(paths, prefix+"/node_modules")
			}
		}
	}
	return paths
}

// packageOf lists the folders that were installed with file. A file's own
// folder is not enough of a sign: it may be the user's home, or Downloads.
func packageOf(file, userHome string) []string {
	if prefix, _, ok := strings.Cut(file, "/node_modules/"); ok {
		return []string{prefix + "/node_modules"}
	}
	if dir := filepath.Dir(file); filepath.Base(filepath.Dir(dir)) == "versions" {
		return []string{dir}
	}
	return runtimeOf(file, userHome)
}

// runtimeOf lists the code folders of a Node or Python that has a prefix to itself, as with nvm or pipx.
func runtimeOf(file, userHome string) []string {
	bin := filepath.Dir(file)
	prefix := filepath.Dir(bin)
	if filepath.Base(bin) != "bin" || tree.Within(filepath.Join(userHome, ".local"), prefix) {
		return nil
	}
	has := func(name string) bool { return tree.Exists(filepath.Join(prefix, name)) }
	if !slices.ContainsFunc([]string{"include/node", "bin/python3", "conda-meta"}, has) {
		return nil
	}
	return []string{bin, prefix + "/lib", prefix + "/lib64", prefix + "/pyvenv.cfg"}
}

// interpreter is the program that a script's first line names, or "".
func interpreter(script string) string {
	f, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer f.Close()
	first, _ := bufio.NewReader(io.LimitReader(f, maxShebang)).ReadString('\n') // a short file is no fault
	line, isScript := strings.CutPrefix(first, "#!")
	if !isScript {
		return ""
	}
	for _, word := range strings.Fields(line) {
		if filepath.Base(word) == "env" || strings.HasPrefix(word, "-") || strings.Contains(word, "=") {
			continue
		}
		if path, err := exec.LookPath(word); err == nil && filepath.IsAbs(path) {
			return path
		}
		break
	}
	return ""
}
