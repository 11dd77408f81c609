// Package inbox carries proposals from the stage and pair commands to the
// console, as files in the home. Any process of the user can write there, so a
// proposal is untrusted until the operator confirms it.
package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/durable"
	"glados-agent/internal/home"
	"glados-agent/internal/state"
)

const (
	formatVersion = 1
	idPrefix      = "proposal"
	suffix        = ".json"

	maxSize    = 16 << 10 // of one proposal
	maxWaiting = 64       // proposals
	maxListed  = 4096     // entries of the folder that are looked at
)

// ErrFull means that too many proposals wait for the operator.
var ErrFull = fmt.Errorf("%d proposals already wait in the inbox; confirm or deny them in the console", maxWaiting)

// Proposal holds one of its fields. One that could not be read holds neither.
type Proposal struct {
	Stage *Stage `json:"stage,omitzero"`
	Pair  *Pair  `json:"pair,omitzero"`
}

// Stage proposes an experiment, and what its trials may reach. Paths are absolute.
type Stage struct {
	Path    string   `json:"path"`
	Network bool     `json:"network,omitzero"`
	Data    []string `json:"data,omitempty"`
	Python  string   `json:"python,omitzero"` // the python3 on the proposer's PATH
}

// Pair proposes an agent's ed25519 public key.
type Pair struct {
	Name string `json:"name"`
	Key  []byte `json:"key"`
}

type stored struct {
	Version  int      `json:"version"`
	Proposal Proposal `json:"proposal"`
}

func pathOf(dir home.Dir, id string) string { return filepath.Join(dir.Inbox(), id+suffix) }

// validID keeps a file's name from carrying a path or a message into the console and the audit log.
func validID(id string) bool {
	random, ok := strings.CutPrefix(id, idPrefix+"_")
	return ok && len(random) == 16 && strings.Trim(random, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// Put leaves a proposal, unless the same one is already waiting.
func Put(dir home.Dir, p Proposal) error {
	data, err := json.Marshal(stored{formatVersion, p})
	if err != nil {
		return fmt.Errorf("writing the proposal: %w", err)
	}
	if len(data) > maxSize {
		return fmt.Errorf("the proposal is larger than %d KiB", maxSize>>10)
	}
	if err := os.MkdirAll(dir.Inbox(), 0o700); err != nil {
		return fmt.Errorf("creating the inbox: %w", err)
	}
	ids, err := list(dir)
	switch {
	case err != nil:
		return fmt.Errorf("reading the inbox: %w", err)
	case slices.ContainsFunc(ids, func(id string) bool { return reflect.DeepEqual(read(dir, id), p) }):
		return nil
	case len(ids) >= maxWaiting:
		return ErrFull
	}
	return durable.WriteFile(pathOf(dir, state.NewID(idPrefix)), data)
}

// Remove deletes a proposal, if it is still there.
func Remove(dir home.Dir, id string) error {
	if !validID(id) {
		return errors.New("not a proposal's id")
	}
	if err := os.Remove(pathOf(dir, id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// list returns the ids of the proposals, oldest first.
func list(dir home.Dir) ([]string, error) {
	f, err := os.OpenFile(dir.Inbox(), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	files, err := f.Readdir(maxListed)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int {
		return cmp.Or(a.ModTime().Compare(b.ModTime()), strings.Compare(a.Name(), b.Name()))
	})
	var ids []string
	for _, file := range files {
		if id, ok := strings.CutSuffix(file.Name(), suffix); ok && validID(id) && file.Mode().IsRegular() {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// read returns the zero Proposal for a file that is not a well-formed one.
func read(dir home.Dir, id string) Proposal {
	f, err := os.OpenFile(pathOf(dir, id), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Proposal{}
	}
	defer f.Close()
	var s stored
	if json.UnmarshalRead(io.LimitReader(f, maxSize), &s, json.RejectUnknownMembers(true)) != nil || s.Version != formatVersion {
		return Proposal{}
	}
	if stage := s.Proposal.Stage; stage != nil && (isRelative(stage.Path) || slices.ContainsFunc(stage.Data, isRelative)) {
		return Proposal{}
	}
	return s.Proposal
}

func isRelative(path string) bool { return !filepath.IsAbs(path) }
