// Package glados is GLADOS's REST protocol: its wire types, and the one client
// that speaks it to a stock server and to glados-agent server.
package glados

import "strings"

// Routes of stock GLADOS. All take POST.
const (
	RouteTokenAuth = "/api/cli/tokenAuth"
	RouteUpload    = "/api/cli/uploadFile"
	RouteSubmit    = "/api/cli/submitExp"
	RouteStart     = "/api/experiments/start/" // followed by the id
	RouteQuery     = "/api/cli/queryExp"
	RouteStatus    = "/api/cli/status"
	RouteResults   = "/api/cli/downloadResult"
	RouteLogs      = "/api/cli/downloadLogs"
	RouteArchive   = "/api/cli/downloadZip"
)

// Routes that only our own handler serves.
const (
	RouteHealth = "/api/cli/health"    // GET, no token: Health
	RouteUpdate = "/api/cli/updateExp" // Request with ExpID and Change: Reply
	RouteCancel = "/api/cli/cancelExp" // Request with ExpID: Reply
	RouteDelete = "/api/cli/deleteExp" // Request with ExpID: Reply
	RouteHead   = "/api/cli/auditHead" // Request with Head: Reply with Head
)

// Headers that stock GLADOS ignores or never sends.
const (
	// HeaderAgent, on a request, names the agent that it is made for.
	HeaderAgent = "Glados-Agent"
	// HeaderError, on a reply of our own handler, carries a Problem.
	HeaderError = "Glados-Error"
)

// MaxUpload is the largest program that GLADOS takes.
const MaxUpload = 200 << 20

// AllTitles is the title that matches every experiment.
const AllTitles = "*"

// IsID reports whether s has the form of an experiment's or a file's id on every back end: 24 lower-case hex digits.
func IsID(s string) bool { return len(s) == 24 && strings.Trim(s, "0123456789abcdef") == "" }

// Kind is one of an experiment's outputs.
type Kind string

// The kinds of output.
const (
	Results Kind = "results"
	Logs    Kind = "logs"
	Archive Kind = "archive"
	Curves  Kind = "curves" // only the engine keeps them, so they have no route
)

// Route is where the kind is downloaded.
func (k Kind) Route() string {
	return map[Kind]string{Results: RouteResults, Logs: RouteLogs, Archive: RouteArchive}[k]
}

// Status is where an experiment stands.
type Status string

// The statuses. Stock GLADOS never says Failed.
const (
	Created   Status = "CREATED"
	Running   Status = "RUNNING"
	Completed Status = "COMPLETED"
	Failed    Status = "FAILED"
	Cancelled Status = "CANCELLED"
	Archived  Status = "ARCHIVED"
)

// Ended reports whether the status is final.
func (s Status) Ended() bool {
	return s == Completed || s == Failed || s == Cancelled || s == Archived
}

// Experiment is one row of queryExp.
type Experiment struct {
	ID        string   `json:"id"` // 24 hex digits, on every back end
	Name      string   `json:"name"`
	Tags      []string `json:"tags"`
	Status    Status   `json:"status"`
	StartedOn int64    `json:"started_on"` // Unix milliseconds; 0 before the start
	Current   int64    `json:"current_permutation"`
	Total     int64    `json:"total_permutations"`

	// Dropped lists, by JSON name, the fields that the server left out or sent
	// in a form that the client does not accept. They hold their zero value.
	Dropped []string `json:"-"`
}

// User is tokenAuth's reply.
type User struct {
	ID    string `json:"_id"`
	Name  string `json:"name"`
	Email string `json:"email"`
	Role  string `json:"role"`
}

// File is an uploaded program.
type File struct {
	ID    string `json:"fileId"`
	Name  string `json:"fileName"`
	Reuse bool   `json:"reuse"`
}

// Change renames or retags an experiment. A nil field is left as it is.
type Change struct {
	Name *string   `json:"name,omitzero"`
	Tags *[]string `json:"tags,omitzero"`
}

// Head is the end of one home's audit log.
type Head struct {
	Log string `json:"log"` // names the log: up to 64 hex digits, the same for the life of the vault
	Seq uint64 `json:"seq"`
	MAC string `json:"mac"`
}

// Request is the JSON body of every route that takes JSON.
type Request struct {
	Token string `json:"token,omitzero"`
	Title string `json:"exp_title,omitzero"` // queryExp
	ExpID string `json:"expID,omitzero"`     // downloads, update, cancel, delete
	ID    string `json:"id,omitzero"`        // start
	// EID is status's id. In queryExp it is a hint that stock GLADOS ignores:
	// our handler returns only that row, after waiting up to WaitSeconds for its end.
	EID         string `json:"eid,omitzero"`
	WaitSeconds int    `json:"wait_seconds,omitzero"`
	Change      Change `json:"change,omitzero"`
	Head        Head   `json:"head,omitzero"`
}

// Reply is the JSON body of submitExp, queryExp, our own routes and our refusals.
type Reply struct {
	Success bool         `json:"success"`
	Error   string       `json:"error,omitzero"`
	ExpID   string       `json:"expId,omitzero"`
	Matches []Experiment `json:"matches,omitzero"`
	// Head is the furthest head that the server held for this log before the request.
	Head Head `json:"head,omitzero"`
}

// Health is what a server can do now. Stock GLADOS has no such route, and is the zero Health.
type Health struct {
	// Protocol is 1 for our handler, which has update, cancel, delete and
	// waiting, checks every token, and starts an experiment at most once.
	Protocol    int  `json:"glados_agent_protocol"`
	RemoteAudit bool `json:"remote_audit"`
	Degraded    bool `json:"degraded"`
	// Cause says why it is degraded, if the server can tell. These are a server's words, so the client drops them.
	Cause string `json:"cause,omitzero"`
}

// Stock reports whether the server is stock GLADOS.
func (h Health) Stock() bool { return h.Protocol == 0 }

// Problem is why a request failed. It never holds a server's words. Stores
// return these, the handler sends them in HeaderError, and every error of the
// client wraps one.
type Problem string

func (p Problem) Error() string { return string(p) }

// After every Problem but ErrUnknown, the request certainly had no effect.
const (
	ErrInvalid      Problem = "invalid"       // a malformed request or manifest
	ErrBadToken     Problem = "bad_token"     // our server refused the token
	ErrUnverified   Problem = "unverified"    // stock GLADOS: a bad token, a GitHub rate limit or a dead database
	ErrRateLimited  Problem = "rate_limited"  // a rate limit, told apart from a bad token
	ErrDenied       Problem = "denied"        // the role, or a shared user's change
	ErrNotFound     Problem = "not_found"     // no such id, for this user
	ErrNotAvailable Problem = "not_available" // no such output, or not yet
	ErrConflict     Problem = "conflict"      // the experiment's status does not allow it
	ErrDegraded     Problem = "degraded_mode" // the remote audit log cannot be written
	ErrUnsupported  Problem = "unsupported"   // this server lacks the route
	ErrUnavailable  Problem = "unavailable"   // the server or what it needs is down
	ErrUnknown      Problem = "unknown"       // a mutation was sent, and no trustworthy answer came
)
