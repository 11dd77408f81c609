package glados

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"

	"glados-agent/keys"
)

// Upload stores a program, and streams it as it goes. Stock GLADOS runs files by name,
// so if it knows these bytes under another name the answer is ErrConflict.
func (c *Client) Upload(ctx context.Context, name string, content *io.SectionReader) (File, error) {
	if content.Size() == 0 || content.Size() > MaxUpload {
		return File{}, because(ErrInvalid, fmt.Errorf("a program must have from 1 byte to %d MiB", MaxUpload>>20))
	}
	var file File
	err := c.ask(ctx, &call{route: RouteUpload, form: &form{name: name, content: content}}, &file)
	switch {
	case err != nil:
		return File{}, err
	case !IsID(file.ID):
		return File{}, because(ErrUnavailable, errUnreadable)
	case file.Name != name:
		return File{}, because(ErrConflict, errors.New("the server holds these bytes under another name"))
	}
	return file, nil
}

// Submit creates an experiment that will run the uploaded file. Stock GLADOS
// also accepts it with a bad token, and stores it where no listing shows it.
func (c *Client) Submit(ctx context.Context, fileID string, manifest []byte) (id string, err error) {
	if !IsID(fileID) {
		return "", errBadID
	}
	content := io.NewSectionReader(bytes.NewReader(manifest), 0, int64(len(manifest)))
	reply, err := c.succeed(ctx, &call{route: RouteSubmit, form: &form{fileID, "manifest.yml", content}, once: true})
	if err != nil {
		return "", err
	}
	if !IsID(reply.ExpID) {
		return "", because(ErrUnknown, errUnreadable)
	}
	return reply.ExpID, nil
}

// form is a multipart body that ends in one file.
type form struct {
	fileID  string // of a submit
	name    string
	content *io.SectionReader
}

// payload gives only the file a Content-Type, which is how stock GLADOS tells it from a field.
func (f *form) payload(token keys.Secret, w *watch) (payload, error) {
	var frame bytes.Buffer
	parts := multipart.NewWriter(&frame)
	err := parts.WriteField("userToken", token.Reveal())
	if f.fileID != "" {
		err = errors.Join(err, parts.WriteField("execFileID", f.fileID))
	}
	_, fileErr := parts.CreateFormFile("file", f.name)
	split := frame.Len()
	err = errors.Join(err, fileErr, parts.Close())

	size := f.content.Size()
	file := &outgoing{io.NewSectionReader(f.content, 0, size), w}
	whole := io.MultiReader(bytes.NewReader(frame.Bytes()[:split]), file, bytes.NewReader(frame.Bytes()[split:]))
	return payload{whole, int64(frame.Len()) + size, parts.FormDataContentType()}, err
}

// outgoing is a file being sent. If it cannot be read, that becomes the request's error.
type outgoing struct {
	file  io.Reader
	watch *watch
}

func (o *outgoing) Read(p []byte) (int, error) {
	o.watch.rewind()
	n, err := o.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		o.watch.abort(fmt.Errorf("reading the program: %w", err))
	}
	return n, err
}
