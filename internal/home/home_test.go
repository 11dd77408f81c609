package home_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/home"
)

func TestOneOwnerAtATime(t *testing.T) {
	dir := home.Dir(filepath.Join(t.TempDir(), "new"))
	lock, err := dir.Lock()
	if err != nil {
		t.Fatal(err)
	}
	if err := dir.Check(""); err != nil {
		t.Errorf("the lock makes the home a foreign folder: %v", err)
	}
	if err := os.Remove(lock.File.Name()); err != nil {
		t.Fatal(err)
	}
	if _, err := dir.Lock(); !errors.Is(err, home.ErrBusy) {
		t.Errorf("a second lock: %v", err)
	}
	_ = lock.Close()
	if lock, err = dir.Lock(); err != nil {
		t.Fatal(err)
	}
	_ = lock.Close()
}

func TestAnotherMachineIsKeptOut(t *testing.T) {
	dir := home.Dir(t.TempDir())
	lock, err := dir.Lock()
	if err != nil {
		t.Fatal(err)
	}
	defer lock.File.Close()
	_ = lock.Folder.Close() // on NFS, other machines do not see this part
	if _, err := dir.Lock(); !errors.Is(err, home.ErrBusy) || !strings.Contains(err.Error(), "another machine") {
		t.Errorf("a second lock: %v", err)
	}
}

func TestTheFlagWinsOverTheEnvironment(t *testing.T) {
	t.Setenv("HOME", "/user")
	for _, c := range []struct{ flag, env, want string }{{"", "", "/user/.glados-agent"}, {"", "/env", "/env"}, {"/flag", "/env", "/flag"}} {
		t.Setenv(home.EnvVar, c.env)
		if got, err := home.Resolve(c.flag); err != nil || string(got) != c.want {
			t.Errorf("%+v: %s, %v", c, got, err)
		}
	}
}
