package bench

import (
	"flag"
	"os"
	"os/exec"
	"testing"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/test/interop/scratch"
)

var withProxy = flag.Bool("proxy", onPath("npm") && onPath("bwrap"), "fetch supergateway with npm, as a second baseline")

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// Each benchmark chooses its own number of rounds, so run them with -benchtime 1x.
func TestMain(m *testing.M) {
	sandbox.Main()
	flag.Parse()
	chosen := flag.Lookup("test.bench").Value.String()
	if scratch.Prefix() == "" {
		installOptuna(chosen)
	}
	var code int
	if *withProxy && chosen != "" {
		code = scratch.Main(m, "supergateway@4.0.0")
	} else {
		code = m.Run()
	}
	results.print(os.Stdout)
	os.Exit(code)
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
