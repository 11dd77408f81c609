package stocktest

import (
	"bytes"
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
)

// object is loose on purpose: stock's shapes vary by case, and Hostile bends them further.
type object = map[string]any

// reply has one of three bodies: JSON, text or a download.
type reply struct {
	status      int
	contentType string
	header      map[string]string
	json        object
	text        string
	output      Output
}

func jsonReply(status int, body object) reply {
	return reply{status: status, contentType: "application/json", json: body}
}

func textReply(status int, text string) reply {
	return reply{status: status, contentType: "text/plain;charset=UTF-8", text: text}
}

// crashed is what Next.js answers when a route throws.
var crashed = reply{status: http.StatusInternalServerError}

// begin sends the header, and returns the body to follow.
func (r reply) begin(w http.ResponseWriter) io.Reader {
	w.Header()["Content-Type"] = nil // no sniffing
	if r.contentType != "" {
		w.Header().Set("Content-Type", r.contentType)
	}
	for name, value := range r.header {
		w.Header().Set(name, value)
	}
	if r.output.Size > 0 && r.contentType == "application/zip" {
		w.Header().Set("Content-Length", strconv.FormatInt(r.output.Size, 10))
	}
	w.WriteHeader(r.status)
	_ = http.NewResponseController(w).Flush() // all else is chunked
	if r.output.Open != nil {
		return r.output.Open()
	}
	body := []byte(r.text)
	if r.json != nil {
		body, _ = json.Marshal(r.json, json.Deterministic(true)) // an object holds only JSON's own types
	}
	return bytes.NewReader(body)
}

func (r reply) write(w http.ResponseWriter) {
	if _, err := io.Copy(w, r.begin(w)); err != nil {
		panic(http.ErrAbortHandler)
	}
}
