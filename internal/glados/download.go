package glados

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"glados-agent/keys/trust"
)

var mediaTypes = map[Kind]string{Results: "text/csv", Logs: "text/plain", Archive: "application/zip"}

// Download opens one of the experiment's outputs; size is -1 if the server does
// not give it. A body that is cut or stalls ends in an error, never in io.EOF.
func (c *Client) Download(ctx context.Context, id string, kind Kind) (body io.ReadCloser, size int64, err error) {
	if !IsID(id) {
		return nil, 0, errBadID
	}
	if kind.Route() == "" {
		return nil, 0, because(ErrInvalid, errors.New("no such kind of output"))
	}
	a, err := c.send(ctx, &call{route: kind.Route(), fields: Request{ExpID: id}, kind: kind})
	if err != nil {
		return nil, 0, err
	}
	return a.body, a.body.size, nil
}

// download is an output on its way in.
type download struct {
	body       io.ReadCloser
	watch      *watch
	size, read int64
}

// newDownload takes over the response and its watch, unless it refuses them.
func newDownload(response *http.Response, kind Kind, w *watch) (*download, error) {
	var cause error
	switch {
	case mediaType(response) != mediaTypes[kind] || response.Header.Get("Content-Encoding") != "":
		cause = errUnreadable // such as a gateway's login page
	case response.ContentLength < 0 && !slices.Contains(response.TransferEncoding, "chunked"):
		cause = errors.New("the reply does not mark its end, so a cut would go unnoticed")
	default:
		w.timer.Stop()
		return &download{body: response.Body, watch: w, size: response.ContentLength}, nil
	}
	_ = response.Body.Close()
	return nil, because(ErrUnavailable, cause)
}

// Read runs the watch only while it waits, so that a slow reader is no stall.
func (d *download) Read(p []byte) (int, error) {
	d.watch.rewind()
	n, err := d.body.Read(p)
	d.watch.timer.Stop()
	d.read += int64(n)
	switch {
	case err == nil:
		return n, nil
	case !errors.Is(err, io.EOF):
		return n, because(ErrUnavailable, d.watch.cause(err))
	case d.size >= 0 && d.read != d.size:
		return n, because(ErrUnavailable, trust.ErrBroken)
	}
	return n, io.EOF
}

func (d *download) Close() error {
	defer d.watch.end()
	_ = d.body.Close() // nothing can be lost here, and its error may quote the server
	return nil
}
