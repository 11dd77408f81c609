package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"charm.land/huh/v2"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/internal/visible"
	"glados-agent/keys"
	"glados-agent/tui/ui"
)

const maxSecretInput = 4 << 10

// readSecret takes the first line of r, without a byte order mark or line end.
func readSecret(r io.Reader) (keys.Secret, error) {
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxSecretInput), unicode.BOMOverride(transform.Nop)))
	line, _, _ := strings.Cut(string(data), "\n")
	return keys.NewSecret(strings.TrimSuffix(line, "\r")), err
}

func readSecretFile(path string) (keys.Secret, error) {
	f, err := os.Open(path)
	if err != nil {
		return keys.Secret{}, fmt.Errorf("reading the passphrase: %w", err)
	}
	defer f.Close()
	return readSecret(f)
}

func askPassphrase(ctx context.Context, fields ...huh.Field) error {
	return runForm(ctx, hint(errors.New("there is no terminal to ask for the passphrase"), "pass --passphrase-file FILE"), fields...)
}

// runForm uses the controlling terminal, so that stdin and stdout stay free for data.
func runForm(ctx context.Context, ifNoTerminal error, fields ...huh.Field) error {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil || !term.IsTerminal(int(tty.Fd())) {
		return ifNoTerminal
	}
	defer tty.Close()
	return ui.RunForm(ctx, tty, huh.NewGroup(fields...))
}

func askOnTerminal(ctx context.Context, q relay.Question) (answer string, err error) {
	input := huh.NewInput().Title(visible.Text(q.Title)).Description(visible.Lines(q.Description)).Value(&answer)
	if q.Hidden {
		input.EchoMode(huh.EchoModePassword)
	}
	err = runForm(ctx, errors.New("there is no terminal to ask on"), input)
	return answer, err
}

func hiddenInput(title string, value *string) *huh.Input {
	return huh.NewInput().Title(title).EchoMode(huh.EchoModePassword).Value(value)
}

// newPassphrase reads the passphrase for a vault from file, or else asks for it twice.
func newPassphrase(ctx context.Context, file, description string) (keys.Secret, error) {
	if file != "" {
		return readSecretFile(file)
	}
	var first, second string
	err := askPassphrase(ctx,
		hiddenInput("Choose a passphrase", &first).Description(description).
			Validate(func(s string) error { return keys.CheckNewPassphrase(keys.NewSecret(s)) }),
		hiddenInput("Type it again", &second).Validate(func(s string) error {
			if s != first {
				return errors.New("the two differ")
			}
			return nil
		}))
	return keys.NewSecret(first), err
}

// checkHome refuses a folder that is not ours to write in.
func (a *app) checkHome() error { return a.home.Check(a.passphraseFile) }

// unlock opens the home's vault, and changes nothing. It asks only once.
func (a *app) unlock() (*keys.Vault, error) {
	if a.vault != nil {
		return a.vault, nil
	}
	if err := protectMemory(); err != nil {
		return nil, err
	}
	if _, err := os.Stat(a.home.Vault()); err != nil {
		return nil, hint(fmt.Errorf("no vault in %s: %w", a.home, errors.Unwrap(err)), `run "glados-agent" to create one, or pass --home`)
	}
	var passphrase keys.Secret
	var err error
	if a.passphraseFile != "" {
		passphrase, err = readSecretFile(a.passphraseFile)
	} else {
		var typed string
		err = askPassphrase(a.ctx, hiddenInput("Passphrase", &typed).Description("Unlocks the vault in "+string(a.home)))
		passphrase = keys.NewSecret(typed)
	}
	if err != nil {
		return nil, err
	}
	a.vault, err = keys.OpenVault(a.home.Vault(), passphrase)
	if errors.Is(err, keys.ErrPassphrase) {
		return nil, hint(err, "nothing was changed; try again")
	}
	return a.vault, err
}

// unlockOrCreate is unlock, except that the first run creates the vault.
func (a *app) unlockOrCreate() (*keys.Vault, error) {
	if _, err := os.Stat(a.home.Vault()); !errors.Is(err, fs.ErrNotExist) {
		return a.unlock()
	}
	if err := protectMemory(); err != nil {
		return nil, err
	}
	passphrase, err := newPassphrase(a.ctx, a.passphraseFile, "It seals your login, programs and results in\n"+string(a.home)+"\nIt cannot be recovered.")
	if err != nil {
		return nil, err
	}
	lock, err := a.home.Lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if _, err := os.Stat(a.home.Vault()); !errors.Is(err, fs.ErrNotExist) {
		return nil, hint(errors.New("another command has created the vault meanwhile"), "nothing was changed; try again")
	}
	a.vault = keys.NewVault()
	return a.vault, a.vault.Save(a.home.Vault(), passphrase, keys.DefaultCost)
}
