package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"
)

const (
	// noSpace is the free space below which writes may already be failing.
	noSpace = 1 << 20
	// minSpace is the free space below which no trial starts.
	minSpace = 4 << 20
	// minInodes is the number of free inodes below which a disk counts as having no space.
	minInodes = 64
)

// errDiskFilled means that the disk was full at some time during a trial, so its outcome cannot be trusted.
var errDiskFilled = errors.New("the disk filled up")

// diskFullError pauses a run. Its text is for the operator.
type diskFullError struct {
	free  int64
	quota bool
}

func (e diskFullError) Error() string {
	if e.quota {
		return "the disk is full (your quota under the home is used up)"
	}
	return fmt.Sprintf("the disk is full (%s left under the home)", humanize.Bytes(uint64(e.free)))
}

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// explainDiskFull replaces the error of a write under dir that found the disk full. It returns any other unchanged.
func explainDiskFull(err error, dir string) error {
	if !isDiskFull(err) {
		return err
	}
	free, _ := diskSpace(dir)
	return diskFullError{free, errors.Is(err, syscall.EDQUOT)}
}

// mentionsDiskFull reports whether a program printed the system's message for ENOSPC or EDQUOT.
func mentionsDiskFull(printed string) bool {
	printed = strings.ToLower(printed)
	return strings.Contains(printed, "no space left on device") || strings.Contains(printed, "quota exceeded")
}

// diskSpace is unlimited for a file system that does not say.
func diskSpace(dir string) (free, total int64) {
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return math.MaxInt64, math.MaxInt64
	}
	if stat.Files > 0 && stat.Ffree < minInodes {
		stat.Bavail = 0
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), int64(stat.Blocks * uint64(stat.Bsize))
}

// requireSpace fails if the disk has too little space for any trial.
func requireSpace(dir string) error {
	if free, _ := diskSpace(dir); free < minSpace {
		return diskFullError{free: free}
	}
	return nil
}

// requireAmpleSpace fails unless the disk has so much space that a trial which fills it is
// itself at fault: a twentieth of the disk, or 1 GiB. A quota shows only when writing.
func requireAmpleSpace(dir string) error {
	if free, total := diskSpace(dir); free < max(minSpace, min(total/20, 1<<30)) {
		return diskFullError{free: free}
	}
	f, err := os.CreateTemp(dir, "")
	if err != nil {
		return explainDiskFull(err, dir)
	}
	incompressible := make([]byte, minSpace)
	_, _ = rand.Read(incompressible) // never fails
	_, err = f.Write(incompressible)
	return explainDiskFull(errors.Join(err, f.Close(), os.Remove(f.Name())), dir)
}

// sharedDisk coordinates the trials of all runs, any of which can fill the disk under the others.
type sharedDisk struct {
	users *semaphore.Weighted
	fills atomic.Int64 // how often a trial has found the disk full
}

// A trial takes one of these weights of sharedDisk.users.
const (
	shareDisk int64 = 1
	ownDisk   int64 = math.MaxInt32
)

func newSharedDisk() *sharedDisk { return &sharedDisk{users: semaphore.NewWeighted(ownDisk)} }

// use calls f once the disk can be had with that weight.
func (d *sharedDisk) use(ctx context.Context, weight int64, f func() (record, error)) (record, error) {
	if err := d.users.Acquire(ctx, weight); err != nil {
		return record{}, err
	}
	defer d.users.Release(weight)
	return f()
}

// watch returns a function that reports whether the disk has been full since. Call it
// with the error of the trial's own set-up or output, before removing the trial's files.
func (d *sharedDisk) watch(dir string) func(error) bool {
	before := d.fills.Load()
	return func(err error) bool {
		if free, _ := diskSpace(dir); free < noSpace || isDiskFull(err) {
			d.fills.Add(1)
		}
		return d.fills.Load() != before
	}
}
