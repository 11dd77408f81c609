package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
)

const (
	protocolVersion = "2025-11-25"
	initialize      = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + protocolVersion +
		`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// client is an MCP client that only writes and reads bytes, so that nearly all of a call's time is the server's.
type client struct {
	tb       testing.TB
	exchange func(message string) (reply []byte)
	id       int
}

func handshake(tb testing.TB, exchange func(string) []byte) *client {
	exchange(initialize)
	exchange(initialized)
	return &client{tb: tb, exchange: exchange}
}

// request fails the benchmark unless the reply holds want. The reply lasts until the next request.
func (c *client) request(method, params, want string) []byte {
	c.id++
	reply := c.exchange(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.id, method, params))
	if !bytes.Contains(reply, []byte(want)) {
		c.tb.Fatalf("%s gave %s", params, reply)
	}
	return reply
}

// expect calls a tool with the arguments that format gives.
func (c *client) expect(want, tool, format string, values ...any) []byte {
	return c.request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, fmt.Sprintf(format, values...)), want)
}

// call is expect for a success: only that has structured content.
func (c *client) call(tool, format string, values ...any) []byte {
	return c.expect(`"structuredContent"`, tool, format, values...)
}

// caller is call, for later.
func (c *client) caller(tool, format string, values ...any) func() {
	return func() { c.call(tool, format, values...) }
}

// reply holds the fields of any tool's reply that lead to a further call.
type reply struct {
	Bundles []struct {
		ID string `json:"bundle_id"`
	} `json:"bundles"`
	ExperimentID string `json:"experiment_id"`
	Status       string `json:"status"`
	Finished     int    `json:"current_permutation"`
	ArtifactID   string `json:"artifact_id"`
	NextCursor   string `json:"next_cursor"`
}

// query is call, with the reply decoded.
func (c *client) query(tool, format string, values ...any) reply {
	var message struct {
		Result struct {
			Reply reply `json:"structuredContent"`
		} `json:"result"`
	}
	must(c.tb, json.Unmarshal(c.call(tool, format, values...), &message))
	return message.Result.Reply
}

// overStdio starts cmd, which is ended with the benchmark.
func overStdio(tb testing.TB, cmd *exec.Cmd) *client {
	in, err := cmd.StdinPipe()
	must(tb, err)
	out, err := cmd.StdoutPipe()
	must(tb, err)
	start(tb, cmd)
	lines := bufio.NewReaderSize(out, 64<<10)
	return handshake(tb, func(message string) []byte {
		_, err := io.WriteString(in, message+"\n")
		if must(tb, err); message == initialized {
			return nil
		}
		reply, err := lines.ReadSlice('\n')
		must(tb, err)
		return reply
	})
}

func overHTTP(tb testing.TB, url, bearer string) *client {
	header := http.Header{
		"Authorization": {"Bearer " + bearer}, "Content-Type": {"application/json"},
		"Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {protocolVersion},
	}
	return handshake(tb, func(message string) []byte {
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
	})
}

func start(tb testing.TB, cmd *exec.Cmd) {
	must(tb, cmd.Start())
	tb.Cleanup(func() { stop(cmd) })
}

func stop(cmd *exec.Cmd) {
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait()
}
