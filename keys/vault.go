// Package keys holds the vault, from which every other key derives, and agents' keys.
package keys

import (
	"bytes"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"unicode/utf8"

	"filippo.io/age"

	"glados-agent/internal/durable"
)

// A vault is an age file with one scrypt recipient. Its plaintext is
// vaultHeader, then the root key.
const (
	vaultHeader  = "glados-agent vault v1\n"
	keySize      = 32
	maxVaultSize = 4 << 10

	// DefaultCost is scrypt's work factor, as a power of two: age's own default.
	DefaultCost = 18
	// maxCost keeps a planted vault from taking gigabytes to try.
	maxCost = 20

	// MinPassphrase is the least number of characters in a new passphrase.
	MinPassphrase = 8
)

// ErrPassphrase means that the passphrase does not open the vault.
var ErrPassphrase = errors.New("wrong passphrase")

// Vault is an unlocked root key.
type Vault struct{ root Secret }

// NewVault makes a vault that exists only in memory until it is saved.
func NewVault() *Vault {
	root := make([]byte, keySize)
	_, _ = rand.Read(root) // never fails
	return &Vault{NewSecret(string(root))}
}

// Root is the vault's key, for handing it to a background broker.
func (v *Vault) Root() Secret { return v.root }

// VaultWithRoot is the vault whose Root was handed over.
func VaultWithRoot(root Secret) *Vault { return &Vault{root} }

// CheckNewPassphrase says why a passphrase is too weak for a vault.
func CheckNewPassphrase(passphrase Secret) error {
	if utf8.RuneCountInString(passphrase.Reveal()) < MinPassphrase {
		return fmt.Errorf("the passphrase needs at least %d characters", MinPassphrase)
	}
	return nil
}

// Save writes the vault under a passphrase. Saving again changes the
// passphrase and keeps every derived key.
func (v *Vault) Save(path string, passphrase Secret, cost int) error {
	sealed, err := v.Seal(passphrase, cost)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, sealed)
}

// Seal returns the bytes that Save writes.
func (v *Vault) Seal(passphrase Secret, cost int) ([]byte, error) {
	if err := CheckNewPassphrase(passphrase); err != nil {
		return nil, err
	}
	defer returnScryptMemory()
	recipient, err := age.NewScryptRecipient(passphrase.Reveal())
	if err != nil {
		return nil, err
	}
	recipient.SetWorkFactor(cost)
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, recipient)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(w, vaultHeader+v.root.Reveal())
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	return sealed.Bytes(), nil
}

// OpenVault unlocks the vault at path. A missing one is fs.ErrNotExist.
func OpenVault(path string, passphrase Secret) (*Vault, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	defer returnScryptMemory()
	identity, err := age.NewScryptIdentity(passphrase.Reveal())
	if err != nil {
		return nil, ErrPassphrase
	}
	identity.SetMaxWorkFactor(maxCost)
	var plain []byte
	r, err := age.Decrypt(io.LimitReader(f, maxVaultSize), identity)
	if err == nil {
		plain, err = io.ReadAll(r)
	}
	if errors.Is(err, age.ErrIncorrectIdentity) {
		return nil, ErrPassphrase
	}
	if err != nil {
		return nil, fmt.Errorf("the vault %s is damaged; restore it from a backup", path)
	}
	root, ok := bytes.CutPrefix(plain, []byte(vaultHeader))
	if !ok || len(root) != keySize {
		return nil, fmt.Errorf("the vault %s has a format that this release does not know; upgrade glados-agent", path)
	}
	return &Vault{NewSecret(string(root))}, nil
}

// returnScryptMemory hands scrypt's 256 MiB back to the system without holding up the caller.
func returnScryptMemory() { go debug.FreeOSMemory() }

// Key derives the 32-byte key for one purpose.
func (v *Vault) Key(purpose string) []byte {
	key, err := hkdf.Expand(sha256.New, []byte(v.root.Reveal()), "glados-agent "+purpose, keySize)
	if err != nil {
		panic(err) // only an oversized key length fails
	}
	return key
}

// AuditKey is the key of the audit log's chain.
func (v *Vault) AuditKey() []byte { return v.Key("audit v1") }
