package folder

import (
	"context"
	"hash/maphash"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"
)

// Memory spares a walk what the last one of the same folder has found. It serves one walk at a time.
type Memory struct {
	plain []stamp // in order; the files that were opened, and are no keys

	// While watch sees no change, private still holds for that root and never.
	watch   *watch
	root    fs.FileInfo
	never   []string
	private []string
}

// Close ends the watching.
func (m *Memory) Close() {
	m.watch.close()
	m.watch = nil
}

// Private gives the Private of a walk of the whole folder. It walks only if something in the folder may have changed.
func (f *Folder) Private(ctx context.Context, m *Memory) ([]string, error) {
	root, err := f.root.Stat(".")
	if err != nil {
		return nil, err
	}
	if m.watch.quiet() && os.SameFile(root, m.root) && slices.Equal(f.never, m.never) {
		return m.private, nil
	}
	m.Close()
	w := newWatch()
	c, err := f.walk(ctx, ".", m, w)
	if err != nil || !w.quiet() {
		w.close()
		return c.Private, err
	}
	m.watch, m.root, m.never, m.private = w, root, f.never, c.Private
	return c.Private, nil
}

// stamp changes whenever a file's content does. No program can set the time that it includes.
type stamp uint64

var stampSeed = maphash.MakeSeed()

// coarsestClock is the longest that a file system gives the same time to two writes.
const coarsestClock = 2 * time.Second

// stampOf gives 0 for a file that changed so lately that a further change might not show.
func stampOf(info fs.FileInfo, now time.Time) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	changed := changeTime(stat)
	if now.Sub(time.Unix(changed.Unix())) < coarsestClock {
		return 0
	}
	return stamp(maphash.Comparable(stampSeed, [...]int64{int64(stat.Dev), int64(stat.Ino), stat.Size, changed.Nano()}))
}
