package gateway

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
)

var versions = []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", statelessVersion}

type bearerTransport string

func (secret bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(secret))
	return http.DefaultTransport.RoundTrip(r)
}

func httpTransport(url, secret string) mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearerTransport(secret)}}
}

// everyWay runs test with the SDK's client on each transport and protocol version.
func everyWay(t *testing.T, test func(*testing.T, *broker, *mcp.ClientSession)) {
	for _, version := range versions {
		for _, via := range []string{"stdio", "http"} {
			t.Run(via+"/"+version, func(t *testing.T) {
				b := newBroker()
				var transport mcp.Transport
				if via == "http" {
					transport = httpTransport(serveHTTP(t, b), "good")
				} else {
					o := newOptions(t)
					serveSocket(t, o, b)
					transport = stdioTransport(t, o)
				}
				s := connect(t, transport, version)
				wantText(t, s.InitializeResult().ProtocolVersion, version)
				test(t, b, s)
			})
		}
	}
}

func TestListsTheCatalog(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *broker, s *mcp.ClientSession) {
		list, err := s.ListTools(t.Context(), nil)
		must(t, err)
		if len(list.Tools) != len(catalog.Tools) || s.InitializeResult().Instructions != catalog.Instructions {
			t.Fatalf("got %d tools and the instructions %q", len(list.Tools), s.InitializeResult().Instructions)
		}
		for _, got := range list.Tools {
			want := catalog.Find(got.Name)
			var schema any
			must(t, stdjson.Unmarshal(want.InputSchema, &schema))
			if !reflect.DeepEqual(got.InputSchema, schema) || got.Description != want.Description ||
				got.Annotations.ReadOnlyHint != want.ReadOnly || *got.Annotations.DestructiveHint != want.Destructive {
				t.Errorf("%s differs from the catalog", got.Name)
			}
		}
	})
}

func TestSuccessAndFailure(t *testing.T) {
	everyWay(t, func(t *testing.T, b *broker, s *mcp.ClientSession) {
		const arguments = `{"step":0.10,"big":9007199254740993,"a":1,"a":2}`
		result, err := s.CallTool(t.Context(), &mcp.CallToolParams{Name: sweeps.SubmitExperiment, Arguments: stdjson.RawMessage(arguments)})
		must(t, err)
		if got := b.last(); got.tool != sweeps.SubmitExperiment || got.arguments != arguments {
			t.Fatalf("the broker got %v", got)
		}
		var inText any
		must(t, stdjson.Unmarshal([]byte(result.Content[0].(*mcp.TextContent).Text), &inText))
		if result.IsError || len(result.Content) != 1 || !reflect.DeepEqual(inText, result.StructuredContent) {
			t.Fatalf("the text is %v, and the result %+v", inText, result)
		}

		for arguments, want := range map[string]string{doFail: "not_found: try another", doPanic: tools.ErrInternal.Error()} {
			result, err = s.CallTool(t.Context(), &mcp.CallToolParams{Name: tools.GetAccess, Arguments: stdjson.RawMessage(arguments)})
			must(t, err)
			if got := result.Content[0].(*mcp.TextContent).Text; !result.IsError || result.StructuredContent != nil || got != want {
				t.Fatalf("%s gave %q in %+v", arguments, got, result)
			}
		}
		wantText(t, callTool(t.Context(), s, tools.GetAccess, `{}`), `"exact":9007199254740993`)
	})
}

func TestUnknownToolIsRecordedWithoutItsName(t *testing.T) {
	everyWay(t, func(t *testing.T, b *broker, s *mcp.ClientSession) {
		got := callTool(t.Context(), s, marker, `{"a":"`+marker+`"}`)
		wantText(t, got, errUnknownTool.Message)
		if last := b.last(); strings.Contains(got, marker) || last.tool != "" || last.arguments != "" {
			t.Fatalf("the client got %q, and the broker %v", got, last)
		}
	})
}

func TestAWaitBlocksNothingAndCanBeCancelled(t *testing.T) {
	everyWay(t, func(t *testing.T, b *broker, s *mcp.ClientSession) {
		ctx, cancel := context.WithCancel(t.Context())
		inBackground(ctx, s, tools.ReadArtifact, doWait)
		kept := inBackground(t.Context(), s, tools.ReadArtifact, doWait)
		b.wantWaiting(t, 2)
		wantText(t, callTool(t.Context(), s, tools.GetAccess, `{}`), `"got":"{}"`)
		cancel()
		b.wantWaiting(t, 1)
		close(b.release)
		wantText(t, <-kept, `"got"`)
	})
}

func TestPanicInTheSDKIsRecovered(t *testing.T) {
	handler := containPanics(func(context.Context, string, mcp.Request) (mcp.Result, error) { panic(marker) })
	if _, err := handler(t.Context(), "ping", nil); !errors.Is(err, errPanic) {
		t.Fatalf("got %v", err)
	}
}
