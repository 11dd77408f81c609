package resources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/resources/service"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// Resource is one that the policy names, or a staged bundle's files.
type Resource struct {
	ID string
	policy.Resource

	bundle   *bundle.Bundle
	inFolder string // the path of a command's In
}

// Title is what the operator calls it.
func (r Resource) Title() string {
	if r.bundle != nil {
		return r.bundle.Name
	}
	return r.ID
}

// version changes with all that the resource stands for and allows.
func (r Resource) version() string {
	if r.bundle != nil {
		return r.ID
	}
	r.Description = ""
	text, _ := json.Marshal(r.Resource, json.Deterministic(true))
	return facade.Digest(fmt.Sprintf("%q %q", text, r.inFolder))
}

// service is nil for a folder or a command.
func (r Resource) service() service.Service {
	switch r.Kind() {
	case policy.Unit:
		return service.Unit(r.Unit)
	case policy.Compose:
		return service.Project(r.Compose)
	}
	return nil
}

// scope looks at the disk, so no reply may wait on it.
func (r Resource) scope() bundle.Scope {
	if r.bundle != nil {
		return r.bundle.Scope()
	}
	return bundle.Scope{Folder: r.Folder}
}

// Allowed lists the actions that agents may ask for.
func (r Resource) Allowed() []string {
	switch {
	case r.Kind() == policy.Command:
		return []string{actionRun}
	case r.Changes:
		return []string{actionEdit, actionCreate, actionDelete}
	}
	return r.Actions
}

// Facts describes it to the operator. The first says what it stands for.
func (r Resource) Facts() []facade.Fact {
	facts := []facade.Fact{
		{Label: "Folder", Value: r.Folder}, {Label: "Command", Value: quoted(r.Command)}, {Label: "Unit", Value: r.Unit}, {Label: "Project", Value: r.Compose},
		{Label: "In", Value: r.inFolder}, {Label: "May use", Value: r.reach()}, {Label: "Actions", Value: strings.Join(r.Actions, ", ")},
	}
	return slices.DeleteFunc(facts, func(f facade.Fact) bool { return f.Value == "" })
}

// reach is what a command has beyond its folder.
func (r Resource) reach() string {
	var parts []string
	if r.Network {
		parts = append(parts, "the network")
	}
	for _, name := range r.Secrets {
		parts = append(parts, "the secret "+name)
	}
	return strings.Join(parts, ", ")
}

func quoted(arguments []string) string {
	words := slices.Clone(arguments)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"") {
			words[i] = fmt.Sprintf("%q", word)
		}
	}
	return strings.Join(words, " ")
}

func (r Resource) entry() ResourceEntry {
	e := ResourceEntry{ID: r.ID, Kind: string(r.Kind()), Description: r.Description, Actions: r.Allowed()}
	for _, name := range slices.Sorted(maps.Keys(r.Parameters)) {
		p, kind := r.Parameters[name], ""
		if p.Whole() {
			kind = "integer"
		} else if len(p.Values) == 0 {
			kind = "float"
		}
		e.Parameters = append(e.Parameters, ParameterEntry{name, p.Values, kind, p.Min, p.Max})
	}
	return e
}

// Catalog knows the resources. It only reads memory, unless a method says otherwise.
type Catalog struct {
	host    *facade.Host
	bundles Bundles

	granted sync.Map // by name, the version that the last grant was for
}

var errNoResource = tools.Fail(tools.NotFound, "there is no resource with this resource_id; see list_resources")

// Named lists the policy's resources.
func (c *Catalog) Named() (all []Resource) {
	named := c.host.Policy().Resources
	for _, name := range named.Names() {
		all = append(all, Resource{ID: name, Resource: named[name], inFolder: named[named[name].In].Folder})
	}
	return all
}

func (c *Catalog) all() []Resource {
	all := c.Named()
	for _, b := range c.bundles.Staged() {
		description := fmt.Sprintf("The files of the bundle %.200s", b.Name)
		all = append(all, Resource{ID: b.ID, Resource: policy.Resource{Description: description, Folder: b.Source, Changes: true}, bundle: &b})
	}
	return all
}

func (c *Catalog) find(id string) (Resource, bool) {
	all := c.all()
	if i := slices.IndexFunc(all, func(r Resource) bool { return r.ID == id }); i >= 0 {
		return all[i], true
	}
	return Resource{}, false
}

func (c *Catalog) title(id string) string {
	r, _ := c.find(id)
	return cmp.Or(r.Title(), id)
}

var errOutdated = tools.Fail(tools.NotAvailable, "the operator has changed or removed the resource; see list_resources").
	Wrap(errors.New("the resource has since been changed or removed"))

// current returns the resource, if it is still of that version.
func (c *Catalog) current(id, version string) (Resource, error) {
	r, ok := c.find(id)
	if !ok || r.version() != version {
		return r, errOutdated
	}
	return r, nil
}

// page serves list_resources.
func (c *Catalog) page(_ context.Context, _ *facade.Call, args *tools.PageArgs) (reply ResourceList, err error) {
	var ids []string
	entries := map[string]ResourceEntry{}
	for _, r := range slices.Backward(c.all()) {
		ids, entries[r.ID] = append(ids, r.ID), r.entry()
	}
	pager := tools.NewPager(args.Cursor)
	tools.Fill(pager, &reply.Resources, ids, func(id string) (ResourceEntry, bool) { return entries[id], true })
	reply.NextCursor, err = pager.Next()
	return reply, err
}

// Protect writes down, for confine, the folders and sockets to keep from agents.
// It fails if a running agent can reach one of the sockets.
func (c *Catalog) Protect() error {
	var folders, sockets []string
	for _, r := range c.Named() {
		if r.service() != nil {
			sockets = home.ControlSockets() // as the broker's environment has them
		} else if r.Folder != "" {
			folders = append(folders, r.Folder)
		}
	}
	return c.host.Home.ProtectResources(folders, sockets)
}

// Warnings says which resources are open to a running agent, or lack a secret. It reads the home.
func (c *Catalog) Warnings() (warnings []string) {
	confined := c.host.Home.ConfinedFolders()
	for _, r := range c.Named() {
		for _, open := range confined {
			if r.Folder != "" && (tree.Within(open, r.Folder) || tree.Within(r.Folder, open)) {
				warnings = append(warnings, fmt.Sprintf("a confined agent can read and write %s, which overlaps the resource %s", open, r.ID))
			}
		}
		for _, name := range r.Secrets {
			if _, err := c.host.Secret(name); err != nil {
				warnings = append(warnings, fmt.Sprintf("the resource %s cannot run: %v", r.ID, err))
			}
		}
	}
	return warnings
}

// Grant prepares the confirmation that lets an agent take a unit's or a project's actions without approval, for a time.
func (c *Catalog) Grant(agent, id string, lasts time.Duration) (*facade.Confirmation, error) {
	r, _ := c.find(id)
	if len(r.Actions) == 0 {
		return nil, errors.New("only a unit or a Compose project with actions takes a grant")
	}
	return c.host.AskPermit(agent, policy.Operate(id), lasts, r.Facts(), func() error {
		_, err := c.current(id, r.version())
		if err == nil {
			c.granted.Store(id, r.version())
		}
		return err
	})
}

func (c *Catalog) endOutdatedGrants() {
	for id, version := range c.granted.Range {
		if _, err := c.current(id.(string), version.(string)); err != nil {
			c.host.EndPermits(policy.Operate(id.(string)))
		}
	}
}
