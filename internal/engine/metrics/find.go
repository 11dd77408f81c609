package metrics

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// maxFiles bounds the files of one kind that are read.
const maxFiles = 1000

// Folder holds a trial's files, by their slash-separated paths.
type Folder interface {
	// Written lists the regular files that the trial made or changed.
	Written() iter.Seq2[string, fs.FileInfo]
	// Open opens a written file. An error is worded to follow the file's name.
	Open(name string) (io.ReadCloser, error)
	// Original opens the file as it was before the trial, if it was there.
	Original(name string) (io.ReadCloser, error)
}

type file struct {
	name     string
	modified time.Time
}

// files are those that may hold metrics, each kind from the oldest to the newest.
type files struct {
	named    []file // by the sweep
	ordinary []file // by their names, result files
	other    []file // any other JSON or CSV
	wandb    []file
	events   []file
	tooMany  bool
}

func findFiles(ctx context.Context, folder Folder, patterns []string) (found files) {
	for name, info := range folder.Written() {
		if ctx.Err() != nil {
			break
		}
		if list := found.listFor(name, patterns); list != nil {
			if *list = append(*list, file{name, info.ModTime()}); len(*list) == 2*maxFiles {
				found.keepNewest(list)
			}
		}
	}
	for _, list := range []*[]file{&found.named, &found.ordinary, &found.other, &found.wandb, &found.events} {
		found.keepNewest(list)
	}
	return found
}

func (f *files) listFor(name string, patterns []string) *[]file {
	base := strings.ToLower(path.Base(name))
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(base, word) })
	}
	switch extension := path.Ext(base); {
	case extension == ".wandb":
		return &f.wandb
	case strings.Contains(base, ".tfevents."):
		return &f.events
	case slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(path.Clean(pattern), name) }):
		return &f.named
	case len(patterns) > 0, !slices.Contains([]string{".json", ".jsonl", ".ndjson", ".csv", ".tsv"}, extension):
	case strings.Contains("/"+name, "/."), strings.Contains("/"+name, "/wandb/"), has("config", "param", "args", "predict", "vocab", "tokenizer"):
	case has("metric", "result", "history", "score", "eval", "progress", "summary", "stats", "log.", "logs."):
		return &f.ordinary
	default:
		return &f.other
	}
	return nil
}

// keepNewest sorts a list. A file system's clock is coarse, so at a tie a JSON
// file, which is written at the end, follows a log, and epoch10 follows epoch9.
func (f *files) keepNewest(list *[]file) {
	isWhole := func(f file) int { return strings.Count(path.Ext(f.name)+"/", ".json/") }
	slices.SortFunc(*list, func(a, b file) int {
		return cmp.Or(a.modified.Compare(b.modified), isWhole(a)-isWhole(b), len(a.name)-len(b.name), strings.Compare(a.name, b.name))
	})
	if extra := len(*list) - maxFiles; extra > 0 {
		*list, f.tooMany = slices.Delete(*list, 0, extra), f.tooMany || list != &f.other
	}
}
