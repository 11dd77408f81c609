package engine

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/durable"
	"glados-agent/internal/engine/sandbox/loader"
	"glados-agent/internal/experiment"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
	"glados-agent/keys"
)

// order is what a batch job needs beside the bundle. It is a stored format.
type order struct {
	Manifest    []byte             `json:"manifest"`
	Request     experiment.Request `json:"request,omitzero"`
	Interpreter interpreter        `json:"interpreter"`
	Access      Access             `json:"access"` // without the two below, which would be written as "[secret]"
	Secrets     map[string][]byte  `json:"secrets"`
	EnvVars     map[string][]byte  `json:"env_vars"`
	Home        home.Dir           `json:"home"`
	// Env is what the engine itself reads of the broker's environment.
	Env map[string]string `json:"env"`
	// Try makes every ticket stand for the first trial, and asks for the remedy.
	Try bool `json:"try,omitzero"`
}

const (
	orderName  = "order"
	bundleName = "bundle"
)

func newOrder(dir home.Dir, manifest []byte, job Job, found interpreter) order {
	reveal := func(s keys.Secret) []byte { return []byte(s.Reveal()) }
	o := order{
		Manifest: manifest, Request: job.Experiment.Request, Interpreter: found, Access: job.Access, Home: dir,
		Secrets: mapValues(job.Access.Secrets, reveal), EnvVars: mapValues(job.Access.EnvVars, reveal), Env: map[string]string{},
	}
	o.Access.Secrets, o.Access.EnvVars = nil, nil
	for _, name := range []string{"HOME", "PATH", loader.PathVar} {
		o.Env[name] = os.Getenv(name)
	}
	return o
}

func mapValues[From, To any](from map[string]From, convert func(From) To) map[string]To {
	to := map[string]To{}
	for key, value := range maps.All(from) {
		to[key] = convert(value)
	}
	return to
}

// orderOptions keep a nil list apart from an empty one, as Access.Imports needs.
var orderOptions = json.JoinOptions(recordOptions, json.FormatNilSliceAsNull(true))

// place makes the exchange, or brings its order up to date.
func (x exchange) place(o order, zip *io.SectionReader) (err error) {
	defer func() { err = explainDiskFull(err, x.dir) }()
	if err := errors.Join(os.MkdirAll(x.queue(), 0o700), os.MkdirAll(x.taken(), 0o700)); err != nil {
		return err
	}
	if !tree.Exists(filepath.Join(x.dir, bundleName)) {
		if err := x.sealBundle(zip); err != nil {
			return err
		}
	}
	content, err := json.Marshal(o, orderOptions)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(x.dir, orderName), x.box.Seal(orderName, content))
}

func (x exchange) sealBundle(zip *io.SectionReader) error {
	f, err := durable.Create(filepath.Join(x.dir, bundleName))
	if err != nil {
		return err
	}
	defer f.Abort()
	buffered := bufio.NewWriter(f)
	w, err := x.box.SealStream(bundleName, buffered)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, io.NewSectionReader(zip, 0, zip.Size()))
	if err = errors.Join(err, w.Close(), buffered.Flush()); err != nil {
		return err
	}
	return f.Commit()
}

// openOrder returns the order, and its job. The caller closes the bundle.
func (x exchange) openOrder() (o order, job Job, bundle io.Closer, err error) {
	content, err := os.ReadFile(filepath.Join(x.dir, orderName))
	if err == nil {
		content, err = x.box.Open(orderName, content)
	}
	if err != nil {
		return o, job, nil, err
	}
	if json.Unmarshal(content, &o, orderOptions) != nil { // its error could quote a secret
		return o, job, nil, keys.ErrForged
	}
	if job.Experiment, err = (experimentRow{Manifest: o.Manifest, Request: o.Request}).parse(); err != nil {
		return o, job, nil, err
	}
	hide := func(value []byte) keys.Secret { return keys.NewSecret(string(value)) }
	job.Access = o.Access
	job.Access.Secrets, job.Access.EnvVars = mapValues(o.Secrets, hide), mapValues(o.EnvVars, hide)
	job.Zip, bundle, err = x.openBundle()
	return o, job, bundle, err
}

func (x exchange) openBundle() (*io.SectionReader, io.Closer, error) {
	f, err := os.Open(filepath.Join(x.dir, bundleName))
	if err != nil {
		return nil, nil, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	var plain io.ReaderAt
	if err == nil {
		plain, size, err = x.box.OpenStream(bundleName, f, size)
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return io.NewSectionReader(plain, 0, size), f, nil
}
