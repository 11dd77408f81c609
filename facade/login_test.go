package facade_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/githubtest"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

func (s *scene) loginAs(token string) sweeps.Account {
	s.Helper()
	account, err := s.Sweeps.Logins.WithToken(s.Context(), sweeps.Server{URL: s.stock.URL, CA: s.stock.CA}, keys.NewSecret(token))
	s.Must(err)
	return account
}

// beginLogin starts a device flow, for a stock GLADOS that asks that GitHub.
func (s *scene) beginLogin(gh *githubtest.Server) *sweeps.DeviceLogin {
	s.Helper()
	s.stock = stocktest.Start(s)
	s.stock.Identify(gh.Login)
	login, err := s.Sweeps.Logins.Begin(s.Context(), sweeps.Server{URL: s.stock.URL, CA: slices.Concat(s.stock.CA, gh.CA), GitHubURL: gh.URL})
	s.Must(err)
	return login
}

func TestDeviceLoginAndRefresh(t *testing.T) {
	s, gh := onEngine(t), githubtest.Start(t)
	gh.SetTokenLife(time.Minute) // so each request first refreshes it
	login := s.beginLogin(gh)
	equal(t, "the code", login.UserCode, githubtest.UserCode)
	account, err := login.Finish(t.Context())
	s.Must(err)
	equal(t, "the account", account.Name, githubtest.User)
	first := gh.Tokens()[0].Access

	// A copy of the home, taken as a new token is first used, stands for a crash at that moment.
	copies := make(chan snapshot, 1)
	s.stock.Intercept(glados.RouteQuery, func(w http.ResponseWriter, _ *http.Request) {
		copies <- s.snapshot()
		w.WriteHeader(http.StatusForbidden)
	})
	s.ada.Refused(tools.Denied, sweeps.ListExperiments, "")
	equal(t, "the old token's user", gh.Login(first.Reveal()), "")
	s.Close()
	(<-copies).restore(s)
	s.Open()
	s.ada.Call(sweeps.ListExperiments, "")
	token := gh.Tokens()[0]
	equal(t, "files that hold a token", fmt.Sprint(testkit.Search(t, string(s.Dir), testkit.Needle(token.Access.Reveal()), testkit.Needle(token.Refresh.Reveal()))), "[]")
}

func TestAnEndedLoginAsksForANewOne(t *testing.T) {
	s, gh := onEngine(t), githubtest.Start(t)
	gh.SetTokenLife(time.Second)
	login := s.beginLogin(gh)
	_, err := login.Finish(t.Context())
	s.Must(err)
	gh.Revoke()
	testkit.Eventually(t, "login_required", func() bool { return outcome(s.ada.Try(sweeps.ListExperiments, "")) == tools.LoginRequired })
	fails(t, s.Sweeps.Logins.Status().Trouble, "log in again")
	lacks(t, s.ada.Transcript(), githubtest.Marker)
}

func TestADeniedDeviceLoginChangesNothing(t *testing.T) {
	s, gh := onEngine(t), githubtest.Start(t)
	gh.Script(githubtest.Denied)
	_, err := s.beginLogin(gh).Finish(t.Context())
	fails(t, err, "denied")
	equal(t, "the server", s.Sweeps.Logins.Status().Server, sweeps.Embedded)
}

func TestBadLoginsChangeNothing(t *testing.T) {
	s, stock := onEngine(t), stocktest.Start(t)
	for words, c := range map[string]struct {
		server sweeps.Server
		token  string
	}{
		"--ca":              {sweeps.Server{URL: stock.URL}, stocktest.Token},
		"https://HOST":      {sweeps.Server{URL: strings.Replace(stock.URL, "https", "http", 1)}, stocktest.Token},
		"could not confirm": {sweeps.Server{URL: stock.URL, CA: stock.CA}, "bad"},
		"one word":          {sweeps.Server{URL: stock.URL, CA: stock.CA}, "tok-alice\r\nX-Evil: 1"},
	} {
		_, err := s.Sweeps.Logins.WithToken(t.Context(), c.server, keys.NewSecret(c.token))
		fails(t, err, words)
	}
	equal(t, "tokens that arrived", len(stock.Requests(glados.RouteTokenAuth)), 1)
	equal(t, "the server", s.Sweeps.Logins.Status().Server, sweeps.Embedded)
}

func TestNoRedirectIsFollowed(t *testing.T) {
	s, elsewhere := onStock(t), stocktest.Start(t)
	s.stock.Redirect(glados.RouteQuery, elsewhere.URL+glados.RouteQuery)
	s.ada.Refused(tools.Unavailable, sweeps.ListExperiments, "")
	equal(t, "requests elsewhere", len(elsewhere.Requests("")), 0)
}

