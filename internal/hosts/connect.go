package hosts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"glados-agent/internal/tree"
)

const addTimeout = time.Minute

// format reads and edits one kind of config text.
type format interface {
	// entry returns nil if the text has no entry for the gateway.
	entry(text []byte) (*Entry, error)
	// set makes the entry start command, and changes no other byte.
	set(text []byte, command []string) ([]byte, error)
	// plain reports whether the text has nothing that the client, in rewriting it, might drop.
	plain(text []byte) bool
}

// Entry is what a client's config says about the gateway.
type Entry struct {
	Command      []string // empty if the client uses HTTP
	URL          string
	PastedBearer bool // the secret itself is in the file, not a variable's name
	Disabled     bool
}

var variable = regexp.MustCompile(`\$|%\w+%|\{(env|file):`)

func hasPastedBearer(headers map[string]string) bool {
	for name, value := range headers {
		if strings.EqualFold(name, "Authorization") && !variable.MatchString(value) {
			return true
		}
	}
	return false
}

// Entry reads the client's config. It returns nil if the gateway is not in it.
func (c Client) Entry() (*Entry, error) {
	_, entry, err := c.read()
	return entry, err
}

func (c Client) read() (configFile, *Entry, error) {
	path, err := c.Config()
	if err != nil {
		return configFile{}, nil, err
	}
	var entry *Entry
	file, err := readConfig(path)
	if err == nil {
		entry, err = c.format.entry(file.text)
	}
	if err != nil {
		return file, nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return file, entry, nil
}

// Outcome says what Connect did.
type Outcome struct {
	Changed bool
	Updated bool // there was an entry before
	// AddFailure is why the client's own command failed, after which its file was edited.
	AddFailure error
}

// Connect makes the client start g. A new entry is added by the client's own
// command, if that is installed and would keep the rest of the file as it is.
// Edit does the remainder.
func (c Client) Connect(ctx context.Context, g Gateway) (Outcome, error) {
	if err := g.check(); err != nil {
		return Outcome{}, err
	}
	file, before, err := c.read()
	if err != nil {
		return Outcome{}, err
	}
	out := Outcome{Updated: before != nil}
	if before == nil && c.canAdd(file) {
		out.AddFailure = c.runAdd(ctx, file, g)
	}
	edited, err := c.Edit(g)
	out.Changed = edited || before == nil
	return out, err
}

func (c Client) canAdd(file configFile) bool {
	return c.add != nil && c.onPath() &&
		!file.linked && !file.marked && file.mode&0o200 != 0 && lineEnd(file.text) == "\n" &&
		c.format.plain(file.text) && (!c.expands || !placeholder.Match(file.text))
}

func (c Client) runAdd(ctx context.Context, file configFile, g Gateway) error {
	ctx, cancel := context.WithTimeout(ctx, addTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.program, c.add(g.Command())...)
	cmd.Dir = "/" // away from any project's config, which an agent may have written
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s could not add the server: %w", c.program, err)
	}
	if tree.Exists(file.path) {
		return os.Chmod(file.path, file.mode)
	}
	return nil
}

// Edit makes the client's config start g, runs no program, and reports whether
// it changed the file. What the user added to the entry stays.
func (c Client) Edit(g Gateway) (bool, error) {
	if err := g.check(); err != nil {
		return false, err
	}
	file, entry, err := c.read()
	if err != nil {
		return false, err
	}
	if entry != nil && entry.URL != "" {
		return false, fmt.Errorf("%s already has a server named %q, which uses HTTP; remove that entry first", file.path, serverName)
	}
	text, err := c.format.set(file.text, g.Command())
	if err == nil {
		err = c.readsBack(text, g)
	}
	changed := !bytes.Equal(text, file.text)
	if err == nil && changed {
		err = file.save(text)
	}
	if err != nil {
		return false, fmt.Errorf("editing %s: %w", file.path, err)
	}
	return changed, nil
}

func (c Client) readsBack(text []byte, g Gateway) error {
	if entry, err := c.format.entry(text); err != nil || entry == nil || !slices.Equal(entry.Command, g.Command()) {
		return errors.New("its servers are written in a form that cannot be edited safely")
	}
	return nil
}

// Instructions tells how to connect by hand. It reads and changes no config.
func (c Client) Instructions(g Gateway) (string, error) {
	if err := g.check(); err != nil {
		return "", err
	}
	path, err := c.Config()
	if err != nil {
		return "", err
	}
	text, err := c.format.set(nil, g.Command())
	if c.add == nil {
		return fmt.Sprintf("Merge this into %s:\n\n%s", path, text), err
	}
	line := ShellLine(append([]string{c.program}, c.add(g.Command())...)...)
	return fmt.Sprintf("Run:\n\n%s\n\nOr merge this into %s:\n\n%s", line, path, text), err
}
