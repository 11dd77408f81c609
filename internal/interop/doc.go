// Package interop checks the built binary against other people's MCP clients,
// and times it against other MCP servers. Whatever needs a download is behind
// a build tag: go test -tags interop.
package interop
