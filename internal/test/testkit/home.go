package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/home"
	"glados-agent/keys"
)

// Passphrase opens the vault of every Home.
const Passphrase = "correct horse battery"

// vaultCost makes unlocking take a millisecond or so.
const vaultCost = 8

// Home is a throwaway home that has a vault and nothing else.
type Home struct {
	Dir            home.Dir
	PassphraseFile string // outside Dir
	Vault          *keys.Vault

	tb testing.TB
}

// NewHome makes a Home that lasts as long as the test, as does any broker that runs on it.
func NewHome(tb testing.TB) Home {
	tb.Helper()
	// The path of tb.TempDir can be too long for a Unix socket.
	root, err := os.MkdirTemp("", "ga")
	must(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(root) })

	h := Home{home.Dir(filepath.Join(root, "home")), filepath.Join(root, "passphrase"), keys.NewVault(), tb}
	tb.Cleanup(h.KillBroker)
	must(tb, os.Mkdir(string(h.Dir), 0o700))
	must(tb, os.WriteFile(h.PassphraseFile, []byte(Passphrase+"\n"), 0o600))
	must(tb, h.Vault.Save(h.Dir.Vault(), keys.NewSecret(Passphrase), vaultCost))
	return h
}

// SealedArtifacts lists the ids of the files that hold artifacts' content.
func (h Home) SealedArtifacts() (ids []string) {
	h.tb.Helper()
	paths, err := filepath.Glob(filepath.Join(h.Dir.Sealed(), "artifacts", "*.age"))
	must(h.tb, err)
	for _, path := range paths {
		ids = append(ids, strings.TrimSuffix(filepath.Base(path), ".age"))
	}
	return ids
}

// Command prepares a run of the built binary on this home, with its passphrase.
func (h Home) Command(args ...string) *exec.Cmd {
	h.tb.Helper()
	return exec.Command(Binary(h.tb), append([]string{"--home", string(h.Dir), "--passphrase-file", h.PassphraseFile}, args...)...)
}
