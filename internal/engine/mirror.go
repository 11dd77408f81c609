package engine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/manifest"
)

// What each trial gets a copy of, at most. The rest of the bundle is linked.
const (
	maxMirrorEntries = 64
	maxMirrorBytes   = 1 << 20
)

// mirror shows the bundle inside a trial's folder, so that relative paths work
// as they do in the author's own folder. Folders and small files are the
// trial's own, to write in and over; the rest are links, which it can only read.
type mirror struct {
	folders []string // parents first
	copies  map[string][]byte
	links   map[string]string
}

// planMirror leaves out the trial's outputs: one left from a run by hand must never pass for a trial's.
func planMirror(bundle string, m *manifest.Manifest) (mirror, error) {
	plan := mirror{folders: []string{"."}, copies: map[string][]byte{}, links: map[string]string{}}
	outputs := []string{filepath.Clean(m.TrialResult), filepath.Clean(m.TrialExtraFile)}
	room := int64(maxMirrorBytes)
	for i := 0; i < len(plan.folders); i++ {
		entries, err := os.ReadDir(filepath.Join(bundle, plan.folders[i]))
		if err != nil {
			return plan, err
		}
		for _, e := range entries {
			name := filepath.Join(plan.folders[i], e.Name())
			source := filepath.Join(bundle, name)
			leadsToOutput := slices.ContainsFunc(outputs, func(o string) bool { return strings.HasPrefix(o+"/", name+"/") })
			switch {
			case e.IsDir() && (leadsToOutput || plan.fits(source)):
				plan.folders = append(plan.folders, name)
			case leadsToOutput || strings.HasPrefix(name, outputs[1]+"/"):
			case name != filepath.Clean(m.Executable) && plan.size() < maxMirrorEntries && smallerThan(e, room):
				if plan.copies[name], err = os.ReadFile(source); err != nil {
					return plan, err
				}
				room -= int64(len(plan.copies[name]))
			default:
				plan.links[name] = source
			}
		}
	}
	return plan, nil
}

func (m mirror) size() int { return len(m.folders) + len(m.copies) + len(m.links) }

// fits reports whether there is room for the folder's entries.
func (m mirror) fits(folder string) bool {
	entries, err := os.ReadDir(folder)
	return err == nil && m.size()+len(entries) < maxMirrorEntries
}

func smallerThan(e fs.DirEntry, size int64) bool {
	info, err := e.Info()
	return err == nil && info.Mode().IsRegular() && info.Size() < size
}

// create makes dir and fills it.
func (m mirror) create(dir string) error {
	for _, name := range m.folders {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			return err
		}
	}
	for name, content := range m.copies {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o700); err != nil {
			return err
		}
	}
	for name, source := range m.links {
		if err := os.Symlink(source, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
