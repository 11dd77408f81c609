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
	{abi: abiTCP, net: ll.AccessNetBindTCP | ll.AccessNetConnectTCP},
	{abi: 5, fs: ll.AccessFSIoctlDev},
	{abi: 6, scoped: ll.ScopeAbstractUnixSocket | ll.ScopeSignal},
	{abi: 9, fs: ll.AccessFSResolveUnix},
	{abi: 10, net: ll.AccessNetBindUDP | ll.AccessNetConnectSendUDP},
}

// landlockABI is the kernel's version of Landlock, or 0.
var landlockABI = sync.OnceValue(func() int {
	if abi, err := ll.LandlockGetABIVersion(); err == nil {
		return abi
	}
	return 0
})

// ruleset is a Landlock ruleset being filled.
type ruleset struct {
	fd      int
	handled uint64
	err     error
}

// restrictThread confines the calling thread, and what it forks, to what the
// trial may reach. It does nothing where there is no Landlock.
func restrictThread(t Trial, sharedMemory string, gpus []string) error {
	var attr ll.RulesetAttr
	for _, r := range restrictions {
		if r.abi <= landlockABI() {
			attr.HandledAccessFS |= r.fs
			attr.HandledAccessNet |= r.net
			attr.Scoped |= r.scoped
		}
	}
	if attr.HandledAccessFS == 0 {
		return nil
	}
	if t.Network {
		attr.HandledAccessNet = 0
	}
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return fmt.Errorf("making a Landlock ruleset: %w", err)
	}
	defer func() { _ = unix.Close(fd) }()
	rules := ruleset{fd: fd, handled: attr.HandledAccessFS}
	rules.allow(readRights, t.Read...)
	rules.allow(deviceRights, devices...)
	rules.allow(gpuRights, gpus...)
	rules.allow(ownRights, t.Dir, sharedMemory)
	if t.Bundle != "" {
		rules.allow(readRights, filepath.Dir(t.Dir))
	}
	if rules.err != nil {
		return fmt.Errorf("adding a Landlock rule: %w", rules.err)
	}
	return ll.LandlockRestrictSelf(fd, 0)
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
		r.err = errors.Join(r.err, err, unix.Close(fd))
	}
}
