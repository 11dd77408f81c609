// Package interop checks the built binary against other people's MCP clients.
// Whatever needs a download is behind a build tag: go test -tags interop.
package interop
