package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/confine"
	"glados-agent/internal/home"
	"glados-agent/internal/hosts"
)

const (
	tokenFile     = confine.TokenFile
	tokensSubject = "stray tokens"
	maxEntries    = 200_000 // under each starting point
	entriesAtOnce = 1024
)

func checkTokens(ctx context.Context, dir home.Dir) []Finding {
	var findings []Finding
	sources, err := dir.Staged()
	if err != nil {
		findings = append(findings, Finding{Fault, "staged sources", err.Error(), "start the console, which writes the list anew"})
	}
	work, _ := os.Getwd() // without one, there is nothing to search there
	userHome, _ := os.UserHomeDir()
	s := search{ctx: ctx, seen: map[string]bool{}}
	for _, root := range append(sources, work, userHome) {
		if !s.under(root, maxEntries) {
			findings = append(findings, Finding{Note, tokensSubject, "only the upper folders of " + root + " were searched",
				hosts.ShellLine("find", root, "-name", tokenFile)})
		}
	}
	for _, path := range s.found {
		findings = append(findings, Finding{Fault, tokensSubject, fmt.Sprintf("%s holds a GitHub token that an agent could read", path),
			hosts.ShellLine("rm", path) + ", and revoke the token in GitHub's settings, under Applications"})
	}
	if len(s.found) == 0 {
		findings = append(findings, Finding{OK, tokensSubject, "no " + tokenFile + " found in this folder, your home folder or a staged source", ""})
	}
	return findings
}

// search finds token files by name, and never opens one.
type search struct {
	ctx   context.Context
	seen  map[string]bool // folders
	found []string
}

// under searches root, or its folder if it is a file, nearest first. It
// reports whether it got to the end within the given number of entries.
func (s *search) under(root string, budget int) bool {
	root, err := filepath.EvalSymlinks(root)
	if err != nil || !filepath.IsAbs(root) {
		return true
	}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		root = filepath.Dir(root)
	}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		if budget <= 0 || s.ctx.Err() != nil {
			return false
		}
		if !s.seen[queue[0]] {
			s.seen[queue[0]] = true
			queue = append(queue, s.list(queue[0], &budget)...)
		}
	}
	return true
}

// list notes a token in folder, and returns the folders in it that are worth a look.
func (s *search) list(folder string, budget *int) (folders []string) {
	if _, err := os.Lstat(filepath.Join(folder, tokenFile)); err == nil {
		s.found = append(s.found, filepath.Join(folder, tokenFile))
	}
	f, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer f.Close()
	for err == nil && *budget > 0 {
		var entries []fs.DirEntry
		entries, err = f.ReadDir(entriesAtOnce)
		*budget -= len(entries)
		for _, entry := range entries {
			if entry.IsDir() && !belongsToTools(entry.Name()) {
				folders = append(folders, filepath.Join(folder, entry.Name()))
			}
		}
	}
	return folders
}

// belongsToTools picks out the large folders in which nobody runs experiments.
func belongsToTools(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{"node_modules", "site-packages", "Library"}, name)
}
