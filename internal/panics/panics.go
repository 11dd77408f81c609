// Package panics turns a panic into an error that names only where it
// happened. The panic's value is dropped, since it may hold content or a credential (S-5).
package panics

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Error is the place of a recovered panic.
type Error string

func (e Error) Error() string { return string(e) }

// Catch returns work's error, or an Error if it panics.
func Catch(work func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = site()
		}
	}()
	return work()
}

// CatchResult is Catch for work that has a result.
func CatchResult[T any](work func() (T, error)) (result T, err error) {
	err = Catch(func() (err error) {
		result, err = work()
		return err
	})
	return result, err
}

func site() Error {
	const skip = 3 // Callers, site and the deferred function
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(skip, callers[:])])
	for {
		frame, more := frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") || !more {
			return Error(fmt.Sprintf("panic at %s:%d", path.Base(frame.File), frame.Line))
		}
	}
}
