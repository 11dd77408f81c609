//go:build interop

package interop

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/test/interop/scratch"
	"glados-agent/internal/test/testkit"
)

//go:embed testdata/job.mjs
var jobScript []byte

// consoleAddr is free, since the tests have a network of their own and run one at a time.
const consoleAddr = "127.0.0.1:7717"

type jobOptions struct {
	Major   int      `json:"major"`
	Command string   `json:"command,omitzero"`
	Args    []string `json:"args,omitzero"`
	URL     string   `json:"url,omitzero"`
	Bearer  string   `json:"bearer,omitzero"`
}

func TestTypeScriptSDKRunsTheWholeJob(t *testing.T) {
	for _, major := range []int{1, 2} {
		t.Run(fmt.Sprintf("v%d/stdio", major), func(t *testing.T) {
			h := testkit.NewHome(t)
			command := gatewayCommand(t, h)
			runJob(t, h, jobOptions{Major: major, Command: command[0], Args: command[1:]})
		})
		t.Run(fmt.Sprintf("v%d/http", major), func(t *testing.T) {
			h := testkit.NewHome(t)
			runJob(t, h, jobOptions{Major: major, URL: "http://" + consoleAddr + "/mcp", Bearer: newBearer(t, h)})
		})
	}
}

func runJob(t *testing.T, h testkit.Home, o jobOptions) {
	console := testkit.StartTerminal(t, h.Command("--stage", addNums, "--listen", consoleAddr), 100, 30)
	console.WaitFor("Bundles")

	user := scratch.NewUser(t)
	must(t, os.Symlink(scratch.Module(""), filepath.Join(user.Home, "node_modules")))
	must(t, os.WriteFile(filepath.Join(user.Home, "job.mjs"), jobScript, 0o600))
	options, err := json.Marshal(o)
	must(t, err)
	var given, remarks testkit.Output
	job := user.Command(scratch.Node(), "job.mjs", string(options))
	job.Stdout, job.Stderr = &given, &remarks
	must(t, job.Start())
	testkit.Eventually(t, "the request for results", func() bool { return strings.HasSuffix(remarks.String(), "\n") })
	if remarks.String() != "held\n" {
		t.Fatalf("%v\n%s", job.Wait(), &remarks)
	}

	release(console)
	if err := job.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &remarks)
	}
	const want = "Experiment Run,Addition,Subtraction,x,y\n0,9,-5,2,7\n1,10,-4,3,7\n"
	if got := strings.ReplaceAll(given.String(), "\r\n", "\n"); got != want {
		t.Fatalf("the agent was given %q, want %q", got, want)
	}
}

// release acts as the operator, on the one artifact that waits.
func release(console *testkit.Terminal) {
	console.WaitFor("to check the sums")
	console.Press("enter")
	console.WaitFor("Subtraction")
	console.Press("r")
	console.Type(console.WaitMatch(`Type (\S{4}-\S{4}) to release`)[1])
	console.Press("enter")
}
