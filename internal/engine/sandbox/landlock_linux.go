package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	readRights   = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	deviceRights = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
	gpuRights    = deviceRights | ll.AccessFSIoctlDev
	// fileRights are those that a rule may give on something that is not a folder.
	fileRights = ll.AccessFSExecute | gpuRights
	ownRights  = ^uint64(ll.AccessFSMakeChar | ll.AccessFSMakeBlock | ll.AccessFSIoctlDev)
)

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// restrictions lists what each version of Landlock added.
var restrictions = []struct {
	abi             int
	fs, net, scoped uint64
}{
	{abi: 1, fs: ll.AccessFSRefer - 1},
	{abi: 2, fs: ll.AccessFSRefer},
	{abi: 3, fs: ll.AccessFSTruncate},
	{abi: 4, net: ll.AccessNetBindTCP | ll.AccessNetConnectTCP},
	{abi: 5, fs: ll.AccessFSIoctlDev},
	{abi: 6, scoped: ll.ScopeAbstractUnixSocket},
	{abi: 6, scoped: ll.ScopeSignal},
	{abi: 9, fs: ll.AccessFSResolveUnix},
	{abi: 10, net: ll.AccessNetBindUDP | ll.AccessNetConnectSendUDP},
}

// kernelLandlock is what this kernel's Landlock can restrict.
var kernelLandlock = sync.OnceValue(func() landlock {
	abi, _ := ll.LandlockGetABIVersion() // without Landlock it is below 1
	return probeLandlock(abi, ll.LandlockCreateRuleset)
})

// probeLandlock tries each restriction in a real ruleset, since a kernel may
// lack part of its version: RHEL 9's says 6, and cannot scope signals.
func probeLandlock(abi int, create func(*ll.RulesetAttr, int) (int, error)) (l landlock) {
	for _, r := range restrictions {
		if r.abi > abi {
			break
		}
		more := landlock{ABI: r.abi, FS: l.FS | r.fs, Net: l.Net | r.net, Scoped: l.Scoped | r.scoped}
		fd, err := create(more.attr(), 0)
		if err == nil {
			_ = unix.Close(fd)
		}
		if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.E2BIG) { // any other failure must fail the trial too
			l = more
		}
	}
	return l
}

func (l landlock) attr() *ll.RulesetAttr {
	return &ll.RulesetAttr{HandledAccessFS: l.FS, HandledAccessNet: l.Net, Scoped: l.Scoped}
}

// refusesMoves reports whether a restricted process can never rename from one folder to another.
func (l landlock) refusesMoves() bool { return l.FS != 0 && l.FS&ll.AccessFSRefer == 0 }

// ruleset is a Landlock ruleset being filled.
type ruleset struct {
	fd      int
	handled uint64
	paths   []int // descriptors
	err     error
}

// restrictThread confines the calling thread, and what it forks, to what the trial may reach. It does nothing where
// there is no Landlock. Keep the descriptors until the trial ends: on WSL's 9p a rule holds only while its path is open.
func (l landlock) restrictThread(t Trial, sharedMemory string, gpus []string) (held []int, err error) {
	if l.FS == 0 {
		return nil, nil
	}
	fd, err := ll.LandlockCreateRuleset(l.attr(), 0)
	if err != nil {
		return nil, fmt.Errorf("making a Landlock ruleset: %w", err)
	}
	defer func() { _ = unix.Close(fd) }()
	rules := ruleset{fd: fd, handled: l.FS}
	rules.allow(readRights, t.Read...)
	rules.allow(deviceRights, devices...)
	rules.allow(gpuRights, gpus...)
	rules.allow(ownRights, t.Dir, sharedMemory)
	if t.Bundle != "" {
		rules.allow(readRights, filepath.Dir(t.Dir))
	}
	if rules.err != nil {
		return rules.paths, fmt.Errorf("adding a Landlock rule: %w", rules.err)
	}
	return rules.paths, ll.LandlockRestrictSelf(fd, 0)
}

// allow skips a path that is empty, has gone, or has been swapped for a link since it was resolved.
func (r *ruleset) allow(rights uint64, paths ...string) {
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		rule := ll.PathBeneathAttr{AllowedAccess: rights & r.handled, ParentFd: fd}
		if err = ll.LandlockAddPathBeneathRule(r.fd, &rule, 0); errors.Is(err, unix.EINVAL) {
			rule.AllowedAccess &= fileRights
			err = ll.LandlockAddPathBeneathRule(r.fd, &rule, 0)
		}
		r.paths, r.err = append(r.paths, fd), errors.Join(r.err, err)
	}
}
