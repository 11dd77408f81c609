package gateway

import (
	"errors"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The protocol errors. Their texts are fixed, because the SDK's quote the request.
var (
	errNotJSON     = fault(jsonrpc.CodeParseError, "the message is not valid JSON")
	errMalformed   = fault(jsonrpc.CodeInvalidRequest, "the message is not a JSON-RPC 2.0 request with a string or integer id and no key repeated")
	errTooLarge    = fault(jsonrpc.CodeInvalidRequest, "the message is larger than 128 KiB")
	errBatch       = fault(jsonrpc.CodeInvalidRequest, "this batch is not accepted; send one message at a time")
	errIDInUse     = fault(jsonrpc.CodeInvalidRequest, "a request with this id is still in flight")
	errOutOfOrder  = fault(jsonrpc.CodeInvalidRequest, "the request is not valid now; send initialize first, and only once")
	errNoMethod    = fault(jsonrpc.CodeMethodNotFound, "method not found; this server offers only tools")
	errParams      = fault(jsonrpc.CodeInvalidParams, "params or its _meta has a missing or ill-typed field")
	errUnknownTool = fault(jsonrpc.CodeInvalidParams, "unknown tool; call tools/list")
	errPanic       = fault(jsonrpc.CodeInternalError, "the request failed inside glados-agent")
	errHeaders     = fault(mcp.CodeHeaderMismatch, "MCP-Protocol-Version, Mcp-Method or Mcp-Name is missing or disagrees with the body")
)

func fault(code int64, message string) *jsonrpc.Error {
	return &jsonrpc.Error{Code: code, Message: message}
}

// fixedError replaces an error from the SDK with one of ours that has the same code.
func fixedError(err error) *jsonrpc.Error {
	var given *jsonrpc.Error
	switch {
	case !errors.As(err, &given) || given.Code == 0: // how the SDK reports a request out of order
		return errOutOfOrder
	case given.Message == errUnknownTool.Message:
		return errUnknownTool
	case given.Code == mcp.CodeUnsupportedProtocolVersion:
		return unsupportedVersion(given.Data)
	}
	byCode := []*jsonrpc.Error{errNotJSON, errMalformed, errNoMethod, errParams, errHeaders}
	if i := slices.IndexFunc(byCode, func(e *jsonrpc.Error) bool { return e.Code == given.Code }); i >= 0 {
		return byCode[i]
	}
	return errPanic
}

// unsupportedVersion keeps the data that clients need to fall back. The
// requested version stays only if it is a version, and not any other text.
func unsupportedVersion(data []byte) *jsonrpc.Error {
	var versions mcp.UnsupportedProtocolVersionData
	_ = json.Unmarshal(data, &versions) // without data, the code still says what is wrong
	if isVersion, _ := regexp.MatchString(`^v?[0-9.-]{1,16}$`, versions.Requested); !isVersion {
		versions.Requested = "unknown"
	}
	e := fault(mcp.CodeUnsupportedProtocolVersion, "unsupported protocol version")
	e.Data, _ = json.Marshal(versions) // strings that were just decoded always encode
	return e
}

// response is a JSON-RPC response. A nil ID is written as null.
type response struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   *jsonrpc.Error `json:"error,omitzero"`
}

func (r response) encode() []byte {
	r.Version = "2.0"
	data, err := json.Marshal(r)
	if err != nil {
		return response{Error: errPanic}.encode()
	}
	return data
}
