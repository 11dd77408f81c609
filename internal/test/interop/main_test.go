//go:build interop

package interop

import (
	"fmt"
	"os"
	"testing"

	"glados-agent/internal/test/interop/scratch"
)

func TestMain(m *testing.M) {
	if err := installPythons(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	os.Exit(scratch.Main(m,
		"conformance-handshake@npm:@modelcontextprotocol/conformance@0.1.16",
		"conformance-stateless@npm:@modelcontextprotocol/conformance@0.2.0-alpha.12",
		"@modelcontextprotocol/inspector@2.19.0",
		"@modelcontextprotocol/sdk@1.32.3",
		"@modelcontextprotocol/client@2.6.0",
		"oidc-provider@9.16.1",
	))
}
