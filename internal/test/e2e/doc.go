// Package e2e tests the built binary as its users meet it: through a real
// terminal and a real MCP client. It holds only tests.
package e2e
