package facade_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/audit"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
)

func TestEveryToolAnswersInItsDeclaredShapeAndIsRecorded(t *testing.T) {
	eachTool(t, anyTool, func(t *testing.T, tool tools.Tool) {
		s := onEngine(t)
		s.grantAll()
		arguments := s.sample(tool)
		before := len(s.records(tool.Name))
		reply := s.mustComplete(tool.Name, arguments)
		s.Must(json.Unmarshal(reply.JSON, reflect.New(tool.Reply).Interface(), json.RejectUnknownMembers(true)))

		records := s.records(tool.Name)[before:]
		last := records[len(records)-1]
		equal(t, "the agent", last.Agent, "ada")
		equal(t, "the result", last.Result, audit.Success)
		if !tool.ReadOnly {
			equal(t, "the first record", records[0].Result, audit.Pending)
			equal(t, "its event", records[0].EventID, last.EventID)
		}
	})
}

func TestTheMainJobOnTheEngine(t *testing.T) {
	s := onEngine(t)
	id := s.ada.Request(s.ada.Run(s.bundle, "squares"), view.Results)
	equal(t, "the state", s.state(s.ada, id), "held")
	lacks(t, s.ada.Transcript(), "square,")
	s.Release(id, view.Spec{})
	equal(t, "the results", s.ada.Read(id), rig.Results)
}

func TestBadCallsAreRefusedAndRecorded(t *testing.T) {
	s := onEngine(t)
	s.ada.Refused(tools.InvalidArgument, "rm -rf", "")
	equal(t, "the error", s.lastRecord("unknown_tool").Error, "invalid_argument")
	s.Agent("no/such name").Refused(tools.Denied, tools.GetAccess, "")
	equal(t, "the name", s.lastRecord(tools.GetAccess).Agent, "(unknown)")
	s.ada.Refused(tools.NotFound, sweeps.UploadBundle, ofBundle, "bun_none")
	s.ada.Refused(tools.NotAvailable, sweeps.SubmitExperiment, ofSubmit, s.bundle, "not uploaded")
	s.ada.Refused(tools.InvalidArgument, sweeps.UpdateExperiment, ofExperiment, s.ada.Submit(s.bundle, "no change"))
	s.Close()
	s.ada.Refused(tools.ConsoleNotRunning, tools.GetAccess, "")
}

var readOnlyRoutes = []string{glados.RouteTokenAuth, glados.RouteQuery, glados.RouteHealth}

func TestI1OneRequestToTheRoute(t *testing.T) {
	eachTool(t, serverBacked, func(t *testing.T, tool tools.Tool) {
		s, standIn := onServerFor(t, tool)
		arguments := s.sample(tool)
		before, sent := len(standIn.Requests("")), 0
		s.mustComplete(tool.Name, arguments)
		for _, r := range standIn.Requests("")[before:] {
			if r.Route == routeOf(tool) {
				sent++
				equal(t, "the agent's header", r.Header.Get(glados.HeaderAgent), "ada")
			} else if !slices.Contains(readOnlyRoutes, r.Route) {
				t.Errorf("it also sent %s", r.Route)
			}
		}
		equal(t, "requests", sent, 1)
	})
}

func TestI1AReplayMakesNoRequest(t *testing.T) {
	eachTool(t, func(t tools.Tool) bool { return mutating(t) && !slices.Contains(notOnStock, t.Name) }, func(t *testing.T, tool tools.Tool) {
		s := onStock(t)
		arguments := s.sample(tool)
		first, before := s.mustComplete(tool.Name, arguments), len(s.stock.Requests(routeOf(tool)))
		spent := s.stock.GitHubCalls()
		for range 2 {
			equal(t, "the answer", withoutReplayed(s.mustComplete(tool.Name, arguments)), string(first.JSON))
			equal(t, "the record", s.lastRecord(tool.Name).Detail, "replay")
			s.Restart()
		}
		equal(t, "requests", len(s.stock.Requests(routeOf(tool))), before)
		equal(t, "GitHub calls", s.stock.GitHubCalls(), spent)
	})
}

func TestI1OtherToolsMakeNoRequest(t *testing.T) {
	eachTool(t, func(t tools.Tool) bool { return !serverBacked(t) }, func(t *testing.T, tool tools.Tool) {
		s := onStock(t)
		arguments := s.sample(tool)
		before := len(s.stock.Requests(""))
		s.mustComplete(tool.Name, arguments)
		for _, r := range s.stock.Requests("")[before:] {
			equal(t, "a request", r.Route, glados.RouteHealth) // the login's own
		}
	})
}

