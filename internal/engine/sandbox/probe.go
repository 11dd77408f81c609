package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	probeTimeout   = 30 * time.Second
	maxProbeOutput = 1 << 20
)

// Probe runs one of the user's programs, such as an interpreter that is asked where it is
// installed, and returns what it printed. The program starts in /, with the console's
// environment. It can read anything but home, can write nothing, and has no network.
func Probe(ctx context.Context, home string, argv ...string) (stdout, stderr []byte, err error) {
	read, err := Readable(home, "/")
	if err != nil {
		return nil, nil, err
	}
	limits := DefaultLimits()
	limits.Output = maxProbeOutput
	r, err := startBest(setup{Limits: limits, Home: home, Probe: true})
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GLADOS_") || strings.HasPrefix(v, "TMPDIR=") || strings.HasPrefix(v, "PWD=")
	})
	var printed [2][]byte
	keep := func(s Stream, text []byte) { printed[s] = append(printed[s], text...) }
	got, err := r.Observe(ctx, Trial{Argv: argv, Env: env, Read: read, Timeout: probeTimeout}, Observer{Output: keep})
	switch {
	case err != nil || got == Outcome{Ending: Exited}:
	case got.Ending == Exited:
		err = fmt.Errorf("exit status %d", got.Code)
	case got.Ending == NotStarted:
		err = syscall.Errno(got.Code)
	case got.Ending == TimedOut:
		err = fmt.Errorf("no answer in %v", probeTimeout)
	default:
		err = errors.New("it was killed")
	}
	return printed[Stdout], printed[Stderr], err
}
