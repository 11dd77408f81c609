package facade

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"glados-agent/internal/state"
	"glados-agent/keys"
	"glados-agent/keys/mask"
)

// MaxSecret bounds a secret's value, in bytes.
const MaxSecret = 16 << 10

var secretName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

// CheckSecretName returns nil if name can be a secret's, and so an environment variable's.
func CheckSecretName(name string) error {
	if !secretName.MatchString(name) {
		return fmt.Errorf("%q is not a name for a secret: use up to 64 letters, digits and _, with no digit first", name)
	}
	return nil
}

// secret is a stored row. Earlier holds the values that it had, which an old output may still quote.
type secret struct {
	Name    string   `json:"name"`
	Value   string   `json:"value"` // empty once it is removed
	Earlier []string `json:"earlier"`
}

func (s secret) with(value string) secret {
	const maxEarlier = 8
	if s.Value != "" && s.Value != value {
		s.Earlier = append([]string{s.Value}, s.Earlier[:min(len(s.Earlier), maxEarlier-1)]...)
	}
	s.Value = value
	return s
}

// Secrets keeps the values that programs may be given and agents may not (S-3).
type Secrets struct {
	core  *core
	table state.Table[secret]
}

// Names lists the stored secrets.
func (s *Secrets) Names() (names []string) {
	for row := range s.table.All() {
		if row.Value != "" {
			names = append(names, row.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Set stores a secret, in place of any of that name.
func (s *Secrets) Set(name string, value keys.Secret) error {
	if err := CheckSecretName(name); err != nil {
		return err
	}
	if text := value.Reveal(); len(text) > MaxSecret || strings.ContainsRune(text, 0) || mask.Lines(text) == nil {
		return fmt.Errorf("a secret is text of %d bytes to %d KiB", mask.MinLength, MaxSecret>>10)
	}
	return s.core.change(Action{Name: "set_secret", Detail: name}, func() error {
		row, _ := s.table.Get(name)
		row.Name = name
		return s.core.db.Commit(s.table.Put(name, row.with(value.Reveal())))
	})
}

// Remove takes a secret from all programs. Its value is kept, sealed, for masking alone.
func (s *Secrets) Remove(name string) error {
	if _, err := s.get(name); err != nil {
		return err
	}
	return s.core.change(Action{Name: "remove_secret", Detail: name, Restricts: true}, func() error {
		row, _ := s.table.Get(name)
		return s.core.db.Commit(s.table.Put(name, row.with("")))
	})
}

// Secret returns a stored secret's value, for a program that the operator has allowed to have it.
func (h *Host) Secret(name string) (keys.Secret, error) { return h.gate.Secrets.get(name) }

func (s *Secrets) get(name string) (keys.Secret, error) {
	row, _ := s.table.Get(name)
	if row.Value == "" {
		return keys.Secret{}, fmt.Errorf("no secret %s is stored; run: glados-agent secret set %[1]s", name)
	}
	return keys.NewSecret(row.Value), nil
}

// removeAll returns the changes with which a repair removes every secret, since one that was removed may be back.
func (s *Secrets) removeAll() (changes []state.Change) {
	for row := range s.table.All() {
		changes = append(changes, s.table.Put(row.Name, row.with("")))
	}
	return changes
}

func (s *Secrets) toMask() (parts []string) {
	for row := range s.table.All() {
		parts = append(parts, mask.Lines(row.Value+"\n"+strings.Join(row.Earlier, "\n"))...)
	}
	return parts
}
