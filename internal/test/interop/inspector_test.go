//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/home"
	"glados-agent/internal/test/interop/scratch"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func TestInspectorFindsNothingInTheSchemas(t *testing.T) {
	b := startBroker(t)
	for via, target := range map[string][]string{
		"stdio": {testkit.Binary(t), "mcp", "-e", home.EnvVar + "=" + string(b.Dir)},
		"http":  {b.url, "--transport", "http", "--header", "Authorization: Bearer " + b.bearer},
	} {
		for _, era := range []string{"legacy", "modern"} {
			t.Run(via+"/"+era, func(t *testing.T) {
				args := slices.Concat([]string{"--cli"}, target, []string{"--protocol-era", era, "--method", "tools/list", "--strict"})
				cmd := scratch.NewUser(t).Command(scratch.Module(".bin/mcp-inspector"), args...)
				var remarks strings.Builder
				cmd.Stderr = &remarks
				out, err := cmd.Output()
				if err != nil || remarks.Len() > 0 { // warnings count too
					t.Fatalf("%v\n%s", err, &remarks)
				}
				var list struct {
					Tools []struct{} `json:"tools"`
				}
				if must(t, json.Unmarshal(out, &list)); len(list.Tools) != len(rig.Catalog.Tools) {
					t.Fatalf("it listed %d tools:\n%s", len(list.Tools), out)
				}
			})
		}
	}
}
