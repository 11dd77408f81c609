package stocktest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"

	"go.yaml.in/yaml/v3"

	"glados-agent/internal/glados"
)

// file is an upload. Its owner is a login, or "" after a bad token.
type file struct {
	id, owner, name string
	content         []byte
}

type part struct {
	fileName string
	typed    bool // it has a Content-Type
	content  []byte
}

func readForm(r Request) (parts map[string]part, ok bool) {
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	reader := multipart.NewReader(bytes.NewReader(r.Body), params["boundary"])
	parts = map[string]part{}
	for {
		p, err := reader.NextPart()
		if err != nil {
			return parts, errors.Is(err, io.EOF) && len(parts) > 0
		}
		content, err := io.ReadAll(p)
		if err != nil {
			return nil, false
		}
		parts[p.FormName()] = part{p.FileName(), p.Header.Get("Content-Type") != "", content}
	}
}

func (s *Server) upload(r Request) reply {
	parts, ok := readForm(r)
	token, program := parts["userToken"], parts["file"]
	switch {
	case !ok || program.typed && (len(program.content) == 0 || len(program.content) > glados.MaxUpload):
		return jsonReply(http.StatusBadRequest, object{"message": "Failed to parse upload form"})
	case len(token.content) == 0 || token.typed || !program.typed:
		return jsonReply(http.StatusBadRequest, object{"message": "File or userId missing"})
	case s.faults[DatabaseDown]:
		return jsonReply(http.StatusInternalServerError, object{"message": "Failed to upload file"})
	}
	owner := s.authenticate(string(token.content)).login
	for _, f := range s.files {
		if f.owner == owner && bytes.Equal(f.content, program.content) {
			return jsonReply(http.StatusOK, object{"message": "Reusing file in database!", "fileId": f.id, "fileName": f.name, "reuse": true})
		}
	}
	f := file{s.newID(), owner, program.fileName, program.content}
	s.files = append(s.files, f)
	return jsonReply(http.StatusOK, object{"message": "Upload successful", "fileId": f.id, "fileName": f.name, "reuse": false})
}

// program is what runs for a file id: the newest upload of that name, whoever sent it.
func (s *Server) program(fileID string) (newest file) {
	if i := slices.IndexFunc(s.files, func(f file) bool { return f.id == fileID }); i >= 0 {
		for _, f := range s.files[i:] {
			if f.name == s.files[i].name {
				newest = f
			}
		}
	}
	return newest
}

// submit validates nothing, and stores the manifest's keys as they are given.
func (s *Server) submit(r Request) reply {
	parts, ok := readForm(r)
	if !ok {
		return crashed
	}
	text, hasFile := parts["file"]
	if len(parts["userToken"].content) == 0 || !hasFile {
		return jsonReply(http.StatusBadRequest, object{"response": "Not enough arguments!"})
	}
	owner := s.authenticate(string(parts["userToken"].content)).login
	var root yaml.Node
	if yaml.Unmarshal(text.content, &root) != nil || len(root.Content) == 0 || root.Content[0].Kind == yaml.ScalarNode {
		return jsonReply(http.StatusBadRequest, object{"error": "Invalid YAML: YAML did not produce an object"})
	}
	var given struct {
		ID            string   `yaml:"_id"`
		SharedUsers   []string `yaml:"sharedUsers"`
		StartedOn     int64    `yaml:"startedAtEpochMillis"`
		Name          string
		Tags          []string
		Passes, Fails int64
	}
	err := root.Decode(&given)
	taken := slices.ContainsFunc(s.experiments, func(e *Experiment) bool { return e.ID == given.ID })
	if err != nil || taken || text.fileName == "" || s.faults[DatabaseDown] {
		return jsonReply(http.StatusInternalServerError, object{"response": "Failed to submit experiment!"})
	}
	row := glados.Experiment{ID: cmp.Or(given.ID, s.newID()), Name: cmp.Or(given.Name, "Untitled"), Tags: given.Tags,
		Status: glados.Created, StartedOn: given.StartedOn, Current: given.Passes + given.Fails}
	s.experiments = append(s.experiments, &Experiment{Experiment: row, Owner: owner, SharedWith: given.SharedUsers,
		Manifest: text.content, fileID: string(parts["execFileID"].content), textID: given.ID != ""})
	return jsonReply(http.StatusOK, object{"success": true, "expId": row.ID})
}
