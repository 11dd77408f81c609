package invariants

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"glados-agent/audit"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
)

// networkFault is what happens to one request.
type networkFault func(w http.ResponseWriter, r *http.Request, server http.Handler)

var networkFaults = []networkFault{
	func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }, // the request is lost
	func(_ http.ResponseWriter, r *http.Request, server http.Handler) { // the answer is lost
		server.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	},
	func(w http.ResponseWriter, r *http.Request, server http.Handler) { // the answer is cut
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Next(answer.Body.Len() / 2))
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	},
	func(w http.ResponseWriter, r *http.Request, server http.Handler) { // a proxy gives up on a request that goes through
		server.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusGatewayTimeout)
	},
}

// watchServer checks, as each mutation's request arrives, that its intent is already in the log (S-8).
// It also injects the model's network faults.
func (m *model) watchServer() {
	m.stock.Supply(stocktest.Outputs{
		glados.Results: stocktest.Bytes(modelResults), glados.Logs: stocktest.Bytes("ran " + string(inResults) + "\n"),
	})
	var mu sync.Mutex
	arrived := map[string]int{}
	m.faults = make(chan networkFault, 4)
	m.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		mu.Lock()
		for _, tool := range rig.Catalog.Tools {
			if tool.ReadOnly || !isRouteOf(tool, r) {
				continue
			}
			log := records(m.t, m.home.Dir)
			intents := len(recorded(log, tool.Name, audit.Pending))
			if tool.Name == sweeps.RequestArtifact {
				intents += len(recorded(log, "fetch", audit.Pending)) // the operator's
			}
			if arrived[tool.Name]++; arrived[tool.Name] > intents*attempts(tool) {
				m.t.Errorf("a request of %s arrived without its record", tool.Name)
			}
		}
		mu.Unlock()
		var fault networkFault
		select {
		case fault = <-m.faults:
		default:
		}
		if fault == nil {
			server.ServeHTTP(w, r)
		} else {
			fault(w, r, server)
		}
	})
}

// attempts is how often one call's request may be sent (I-1).
func attempts(tool tools.Tool) int {
	if tool.Name == sweeps.UploadBundle || tool.Name == sweeps.RequestArtifact {
		return 4
	}
	return 1
}

// setFaults sets the faults of the next few requests, in place of any unused ones.
func (m *model) setFaults(faults ...networkFault) {
	for more := true; more; {
		select {
		case <-m.faults:
		default:
			more = false
		}
	}
	for _, fault := range faults {
		m.faults <- fault
	}
}

// verify compares a home that has just been opened with the model.
func (m *model) verify() {
	m.t.Helper()
	m.setFaults()
	m.checkNothingIsLost()
	m.checkServer()
	if _, err := audit.Verify(m.t.Context(), string(m.home.Dir), m.home.Vault.AuditKey()); err != nil {
		m.t.Error(err)
	}
	if m.t.Failed() {
		m.t.FailNow()
	}
}

// pages returns every page of a listing.
func pages[T any](m *model, tool string) (all []T) {
	m.t.Helper()
	for arguments := "{}"; arguments != ""; {
		text, isError := m.call(tool, arguments)
		if isError {
			m.t.Fatalf("%s: %s", tool, text)
		}
		all, arguments = append(all, decode[T](m.t, text)), ""
		if next := decode[reply](m.t, text).NextCursor; next != "" {
			arguments = fmt.Sprintf(`{"cursor":%q}`, next)
		}
	}
	return all
}

func (m *model) checkNothingIsLost() {
	m.t.Helper()
	bundle := pages[sweeps.BundleList](m, sweeps.ListBundles)[0].Bundles[0]
	if m.bundleID != "" && m.bundleID != bundle.ID || m.uploaded && !bundle.Uploaded {
		m.t.Errorf("the bundle %s or its upload was lost: %+v", m.bundleID, bundle)
	}
	m.bundleID = bundle.ID
	submissions := map[string]tools.SubmissionEntry{}
	for _, page := range pages[tools.Activity](m, tools.ListActivity) {
		for _, s := range page.Submissions {
			submissions[s.ExperimentID] = s
		}
	}
	for request, id := range m.submitted {
		if s, kept := submissions[id]; !kept && !m.maybeStopped[id] || kept && m.started[id] && !s.Started {
			m.t.Errorf("%s or its start was lost: %s is now %+v", request, id, s)
		}
	}
	for _, id := range m.order {
		m.do(tools.ReadArtifact, defaultValues("").with("artifact_id", id))
	}
}

// checkServer looks at the experiments that exist, whether or not the agent was told of them.
func (m *model) checkServer() {
	m.t.Helper()
	rows := map[string]sweeps.Row{}
	for _, page := range pages[sweeps.ExperimentList](m, sweeps.ListExperiments) {
		for _, row := range page.Experiments {
			rows[row.ID] = row
		}
	}
	log, names := records(m.t, m.home.Dir), map[string]bool{}
	if intents := len(recorded(log, sweeps.SubmitExperiment, audit.Pending)); len(rows) > intents {
		m.t.Errorf("%d experiments were made with %d records", len(rows), intents)
	}
	starts := recorded(log, sweeps.StartExperiment, audit.Pending)
	for id, row := range rows {
		if names[*row.Name] {
			m.t.Errorf("%s was submitted twice", *row.Name)
		}
		names[*row.Name] = true
		if *row.StartedOn != 0 && !slices.ContainsFunc(starts, func(r audit.Record) bool { return r.ExperimentID == id }) {
			m.t.Errorf("%s was started without a record", id)
		}
		if m.kind == sweeps.Stock && m.stock.Starts(id) > 1 {
			m.t.Errorf("%s was started %d times", id, m.stock.Starts(id))
		}
	}
	for _, id := range m.submitted {
		if _, exists := rows[id]; !exists && !m.maybeStopped[id] {
			m.t.Errorf("%s was acknowledged, and the server lacks it", id)
		}
	}
}

// checkRuns has every acknowledged start come to its end, however often the run was interrupted.
func (m *model) checkRuns() {
	m.t.Helper()
	for request, id := range m.submitted {
		if m.started[id] && !m.maybeStopped[id] {
			if status := m.finishRun(m.valuesOf(request)); status != glados.Completed {
				m.t.Errorf("%s ended as %q", id, status)
			}
		}
	}
}
