package facade_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/state"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// diary is a whole module: an agent may take a shelf, and ask for a day's page. The gate has never heard of it.
type diary struct {
	host    *facade.Host
	shelves state.Table[string] // by agent, its name
}

type dayArgs struct {
	Day string `json:"day"`
}

func (a *dayArgs) Fields() []tools.Field { return []tools.Field{tools.Token("day", "A day.", &a.Day)} }

type shelfCount struct {
	Shelves int `json:"shelves" low:"A count of agents' own calls."`
}

func (*diary) Name() string         { return "diary" }
func (*diary) Instructions() string { return "Reads a diary." }
func (*diary) Close() error         { return nil }

func (d *diary) Open(host *facade.Host) error {
	d.host = host
	return d.shelves.Open(host.DB, "diary_shelves")
}

func (d *diary) Tools() []facade.Handler {
	needsRun := facade.Terms{Needs: []policy.Capability{policy.Run}, Summary: "the diary"}
	return []facade.Handler{
		facade.Handle(tools.Tool{Name: "count_shelves", ReadOnly: true}, func(context.Context, *facade.Call, *tools.NoArgs) (facade.Plan[shelfCount], error) {
			return facade.Plan[shelfCount]{Terms: needsRun, Act: func() (shelfCount, error) { return shelfCount{d.shelves.Len()}, nil }}, nil
		}),
		facade.Handle(tools.Tool{Name: "ask_diary"}, func(_ context.Context, c *facade.Call, args *dayArgs) (facade.Plan[tools.ArtifactRef], error) {
			p, err := d.host.Hold(c, handoff.Artifact{Origin: handoff.Origin{ID: args.Day, Kind: view.Logs}})
			p.Terms, p.Begin = needsRun, func() ([]state.Change, error) { return []state.Change{d.shelves.Put(c.Agent, c.Agent)}, nil }
			return p, err
		}),
	}
}

func (d *diary) Revoke(match func(string) bool) (changes []state.Change) {
	for agent := range d.shelves.All() {
		if match(agent) {
			changes = append(changes, d.shelves.Delete(agent))
		}
	}
	return changes
}

func (*diary) Wait(context.Context, handoff.Origin)           {}
func (*diary) Identify(o handoff.Origin) (string, facade.IDs) { return o.ID, facade.IDs{} }
func (*diary) Describe(handoff.Artifact) facade.Description   { return facade.Description{} }

func (*diary) Download(_ context.Context, a handoff.Artifact) (io.ReadCloser, int64, error) {
	return io.NopCloser(strings.NewReader("a secret of " + a.Origin.ID)), -1, nil
}

func TestANewModuleNeedsNoChangeToTheGate(t *testing.T) {
	t.Parallel()
	module, r := new(diary), &rig.Rig{TB: t, Home: testkit.NewHome(t)}
	equal(t, "in the catalog", facade.Catalog(module).Find("ask_diary") != nil, true)
	var err error
	r.Gate, err = facade.Open(facade.Options{Home: r.Dir, Vault: r.Vault}, module)
	r.Must(err)
	defer r.Close()
	r.Must(r.Gate.Start())
	s := &scene{Rig: r, ada: r.Agent("ada")}
	s.control()

	const monday = `{"day":"monday"}`
	s.ada.Refused(tools.InvalidArgument, "ask_diary", `{"day":"../monday"}`)
	for tool, arguments := range map[string]string{"count_shelves": "", "ask_diary": monday} {
		s.ada.Refused(tools.ApprovalRequired, tool, "%s", arguments)
		s.approve()
	}
	equal(t, "before the call", string(s.ada.Call("count_shelves", "").JSON), `{"shelves":0}`)
	s.ada.Refused(tools.ApprovalRequired, "count_shelves", "") // a read spends its approval too

	id := s.ada.Call("ask_diary", monday).ArtifactID
	var results []audit.Result
	for _, record := range s.records("ask_diary") {
		results = append(results, record.Result)
	}
	equal(t, "its records", fmt.Sprint(results), "[failure failure pending success]")
	equal(t, "the item", s.Await(id).Title, "logs of monday")
	equal(t, "the state", s.state(s.ada, id), "held")
	lacks(t, s.ada.Transcript(), "secret")
	s.Release(id, view.Spec{})
	equal(t, "the release", s.ada.Read(id), "a secret of monday")
	equal(t, "shelves", fmt.Sprint(slices.Collect(module.shelves.All())), "[ada]")

	s.Must(s.Gate.Agents.Revoke("ada"))
	s.ada.Refused(tools.Denied, "ask_diary", monday)
	s.Must(s.Gate.Agents.Readmit("ada"))
	equal(t, "after the revocation", fmt.Sprint(s.state(s.ada, id), " ", module.shelves.Len(), " ", len(s.Gate.Queue.Items())), "denied 0 0")
}
