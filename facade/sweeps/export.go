package sweeps

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"glados-agent/facade"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/keys"
)

// Export writes an experiment's outputs so far into dir, which must be new or empty: results.csv, curves.csv, log.txt,
// code/ and trials/N/. If trial is not nil, it takes only that one. The notes say what it had to leave out.
func (x *Experiments) Export(ctx context.Context, id, dir string, trial *int64) (notes []string, err error) {
	ctx, cancel := x.host.Bind(ctx)
	defer cancel()
	e := &exporter{session: x.sessionOf(id), engine: x.engine, experiment: x.Get(id), trial: trial}
	action := facade.Action{Name: "export", Detail: "every trial", IDs: facade.IDs{Experiment: id}}
	if trial != nil {
		action.Detail = "one trial" // which one the operator chose may tell of the results
	}
	err = x.host.Do(action, func() error { return e.into(ctx, dir) })
	return e.notes, err
}

// exporter writes one experiment into a folder.
type exporter struct {
	session    *session
	engine     *engine.Engine
	experiment Experiment
	trial      *int64

	dir   *os.Root
	notes []string
}

const (
	resultsFile = "results.csv"
	curvesFile  = "curves.csv"
	logFile     = "log.txt"
	archiveFile = "archive.zip"
)

// into leaves nothing behind if it fails.
func (e *exporter) into(ctx context.Context, dir string) (err error) {
	entries, err := os.ReadDir(dir)
	isNew := errors.Is(err, os.ErrNotExist)
	switch {
	case isNew:
		err = os.MkdirAll(dir, 0o700)
	case len(entries) > 0:
		err = fmt.Errorf("%s is not empty, and an export overwrites nothing; name a new folder", dir)
	}
	if err != nil {
		return err
	}
	if e.dir, err = os.OpenRoot(dir); err != nil {
		return err
	}
	defer e.dir.Close()
	write := e.fromEngine
	if e.session.Traits().Remote {
		write = e.fromServer
	}
	if err = write(ctx); err != nil {
		for _, name := range []string{resultsFile, curvesFile, logFile, archiveFile, engine.CodeFolder, engine.TrialsFolder} {
			_ = e.dir.RemoveAll(name)
		}
		if isNew {
			_ = os.Remove(dir)
		}
	}
	return err
}

func (e *exporter) fromEngine(ctx context.Context) error {
	s, err := e.engine.Snapshot(e.experiment.ID)
	if err != nil {
		return err
	}
	defer s.Close()
	if e.trial != nil {
		if err := s.Only(*e.trial); err != nil {
			return err
		}
	}
	sub := e.experiment.Submission
	access := EngineAccess(sub.Source, sub.Access)
	for _, name := range sub.Access.Secrets {
		access.Secrets[name] = keys.Secret{} // only its name is written
	}
	for name, kind := range map[string]glados.Kind{resultsFile: glados.Results, curvesFile: glados.Curves} {
		if err := e.writeTable(name, func(w io.Writer) error { return s.Write(w, kind) }); err != nil {
			return err
		}
	}
	err = engine.WriteNew(e.dir, logFile, 0o600, func(w io.Writer) error {
		masked := access.Values().Writer(w)
		return errors.Join(s.Write(masked, glados.Logs), masked.Close())
	})
	if err != nil {
		return err
	}
	leftOut, err := s.ExportTrials(ctx, e.dir, access)
	if err != nil {
		return err
	}
	if len(leftOut) > 0 {
		e.notes = append(e.notes, "left out, since a secret is in it and masking would break it: "+firstFew(leftOut)+"; the experiment's archive, in the console, has it whole")
	}
	if err = s.ExportCode(e.dir.Name(), access); errors.Is(err, engine.ErrCodeGone) {
		e.notes, err = append(e.notes, err.Error()), nil
	}
	return err
}

// writeTable marks as text what a spreadsheet would run as a formula.
func (e *exporter) writeTable(name string, write func(io.Writer) error) error {
	table, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(write(w))
	}()
	err := engine.WriteNew(e.dir, name, 0o600, func(w io.Writer) error { return view.CopyForSpreadsheet(w, table) })
	_ = table.Close()
	<-done
	return err
}

// fromServer takes what the server has, and fails only if that is nothing.
func (e *exporter) fromServer(ctx context.Context) error {
	if e.trial != nil {
		return errors.New("a server gives out only whole experiments")
	}
	e.notes = append(e.notes, "a server gives out neither the code nor the commands; each trial's config is in "+archiveFile)
	download := func(kind glados.Kind) func(io.Writer) error {
		return func(w io.Writer) error { return e.session.copyOutput(ctx, w, e.experiment.ID, kind) }
	}
	files := []struct {
		name string
		err  error
	}{
		{resultsFile, e.writeTable(resultsFile, func(w io.Writer) error { return e.session.copyResults(ctx, w, e.experiment) })},
		{logFile, engine.WriteNew(e.dir, logFile, 0o600, download(glados.Logs))},
		{archiveFile, engine.WriteNew(e.dir, archiveFile, 0o600, download(glados.Archive))},
	}
	missing := 0
	for _, f := range files {
		if errors.Is(f.err, glados.ErrNotAvailable) {
			missing, e.notes, f.err = missing+1, append(e.notes, "the server has no "+f.name), e.dir.Remove(f.name)
		}
		if f.err != nil {
			return f.err
		}
	}
	if missing == len(files) {
		return errNoOutput
	}
	return nil
}

var errNoOutput = reworded{"the server has no such output: it keeps none before a run ends, and stock GLADOS no results if a trial failed", glados.ErrNotAvailable}

// Results returns the results CSV, so far if the run goes on on the engine.
func (x *Experiments) Results(ctx context.Context, id string) ([]byte, error) {
	ctx, cancel := x.host.Bind(ctx)
	defer cancel()
	var table bytes.Buffer
	err := x.host.Do(facade.Action{Name: "results", IDs: facade.IDs{Experiment: id}}, func() error {
		if s := x.sessionOf(id); s.Traits().Remote {
			return s.copyResults(ctx, &table, x.Get(id))
		}
		s, err := x.engine.Snapshot(id)
		if err != nil {
			return err
		}
		defer s.Close()
		return s.Write(&table, glados.Results)
	})
	return table.Bytes(), err
}

func (s *session) copyOutput(ctx context.Context, w io.Writer, id string, kind glados.Kind) error {
	body, _, err := s.Download(ctx, id, kind)
	if err = s.observe(err); errors.Is(err, glados.ErrNotAvailable) {
		return errNoOutput
	} else if err != nil {
		return forOperator(err)
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

// copyResults fills in the parameters that a server has left out.
func (s *session) copyResults(ctx context.Context, w io.Writer, e Experiment) error {
	var table bytes.Buffer
	if err := s.copyOutput(ctx, &table, e.ID, glados.Results); err != nil {
		return err
	}
	if m, err := experiment.Parse(e.Submission.Sent); err == nil {
		if _, write := completeResults(m, io.NewSectionReader(bytes.NewReader(table.Bytes()), 0, int64(table.Len()))); write != nil {
			return write(w)
		}
	}
	_, err := table.WriteTo(w)
	return err
}
