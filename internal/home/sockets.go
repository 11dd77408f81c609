package home

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// inRuntimeDir is a path among the user's own sockets.
func inRuntimeDir(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Getuid())), name)
}

func usualDockerSockets() []string {
	return []string{inRuntimeDir("docker.sock"), "/var/run/docker.sock"}
}

// DockerSockets lists where Docker is looked for, in order. It is empty if DOCKER_HOST is no Unix socket.
func DockerSockets() []string {
	host := os.Getenv("DOCKER_HOST")
	if host == "" {
		return usualDockerSockets()
	}
	if path, ok := strings.CutPrefix(host, "unix:///"); ok {
		return []string{"/" + path}
	}
	return nil
}

const usualSystemBus = "/run/dbus/system_bus_socket"

// SystemdSockets gives the user's systemd's own socket, and the two buses. A bus that has no path is empty.
func SystemdSockets() (private, userBus, systemBus string) {
	return inRuntimeDir("systemd/private"), busSocket("DBUS_SESSION_BUS_ADDRESS", inRuntimeDir("bus")), busSocket("DBUS_SYSTEM_BUS_ADDRESS", usualSystemBus)
}

// busSocket takes the path from a variable that holds a bus's address. No other transport is used.
func busSocket(variable, otherwise string) string {
	address, set := os.LookupEnv(variable)
	if !set {
		return otherwise
	}
	_, rest, _ := strings.Cut(address, "unix:path=")
	path, _ := url.PathUnescape(rest[:strings.IndexAny(rest+",", ",;")])
	return path
}

// ControlSockets lists the paths through which units or containers may be controlled: the usual ones, and those that the environment names.
func ControlSockets() []string {
	private, userBus, systemBus := SystemdSockets()
	all := slices.Concat(DockerSockets(), usualDockerSockets(), []string{
		private, userBus, systemBus, inRuntimeDir("bus"), usualSystemBus, "/run/systemd/private",
		inRuntimeDir("podman/podman.sock"), "/run/podman/podman.sock", "/run/containerd/containerd.sock",
	})
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))), func(path string) bool { return !filepath.IsAbs(path) })
}
