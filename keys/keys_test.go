package keys

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
)

const cheap = 4

func TestVaultOpensOnlyWithItsPassphrase(t *testing.T) {
	path, vault := filepath.Join(t.TempDir(), "vault.age"), NewVault()
	if err := vault.Save(path, NewSecret("short"), cheap); err == nil {
		t.Error("a short passphrase was accepted")
	}
	for _, passphrase := range []string{"the first one", "the second one"} {
		if err := vault.Save(path, NewSecret(passphrase), cheap); err != nil {
			t.Fatal(err)
		}
		opened, err := OpenVault(path, NewSecret(passphrase))
		if err != nil || !bytes.Equal(opened.Key("a"), vault.Key("a")) {
			t.Fatalf("reopening changed the keys, or failed: %v", err)
		}
	}
	for _, wrong := range []string{"the first one", ""} {
		if _, err := OpenVault(path, NewSecret(wrong)); !errors.Is(err, ErrPassphrase) {
			t.Errorf("passphrase %q: %v", wrong, err)
		}
	}
	if bytes.Equal(vault.Key("a"), vault.Key("b")) {
		t.Error("two purposes share a key")
	}
	data, _ := os.ReadFile(path)
	if err := os.WriteFile(path, data[:len(data)-1], 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenVault(path, NewSecret("the second one")); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a cut vault: %v", err)
	}
}

func TestSecretNeverPrints(t *testing.T) {
	secret := NewSecret("hunter2")
	holder := struct {
		Open   Secret
		hidden Secret
	}{secret, secret}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s %q %x", holder, holder, holder, secret, secret, secret)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "secret", secret)
	if err := json.NewEncoder(&out).Encode(holder); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), "hunter2") || secret.Reveal() != "hunter2" {
		t.Error(out.String())
	}
}

func TestBoxIsBoundToIDPurposeAndVault(t *testing.T) {
	vault := NewVault()
	box := vault.Box("p")
	sealed := box.Seal("id", []byte("text"))
	if plain, err := box.Open("id", sealed); err != nil || string(plain) != "text" {
		t.Fatalf("%q, %v", plain, err)
	}
	refuse := func(what string, b Box, id string, data []byte) {
		if _, err := b.Open(id, data); !errors.Is(err, ErrForged) {
			t.Errorf("%s: %v", what, err)
		}
	}
	refuse("another id", box, "other", sealed)
	refuse("another purpose", vault.Box("q"), "id", sealed)
	refuse("another vault", NewVault().Box("p"), "id", sealed)
	for i := range sealed {
		flipped := bytes.Clone(sealed)
		flipped[i] ^= 1
		refuse("a flipped bit", box, "id", flipped)
		refuse("a cut", box, "id", sealed[:i])
	}
}

func TestStreamCannotBeForgedOrMoved(t *testing.T) {
	box := NewVault().Box("p")
	seal := func(begin func(io.Writer) (io.WriteCloser, error)) []byte {
		var out bytes.Buffer
		w, err := begin(&out)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(bytes.Repeat([]byte("x"), 200_000)); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	read := func(id string, data []byte) error {
		r, size, err := box.OpenStream(id, bytes.NewReader(data), int64(len(data)))
		if err == nil {
			_, err = io.Copy(io.Discard, io.NewSectionReader(r, 0, size))
		}
		return err
	}
	good := seal(func(w io.Writer) (io.WriteCloser, error) { return box.SealStream("id", w) })
	if err := read("id", good); err != nil {
		t.Fatal(err)
	}
	stranger, _ := age.GenerateX25519Identity()
	edited := bytes.Clone(good)
	edited[1000] ^= 1
	for what, err := range map[string]error{
		"another id":        read("other", good),
		"an edit":           read("id", edited),
		"a cut":             read("id", good[:len(good)-1000]),
		"another's age key": read("id", seal(func(w io.Writer) (io.WriteCloser, error) { return age.Encrypt(w, stranger.Recipient()) })),
	} {
		if err == nil {
			t.Errorf("%s was accepted", what)
		}
	}
}

func TestAgentKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agents", "a.key")
	public, key, _ := ed25519.GenerateKey(nil)
	other, otherKey, _ := ed25519.GenerateKey(nil)
	if err := SaveAgentKey(path, key); err != nil {
		t.Fatal(err)
	}
	if err := SaveAgentKey(path, otherKey); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a key was overwritten: %v", err)
	}
	if loaded, err := LoadAgentKey(path); err != nil || !loaded.Equal(key) {
		t.Fatal(err)
	}
	signature := SignChallenge(key, "a", []byte("one"))
	if !VerifyChallenge(public, "a", []byte("one"), signature) {
		t.Error("a good signature was refused")
	}
	if VerifyChallenge(public, "a", []byte("two"), signature) || VerifyChallenge(public, "b", []byte("one"), signature) ||
		VerifyChallenge(other, "a", []byte("one"), signature) || VerifyChallenge(nil, "a", []byte("one"), signature) ||
		VerifyChallenge(public, "a", []byte("one"), ed25519.Sign(key, []byte("one"))) {
		t.Error("a signature held for another challenge, name, key or purpose")
	}
	if code := PairingCode("a", public); code == PairingCode("b", public) || code == PairingCode("a", other) {
		t.Error("the pairing code does not commit to the name and the key")
	}
	for _, name := range []string{"", "../x", "a/b", ".", "A", "a b", "a\n", "(operator)", strings.Repeat("a", 33)} {
		if CheckAgentName(name) == nil {
			t.Errorf("the name %q was accepted", name)
		}
	}
}
