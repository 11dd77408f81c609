package tools

import (
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

const nodeArgument = "node"

var nodeName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,32}$`)

// IsNodeName reports whether the argument node can hold name.
func IsNodeName(name string) bool { return nodeName.MatchString(name) }

// nodeField is the last argument of every tool.
func nodeField(into *string) Field {
	return Field{
		Name: nodeArgument, Doc: "Another machine to call. Leave it out for this one.", Rule: "one of the nodes that get_access lists",
		Schema: `"type":"string","maxLength":32`, Optional: true,
		Set: func(v jsontext.Value) bool { return Decode(v, into) && IsNodeName(*into) },
	}
}

// Routed is what Parse makes of arguments that name a node.
type Routed struct {
	Args
	Node string
	// Arguments are the others, with their values as they were sent.
	Arguments []byte
}

// Standing is what a node tells another machine's broker, for its operator alone.
type Standing struct {
	Paired  bool `json:"paired"`
	Revoked bool `json:"revoked"`
	Waiting int  `json:"waiting"`
}
