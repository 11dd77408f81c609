package confine_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestResourcesAreKeptOut(t *testing.T) {
	f := newFixture(t)
	file, socket := f.write("user/thesis/notes", "notes"), f.write("daemon/docker.sock", "")
	cmd := f.shell("echo started; sleep 600", "--allow", filepath.Dir(socket))
	f.await(f.start(cmd), "started")
	if err := f.Dir.ProtectResources([]string{filepath.Dir(file)}, []string{socket}); err == nil || !strings.Contains(err.Error(), "a confined agent can reach") {
		t.Errorf("with the socket open to a running agent: %v", err)
	}
	f.cannot("cat " + file)
	f.cannot("test -e " + socket)
	f.refused(f.confine("--allow", filepath.Dir(socket)), "controls your units or containers")
	within := f.confine()
	within.Dir = filepath.Dir(file)
	f.refused(within, "overlaps the resource")
	f.expect(f.shell("cat "+file, "--allow", filepath.Dir(file)), 0, "warning: --allow lets the agent into the resource")
}

func TestDaemonsSocketsAreNeverOpened(t *testing.T) {
	f := newFixture(t)
	for name, variable := range map[string]string{
		"a/docker.sock": "DOCKER_HOST=unix://%s/docker.sock", "b/bus": "DBUS_SESSION_BUS_ADDRESS=unix:path=%s/bus,guid=1",
		"c/docker.sock": "XDG_RUNTIME_DIR=%s", "user/.docker/run/docker.sock": "UNUSED=%s",
	} {
		socket := f.write(name, "")
		for _, open := range []string{socket, filepath.Dir(socket)} {
			cmd := f.confine("--allow", open)
			cmd.Env = append(cmd.Env, fmt.Sprintf(variable, filepath.Dir(socket)))
			f.refused(cmd, "controls your units or containers")
		}
	}
	socket := f.write("user/.docker/run/docker.sock", "")
	f.expect(f.shell("test -e "+socket+" || echo hidden", "--allow", filepath.Dir(filepath.Dir(socket))), 0, "hidden")
}
