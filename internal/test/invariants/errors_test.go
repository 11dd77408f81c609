package invariants

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// serverErrors are answers that hold the marker and the request's token wherever HTTP has room.
func serverErrors() (all []http.HandlerFunc) {
	quoting := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			words := secretsFor(r)
			for _, name := range []string{glados.HeaderError, "Retry-After", "Www-Authenticate", "Content-Disposition"} {
				w.Header().Set(name, words)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, strings.ReplaceAll(body, "WORDS", words))
		}
	}
	const refusal = `{"success":false,"error":"WORDS","response":"WORDS","message":"WORDS"}`
	for _, status := range []int{200, 400, 401, 403, 404, 409, 429, 500, 503} {
		all = append(all, quoting(status, refusal))
	}
	return append(all,
		quoting(http.StatusOK, "WORDS"),
		quoting(http.StatusOK, `{"success":true,"_id":"WORDS","fileId":"WORDS","expId":"WORDS","matches":[{"id":"WORDS"}]}`),
		malformed("WORDS\r\n\r\n"),
		malformed("HTTP/1.1 200 OK\r\nWORDS\r\n\r\n"),
		malformed("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nWORDS\r\n\r\n"))
}

// malformed is an answer that net/http refuses, with an error that quotes it.
func malformed(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, strings.ReplaceAll(answer, "WORDS", secretsFor(r)))
			conn.Close()
		}
	}
}

func secretsFor(r *http.Request) string {
	return string(inErrors) + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func TestServerErrorsLeakNothing(t *testing.T) {
	forEachBackend(t, []sweeps.ServerKind{sweeps.Stock, sweeps.Extended}, func(t *testing.T, kind sweeps.ServerKind) {
		e := newConsoleEnv(t, newBackend(t, kind, nil))
		// Once an upload has passed, its repeats make no request. So it meets the errors first.
		upload := newJob(t, "upload")
		upload.step(e.agent.Call, sweeps.ListBundles)
		for _, answer := range serverErrors() {
			e.failOnly(sweeps.UploadBundle, answer)
			upload.step(e.agent.Call, sweeps.UploadBundle)
		}
		e.Set(nil)
		j := e.runUntilHeld(e.agent.Call)
		for i, answer := range serverErrors() {
			e.callAllAgainst(j.values, fmt.Sprint("try", i), answer)
		}
		if kind == sweeps.Extended {
			e.failBehindTheServer()
		}
		assertAbsent(t, "the replies", e.agent.Transcript(), e.markers()...)
		e.finish()
	})
}

// Downloads happen in the background, so their errors reach the queue and the logs, and no reply.
func TestDownloadErrorsLeakNothing(t *testing.T) {
	t.Parallel()
	e := newConsoleEnv(t, newBackend(t, sweeps.Stock, nil))
	for i, answer := range serverErrors() {
		e.failOnly(sweeps.RequestArtifact, answer)
		j := e.newJob(fmt.Sprintf("try%02d", i))
		j.run(func(tool, arguments string) (string, bool) {
			if tool == sweeps.RequestArtifact && j.values.text("kind") != string(glados.Results) {
				return "", true // one download is enough
			}
			return e.agent.Call(tool, arguments)
		})
	}
	e.console.WaitFor(fmt.Sprintf("Queue (%d)", len(serverErrors())))
	selectNewest(e.console, fmt.Sprintf("results of try%02d", len(serverErrors())-1))
	e.console.Press("enter")
	e.console.WaitFor("It did not arrive")
	e.console.Press("esc")
	e.console.WaitGone("It did not arrive")
	assertAbsent(t, "the replies", e.agent.Transcript(), e.markers()...)
	e.finish()
}

// isRouteOf reports whether the request is the one that the catalog says the tool makes.
func isRouteOf(tool tools.Tool, r *http.Request) bool {
	words := strings.Fields(strings.ReplaceAll(tool.Route, ",", ""))
	return slices.ContainsFunc(strings.Split(r.URL.Path, "/"), func(part string) bool { return slices.Contains(words, part) })
}

// failOnly has the answer serve for the tool's own route, so that the broker's checks before it pass.
func (b *backend) failOnly(tool string, answer http.HandlerFunc) {
	b.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isRouteOf(*rig.Catalog.Find(tool), r) {
			server = answer
		}
		server.ServeHTTP(w, r)
	})
}

// callAllAgainst calls each tool with the answer on its own route, and then with it on all routes.
// The experiment and its name are new, so that no call is a replay.
func (e *consoleEnv) callAllAgainst(v values, name string, answer http.HandlerFunc) {
	e.t.Helper()
	e.Set(nil)
	var fresh reply
	e.agent.Must(sweeps.SubmitExperiment, v.named(name).arguments(e.t, sweeps.SubmitExperiment), &fresh)
	v = v.named(name+"-again").with("experiment_id", fresh.ExperimentID)
	for _, tool := range rig.Catalog.Tools {
		e.failOnly(tool.Name, answer)
		e.agent.Call(tool.Name, v.arguments(e.t, tool.Name))
	}
	e.Answer(answer)
	v.callAll(e.t, e.agent.Call)
	e.Set(nil)
}

// failBehindTheServer has GLADOS's backend, and then GitHub, give glados-agent server each error.
func (e *consoleEnv) failBehindTheServer() {
	for i, answer := range serverErrors() {
		e.deployment.Backend.Intercept(answer)
		j := newJob(e.t, fmt.Sprint("behind", i))
		j.started = func(string) { j.values["wait_seconds"] = "" }
		j.run(e.agent.Call)

		// A token that the server has not seen is not in its cache.
		e.deployment.Issuer.Intercept(answer)
		login := e.command("--home", string(testkit.NewHome(e.t).Dir), "login", e.URL, "--ca", e.CAFile, "--with-token")
		login.Stdin = strings.NewReader(fmt.Sprint(e.token, i))
		if login.Run() == nil {
			e.t.Errorf("a login passed although GitHub gave error %d", i)
		}
		e.deployment.Issuer.Intercept(nil)
	}
}
