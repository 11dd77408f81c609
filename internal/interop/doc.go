// Package interop checks the built binary against other people's MCP clients.
// Its tests download them, so they need the build tag: go test -tags interop.
package interop
