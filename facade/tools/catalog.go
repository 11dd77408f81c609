// Package tools describes what an agent can call, as data: tools, their arguments, and failures.
package tools

import "reflect"

// Tool is one entry of the catalog.
type Tool struct {
	Name, Title, Description string
	// Route names the one request that a call makes, or is empty for none.
	Route string
	// ReadOnly tools may have their audit record trail; all others are mutations.
	ReadOnly, Destructive, Idempotent bool

	// With sets the rest.

	// Fields are the only arguments that the tool takes, and InputSchema is their JSON Schema.
	Fields      []Field
	InputSchema []byte
	// Reply is the type of its success. Each field carries, in its low tag, the
	// argument for returning it without a release.
	Reply   reflect.Type
	newArgs func() Args
}

// With gives the tool its types of arguments and reply.
func (t Tool) With(newArgs func() Args, reply reflect.Type) Tool {
	t.newArgs, t.Reply, t.Fields = newArgs, reply, append(newArgs().Fields(), nodeField(new(string)))
	t.InputSchema = []byte("{" + ObjectSchema(t.Fields) + "}")
	return t
}

// The names of the gate's own tools.
const (
	GetAccess    = "get_access"
	ListActivity = "list_activity"
	ReadArtifact = "read_artifact"
)

// Catalog is every tool. It is the same for every agent, policy and server (S-4).
type Catalog struct {
	// Instructions tells a model how the tools fit together.
	Instructions string
	Tools        []Tool
}

// Find returns the tool with that name, or nil.
func (c Catalog) Find(name string) *Tool {
	for i := range c.Tools {
		if c.Tools[i].Name == name {
			return &c.Tools[i]
		}
	}
	return nil
}