func TestLogoutTurnsToTheEngine(t *testing.T) {
	s := onStock(t)
	equal(t, "the server", s.access(s.ada).Server, "stock")
	s.Must(s.Sweeps.Logins.Logout())
	equal(t, "logged in", s.access(s.ada).LoggedIn, false)
	s.Restart()
	s.ada.Submit(s.bundle, "local")
	equal(t, "experiments on the server", len(s.stock.Experiments()), 0)
	equal(t, "a second logout", s.Sweeps.Logins.Logout(), sweeps.ErrLoggedOut)
}

func TestALogoutStopsACallThatHasNotActedYet(t *testing.T) {
	s := onStock(t)
	id := s.ada.Submit(s.bundle, "run")
	var wait func() tools.Code
	answer := s.stall(glados.RouteQuery, func() { wait = later(s.ada, sweeps.StartExperiment, ofExperiment, id) })
	s.Must(s.Sweeps.Logins.Logout())
	answer()
	equal(t, "the start", wait(), tools.Unavailable)
	equal(t, "starts", s.stock.Starts(id), 0)
}

func TestIDsBelongToOneServerAndAccount(t *testing.T) {
	each(t, map[string]func(*scene){
		"another account": func(s *scene) { s.loginAs("tok-bob") },
		"another server":  func(s *scene) { s.Stock() }, // whose ids are the same
		"the engine":      func(s *scene) { s.Must(s.Sweeps.Logins.Logout()) },
	}, func(t *testing.T, move func(*scene)) {
		s := onStock(t)
		const submit = `{"bundle_id":%q,"name":"run","request_id":"r1"}`
		s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
		id := s.ada.Call(sweeps.SubmitExperiment, submit, s.bundle).ExperimentID
		s.held(s.ada, "a\n")

		move(s)
		s.ada.Refused(tools.NotFound, sweeps.StartExperiment, ofExperiment, id)
		s.ada.Refused(tools.NotAvailable, sweeps.SubmitExperiment, submit, s.bundle)
		activity := s.activity(s.ada)
		equal(t, "activity", len(activity.Submissions)+len(activity.Artifacts), 0)

		s.loginAs(stocktest.Token)
		equal(t, "the replay", s.ada.Call(sweeps.SubmitExperiment, submit, s.bundle).ExperimentID, id)
		s.ada.Call(sweeps.StartExperiment, ofExperiment, id)
	})
}

func TestAProgramThatTheServerLostCanBeUploadedAgain(t *testing.T) {
	s, standIn := onOurs(t)
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	standIn.Intercept(glados.RouteSubmit, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(glados.HeaderError, string(glados.ErrNotFound))
		w.WriteHeader(http.StatusNotFound)
	})
	contains(t, s.ada.Refused(tools.NotAvailable, sweeps.SubmitExperiment, ofSubmit, s.bundle, "run").Advice, "upload_bundle")
	s.ada.Submit(s.bundle, "run")
	equal(t, "uploads", len(standIn.Requests(glados.RouteUpload)), 2)
}

func TestACAFileIsTakenAsEditorsSaveIt(t *testing.T) {
	s, stock := onEngine(t), stocktest.Start(t)
	path := filepath.Join(t.TempDir(), "ca.pem")
	s.Must(os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(stock.CA), "\n", "\r\n")), 0o600))
	where, err := sweeps.Server{URL: stock.URL + "/"}.WithCA(path)
	s.Must(err)
	_, err = s.Sweeps.Logins.WithToken(t.Context(), where, keys.NewSecret(stocktest.Token+"\r\n"))
	s.Must(err)
	account, err := s.Sweeps.Logins.Check(t.Context())
	s.Must(err)
	equal(t, "the account", account.Name, stocktest.Login)

	s.Must(os.WriteFile(path, []byte("no certificate"), 0o600))
	_, err = where.WithCA(path)
	fails(t, err, "PEM")
}

func TestANewPassphraseKeepsTheHome(t *testing.T) {
	s := onEngine(t)
	another := keys.NewSecret("another passphrase")
	_, tooShort := s.Gate.Vault.Seal(keys.NewSecret("short"), 8)
	fails(t, tooShort, "8")
	sealed, sealErr := s.Gate.Vault.Seal(another, 8)
	s.Must(sealErr)
	s.Must(s.Gate.ChangePassphrase(sealed))
	_, err := keys.OpenVault(s.Dir.Vault(), passphrase)
	fails(t, err, "wrong passphrase")
	s.Vault, err = keys.OpenVault(s.Dir.Vault(), another)
	s.Must(err)
	s.Restart()
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
}
