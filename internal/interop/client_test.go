package interop

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
)

// The benchmarks' clients write and read bytes, so that nearly all of the time is the server's.

const (
	protocolVersion = "2025-11-25"
	initialize      = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + protocolVersion +
		`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// client sends one message and returns the reply, which is empty for a notification.
type client func(message string) []byte

// caller returns a function that makes the request, and checks that the reply holds want.
func (c client) caller(tb testing.TB, method, params, want string) func() {
	id := 0
	return func() {
		id++
		reply := c(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params))
		if !bytes.Contains(reply, []byte(want)) {
			tb.Fatalf("%s gave %s", method, reply)
		}
	}
}

func (c client) listBundles(tb testing.TB) func() {
	return c.caller(tb, "tools/call", `{"name":"list_bundles","arguments":{}}`, `"bundle_id"`)
}

func (c client) echo(tb testing.TB) func() {
	return c.caller(tb, "tools/call", `{"name":"echo","arguments":{"text":"hello"}}`, "hello")
}

func (c client) greeted() client {
	c(initialize)
	c(initialized)
	return c
}

func overStdio(tb testing.TB, cmd *exec.Cmd) client {
	in, err := cmd.StdinPipe()
	must(tb, err)
	out, err := cmd.StdoutPipe()
	must(tb, err)
	start(tb, cmd)
	lines := bufio.NewReaderSize(out, 64<<10)
	return client(func(message string) []byte {
		_, err := io.WriteString(in, message+"\n")
		if must(tb, err); message == initialized {
			return nil
		}
		reply, err := lines.ReadSlice('\n')
		must(tb, err)
		return reply
	}).greeted()
}

func overHTTP(tb testing.TB, url, bearer string) client {
	header := http.Header{
		"Authorization": {"Bearer " + bearer}, "Content-Type": {"application/json"},
		"Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {protocolVersion},
	}
	return client(func(message string) []byte {
		request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(message))
		must(tb, err)
		request.Header = header
		response, err := http.DefaultClient.Do(request)
		must(tb, err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		must(tb, err)
		if session := response.Header.Get("Mcp-Session-Id"); session != "" {
			header.Set("Mcp-Session-Id", session)
		}
		return reply
	}).greeted()
}
