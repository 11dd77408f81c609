package keys

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base32"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/crypto/ssh"
)

// DefaultAgent is the name of an agent that gives none.
const DefaultAgent = "agent"

const maxKeyFile = 16 << 10

var agentName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,31}$`)

// CheckAgentName accepts the names that are safe in a file name, a header and a terminal.
func CheckAgentName(name string) error {
	if !agentName.MatchString(name) {
		return errors.New("an agent's name is 1 to 32 of a-z, 0-9, '.', '_' and '-', and starts with a letter or digit")
	}
	return nil
}

// LoadAgentKey reads an unencrypted ed25519 key in OpenSSH form. A missing one is fs.ErrNotExist.
func LoadAgentKey(path string) (ed25519.PrivateKey, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxKeyFile))
	if err != nil {
		return nil, err
	}
	parsed, err := ssh.ParseRawPrivateKey(data)
	if err != nil {
		return nil, fmt.Errorf("reading the key %s: %w; it must be an ed25519 key in OpenSSH form, with no passphrase", path, err)
	}
	key, ok := parsed.(*ed25519.PrivateKey)
	if !ok {
		return nil, fmt.Errorf("the key %s is not an ed25519 key in OpenSSH form", path)
	}
	return *key, nil
}

// SaveAgentKey writes key in OpenSSH form. It never replaces a file: that is fs.ErrExist.
func SaveAgentKey(path string, key ed25519.PrivateKey) error {
	block, err := ssh.MarshalPrivateKey(key, "glados-agent")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(pem.Encode(f, block), f.Sync(), f.Close())
}

// EnsureAgentKey returns the key at path. If there is none it first stores key there, or a new one if key is nil.
func EnsureAgentKey(path string, key ed25519.PrivateKey) (ed25519.PrivateKey, error) {
	if key == nil {
		_, key, _ = ed25519.GenerateKey(nil) // never fails
	}
	if err := SaveAgentKey(path, key); !errors.Is(err, fs.ErrExist) {
		return key, err
	}
	return LoadAgentKey(path)
}

// Fingerprint is the key's SHA256 fingerprint, as ssh-keygen -l prints it.
func Fingerprint(key ed25519.PublicKey) string {
	public, err := ssh.NewPublicKey(key)
	if err != nil {
		return "invalid key"
	}
	return ssh.FingerprintSHA256(public)
}

// PairingCode is the code that pair shows and the operator types. It commits
// to the name and the key with 60 bits, too many for another process to search
// for a key of its own with the same code while the operator types.
func PairingCode(name string, key ed25519.PublicKey) string {
	sum := sha256.Sum256(signed("pairing code", name, key))
	code := CodeEncoding.EncodeToString(sum[:])
	return code[:4] + "-" + code[4:8] + "-" + code[8:12]
}

// CodeEncoding spells codes that people type, without the look-alikes 0, O, 1 and I.
var CodeEncoding = base32.NewEncoding("ABCDEFGHJKLMNPQRSTUVWXYZ23456789").WithPadding(base32.NoPadding)

// SignChallenge proves, for one connection, that the named agent holds key.
func SignChallenge(key ed25519.PrivateKey, name string, challenge []byte) []byte {
	return ed25519.Sign(key, signed("connection", name, challenge))
}

// VerifyChallenge checks what SignChallenge made.
func VerifyChallenge(key ed25519.PublicKey, name string, challenge, signature []byte) bool {
	return len(key) == ed25519.PublicKeySize && ed25519.Verify(key, signed("connection", name, challenge), signature)
}

// signed separates each use of an agent's key from the others, and from SSH.
func signed(purpose, name string, data []byte) []byte {
	return append([]byte("glados-agent "+purpose+" v1\x00"+name+"\x00"), data...)
}
