package home_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"glados-agent/internal/home"
)

func TestOneOwnerAtATime(t *testing.T) {
	dir := home.Dir(filepath.Join(t.TempDir(), "new"))
	lock, err := dir.Lock()
	if err != nil {
		t.Fatal(err)
	}
	if files, _ := os.ReadDir(string(dir)); len(files) > 0 {
		t.Errorf("the lock is a file, which can be deleted: %v", files)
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

func TestTheFlagWinsOverTheEnvironment(t *testing.T) {
	t.Setenv("HOME", "/user")
	for _, c := range []struct{ flag, env, want string }{{"", "", "/user/.glados-agent"}, {"", "/env", "/env"}, {"/flag", "/env", "/flag"}} {
		t.Setenv(home.EnvVar, c.env)
		if got, err := home.Resolve(c.flag); err != nil || string(got) != c.want {
			t.Errorf("%+v: %s, %v", c, got, err)
		}
	}
}