func TestI1AtMostThreeRetries(t *testing.T) {
	s := onStock(t)
	for range 5 {
		s.stock.Drop(glados.RouteQuery, stocktest.Before)
	}
	s.ada.Refused(tools.Unavailable, sweeps.ListExperiments, "")
	equal(t, "requests", len(s.stock.Requests(glados.RouteQuery)), 4)
	fails(t, s.Sweeps.Logins.Status().Trouble, "cannot reach")
	s.ada.Refused(tools.NotFound, sweeps.GetExperiment, ofExperiment, strings.Repeat("0", 24))
	s.Must(s.Sweeps.Logins.Status().Trouble)
}

const awkward = `a: "b" #é {x} --- 0.10 `

func TestI2EveryRequiredArgumentArrives(t *testing.T) {
	eachTool(t, serverBacked, func(t *testing.T, tool tools.Tool) {
		s, standIn := onServerFor(t, tool)
		arguments := s.sample(tool)
		s.mustComplete(tool.Name, arguments)
		var given struct {
			ExperimentID string `json:"experiment_id"`
			Name         string `json:"name"`
		}
		s.Must(json.Unmarshal([]byte(arguments), &given))
		requests := standIn.Requests(routeOf(tool))
		body := string(requests[len(requests)-1].Body)
		contains(t, body, given.ExperimentID)
		contains(t, body, given.Name)
		if tool.Name == sweeps.UploadBundle {
			contains(t, body, s.Sweeps.Bundles.List()[0].FileName())
		}
	})
}

func TestI2ASubmitKeepsItsText(t *testing.T) {
	s := onStock(t)
	bundle := s.Stage(strings.Replace(rig.Manifest, "type: integer, min: 1, max: 3, step: 1", "type: float, min: 0.0, max: 1.0, step: 0.5", 1), rig.Program)
	s.ada.Call(sweeps.UploadBundle, ofBundle, bundle)
	s.ada.Call(sweeps.SubmitExperiment, `{"bundle_id":%q,"name":%q,"tags":[%[2]q,"no"],"parameters":[{"name":"x","values":[0.10,"1e-5"]}]}`, bundle, awkward)
	s.ada.Call(sweeps.SubmitExperiment, `{"bundle_id":%q,"name":"range","parameters":[{"name":"x","min":0.10,"max":"0.30","step":0.10}]}`, bundle)

	stored := s.stock.Experiments()
	m, err := experiment.Parse(stored[0].Manifest)
	s.Must(err)
	equal(t, "the name", stored[0].Name, awkward)
	equal(t, "the tags", fmt.Sprintf("%q", stored[0].Tags), fmt.Sprintf("%q", []string{awkward, "no"}))
	equal(t, "the values", m.Trial(0).Cells()[0]+" "+m.Trial(1).Cells()[0], "0.10 1e-5")
	contains(t, string(stored[1].Manifest), "0.10")
	contains(t, string(stored[1].Manifest), "0.30")

	found := decoded[sweeps.ExperimentList](t, s.ada.Call(sweeps.ListExperiments, `{"name":%q}`, awkward))
	equal(t, "rows with that name", len(found.Experiments), 1)

	failure := s.ada.Refused(tools.InvalidArgument, sweeps.SubmitExperiment, `{"bundle_id":%q,"name":"n","parameters":[{"name":"x","values":["1\nevil = 2"]}]}`, bundle)
	lacks(t, failure.Advice, "evil")
	equal(t, "experiments", len(s.stock.Experiments()), 2)
}

func TestI2AnUpdateChangesOnlyWhatIsGiven(t *testing.T) {
	s, _ := onOurs(t)
	id := s.ada.Submit(s.bundle, "old")
	for _, step := range []struct{ change, want string }{
		{fmt.Sprintf(`"tags":[%q]`, awkward), fmt.Sprintf(`"name":"old","tags":[%q]`, awkward)},
		{fmt.Sprintf(`"name":%q`, awkward), fmt.Sprintf(`"name":%q,"tags":[%[1]q]`, awkward)},
		{`"tags":[]`, `"tags":[]`},
	} {
		s.ada.Call(sweeps.UpdateExperiment, `{"experiment_id":%q,%s}`, id, step.change)
		contains(t, string(s.ada.Call(sweeps.GetExperiment, ofExperiment, id).JSON), step.want)
	}
}

