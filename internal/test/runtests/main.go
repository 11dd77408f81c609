// Command runtests is go test, with the same arguments, except that it also says which tests were skipped, and why.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	cmd := exec.Command("go", append([]string{"test", "-json"}, os.Args[1:]...)...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		err = errors.Join(report(os.Stdout, events), events.Close(), cmd.Wait())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// report prints each package's result and the output of what failed, and then the skipped tests.
func report(w io.Writer, events io.Reader) error {
	var skipped strings.Builder
	unfinished := map[string]string{} // each test's output
	for decoder := json.NewDecoder(events); decoder.More(); {
		var e struct{ Action, Package, Test, Output string }
		if err := decoder.Decode(&e); err != nil {
			return err
		}
		switch name := e.Package + " " + e.Test; {
		case e.Test == "" && e.Output != "PASS\n":
			fmt.Fprint(w, e.Output)
		case e.Action == "fail":
			fmt.Fprint(w, unfinished[name])
			delete(unfinished, name)
		case e.Action == "skip":
			skipped.WriteString(unfinished[name])
			delete(unfinished, name)
		case e.Action == "pass":
			delete(unfinished, name)
		case e.Test != "" && !strings.HasPrefix(e.Output, "=== "):
			unfinished[name] += e.Output
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unfinished)) { // after a panic or a timeout
		fmt.Fprint(w, unfinished[name])
	}
	if skipped.Len() > 0 {
		fmt.Fprint(w, "\nSkipped, each after its reason:\n", skipped.String())
	}
	return nil
}
