package engine

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"glados-agent/internal/glados"
	"glados-agent/internal/home"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// consoleEnv makes the test binary a console for that home, for a test to kill.
const consoleEnv = "ENGINE_TEST_CONSOLE"

var passphrase = keys.NewSecret(testkit.Passphrase)

func runConsole(dir home.Dir, id string, s stage) {
	l := lab{config: Config{Home: dir, Vault: must(keys.OpenVault(dir.Vault(), passphrase)), Workers: 1, Access: s.access}}
	l.open()
	must(0, l.Start(ctx, id))
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// stage is a folder that trials can read, so that a test can steer them. Each
// trial reports the word in it, and the third blocks on a pipe while that is "old".
type stage string

func newStage(tb testing.TB) stage {
	s := stage(tb.TempDir())
	s.say("old")
	must(0, syscall.Mkfifo(string(s)+"/pipe", 0o600))
	return s
}

func (s stage) say(word string) { must(0, os.WriteFile(string(s)+"/word", []byte(word), 0o600)) }

func (s stage) access(string) (Access, error) { return Access{Data: []string{string(s)}}, nil }

func (s stage) program() files {
	return shell("w=$(cat " + string(s) + "/word); [ $x$w = 3old ] && cat " + string(s) + "/pipe; x=$w" + writeX)
}

// hold returns, once the third trial reads the pipe, the end that keeps it waiting.
func (s stage) hold(tb testing.TB) (pipe *os.File) {
	testkit.Eventually(tb, "the third trial runs", func() bool {
		pipe, _ = os.OpenFile(string(s)+"/pipe", os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	tb.Cleanup(func() { _ = pipe.Close() })
	return pipe
}

func readerIsDead(pipe *os.File) bool {
	_, err := pipe.WriteString("\n")
	return errors.Is(err, syscall.EPIPE)
}

const resumedAtThird = "Experiment Run,h,x\n0,old,1\n1,old,2\n2,new,3\n3,new,4\n"

func TestResumeAfterQuit(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(spool []byte) []byte
		want   string
	}{
		"whole":         {func(b []byte) []byte { return b }, resumedAtThird},
		"zeros after":   {func(b []byte) []byte { return append(b, make([]byte, 4096)...) }, resumedAtThird},
		"last one torn": {func(b []byte) []byte { return b[:len(b)-1] }, strings.Replace(resumedAtThird, "1,old", "1,new", 1)},
		"first edited":  {func(b []byte) []byte { b[20] ^= 1; return b }, strings.ReplaceAll(resumedAtThird, "old", "new")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			l := newLab(t, Config{Workers: 1, Access: s.access})
			id := l.start(s.program(), sweep("main.sh", 4))
			pipe := s.hold(t)
			l.shut()
			testkit.Eventually(t, "the trial is dead", func() bool { return readerIsDead(pipe) })
			l.wantWiped()
			l.check(os.WriteFile(l.spools.path(id), c.damage(must(os.ReadFile(l.spools.path(id)))), 0o600))
			s.say("new")
			l.open()
			l.Resume()
			l.Resume()
			l.wantResults(l.finish(id, glados.Completed), c.want)
			l.wantLog(id, "4 passed, 0 failed")
		})
	}
}

func TestResumeAfterKill(t *testing.T) {
	s := newStage(t)
	l := newLab(t, Config{Workers: 1, Access: s.access})
	l.check(l.config.Vault.Save(l.config.Home.Vault(), passphrase, 10))
	id := l.create(s.program(), sweep("main.sh", 4))
	l.shut()

	console := exec.Command(must(os.Executable()), id, string(s))
	console.Env = append(os.Environ(), consoleEnv+"="+string(l.config.Home))
	defer must(console.StdinPipe()).Close()
	l.check(console.Start())
	pipe := s.hold(t)
	l.check(console.Process.Kill())
	_ = console.Wait()
	testkit.Eventually(t, "the trial is dead", func() bool { return readerIsDead(pipe) })

	s.say("new")
	l.open()
	l.wantWiped()
	l.Resume()
	if row := l.Progress(id); row.Current < 2 {
		t.Errorf("the progress went back: %+v", row)
	}
	l.wantResults(l.finish(id, glados.Completed), resumedAtThird)
}

// At a shutdown, a trial may get its signal before the console does.
func TestTrialKilledAtShutdownIsRunAgain(t *testing.T) {
	s := newStage(t)
	l := newLab(t, Config{Workers: 1, Access: s.access})
	program := s.program()
	program["main.sh"] = strings.Replace(program["main.sh"], "/pipe;", "/pipe && kill $$;", 1)
	id := l.start(program, sweep("main.sh", 4))
	l.check(s.hold(t).Close())
	time.Sleep(shutdownGrace / 10)
	l.shut()
	s.say("new")
	l.open()
	l.Resume()
	l.wantResults(l.finish(id, glados.Completed), resumedAtThird)
}

func TestRunPausesWhileTheMachineIsAtFault(t *testing.T) {
	l := newLab(t, Config{})
	l.check(os.WriteFile(l.config.Home.Work(), nil, 0o600))
	id := l.start(shell(writeX), sweep("main.sh", 1))
	l.waitForLine(id, "The run is paused")
	l.check(os.Remove(l.config.Home.Work()))
	l.wantResults(l.finish(id, glados.Completed), oneRow)
}
