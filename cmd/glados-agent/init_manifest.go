package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"charm.land/huh/v2"
	"golang.org/x/term"

	"glados-agent/handoff/bundle"
	"glados-agent/internal/durable"
	"glados-agent/internal/experiment"
	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

var errNothingWritten = errors.New("nothing was written")

// initManifest writes a manifest.yml from a form.
func initManifest(ctx context.Context, program string, stderr io.Writer) error {
	if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() {
		return hint(fmt.Errorf("%s is not a file", program), "give the program itself, such as train.py")
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return hint(errors.New("init needs a terminal for its form"), "run it in one, or write manifest.yml by hand")
	}
	m, err := askManifest(ctx, filepath.Base(program))
	if err != nil {
		return err
	}
	path, err := saveManifest(ctx, filepath.Dir(program), m)
	if err != nil {
		return err
	}
	fmt.Fprintf(stderr, "Wrote %s: %s.\nTo stage this file alone:  glados-agent --stage %s\n", visible.Text(path), describeTrials(m), visible.Text(program))
	if !bundle.IsZip(program) {
		fmt.Fprintf(stderr, "With the files beside it:  glados-agent --stage %s\n", visible.Text(filepath.Dir(program)))
	}
	return nil
}

const sketchHelp = "Such as  x = 1..10   rate = 0.1..0.5 by 0.1   opt = adam, sgd   fast = bool"

func askManifest(ctx context.Context, program string) (*experiment.Experiment, error) {
	stem := strings.TrimSuffix(program, filepath.Ext(program))
	usual := experiment.Sketch{Name: visible.Text(stem), TrialResult: "result.csv", Executable: program, Format: experiment.INI}
	s := experiment.Sketch{Format: usual.Format}
	// Each answer is checked with the others at their usual values, so that a fault shows on its own field.
	input := func(title string, field func(*experiment.Sketch) *string) huh.Field {
		return huh.NewInput().Title(title).Placeholder(*field(&usual)).Value(field(&s)).Validate(func(answer string) error {
			alone := usual
			*field(&alone) = cmp.Or(strings.TrimSpace(answer), *field(&usual))
			return sketchFault(alone)
		})
	}
	sweep := func(parameters string) experiment.Sketch {
		alone := usual
		alone.Parameters = parameters
		return alone
	}
	fields := []huh.Field{
		input("Name of the experiment", func(s *experiment.Sketch) *string { return &s.Name }),
		huh.NewText().Description(sketchHelp).Lines(5).CharLimit(experiment.MaxSize).ExternalEditor(false).Value(&s.Parameters).
			Title(parametersTitle(usual)).TitleFunc(func() string { return parametersTitle(sweep(s.Parameters)) }, &s.Parameters).
			Validate(func(answer string) error { return sketchFault(sweep(answer)) }),
		input("CSV file that the program writes", func(s *experiment.Sketch) *string { return &s.TrialResult }),
	}
	if bundle.IsZip(program) {
		usual.Executable = ""
		fields = append(fields, input("Program inside the zip, if it holds several", func(s *experiment.Sketch) *string { return &s.Executable }))
	}
	fields = append(fields, huh.NewSelect[experiment.Format]().Title("Config file that it reads ").Inline(true).
		Options(huh.NewOptions(experiment.INI, experiment.YAML)...).Value(&s.Format))
	if err := ui.RunForm(ctx, os.Stdin, huh.NewGroup(fields...)); err != nil {
		return nil, err
	}
	s.Name = cmp.Or(strings.TrimSpace(s.Name), usual.Name)
	s.TrialResult = cmp.Or(strings.TrimSpace(s.TrialResult), usual.TrialResult)
	s.Executable = cmp.Or(strings.TrimSpace(s.Executable), usual.Executable)
	return s.Manifest()
}

func sketchFault(s experiment.Sketch) error {
	if _, err := s.Manifest(); err != nil {
		return errors.New(visible.Text(err.Error()))
	}
	return nil
}

func parametersTitle(s experiment.Sketch) string {
	count := "incomplete"
	if m, err := s.Manifest(); err == nil {
		count = describeTrials(m)
	}
	return "Parameters, one a line (ctrl+j starts the next): " + count
}

// saveManifest asks before it replaces a manifest. If the answer is no, the new one is printed, so that it is not lost.
func saveManifest(ctx context.Context, folder string, m *experiment.Experiment) (string, error) {
	path := filepath.Join(folder, bundle.ManifestNames[0])
	for _, name := range bundle.ManifestNames {
		existing := filepath.Join(folder, name)
		if _, err := os.Lstat(existing); err != nil {
			continue
		}
		var replace bool
		question := huh.NewConfirm().Title("Replace " + visible.Text(existing) + "?").Affirmative("Replace").Negative("Keep it").Value(&replace)
		if err := ui.RunForm(ctx, os.Stdin, huh.NewGroup(question)); err != nil {
			return "", err
		}
		if !replace {
			fmt.Print(visible.Lines(string(m.Marshal())))
			return "", fmt.Errorf("%w: %s is as it was, and the new manifest is printed above", errNothingWritten, existing)
		}
		path = existing
		break
	}
	return path, durable.WriteFile(path, m.Marshal())
}
