package engine

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/home"
	"glados-agent/internal/state"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

var ctx = context.Background()

func TestMain(m *testing.M) {
	sandbox.Main()
	if dir := os.Getenv(consoleEnv); dir != "" {
		runConsole(home.Dir(dir), os.Args[1], stage(os.Args[2]))
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// lab is an engine in a home of its own.
type lab struct {
	*Engine
	tb     testing.TB
	config Config
}

func newLab(tb testing.TB, c Config) *lab {
	c.Home, c.Vault = home.Dir(tb.TempDir()), keys.NewVault()
	l := &lab{tb: tb, config: c}
	l.open()
	tb.Cleanup(l.shut)
	return l
}

func (l *lab) open() {
	l.config.DB = must(state.Open(l.config.Home.State(), l.config.Vault))
	l.Engine = must(Open(l.config))
}

func (l *lab) shut() {
	l.check(l.Close())
	l.check(l.config.DB.Close())
}

func (l *lab) check(err error) {
	l.tb.Helper()
	if err != nil {
		l.tb.Fatal(err)
	}
}

// files is a bundle's content, by name.
type files map[string]string

func (f files) zip() []byte {
	var buffer bytes.Buffer
	w := zip.NewWriter(&buffer)
	for name, content := range f {
		must(io.WriteString(must(w.Create(name)), content))
	}
	must(0, w.Close())
	return buffer.Bytes()
}

// shell is a program that finds its parameter in $x.
func shell(script string) files {
	return files{"main.sh": "#!/bin/sh\nx=$(sed -n 's/^x = //p' \"$1\")\n" + script}
}

// writeX is a script's passing end.
const writeX = "\nprintf 'h\\n%s\\n' $x >r.csv"

// sweep runs x from 1 to trials, and reads r.csv.
func sweep(executable string, trials int, more ...string) *experiment.Experiment {
	text := fmt.Sprintf("name: sweep\ntrialResult: r.csv\nexperimentExecutable: %s\n"+
		"hyperparameters: [{name: x, type: integer, default: -1, min: 1, max: %d, step: 1, useDefault: false}]\n", executable, trials)
	return must(experiment.Parse([]byte(text + strings.Join(more, "\n"))))
}

func section[T string | []byte](content T) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader([]byte(content)), 0, int64(len(content)))
}

func (l *lab) submit(fileID string, m *experiment.Experiment) (string, error) {
	return l.SubmitSearch(fileID, m.Marshal(), m.Request)
}

func (l *lab) create(bundle files, m *experiment.Experiment) string {
	file := must(l.Upload(ctx, "bundle.zip", section(bundle.zip())))
	return must(l.submit(file.ID, m))
}

func (l *lab) start(bundle files, m *experiment.Experiment) string {
	l.tb.Helper()
	id := l.create(bundle, m)
	l.check(l.Start(ctx, id))
	return id
}

func (l *lab) finish(id string, want glados.Status) string {
	l.tb.Helper()
	patience, cancel := context.WithTimeout(ctx, 3*testkit.Patience)
	defer cancel()
	l.check(l.Wait(patience, id))
	if row := l.Progress(id); row.Status != want {
		l.tb.Fatalf("got %+v, want %s\n%s", row, want, strings.Join(l.Follow(id, 30), "\n"))
	}
	return id
}

func (l *lab) complete(bundle files, m *experiment.Experiment) string {
	l.tb.Helper()
	return l.finish(l.start(bundle, m), glados.Completed)
}

func (l *lab) waitForLine(id, text string) {
	l.tb.Helper()
	testkit.Eventually(l.tb, text, func() bool { return strings.Contains(strings.Join(l.Follow(id, 100), "\n"), text) })
}

func (l *lab) download(id string, kind glados.Kind) (string, error) {
	body, _, err := l.Download(ctx, id, kind)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), err
}

func (l *lab) wantResults(id, want string) {
	l.tb.Helper()
	if got := must(l.download(id, glados.Results)); got != want {
		l.tb.Errorf("results:\n%s\nwant:\n%s\nlog:\n%s", got, want, must(l.download(id, glados.Logs)))
	}
}

func (l *lab) wantLog(id string, parts ...string) {
	l.tb.Helper()
	log := must(l.download(id, glados.Logs))
	for _, part := range parts {
		if !strings.Contains(log, part) {
			l.tb.Errorf("no %q in the log:\n%s", part, log)
		}
	}
}

func (l *lab) archive(id string) files {
	data := must(l.download(id, glados.Archive))
	members := files{}
	for _, f := range must(zip.NewReader(strings.NewReader(data), int64(len(data)))).File {
		members[f.Name] = string(must(io.ReadAll(must(f.Open()))))
	}
	return members
}

func (l *lab) wantWiped() {
	l.tb.Helper()
	if left, _ := fs.Glob(os.DirFS(l.config.Home.Work()), "*"); len(left) > 0 {
		l.tb.Errorf("work folders are left: %q", left)
	}
}
