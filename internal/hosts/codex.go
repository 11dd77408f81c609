package hosts

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// codexTimeout is set outright, since Codex's default has changed between
// versions and a call may wait 45 seconds.
const codexTimeout = "120"

var codexTable = []string{"mcp_servers", serverName}

// codexFormat is Codex's config.toml.
type codexFormat struct{}

type codexServer struct {
	Command string            `toml:"command"`
	Args    []string          `toml:"args"`
	URL     string            `toml:"url"`
	Headers map[string]string `toml:"http_headers"`
	Bearer  string            `toml:"bearer_token"`
	Enabled *bool             `toml:"enabled"`
	Timeout *float64          `toml:"tool_timeout_sec"`
}

func decodeCodex(text []byte) (*codexServer, error) {
	var config struct {
		Servers struct {
			Ours *codexServer `toml:"glados"`
		} `toml:"mcp_servers"`
	}
	err := toml.Unmarshal(text, &config)
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := at.Position()
		return nil, fmt.Errorf("it is not a valid Codex config at line %d, column %d", line, column)
	}
	return config.Servers.Ours, err
}

// plain always holds, since Codex keeps comments and order.
func (codexFormat) plain([]byte) bool { return true }

func (codexFormat) entry(text []byte) (*Entry, error) {
	s, err := decodeCodex(text)
	if s == nil || err != nil {
		return nil, err
	}
	entry := &Entry{URL: s.URL, PastedBearer: s.Bearer != "" || hasPastedBearer(s.Headers), Disabled: s.Enabled != nil && !*s.Enabled}
	if s.Command != "" {
		entry.Command = append([]string{s.Command}, s.Args...)
	}
	return entry, nil
}

func (codexFormat) set(text []byte, command []string) ([]byte, error) {
	old, err := decodeCodex(text)
	if err != nil {
		return nil, err
	}
	if old == nil {
		old, text = &codexServer{}, appendTable(text)
	}
	if old.Command != command[0] {
		text = putKey(text, "command", tomlValue(command[0]))
	}
	if !slices.Equal(old.Args, command[1:]) {
		text = putKey(text, "args", tomlValue(command[1:]))
	}
	if old.Timeout == nil {
		text = putKey(text, "tool_timeout_sec", codexTimeout)
	}
	return text, nil
}

func tomlValue[T string | []string](value T) string {
	line, _ := toml.Marshal(map[string]T{"v": value}) // strings always encode
	return string(bytes.TrimSpace(bytes.TrimPrefix(line, []byte("v = "))))
}

func appendTable(text []byte) []byte {
	end, gap := lineEnd(text), ""
	if len(text) > 0 {
		gap = end
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		gap += end
	}
	return slices.Concat(text, []byte(gap+"["+codexTable[0]+"."+serverName+"]"+end))
}

// putKey replaces a key of the gateway's table, or adds it after the table's last line.
// An entry in another form, such as an inline table, is returned as it is.
func putKey(text []byte, key, value string) []byte {
	line := key + " = " + value
	var p unstable.Parser
	p.Reset(text)
	inTable, last := false, -1
	for p.NextExpression() {
		node := p.Expression()
		names, end := keyOf(node)
		if node.Kind != unstable.KeyValue {
			inTable = slices.Equal(names, codexTable)
		} else {
			end = int(node.Raw.Offset + node.Raw.Length)
			if inTable && slices.Equal(names, []string{key}) {
				return slices.Concat(text[:node.Raw.Offset], []byte(line), text[end:])
			}
		}
		if inTable {
			last = end
		}
	}
	if last < 0 {
		return text
	}
	at := len(text)
	if i := bytes.IndexAny(text[last:], "\r\n"); i >= 0 {
		at = last + i
	}
	return slices.Concat(text[:at], []byte(lineEnd(text)+line), text[at:])
}

// keyOf returns the parts of a table's or a value's key, and the offset where it ends.
func keyOf(node *unstable.Node) (names []string, end int) {
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		names, end = append(names, string(part.Data)), int(part.Raw.Offset+part.Raw.Length)
	}
	return names, end
}
