package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"glados-agent/internal/durable"
)

// earlyContent has the folders that stage, try, pair and confine make before there is a vault, and the names in each.
var earlyContent = map[string]*regexp.Regexp{
	"inbox":       regexp.MustCompile(`^proposal_[a-z2-7]{16}\.json$`),
	"agents":      regexp.MustCompile(`\.key$`),
	"confined":    regexp.MustCompile(`^[^.]`),
	"run":         regexp.MustCompile(`^agent\.sock$`),
	"glados_work": regexp.MustCompile(`^\d+$`),
	"sandboxes":   regexp.MustCompile(`^(\d+\.json|` + listsLock + `)$`),
}

// ignored reports whether an interrupted write, a file system or a file manager left the name.
func ignored(name string) bool {
	return durable.IsTemp(name) || name == "lost+found" || name == ".DS_Store"
}

// Check refuses a folder that has no vault and holds anything that glados-agent
// did not make, other than passphraseFile. Call it before writing in the home.
func (d Dir) Check(passphraseFile string) error {
	if _, err := os.Stat(d.Vault()); err == nil {
		return nil
	}
	if _, err := os.Stat(d.State()); err == nil {
		return fmt.Errorf("%s has stored data but no vault\nhint: restore vault.age from a backup, or choose another --home", d)
	}
	passphrase, _ := os.Stat(passphraseFile) // if there is none, it is the same as no file
	other, err := foreignEntry(string(d), func(e fs.DirEntry) bool {
		path := d.join(e.Name())
		if names := earlyContent[e.Name()]; names != nil && e.IsDir() {
			other, err := foreignEntry(path, func(e fs.DirEntry) bool { return names.MatchString(e.Name()) })
			return other == "" && err == nil
		}
		info, _ := os.Stat(path)
		return e.Name() == lockName || os.SameFile(info, passphrase)
	})
	if err != nil {
		return fmt.Errorf("opening the home: %w", err)
	}
	if other != "" {
		return fmt.Errorf("%s is not a glados-agent home: it has no vault, and holds other files, such as %q\nhint: give --home a new or empty folder, such as %s",
			d, other, d.join(".glados-agent"))
	}
	return nil
}

// foreignEntry returns the first name in folder that is neither ours nor ignored, or "".
func foreignEntry(folder string, ours func(fs.DirEntry) bool) (string, error) {
	entries, err := os.ReadDir(folder)
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return !ignored(e.Name()) && !ours(e) }); i >= 0 {
		return entries[i].Name(), nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return "", err
}

// Version 1 ran each experiment in a private folder under work/, with a random number for its name.
var (
	oldRunName  = regexp.MustCompile(`^\d{5,10}$`)
	oldRunEntry = regexp.MustCompile(`^(bundle|run|\d+\.(out|err))$`)
)

// collectOldRuns moves the plaintext that a crash of version 1 left in work/ to
// Work, which the engine wipes. Anything else in work/ is the user's.
func (d Dir) collectOldRuns() error {
	old := d.join("work")
	entries, _ := os.ReadDir(old) // usually there is no such folder
	moved := false
	for _, e := range entries {
		if path := filepath.Join(old, e.Name()); isOldRun(path) {
			if err := errors.Join(os.MkdirAll(d.Work(), 0o700), os.Rename(path, filepath.Join(d.Work(), e.Name()))); err != nil {
				return fmt.Errorf("clearing an interrupted run: %w", err)
			}
			moved = true
		}
	}
	if moved {
		_ = syscall.Rmdir(old) // it stays unless it is an empty folder
	}
	return nil
}

func isOldRun(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() || info.Mode().Perm() != 0o700 || !oldRunName.MatchString(info.Name()) {
		return false
	}
	other, err := foreignEntry(path, func(e fs.DirEntry) bool { return oldRunEntry.MatchString(e.Name()) })
	return other == "" && err == nil && slices.ContainsFunc([]string{"bundle", "run/configFiles"}, func(part string) bool {
		info, err := os.Lstat(filepath.Join(path, part))
		return err == nil && info.IsDir()
	})
}
