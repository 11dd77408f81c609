package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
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
	reasonIgnored = "named in " + ignoreName
	reasonHome    = "a glados-agent home"
)

// Two of the reasons that Exclusion gives.
const (
	ReasonVirtual = "a virtual environment"
	ReasonUnsafe  = "an unsafe name"
)

var vaultName = home.Dir("").Vault()

// excludedNames are left out whatever their case, and whatever .gladosignore says.
var excludedNames = []struct {
	reason   string
	patterns []string
}{
	{"version control", []string{".git", ".hg", ".svn"}},
	{ReasonVirtual, []string{".venv", "venv"}},
	{reasonHome, []string{".glados-agent"}},
	{reasonSecret, []string{
		".env", ".env.*", "*.env", ".envrc", ".token.glados", ".netrc", ".git-credentials", ".npmrc", ".pypirc",
		".ssh", ".gnupg", ".aws", ".kube", "*.key", "*.pem", "*.p12", "*.pfx", "*.ppk", "*.jks",
		"id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*",
		"*.env~", ".envrc~", ".netrc~", // an editor's copies
	}},
	{"a tool's own file", []string{"__pycache__", ".ipynb_checkpoints", ".ds_store", "__macosx", ".*.sw?", "*~", ignoreName}},
}

// markers give a folder away, whatever it is called.
var markers = []struct{ name, reason string }{
	{"pyvenv.cfg", ReasonVirtual}, {"conda-meta", ReasonVirtual}, {vaultName, reasonHome},
}

// Rules says what is left out of one folder. The zero Rules has no .gladosignore.
type Rules struct{ ignores *gitignore.Matcher }

// Exclusion says why an entry stays out, or is empty. has reports whether the folder holds a path.
// A file may also stay out for its content: see IsPrivateKey.
func (r Rules) Exclusion(name string, isDir bool, has func(string) bool) string {
	base := strings.ToLower(path.Base(name))
	for _, rule := range excludedNames {
		if slices.ContainsFunc(rule.patterns, func(pattern string) bool { return matches(pattern, base) }) {
			return rule.reason
		}
	}
	if r.ignores != nil && r.ignores.MatchPath(name, isDir) {
		return reasonIgnored
	}
	for _, marker := range markers {
		if isDir && has(path.Join(name, marker.name)) {
			return marker.reason
		}
	}
	if !portable(name) {
		return ReasonUnsafe
	}
	return ""
}

// matches is path.Match, but first compares the one character that rules out most names.
func matches(pattern, name string) bool {
	if pattern[0] != '*' && pattern[0] != name[0] || pattern[0] == '*' && pattern[len(pattern)-1] != name[len(name)-1] {
		return false
	}
	ok, _ := path.Match(pattern, name)
	return ok
}

// IsPrivate reports whether what Exclusion gave that reason for is kept even from programs that read the folder in place.
func IsPrivate(reason string) bool {
	return reason == reasonSecret || reason == reasonHome || reason == reasonIgnored
}

// FitsKey reports whether a file of that size could be a private key.
func FitsKey(size int64) bool { return size >= int64(len("AGE-SECRET-KEY-")) && size <= maxKeySize }

// IsPrivateKey knows a key file by its first lines, since it may have any name. It opens only a file whose size fits.
func IsPrivateKey(size int64, open func() (io.ReadCloser, error)) (bool, error) {
	if !FitsKey(size) {
		return false, nil
	}
	head, err := member{File: File{Size: size}, open: open}.head()
	for line := range strings.Lines(head) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "-----BEGIN") && strings.Contains(line, "PRIVATE KEY") ||
			strings.HasPrefix(line, "AGE-SECRET-KEY-") || strings.HasPrefix(line, `"private_key": "-----BEGIN`) {
			return true, nil
		}
	}
	return false, err
}

// LoadRules fails on a .gladosignore that it cannot apply in full, lest something be taken that was meant to stay out.
func LoadRules(root *os.Root) (r Rules, err error) {
	l := listing{root: root}
	f, info, err := l.openRegular(ignoreName)
	if errors.Is(err, fs.ErrNotExist) && !l.has(ignoreName) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	defer f.Close()
	if info.Size() > maxIgnoreSize {
		return r, fmt.Errorf("%s is larger than %d KiB", ignoreName, maxIgnoreSize>>10)
	}
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(f, maxIgnoreSize), unicode.BOMOverride(transform.Nop)))
	r.ignores = gitignore.New("")
	r.ignores.AddPatterns(data, "")
	for _, bad := range r.ignores.Errors() {
		err = errors.Join(err, fmt.Errorf("%s, line %d: %s", ignoreName, bad.Line, bad.Message))
	}
	return r, err
}
