package server

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"glados-agent/audit/remote"
	"glados-agent/internal/glados"
)

const (
	maxWaitSeconds = 60
	maxUploadTime  = 30 * time.Minute
)

// route is what one address does at each step of a request.
type route struct {
	action  string // its action_type in the remote audit log
	mutates bool
	read    func(*call) error // before the caller is known: bounded, and cheap
	check   func(*call) error
	act     func(*handler, context.Context, *call) (reply, error)
}

var routes = map[string]*route{
	glados.RouteTokenAuth: {"login", false, (*call).readJSON, checkNothing, (*handler).whoAmI},
	glados.RouteUpload:    {"upload", true, (*call).readUpload, checkUpload, (*handler).upload},
	glados.RouteSubmit:    {"submit", true, (*call).readSubmission, checkSubmission, (*handler).submit},
	glados.RouteStart:     {"start", true, (*call).readJSON, checkExperiment, (*handler).start},
	glados.RouteUpdate:    {"update", true, (*call).readJSON, checkChange, (*handler).update},
	glados.RouteCancel:    {"cancel", true, (*call).readJSON, checkExperiment, (*handler).cancel},
	glados.RouteDelete:    {"delete", true, (*call).readJSON, checkExperiment, (*handler).delete},
	glados.RouteQuery:     {"query", false, (*call).readJSON, checkQuery, (*handler).query},
	glados.RouteStatus:    {"status", false, (*call).readJSON, checkExperiment, (*handler).status},
	glados.RouteHead:      {remote.ActionHead, false, (*call).readJSON, checkHead, (*handler).head},
	glados.RouteResults:   download(glados.Results, "text/csv; charset=utf-8", ".csv"),
	glados.RouteLogs:      download(glados.Logs, "text/plain; charset=utf-8", ".txt"),
	glados.RouteArchive:   download(glados.Archive, "application/zip", ".zip"),
}

var done = jsonReply(glados.Reply{Success: true})

func (h *handler) whoAmI(_ context.Context, c *call) (reply, error) { return jsonReply(c.user), nil }

func (h *handler) upload(ctx context.Context, c *call) (reply, error) {
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(maxUploadTime))
	program := &programReader{part: c.program}
	file, err := h.store.PutFile(ctx, c.user, c.program.FileName(), program)
	c.fileID = file.ID
	message := "Upload successful"
	if file.Reuse {
		message = "Reusing file in database!"
	}
	return jsonReply(struct {
		Message string `json:"message"`
		glados.File
	}{message, file}), cmp.Or(program.fault, err)
}

func (h *handler) submit(ctx context.Context, c *call) (_ reply, err error) {
	c.experiment, err = h.store.Create(ctx, c.user, c.fileID, c.manifest)
	return jsonReply(glados.Reply{Success: true, ExpID: c.experiment}), err
}

func (h *handler) start(ctx context.Context, c *call) (reply, error) {
	return jsonReply(struct {
		Response struct{} `json:"response"`
	}{}), h.store.Start(ctx, c.user, c.experiment)
}

func (h *handler) update(ctx context.Context, c *call) (reply, error) {
	return done, h.store.Update(ctx, c.user, c.experiment, c.body.Change)
}

func (h *handler) cancel(ctx context.Context, c *call) (reply, error) {
	return done, h.store.Cancel(ctx, c.user, c.experiment)
}

func (h *handler) delete(ctx context.Context, c *call) (reply, error) {
	return done, h.store.Delete(ctx, c.user, c.experiment)
}

func (h *handler) query(ctx context.Context, c *call) (reply, error) {
	if c.experiment == "" {
		rows, err := h.store.List(ctx, c.user, c.body.Title)
		if rows == nil {
			rows = []glados.Experiment{} // GLADOS's CLI needs the key
		}
		return jsonReply(glados.Reply{Success: true, Matches: rows}), err
	}
	if seconds := min(c.body.WaitSeconds, maxWaitSeconds); seconds > 0 {
		waiting, stop := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		defer stop()
		defer context.AfterFunc(h.draining, stop)()
		h.store.Wait(waiting, c.user, c.experiment)
	}
	row, err := h.store.Get(ctx, c.user, c.experiment)
	return jsonReply(glados.Reply{Success: true, Matches: []glados.Experiment{row}}), err
}

func (h *handler) status(ctx context.Context, c *call) (reply, error) {
	row, err := h.store.Get(ctx, c.user, c.experiment)
	return jsonReply(struct {
		Success bool          `json:"success"`
		Status  glados.Status `json:"status"`
		Current int64         `json:"current_permutation"`
		Total   int64         `json:"total_permutations"`
	}{true, row.Status, row.Current, row.Total}), err
}

func (h *handler) head(ctx context.Context, c *call) (reply, error) {
	held, err := h.gate.exchangeHead(ctx, c)
	return jsonReply(glados.Reply{Success: true, Head: held}), err
}

func download(kind glados.Kind, contentType, extension string) *route {
	return &route{"download_" + string(kind), false, (*call).readJSON, checkExperiment,
		func(h *handler, ctx context.Context, c *call) (reply, error) {
			content, size, err := h.store.Open(ctx, c.user, c.experiment, kind)
			// GLADOS's CLI saves under this name unchecked, so it holds no one's words.
			return fileReply(content, size, contentType, c.experiment+extension), err
		}}
}
