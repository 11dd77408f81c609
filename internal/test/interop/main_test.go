//go:build interop

package interop

import (
	"os"
	"testing"

	"glados-agent/internal/test/interop/scratch"
)

func TestMain(m *testing.M) {
	os.Exit(scratch.Main(m,
		"conformance-handshake@npm:@modelcontextprotocol/conformance@0.1.16",
		"conformance-stateless@npm:@modelcontextprotocol/conformance@0.2.0-alpha.12",
		"@modelcontextprotocol/inspector@2.19.0",
		"@modelcontextprotocol/sdk@1.32.3",
		"@modelcontextprotocol/client@2.6.0",
	))
}
