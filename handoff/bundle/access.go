package bundle

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Access is what the operator lets a bundle's trials reach on this machine.
// A caller sets Network, Data and Environ; staging adds what the source asks for.
type Access struct {
	Network bool     `json:"network,omitzero"`
	Data    []string `json:"data,omitempty"` // folders
	// Environ is the operator's environment, as NAME=value. Nil stands for this process's. It is not stored.
	Environ []string `json:"-"`

	Python string `json:"python,omitzero"` // absolute; empty if there is none
	// Imports is set if Python is part of the source, and so not to be trusted. It may load only from these folders.
	Imports []string          `json:"imports,omitempty"`
	InPlace []InPlace         `json:"in_place,omitempty"`
	Secrets []string          `json:"secrets,omitempty"`  // names
	EnvVars map[string]string `json:"env_vars,omitempty"` // for ${envvar:NAME}; never to be shown
	// Asked is the part of all this that only the source asks for. It needs the operator's token.
	Asked []Grant `json:"asked,omitempty"`
}

// Grant is one thing that widens the sandbox.
type Grant struct {
	Kind GrantKind `json:"kind"`
	Name string    `json:"name,omitzero"`
}

// GrantKind is what a Grant opens, in words that its Name completes.
type GrantKind string

// The kinds of grant.
const (
	GrantNetwork GrantKind = "the network"
	GrantData    GrantKind = "the data folder"
	GrantLink    GrantKind = "the linked folder"
	GrantLeftOut GrantKind = "the left-out file"
	GrantSecret  GrantKind = "the secret"
	GrantEnvVar  GrantKind = "your variable"
	GrantPython  GrantKind = "the interpreter"
	GrantImport  GrantKind = "the import folder"
)

func (g Grant) String() string { return strings.TrimSpace(string(g.Kind) + " " + g.Name) }

func (a *Access) ask(kind GrantKind, name string) {
	if g := (Grant{kind, name}); !slices.Contains(a.Asked, g) {
		a.Asked = append(a.Asked, g)
	}
}

// Folders lists all the folders that are read in place.
func (a Access) Folders() []string {
	folders := slices.Clone(a.Data)
	for _, place := range a.InPlace {
		folders = append(folders, place.Folder)
	}
	return folders
}

// Resolve gives what the operator granted, without what a source asked for. It checks that
// each data folder exists, and names it by its real path, which is what the operator confirms.
func (a Access) Resolve() (Access, error) {
	resolved := Access{Network: a.Network && !slices.Contains(a.Asked, Grant{Kind: GrantNetwork})}
	for _, name := range a.Data {
		if slices.Contains(a.Asked, Grant{GrantData, name}) {
			continue
		}
		folder, err := dataFolder(name)
		if err != nil {
			return Access{}, err
		}
		resolved.Data = append(resolved.Data, folder)
	}
	slices.Sort(resolved.Data)
	resolved.Data = slices.Compact(resolved.Data)
	return resolved, nil
}

func dataFolder(name string) (string, error) {
	folder, err := resolve(name)
	if err != nil {
		return "", fmt.Errorf("the data folder %s: %w", name, err)
	}
	if !isFolder(folder) {
		return "", fmt.Errorf("the data folder %s is not a folder", name)
	}
	return folder, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// environ is a list of NAME=value.
type environ []string

func (e environ) lookup(name string) (string, bool) {
	for _, variable := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// locate makes a path from a sweep file absolute. It is not cleaned, since ".." may follow a link.
func (e environ) locate(folder, path string) string {
	if home, _ := e.lookup("HOME"); home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	if filepath.IsAbs(path) {
		return path
	}
	return folder + "/" + path
}

// Access adds what the source asks for to what the operator gave. Its error lists all that cannot be had.
func (s *Source) Access(given Access) (Access, error) {
	a, err := given.Resolve()
	if err != nil {
		return Access{}, err
	}
	env, m := environ(given.Environ), s.Manifest
	if env == nil {
		env = os.Environ()
	}
	if m.Network && !a.Network {
		a.Network = true
		a.ask(GrantNetwork, "")
	}
	for _, name := range m.Data {
		folder, missing := dataFolder(env.locate(s.folder(), name))
		if err = errors.Join(err, missing); missing == nil && !slices.Contains(a.Data, folder) {
			a.Data = append(a.Data, folder)
			a.ask(GrantData, folder)
		}
	}
	a.InPlace, a.Secrets = s.InPlace, m.Secrets
	for _, name := range m.Secrets {
		a.ask(GrantSecret, name)
	}
	err = errors.Join(err, s.askInPlace(&a), a.readEnvVars(m.EnvVars(), env, given.EnvVars), a.pickPython(s.folder(), m.Python, env))
	if err != nil {
		return Access{}, fmt.Errorf("%s: %w", s.ManifestPath, err)
	}
	return a, nil
}

// readEnvVars keeps the earlier value of a variable that is no longer set.
func (a *Access) readEnvVars(names []string, env environ, earlier map[string]string) (err error) {
	for _, name := range names {
		value, set := env.lookup(name)
		if !set {
			value, set = earlier[name]
		}
		if !set {
			err = errors.Join(err, fmt.Errorf("${envvar:%s} needs the variable %[1]s, which is not set where this is staged", name))
		}
		if a.EnvVars == nil {
			a.EnvVars = map[string]string{}
		}
		a.EnvVars[name] = strings.ToValidUTF8(value, "\uFFFD")
		a.ask(GrantEnvVar, name)
	}
	return err
}

// folder is where the source's description lies.
func (s *Source) folder() string { return filepath.Dir(s.ManifestPath) }

// Asks lists what the sweep file itself asks for, as it is written there. It looks at nothing on this machine.
func (s *Source) Asks() []Grant {
	var a Access
	m := s.Manifest
	if m.Network {
		a.ask(GrantNetwork, "")
	}
	if m.Python != "" {
		a.ask(GrantPython, m.Python)
	}
	ask := func(kind GrantKind, names []string) {
		for _, name := range names {
			a.ask(kind, name)
		}
	}
	ask(GrantData, m.Data)
	ask(GrantSecret, m.Secrets)
	ask(GrantEnvVar, m.EnvVars())
	return a.Asked
}
