package bundle

import (
	"archive/zip"
	"compress/flate"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"time"
)

// pack writes the zip and returns the source's fingerprint. The same names,
// contents and executable bits always give the same bytes.
func (s *Source) pack(w io.Writer) (string, error) {
	archive := zip.NewWriter(w)
	deflater, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		deflater.Reset(w)
		return deflater, nil
	})
	modified := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	fingerprint, err := s.read(func(m member) (io.Writer, error) {
		header := &zip.FileHeader{Name: m.Path, Method: zip.Deflate, Modified: modified}
		if header.SetMode(0o644); m.executable {
			header.SetMode(0o755)
		}
		return archive.CreateHeader(header)
	})
	if err != nil {
		return "", err
	}
	for _, name := range s.empty {
		header := &zip.FileHeader{Name: name + "/", Modified: modified}
		header.SetMode(fs.ModeDir | 0o755)
		if _, err := archive.CreateHeader(header); err != nil {
			return "", err
		}
	}
	return fingerprint, archive.Close()
}

// fingerprint changes whenever the zip or the manifest's meaning would, and costs no compression.
func (s *Source) fingerprint() (string, error) {
	return s.read(func(member) (io.Writer, error) { return io.Discard, nil })
}

// read copies each member to the writer that sink gives for it, and returns the fingerprint.
func (s *Source) read(sink func(member) (io.Writer, error)) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q\n", s.Manifest.Marshal())
	buffer := make([]byte, 64<<10)
	for _, m := range s.members {
		fmt.Fprintf(hash, "%q %t %d\n", m.Path, m.executable, m.Size)
		w, err := sink(m)
		if err == nil {
			err = m.copyTo(io.MultiWriter(w, hash), buffer)
		}
		if err != nil {
			return "", fmt.Errorf("packing %s: %w", m.Path, err)
		}
	}
	for _, name := range s.empty {
		fmt.Fprintf(hash, "%q\n", name+"/")
	}
	for _, place := range s.inPlace {
		fmt.Fprintf(hash, "%q -> %q\n", place.Path, place.Folder)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func (m member) copyTo(w io.Writer, buffer []byte) error {
	r, err := m.open()
	if err != nil {
		return err
	}
	defer r.Close()
	n, err := io.CopyBuffer(w, io.LimitReader(r, m.Size+1), buffer)
	if err == nil && n != m.Size {
		return changedError(m.Path)
	}
	return err
}

// measure is a writer that counts.
type measure int64

func (m *measure) Write(p []byte) (int, error) {
	*m += measure(len(p))
	return len(p), nil
}
