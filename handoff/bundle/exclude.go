package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"glados-agent/internal/home"
)

const (
	ignoreName    = ".gladosignore"
	maxIgnoreSize = 64 << 10
	maxKeySize    = 32 << 10 // a larger file is not taken for a private key

	reasonSecret  = "may hold a secret"
	reasonSpecial = "not a regular file"
	reasonVirtual = "a virtual environment"
	reasonIgnored = "named in " + ignoreName
	reasonHome    = "a glados-agent home"
)

var vaultName = home.Dir("").Vault()

// excludedNames are left out whatever their case, and whatever .gladosignore says.
var excludedNames = []struct {
	reason   string
	patterns []string
}{
	{"version control", []string{".git", ".hg", ".svn"}},
	{reasonVirtual, []string{".venv", "venv"}},
	{reasonHome, []string{".glados-agent"}},
	{reasonSecret, []string{
		".env", ".env.*", "*.env", ".envrc", ".token.glados", ".netrc", ".git-credentials", ".npmrc", ".pypirc",
		".ssh", ".gnupg", ".aws", ".kube", "*.key", "*.pem", "*.p12", "*.pfx", "*.ppk", "*.jks",
		"id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*",
	}},
	{"a tool's own file", []string{"__pycache__", ".ipynb_checkpoints", ".ds_store", "__macosx", ".*.sw?", "*~", ignoreName}},
}

// markers give a folder away, whatever it is called.
var markers = []struct{ name, reason string }{
	{"pyvenv.cfg", reasonVirtual}, {"conda-meta", reasonVirtual}, {vaultName, reasonHome},
}

// exclusion says why an entry stays out of the bundle, or is empty. has reports whether the source holds a path.
func (l *listing) exclusion(name string, isDir bool, has func(string) bool) string {
	if !portable(name) {
		return "an unsafe name"
	}
	base := strings.ToLower(path.Base(name))
	for _, rule := range excludedNames {
		if slices.ContainsFunc(rule.patterns, func(p string) bool { ok, _ := path.Match(p, base); return ok }) {
			return rule.reason
		}
	}
	if l.ignores.MatchPath(name, isDir) {
		return reasonIgnored
	}
	for _, marker := range markers {
		if isDir && has(path.Join(name, marker.name)) {
			return marker.reason
		}
	}
	return ""
}

// isPrivateKey knows a key file by its first lines, since it may have any name.
func isPrivateKey(m member) (bool, error) {
	if m.Size > maxKeySize {
		return false, nil
	}
	head, err := m.head()
	for line := range strings.Lines(head) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "-----BEGIN") && strings.Contains(line, "PRIVATE KEY") ||
			strings.HasPrefix(line, "AGE-SECRET-KEY-") || strings.HasPrefix(line, `"private_key": "-----BEGIN`) {
			return true, nil
		}
	}
	return false, err
}

// loadIgnores fails on a file that it cannot apply in full, lest something be staged that was meant to stay out.
func (l *listing) loadIgnores() error {
	l.ignores = gitignore.New("")
	f, info, err := l.openRegular(ignoreName)
	if errors.Is(err, fs.ErrNotExist) && !l.has(ignoreName) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	if info.Size() > maxIgnoreSize {
		return fmt.Errorf("%s is larger than %d KiB", ignoreName, maxIgnoreSize>>10)
	}
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(f, maxIgnoreSize), unicode.BOMOverride(transform.Nop)))
	l.ignores.AddPatterns(data, "")
	for _, bad := range l.ignores.Errors() {
		err = errors.Join(err, fmt.Errorf("%s, line %d: %s", ignoreName, bad.Line, bad.Message))
	}
	return err
}
