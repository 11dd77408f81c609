package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"glados-agent/handoff/bundle"
)

const (
	maxEntries = 2_000_000
	maxName    = 4096 // bytes, which bounds the depth too
	batch      = 256  // the entries that one goroutine takes at a time
)

var errTooLarge = fmt.Errorf("it holds more than %d entries, or a path of more than %d bytes; name what is not needed in .gladosignore", maxEntries, maxName)

// Entry is a file or a folder.
type Entry struct {
	Name     string
	IsDir    bool
	Size     int64
	Modified time.Time
}

// Contents is what a walk finds.
type Contents struct {
	// Entries are in order of name, each folder before what it holds.
	Entries []Entry
	// Private are the absolute paths of what is left out because it is secret or named in .gladosignore.
	Private []string
}

// Walk finds all that lies under a name. A key may have any name, so it opens each small file that m does not know.
func (f *Folder) Walk(ctx context.Context, name string, m *Memory) (Contents, error) {
	if f.scope.Zip != "" {
		return f.walkZip(name)
	}
	return f.walk(ctx, name, m, nil)
}

func (f *Folder) walk(ctx context.Context, name string, m *Memory, watch *watch) (c Contents, err error) {
	dir, err := f.enter(name)
	if err != nil {
		return c, err
	}
	defer dir.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := &walker{folder: f, ctx: ctx, fail: fail, began: time.Now(), plain: m.plain, watch: watch, spare: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	prefix := name + "/"
	if name == "." {
		prefix = ""
	}
	nodes, err := w.read(dir, prefix, true)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return c, err
	}
	c.Entries = make([]Entry, 0, w.seen.Load())
	plain := c.add(f, nodes, true, nil)
	if name == "." {
		slices.Sort(plain)
		m.plain = plain
	}
	for _, own := range f.never { // which may lie in a folder that was not read
		c.Private = append(c.Private, f.Path(own))
	}
	return c, nil
}

// add appends the nodes' stamps to plain.
func (c *Contents) add(f *Folder, nodes []node, listed bool, plain []stamp) []stamp {
	for _, n := range nodes {
		if n.private {
			c.Private = append(c.Private, f.Path(n.Name))
			continue
		}
		if listed && n.listed {
			c.Entries = append(c.Entries, n.Entry)
		}
		if n.stamp != 0 {
			plain = append(plain, n.stamp)
		}
		plain = c.add(f, n.children, listed && n.listed, plain)
	}
	return plain
}

type node struct {
	Entry
	listed, private bool
	stamp           stamp // of a file that is known to be no key
	children        []node
}

// walker reads a tree on all cores.
type walker struct {
	folder *Folder
	ctx    context.Context
	fail   context.CancelCauseFunc
	began  time.Time
	plain  []stamp
	watch  *watch
	spare  chan struct{} // holds a value for each goroutine
	seen   atomic.Int64
}

// share runs work in the group if a goroutine is to spare, and else at once.
func (w *walker) share(group *sync.WaitGroup, work func()) {
	select {
	case w.spare <- struct{}{}:
		group.Go(func() { work(); <-w.spare })
	default:
		work()
	}
}

// read enters no folder unless deep is set.
func (w *walker) read(dir *os.Root, prefix string, deep bool) ([]node, error) {
	file, err := open(dir, ".", 0)
	if err != nil {
		return nil, err
	}
	w.watch.add(file)
	names, err := file.Readdirnames(-1)
	_ = file.Close()
	if w.seen.Add(int64(len(names))) > maxEntries || len(prefix) > maxName {
		w.fail(errTooLarge)
	}
	slices.Sort(names)
	nodes := make([]node, len(names))
	var group sync.WaitGroup
	for start := 0; start < len(names) && w.ctx.Err() == nil; start += batch {
		w.share(&group, func() {
			for i := start; i < min(start+batch, len(names)); i++ {
				w.visit(&group, &nodes[i], dir, prefix, names[i], deep)
			}
		})
	}
	group.Wait()
	return nodes, err
}

func (w *walker) visit(group *sync.WaitGroup, n *node, dir *os.Root, prefix, base string, deep bool) {
	info, err := dir.Lstat(base)
	if err != nil {
		return // it has gone
	}
	n.Entry = Entry{Name: prefix + base, IsDir: info.IsDir(), Modified: info.ModTime()}
	reason := w.folder.exclusion(dir, n.Name, n.IsDir)
	switch {
	case reason == reasonOwn || bundle.IsPrivate(reason):
		n.private = true
	case info.Mode().IsRegular():
		n.listed, n.Size = reason == "", info.Size()
		n.stamp, n.private = w.checkForKey(dir, info)
	// A command finds what is left out without being private, so that is searched for secrets too.
	// Of a virtual environment only the top is the user's: the .pem files below it are packages' certificates.
	case n.IsDir && deep && (reason == "" || reason == bundle.ReasonUnsafe || reason == bundle.ReasonVirtual):
		w.share(group, func() {
			sub, err := openListedFolder(dir, info)
			if err == nil {
				defer sub.Close()
				n.children, err = w.read(sub, n.Name+"/", reason != bundle.ReasonVirtual)
			}
			n.listed, n.private = reason == "", err != nil // nothing is known of what it holds
		})
	}
}

var user = os.Geteuid()

// checkForKey takes for a key a file that fails to open, unless no command could open it either.
func (w *walker) checkForKey(dir *os.Root, info fs.FileInfo) (plain stamp, key bool) {
	stat, flags := info.Sys().(*syscall.Stat_t), 0
	if int(stat.Uid) == user {
		flags = keepAccessTime
	}
	if stat.Nlink > 1 {
		w.watch.giveUp() // it may be written under a name in another folder
	}
	if !bundle.FitsKey(info.Size()) {
		return 0, false
	}
	plain = stampOf(info, w.began)
	if _, known := slices.BinarySearch(w.plain, plain); known {
		return plain, false
	}
	key, err := bundle.IsPrivateKey(info.Size(), func() (io.ReadCloser, error) { return open(dir, info.Name(), flags) })
	if key || err != nil {
		return 0, !errors.Is(err, fs.ErrPermission)
	}
	return plain, false
}
