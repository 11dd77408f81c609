package stocktest

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/keys/trust"
)

// exchange is a request to the real GLADOS, and its answer.
type exchange struct {
	Case    string `json:"case"`
	Request struct {
		Method      string                    `json:"method"`
		Path        string                    `json:"path"`
		ContentType string                    `json:"content_type"`
		Fields      map[string]jsontext.Value `json:"fields"`
		Raw         string                    `json:"raw_body"`
		Headers     map[string]string         `json:"headers"`
	} `json:"request"`
	Response struct {
		Status      int               `json:"status"`
		ContentType string            `json:"content_type"`
		Headers     map[string]string `json:"headers"`
		Body        jsontext.Value    `json:"body"`
		Described   struct {
			Members []string `json:"zip_members"`
		} `json:"body_described"`
	} `json:"response"`
	GitHubCalls *int `json:"github_calls"`
}

// replay sends the recordings in their order, and translates the real server's ids to the stand-in's.
type replay struct {
	*Server
	t         *testing.T
	transport *http.Transport
	ids       map[string]string
	manifest  string // of the recorded 2 by 2 sweep
}

var (
	anyID = regexp.MustCompile(`6b38a3[0-9a-f]{18}`)
	// varying is what differs from run to run, and js-yaml's own words.
	varying = regexp.MustCompile(`("started_on":)\d{13}|("Invalid YAML:)[^"]*`)
)

func TestTheStandInGivesEveryRecordedAnswer(t *testing.T) {
	var recorded []exchange
	must(t, json.Unmarshal(get(os.ReadFile("testdata/exchanges.json")), &recorded))
	if len(recorded) != 209 {
		t.Fatalf("%d recordings", len(recorded))
	}
	s := Start(t)
	r := &replay{Server: s, t: t, transport: get(trust.Transport(s.CA)), ids: map[string]string{}}
	s.Identify(func(token string) string {
		if login, ok := strings.CutPrefix(token, "tok-"); ok && login != "limited" && login != "drop" {
			return login
		}
		return ""
	})
	for _, login := range []string{"dave", "erin", "noemail-frank"} {
		get(s.Client("tok-" + login).User(t.Context()))
	}
	for _, x := range recorded {
		r.prepare(x)
		before := s.GitHubCalls()
		r.check(x)
		if got := s.GitHubCalls() - before; x.GitHubCalls != nil && got != *x.GitHubCalls {
			t.Errorf("%s: %d GitHub calls, want %d", x.Case, got, *x.GitHubCalls)
		}
	}
}

func (r *replay) translate(text string) string {
	return anyID.ReplaceAllStringFunc(text, func(id string) string { return cmp.Or(r.ids[id], id) })
}

func (r *replay) check(x exchange) {
	body, contentType := r.body(x)
	request := get(http.NewRequest(x.Request.Method, r.URL+r.translate(x.Request.Path), body))
	request.Header.Set("Content-Type", contentType)
	for name, value := range x.Request.Headers {
		request.Header.Set(name, value)
	}
	response, err := r.transport.RoundTrip(request)
	must(r.t, err)
	defer response.Body.Close()
	data, want := get(io.ReadAll(response.Body)), x.Response
	same := func(what string, got, want any) {
		if fmt.Sprint(got) != fmt.Sprint(want) {
			r.t.Errorf("%s: %s is\n%v\nwant\n%v", x.Case, what, got, want)
		}
	}
	same("status", response.StatusCode, want.Status)
	same("content type", response.Header.Get("Content-Type"), want.ContentType)
	same("location", response.Header.Get("Location"), want.Headers["location"])
	switch {
	case want.Body.Kind() == '{':
		same("body", r.canonical(data, want.Body), r.translate(r.canonical(want.Body, nil)))
	case want.Body.Kind() == '"':
		same("body", string(data), string(get(jsontext.AppendUnquote(nil, want.Body))))
	case want.Described.Members != nil && response.StatusCode == http.StatusOK:
		var members []string
		for _, f := range get(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
			members = append(members, f.Name)
		}
		same("members", slices.Sorted(slices.Values(members)), slices.Sorted(slices.Values(want.Described.Members)))
	default:
		same("log", bytes.Contains(data, []byte(" | glados.experiment | ")), true)
	}
}

// canonical spells a JSON body one way. It learns the ids that it has in the places of recorded's new ones.
func (r *replay) canonical(data, recorded jsontext.Value) string {
	data = data.Clone()
	_ = data.Canonicalize() // what is not JSON then differs from the recording
	if got, want := anyID.FindString(string(data)), anyID.FindString(string(recorded)); want != "" && r.ids[want] == "" {
		r.ids[want] = got
	}
	return varying.ReplaceAllString(string(data), "$1$2")
}

func (r *replay) body(x exchange) (body io.Reader, contentType string) {
	if x.Request.Fields == nil {
		return strings.NewReader(x.Request.Raw), x.Request.ContentType
	}
	if x.Request.ContentType != "multipart/form-data" {
		return strings.NewReader(r.translate(string(get(json.Marshal(x.Request.Fields))))), x.Request.ContentType
	}
	var form bytes.Buffer
	parts := multipart.NewWriter(&form)
	for name, value := range x.Request.Fields {
		var p struct {
			FileName string `json:"filename"`
			Text     string `json:"text"`
			Bytes    int    `json:"bytes"`
			Digest   string `json:"sha256"`
			Type     string `json:"part_content_type"`
		}
		disposition := fmt.Sprintf("form-data; name=%q", name)
		if json.Unmarshal(value, &p.Text) != nil {
			must(r.t, json.Unmarshal(value, &p))
			disposition += fmt.Sprintf("; filename=%q", p.FileName)
		}
		if p.Bytes > 0 { // only a program's digest was recorded
			p.Text = adder + "# " + p.Digest
		}
		if name == "userToken" && x.Case == "uploadFile/token_part_with_content_type" {
			p.Type = "text/plain"
		}
		if name == "file" && x.Case == "submitExp/missing_token" {
			r.manifest = p.Text
		}
		header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
		if p.Type != "" {
			header.Set("Content-Type", p.Type)
		}
		get(io.WriteString(get(parts.CreatePart(header)), r.translate(p.Text)))
	}
	must(r.t, parts.Close())
	return &form, parts.FormDataContentType()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
