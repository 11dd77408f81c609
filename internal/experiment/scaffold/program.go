// Package scaffold proposes a sweep file for an ordinary program: where it
// goes, which options to sweep, over what ranges, and how to pass them. It runs nothing.
package scaffold

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxSource is how much of a program is read.
const maxSource = 1 << 20

// Language is what a program is written in, as far as its options can be found.
type Language int

// The languages.
const (
	Other Language = iota
	Python
	Shell
)

// Program is a program, and the folder that it runs in.
type Program struct {
	Folder   string // where the sweep file belongs
	File     string // inside Folder, with slashes
	Module   string // set if it is run with python -m
	Imports  string // a folder inside Folder that Python must search, such as src
	Language Language
	source   string
}

// ErrNoProgram means that a name is no file, package or module.
var ErrNoProgram = errors.New("is not a file, a package with a __main__.py, or a module of this folder")

// Locate finds the program that a user names: a file, a package's folder, or a module such as pkg.train.
func Locate(name string) (Program, error) {
	asPath := strings.ReplaceAll(name, ".", "/")
	for i, path := range []string{
		name, filepath.Join(name, "__main__.py"), asPath + ".py", asPath + "/__main__.py", "src/" + asPath + ".py", "src/" + asPath + "/__main__.py",
	} {
		if !isFile(path) {
			continue
		}
		p, err := read(path)
		switch {
		case i >= 4:
			p.runAsModule("src", path)
		case i >= 2:
			p.runAsModule(".", path)
		default:
			p.place(filepath.Clean(path))
		}
		return p, err
	}
	return Program{}, fmt.Errorf("%s %w", name, ErrNoProgram)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

var (
	pythonLine = regexp.MustCompile(`^#!.*python`)
	shellLine  = regexp.MustCompile(`^#!.*\b(ba|z|da|k)?sh\b`)
)

func read(path string) (p Program, err error) {
	f, err := os.Open(path)
	if err != nil {
		return p, err
	}
	defer f.Close()
	source, err := io.ReadAll(io.LimitReader(f, maxSource))
	switch p.source = string(source); {
	case filepath.Ext(path) == ".py" || pythonLine.Match(source):
		p.Language = Python
	case filepath.Ext(path) == ".sh" || shellLine.Match(source):
		p.Language = Shell
	}
	return p, err
}

// place runs a file beside which it lies, unless it is part of a package, or of a project's folder of scripts.
func (p *Program) place(path string) {
	if strings.HasPrefix(path, "..") || !strings.Contains(path, "/") && (isFile("__init__.py") || path == "__main__.py") {
		path, _ = filepath.Abs(path) // the name of the folder matters
	}
	dir, top := filepath.Dir(path), ""
	for d := dir; d != filepath.Dir(d) && (isFile(filepath.Join(d, "__init__.py")) || top == ""); d = filepath.Dir(d) {
		top = d
	}
	imports := regexp.MustCompile(`(?m)^\s*(from\s+\.|(from|import)\s+` + regexp.QuoteMeta(filepath.Base(top)) + `\.|from\s+` + regexp.QuoteMeta(filepath.Base(top)) + `\s)`)
	if top != "" && p.Language == Python && !isFile(filepath.Join(dir, filepath.Base(top)+".py")) && !isFile(filepath.Join(dir, filepath.Base(top), "__init__.py")) &&
		(filepath.Base(path) == "__main__.py" || imports.MatchString(p.source)) {
		p.runAsModule(filepath.Dir(top), path)
		return
	}
	if p.Folder, p.File = dir, filepath.Base(path); filepath.IsLocal(dir) && slices.Contains([]string{"src", "scripts", "tools"}, filepath.Base(dir)) {
		p.Folder, p.File = filepath.Dir(dir), filepath.Base(dir)+"/"+p.File
	}
}

// runAsModule takes the folder that holds the module's topmost package.
func (p *Program) runAsModule(root, path string) {
	p.Folder = root
	p.File, _ = filepath.Rel(root, path)
	p.Module = strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(p.File, ".py"), "/__main__"), "/", ".")
	if filepath.Base(root) == "src" {
		p.Folder, p.File, p.Imports = filepath.Dir(root), "src/"+p.File, "src"
	}
}

var (
	readsConfig  = regexp.MustCompile(`(?i)configparser|yaml\.\w*load`)
	firstArg     = regexp.MustCompile(`\bargv\b`)
	readsOptions = regexp.MustCompile(`argparse|hydra|wandb|click`)
)

// ReadsGLADOSConfig reports whether the program takes the path of a config file, and
// nothing else. Its options are nil until they are known.
func (p Program) ReadsGLADOSConfig(options []Option) bool {
	if len(options) == 1 && options[0].Style == Position {
		return p.Language == Python && readsConfig.MatchString(p.source) || options[0].is("config", "cfg", "conf", "ini")
	}
	return p.Language == Python && readsConfig.MatchString(p.source) && firstArg.MatchString(p.source) && !readsOptions.MatchString(p.source)
}
