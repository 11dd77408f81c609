//go:build !linux

package confine

// Check reports why the sandbox cannot be built here.
func Check() error {
	return &Unavailable{
		Cause:  "confine needs Linux or WSL 2",
		Remedy: `run the agent and the console in a Linux virtual machine; or use "glados-agent connect" and switch on the host's own sandbox`,
	}
}

// Run refuses.
func Run(Options) (int, error) { return 0, Check() }

// Inside refuses.
func Inside(ListenFunc) (int, error) { return 0, Check() }