func TestI3NothingOfAHostileReplyGetsThrough(t *testing.T) {
	each(t, map[string]stocktest.Fault{"hostile": stocktest.Hostile, "garbled": stocktest.Garbled}, func(t *testing.T, fault stocktest.Fault) {
		eachTool(t, serverBacked, func(t *testing.T, tool tools.Tool) {
			s := onStock(t)
			arguments := s.sample(tool)
			s.stock.Set(fault, true)
			want := tools.Code("ok")
			switch {
			case slices.Contains(notOnStock, tool.Name):
				want = tools.Unsupported
			case tool.Name == sweeps.StartExperiment && fault == stocktest.Garbled:
				want = tools.NotAvailable // it cannot be shown to be unstarted
			}
			equal(t, "the outcome", outcome(s.complete(tool.Name, arguments)), want)
			s.ada.Call(tools.ListActivity, "")
			lacks(t, s.ada.Transcript()+fmt.Sprint(s.Gate.Recent(500)), stocktest.Marker)
		})
	})
}

func TestI3UnsoundFieldsAreDroppedAndNotInvented(t *testing.T) {
	s := onStock(t)
	id := s.ada.Run(s.bundle, "run")
	s.stock.Set(stocktest.Hostile, true)
	equal(t, "the row", string(s.ada.Call(sweeps.GetExperiment, ofExperiment, id).JSON),
		`{"id":"`+id+`","name":"run","status":"COMPLETED","current_permutation":3,"total_permutations":3}`)
	s.stock.Set(stocktest.Garbled, true)
	equal(t, "the listing", string(s.ada.Call(sweeps.ListExperiments, "").JSON), `{"experiments":[{"id":"`+id+`"}]}`)
}

func TestI3AServersWordsNeverReachTheAgent(t *testing.T) {
	eachTool(t, serverBacked, func(t *testing.T, tool tools.Tool) {
		s, standIn := onServerFor(t, tool)
		arguments := s.sample(tool)
		// The last of them leaves a submit or start unsettled.
		for _, status := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusTooManyRequests, http.StatusOK} {
			standIn.Intercept(routeOf(tool), func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set(glados.HeaderError, stocktest.Marker)
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(status)
				fmt.Fprintf(w, `{"success":%q,"error":%[1]q,"expId":%[1]q,"fileId":%[1]q,"response":%[1]q}`, stocktest.Marker)
			})
			reply, failure := s.complete(tool.Name, arguments)
			if tool.Name == sweeps.RequestArtifact { // the agent is not told, and the operator is told in our words
				item := s.Await(reply.ArtifactID)
				equal(t, "the item", item.Problem, "missing")
				lacks(t, item.Question, stocktest.Marker)
				s.Must(s.Gate.Queue.Deny([]string{item.ID}, ""))
			} else if code := outcome(reply, failure); code == "ok" || code == tools.Internal {
				t.Errorf("status %d: %s", status, code)
			}
		}
		lacks(t, s.ada.Transcript()+fmt.Sprint(s.Gate.Recent(500)), stocktest.Marker)
	})
}

func TestS8TheIntentIsOnDiskBeforeTheRequest(t *testing.T) {
	eachTool(t, func(t tools.Tool) bool { return mutating(t) && serverBacked(t) }, func(t *testing.T, tool tools.Tool) {
		s, standIn := onServerFor(t, tool)
		arguments := s.sample(tool)
		seen := make(chan []byte, 1)
		standIn.Intercept(routeOf(tool), func(w http.ResponseWriter, _ *http.Request) {
			log, _ := os.ReadFile(filepath.Join(string(s.Dir), audit.FileName))
			seen <- log
			w.WriteHeader(http.StatusForbidden)
		})
		got := outcome(s.complete(tool.Name, arguments))
		last := s.lastRecord(tool.Name)
		if tool.Name != sweeps.RequestArtifact {
			equal(t, "the outcome", fmt.Sprint(got, " ", last.Result), "denied failure")
		}
		contains(t, string(<-seen), last.EventID)
	})
}

func withoutReplayed(reply rig.Reply) string {
	return strings.Replace(string(reply.JSON), `,"replayed":true`, "", 1)
}
