//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/test/interop/scratch"
	"glados-agent/internal/test/testkit"
)

// consoleAddr is free, since the tests have a network of their own and run one at a time.
const consoleAddr = "127.0.0.1:7717"

type jobOptions struct {
	Major    int      `json:"major"`
	Command  string   `json:"command,omitzero"`
	Args     []string `json:"args,omitzero"`
	URL      string   `json:"url,omitzero"`
	Bearer   string   `json:"bearer,omitzero"`
	SignInAs string   `json:"user,omitzero"`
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

	startJob(t, newScriptUser(t), o)(console)
}

// newScriptUser makes a user whose home has the scripts, and the packages that they import.
func newScriptUser(t *testing.T) *scratch.User {
	user := scratch.NewUser(t)
	must(t, os.CopyFS(user.Home, os.DirFS("testdata")))
	must(t, os.Symlink(scratch.Module(""), filepath.Join(user.Home, "node_modules")))
	return user
}

func encode[T any](tb testing.TB, options T) string {
	text, err := json.Marshal(options)
	must(tb, err)
	return string(text)
}

// startJob returns the function that releases the job's results, and checks what it was given.
func startJob(t *testing.T, user *scratch.User, o jobOptions) (finish func(console *testkit.Terminal)) {
	var given, remarks testkit.Output
	job := user.Command(scratch.Node(), "job.mjs", encode(t, o))
	job.Stdout, job.Stderr = &given, &remarks
	must(t, job.Start())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the client said:\n%s", &remarks)
		}
	})
	return func(console *testkit.Terminal) {
		testkit.Eventually(t, "the request for results", func() bool { return strings.HasSuffix(remarks.String(), "\n") })
		if remarks.String() != "held\n" {
			t.Fatal(job.Wait())
		}
		release(console)
		must(t, job.Wait())
		const want = "Experiment Run,Addition,Subtraction,x,y\n0,9,-5,2,7\n1,10,-4,3,7\n"
		if got := strings.ReplaceAll(given.String(), "\r\n", "\n"); got != want {
			t.Fatalf("the agent was given %q, want %q", got, want)
		}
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
