package engine

import (
	"path/filepath"
	"slices"

	"glados-agent/internal/tree"
	"glados-agent/keys"
	"glados-agent/keys/mask"
)

// Access is what the operator lets an experiment's trials reach.
type Access struct {
	Network bool
	Data    []string // folders that they may read
	Source  string   // the path that the bundle was staged from; trials get the frozen files in its place
	Python  string   // the interpreter that was chosen at staging; empty means the python3 on PATH
	// Imports, if set, are the only folders from which Python may load. It came with the source, so it could name any.
	Imports []string
	InPlace []InPlace
	// Secrets are the stored secrets that the program names. Each is a variable of its environment.
	Secrets map[string]keys.Secret
	// EnvVars are the values for ${envvar:NAME}. They are masked as the secrets are.
	EnvVars map[string]keys.Secret
}

// InPlace is a folder that appears in the bundle, but is never copied. What a trial writes there stays its own.
type InPlace struct {
	Path   string // inside the bundle, with slashes
	Folder string // the real one
}

// sourceFolder is the folder of the staged program, or "" if that is not known.
func (a Access) sourceFolder() string {
	if a.Source == "" || isFolder(a.Source) || !tree.Exists(a.Source) {
		return a.Source
	}
	return filepath.Dir(a.Source)
}

// folders lists all that is read in place.
func (a Access) folders() []string {
	folders := slices.Clone(a.Data)
	for _, place := range a.InPlace {
		folders = append(folders, place.Folder)
	}
	return folders
}

// minMaskedEnvVar keeps a value such as 1000 or train from being masked out of a metric before that is read. A release still masks it.
const minMaskedEnvVar = 8

// masks lists what is to be masked in all that a trial leaves.
func (a Access) masks() (parts mask.Secrets) {
	for _, secret := range a.Secrets {
		parts = append(parts, mask.Lines(secret.Reveal())...)
	}
	for _, value := range a.EnvVars {
		if len(value.Reveal()) >= minMaskedEnvVar {
			parts = append(parts, mask.Lines(value.Reveal())...)
		}
	}
	return parts
}

// bound takes from an interpreter's paths those outside Imports.
func (a Access) bound(i interpreter) interpreter {
	if a.Imports != nil {
		i.Read = slices.DeleteFunc(slices.Clone(i.Read), func(path string) bool {
			return !slices.ContainsFunc(a.Imports, func(dir string) bool { return tree.Within(realPath(path), dir) })
		})
	}
	return i
}
