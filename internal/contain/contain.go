// Package contain turns a panic into an error that names only where it
// happened. The panic's value is dropped, since it may hold content or a credential (S-5).
package contain

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Panic is the place of a contained panic.
type Panic string

func (p Panic) Error() string { return string(p) }

// Run returns work's error, or a Panic.
func Run(work func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = site()
		}
	}()
	return work()
}

// Call is Run for work that has a result.
func Call[T any](work func() (T, error)) (result T, err error) {
	err = Run(func() (err error) {
		result, err = work()
		return err
	})
	return result, err
}

func site() Panic {
	const skip = 3 // Callers, site and the deferred function
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(skip, callers[:])])
	for {
		frame, more := frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") || !more {
			return Panic(fmt.Sprintf("panic at %s:%d", path.Base(frame.File), frame.Line))
		}
	}
}
