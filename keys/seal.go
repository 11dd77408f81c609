package keys

import (
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"

	"filippo.io/age"
	"golang.org/x/crypto/chacha20poly1305"
)

// ErrForged means that sealed data was edited, or was sealed under another id or vault.
var ErrForged = errors.New("it failed authentication: it was edited, swapped or damaged")

// Box seals short messages, each bound to an id.
type Box struct{ aead cipher.AEAD }

// Box returns the box for one purpose.
func (v *Vault) Box(purpose string) Box {
	aead, err := chacha20poly1305.NewX(v.Key(purpose))
	if err != nil {
		panic(err) // only a wrong key length fails
	}
	return Box{aead}
}

// Seal encrypts plain and authenticates it together with id.
func (b Box) Seal(id string, plain []byte) []byte {
	nonce := make([]byte, b.aead.NonceSize(), b.aead.NonceSize()+len(plain)+b.aead.Overhead())
	_, _ = rand.Read(nonce) // never fails
	return b.aead.Seal(nonce, nonce, plain, []byte(id))
}

// Open returns what Seal was given under the same id, or ErrForged.
func (b Box) Open(id string, sealed []byte) ([]byte, error) {
	n := b.aead.NonceSize()
	if len(sealed) < n {
		return nil, ErrForged
	}
	plain, err := b.aead.Open(nil, sealed[:n], sealed[n:], []byte(id))
	if err != nil {
		return nil, ErrForged
	}
	return plain, nil
}

// SealStream writes an age file bound to id. Close the result to finish it.
func (b Box) SealStream(id string, dst io.Writer) (io.WriteCloser, error) {
	return age.Encrypt(dst, boundKey{b, id})
}

// OpenStream gives random access to what SealStream wrote under the same id,
// and its length. Every read is authenticated.
func (b Box) OpenStream(id string, src io.ReaderAt, size int64) (io.ReaderAt, int64, error) {
	r, n, err := age.DecryptReaderAt(src, size, boundKey{b, id})
	if err != nil {
		return nil, 0, ErrForged
	}
	return r, n, nil
}

// boundKey is an age recipient and identity with no public half. With a public
// recipient anyone could make a valid file; here only the vault's holder can,
// and the file opens under one id alone.
type boundKey struct {
	box Box
	id  string
}

const stanzaType = "glados-agent-v1"

func (k boundKey) Wrap(fileKey []byte) ([]*age.Stanza, error) {
	return []*age.Stanza{{Type: stanzaType, Body: k.box.Seal(k.id, fileKey)}}, nil
}

func (k boundKey) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if len(stanzas) != 1 || stanzas[0].Type != stanzaType {
		return nil, ErrForged
	}
	return k.box.Open(k.id, stanzas[0].Body)
}
