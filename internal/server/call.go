package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

const (
	maxJSON  = 64 << 10
	maxField = 4 << 10
	// maxFormRest bounds the bytes of a form apart from its file.
	maxFormRest  = 64 << 10
	maxFormParts = 16
)

// call is the state of one request.
type call struct {
	w     http.ResponseWriter
	r     *http.Request
	route *route

	token      string
	experiment string
	fileID     string
	body       glados.Request  // of a JSON route
	program    *multipart.Part // of an upload, still unread
	text       []byte          // of a submitted manifest
	manifest   *experiment.Experiment

	user  glados.User
	acted bool

	// Only a deployment's gate uses these.
	githubID string
	event    string        // names the intent's record, once that has been attempted
	waited   time.Duration // for the database, on the way to being admitted
}

// read parses the request, except for an uploaded program. A bearer token wins over the body's.
func (c *call) read() error {
	if err := c.route.read(c); err != nil {
		return err
	}
	if scheme, token, _ := strings.Cut(c.r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		c.token = cmp.Or(strings.TrimSpace(token), c.token)
	}
	return nil
}

func (c *call) readJSON() error {
	data, err := readAll(c.r.Body, maxJSON, "the body")
	if err != nil {
		return err
	}
	// The decoder's own message may quote the body, and so the token.
	if len(data) > 0 && json.Unmarshal(data, &c.body) != nil {
		return invalid("the body is not a JSON object with this route's fields")
	}
	c.token = c.body.Token
	c.experiment = cmp.Or(c.experiment, c.body.ExpID, c.body.EID)
	return nil
}

// readUpload stops at the program, which is streamed once the caller is known.
func (c *call) readUpload() error {
	return c.readForm(glados.MaxUpload, func(file *multipart.Part) (bool, error) {
		c.program = file
		return false, nil
	})
}

func (c *call) readSubmission() error {
	return c.readForm(experiment.MaxSize, func(file *multipart.Part) (_ bool, err error) {
		c.text, err = readAll(file, experiment.MaxSize, "the manifest")
		return true, err
	})
}

func (c *call) readForm(maxFile int64, takeFile func(*multipart.Part) (more bool, err error)) error {
	if c.r.ContentLength > maxFile+maxFormRest {
		return tooLarge("the file", maxFile)
	}
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, maxFile+maxFormRest)
	form, err := c.r.MultipartReader()
	if err != nil {
		return invalid("the body is not a multipart form")
	}
	fields := map[string]*string{"userToken": &c.token, "execFileID": &c.fileID}
	for range maxFormParts {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return invalid("the form is malformed, cut short or too large")
		}
		if part.FormName() == "file" {
			if more, err := takeFile(part); !more || err != nil {
				return err
			}
			continue
		}
		value, err := readAll(part, maxField, "a field of the form")
		if err != nil {
			return err
		}
		if field := fields[part.FormName()]; field != nil {
			*field = string(value)
		}
	}
	return invalid("the form has too many parts")
}

func readAll(r io.Reader, limit int64, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, invalid(what + " was cut short")
	}
	if int64(len(data)) > limit {
		return nil, tooLarge(what, limit)
	}
	return data, nil
}

func tooLarge(what string, limit int64) error {
	return invalid(fmt.Sprintf("%s is larger than %s", what, humanize.IBytes(uint64(limit))))
}

// programReader streams an upload, and remembers if the fault for a failed one lies with its sender.
type programReader struct {
	part  io.Reader
	size  int64
	fault error
}

func (p *programReader) Read(b []byte) (int, error) {
	n, err := p.part.Read(b)
	p.size += int64(n)
	switch ended := errors.Is(err, io.EOF); {
	case p.size > glados.MaxUpload:
		p.fault = tooLarge("the file", glados.MaxUpload)
	case ended && p.size == 0:
		p.fault = invalid("the file is empty")
	case err != nil && !ended:
		p.fault = invalid("the file was cut short")
	}
	return n, cmp.Or(p.fault, err)
}
