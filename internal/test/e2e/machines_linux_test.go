package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/test/testkit"
)

// tryCommand runs one trial of a Python program.
func tryCommand(t *testing.T, code string, wrapper ...string) *exec.Cmd {
	needPython(t)
	source := testkit.Project(t, map[string]string{"train.py": code + "\nprint('loss=1')", "sweep.yaml": "program: train.py\n" + lossSweep})
	args := slices.Concat(wrapper, []string{testkit.Binary(t), "--home", filepath.Join(t.TempDir(), "home"), "try", source})
	return exec.Command(args[0], args[1:]...)
}

func TestATrialLoadsLibrariesFromTheSearchPathAndNothingBesideThem(t *testing.T) {
	t.Parallel()
	if !sandbox.Describe().Landlock {
		t.Skip("no Landlock")
	}
	_, searchPath := testkit.ProgramWithLibraries(t, t.TempDir())
	notes := writeFile(t, searchPath+"/notes", "")
	cmd := tryCommand(t, "import ctypes\nassert ctypes.CDLL('libouter.so').outer() == 42\ntry: open('"+notes+"'); exit(1)\nexcept PermissionError: pass")
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+searchPath+":"+filepath.Dir(searchPath)+"/spack/lib")
	contains(t, run(t, cmd, true), "The trial passed")
}

func TestTryExplainsMultiprocessingWithoutUserNamespaces(t *testing.T) {
	t.Parallel()
	forbid := []string{"bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/"}
	if !sandbox.Describe().Landlock || exec.Command(forbid[0], append(forbid[1:], "true")...).Run() != nil {
		t.Skip("it takes Landlock, and bubblewrap 0.8 to forbid user namespaces")
	}
	contains(t, run(t, tryCommand(t, "import multiprocessing\nmultiprocessing.Lock()", forbid...), false), "multiprocessing needs /dev/shm")
}
