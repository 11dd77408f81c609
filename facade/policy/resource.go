package policy

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Resources are the things, beside staged bundles, that agents may work with, by name.
type Resources map[string]Resource

// Resource is one folder, command, systemd unit or Compose project.
type Resource struct {
	// Description is shown to agents.
	Description string `json:"description,omitzero" yaml:"description"`

	Folder  string `json:"folder,omitzero" yaml:"folder"`
	Changes bool   `json:"changes,omitzero" yaml:"changes"`

	Command    []string             `json:"command,omitempty" yaml:"command"`
	In         string               `json:"in,omitzero" yaml:"in"` // the name of a folder resource
	Parameters map[string]Parameter `json:"parameters,omitempty" yaml:"parameters"`
	Secrets    []string             `json:"secrets,omitempty" yaml:"secrets"`
	Network    bool                 `json:"network,omitzero" yaml:"network"`
	Timeout    int64                `json:"timeout,omitzero" yaml:"timeout"` // in seconds

	Unit    string   `json:"unit,omitzero" yaml:"unit"`
	Compose string   `json:"compose,omitzero" yaml:"compose"`
	Actions []string `json:"actions,omitempty" yaml:"actions"`
}

// Kind is the key that says what a resource is.
type Kind string

// The kinds of resource.
const (
	Folder  Kind = "folder"
	Command Kind = "command"
	Unit    Kind = "unit"
	Compose Kind = "compose"
)

// keysOf lists each kind's keys, beside its own and description.
var keysOf = map[Kind][]string{
	Folder:  {"changes"},
	Command: {"in", "parameters", "secrets", "network", "timeout"},
	Unit:    {"actions", "timeout"},
	Compose: {"actions", "timeout"},
}

var actionsOf = map[Kind][]string{Unit: {"start", "stop", "restart", "reload"}, Compose: {"start", "stop", "restart"}}

// Kind is empty for a resource that is none of them.
func (r Resource) Kind() Kind {
	switch {
	case r.Folder != "":
		return Folder
	case len(r.Command) > 0:
		return Command
	case r.Unit != "":
		return Unit
	case r.Compose != "":
		return Compose
	}
	return ""
}

const (
	defaultTimeout = 10 * time.Minute
	maxTimeout     = 7 * 24 * 60 * 60 // seconds
	maxDescription = 200              // characters
)

// TimeLimit is how long one of its jobs may take.
func (r Resource) TimeLimit() time.Duration {
	if r.Timeout == 0 {
		return defaultTimeout
	}
	return time.Duration(r.Timeout) * time.Second
}

// Names lists the resources in order.
func (all Resources) Names() []string { return slices.Sorted(maps.Keys(all)) }

var (
	resourceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,47}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)
	unitName     = regexp.MustCompile(`^[\w:\\][\w:.@\\-]{0,240}\.(service|socket|target|timer|path|mount|automount|swap|slice|scope)$`)
	projectName  = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
)

func (all Resources) check() (err error) {
	for _, name := range all.Names() {
		for _, fault := range all.faults(name) {
			err = errors.Join(err, fmt.Errorf("the resource %q: %s", name, fault))
		}
	}
	return err
}

func (all Resources) faults(name string) (faults []string) {
	r := all[name]
	add := func(applies bool, format string, values ...any) {
		if applies {
			faults = append(faults, fmt.Sprintf(format, values...))
		}
	}
	add(!resourceName.MatchString(name), "a name is up to 48 letters, digits, _, . and -, with a letter or digit first")
	add(strings.HasPrefix(name, "bundle_"), "names that begin with bundle_ are those of staged bundles")
	add(r.Kind() == "", "give it one of folder, command, unit and compose")
	add(utf8.RuneCountInString(r.Description) > maxDescription, "description is at most %d characters", maxDescription)
	add(r.Timeout < 0 || r.Timeout > maxTimeout, "timeout must be from 1 to %d seconds", maxTimeout)
	add(r.Unit != "" && !unitName.MatchString(r.Unit), "unit must be one unit's whole name, such as mlflow.service")
	add(r.Compose != "" && !projectName.MatchString(r.Compose), `compose must be a project's name, as "docker compose ls" shows it`)
	add(r.In != "" && all[r.In].Kind() != Folder, "in must name a folder resource, and %q is none", r.In)
	for _, action := range r.Actions {
		add(!slices.Contains(actionsOf[r.Kind()], action), "the action %q is not one of %s", action, strings.Join(actionsOf[r.Kind()], ", "))
	}
	for _, secret := range r.Secrets {
		add(!variableName.MatchString(secret), "%q is not a name for a secret", secret)
	}
	return append(faults, r.parameterFaults()...)
}

// Locate makes each folder absolute and free of links, and each program that is under ~ absolute.
// A relative folder lies under dir.
func (all Resources) Locate(userHome, dir string) (err error) {
	expand := func(path string) string {
		if userHome != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
			return userHome + path[1:]
		}
		return path
	}
	for _, name := range all.Names() {
		r := all[name]
		if r.Kind() == Command {
			r.Command[0] = expand(r.Command[0])
		}
		if r.Kind() != Folder {
			continue
		}
		path := expand(r.Folder)
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		var missing error
		if r.Folder, missing = filepath.EvalSymlinks(path + "/."); missing != nil {
			err = errors.Join(err, fmt.Errorf("the resource %q: there is no folder %s", name, path))
		}
		all[name] = r
	}
	return err
}
