package sweeps_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/engine"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

// The module's other tests drive it through the gate, in package facade.

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func TestEveryBackendKeepsTheContract(t *testing.T) {
	for kind, open := range map[string]func(*testing.T) glados.Backend{
		"engine": func(t *testing.T) glados.Backend {
			h := testkit.NewHome(t)
			db := must(state.Open(h.Dir.State(), h.Vault))
			e := must(engine.Open(engine.Config{Home: h.Dir, Vault: h.Vault, DB: db}))
			t.Cleanup(func() { must(0, errors.Join(e.Close(), db.Close())) })
			return e
		},
		"stock": func(t *testing.T) glados.Backend { return stocktest.Start(t).Client(stocktest.Token) },
		"server": func(t *testing.T) glados.Backend {
			d := servertest.New(t)
			client := d.Start().Client(d.Alice.Token)
			must(client.Health(t.Context()))
			return client
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := contract{t, open(t)}
			file := c.upload()
			c.run(c.submit(file, "run"))
			c.edit(c.submit(file, "edit"))
			c.refuseUnknown()
		})
	}
}

type contract struct {
	*testing.T
	glados.Backend
}

func (c contract) want(what string, err, problem error) {
	c.Helper()
	if !errors.Is(err, problem) {
		c.Fatalf("%s: got %v, want %v", what, err, problem)
	}
}

func (c contract) upload() (fileID string) {
	var buffer bytes.Buffer
	w := zip.NewWriter(&buffer)
	must(io.WriteString(must(w.Create("main.py")), rig.Program))
	must(0, w.Close())
	content := io.NewSectionReader(bytes.NewReader(buffer.Bytes()), 0, int64(buffer.Len()))
	first := must(c.Upload(c.Context(), "a.zip", content))
	if again := must(c.Upload(c.Context(), "a.zip", content)); again.ID != first.ID || !glados.IsID(first.ID) {
		c.Fatalf("the same bytes gave %+v and %+v", first, again)
	}
	return first.ID
}

func (c contract) submit(fileID, name string) (id string) {
	m := must(experiment.Parse([]byte(rig.Manifest)))
	m.Name, m.Executable = name, "main.py"
	id = must(c.Submit(c.Context(), fileID, m.Marshal()))
	if rows := must(c.List(c.Context(), name)); len(rows) != 1 || rows[0].ID != id || rows[0].Status != glados.Created || rows[0].StartedOn != 0 {
		c.Fatalf("%s is listed as %+v", id, rows)
	}
	return id
}

func (c contract) run(id string) {
	ctx := c.Context()
	_, _, err := c.Download(ctx, id, glados.Results)
	c.want("results before the start", err, glados.ErrNotAvailable)
	c.want("start", c.Start(ctx, id), nil)
	if !c.Traits().Waits {
		testkit.Eventually(c, "the end", func() bool { return must(c.Get(ctx, id, 0)).Status.Ended() })
	}
	row := must(c.Get(ctx, id, time.Minute))
	if row.Status != glados.Completed || row.Current != 3 || row.Total != 3 || row.StartedOn == 0 {
		c.Fatalf("it ended as %+v", row)
	}
	body, _, err := c.Download(ctx, id, glados.Results)
	c.want("results", err, nil)
	defer body.Close()
	if got := string(must(io.ReadAll(body))); got != rig.Results {
		c.Fatalf("the results are %q", got)
	}
	if c.Traits().Strict {
		c.want("a second start", c.Start(ctx, id), nil)
		if again := must(c.Get(ctx, id, 0)); again.Status != row.Status || again.StartedOn != row.StartedOn {
			c.Fatalf("a second start made it %+v", again)
		}
	}
	if c.Traits().Edits {
		c.want("cancel after the end", c.Cancel(ctx, id), glados.ErrConflict)
	}
}

func (c contract) edit(id string) {
	ctx := c.Context()
	steps := []func() error{
		func() error { return c.Update(ctx, id, glados.Change{Name: new("renamed")}) },
		func() error { return c.Cancel(ctx, id) },
	}
	if !c.Traits().Edits {
		for _, step := range append(steps, func() error { return c.Delete(ctx, id) }) {
			c.want("an edit", step(), glados.ErrUnsupported)
		}
		return
	}
	for _, step := range steps {
		c.want("an edit", step(), nil)
	}
	if row := must(c.Get(ctx, id, time.Minute)); row.Name != "renamed" || row.Status != glados.Cancelled {
		c.Fatalf("it became %+v", row)
	}
	c.want("start after cancel", c.Start(ctx, id), glados.ErrConflict)
	c.want("delete", c.Delete(ctx, id), nil)
	c.want("get after delete", errorOf(c.Get(ctx, id, 0)), glados.ErrNotFound)
}

func (c contract) refuseUnknown() {
	unknown := strings.Repeat("0", 24)
	c.want("get", errorOf(c.Get(c.Context(), unknown, 0)), glados.ErrNotFound)
	if c.Traits().Strict {
		c.want("start", c.Start(c.Context(), unknown), glados.ErrNotFound)
	}
}
