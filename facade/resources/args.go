package resources

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/visible"
)

func resourceID(into *string) tools.Field {
	return tools.Token("resource_id", "From list_resources, or a bundle_id.", into)
}

// list is an optional field for a list of closed objects.
func list[T any](name, doc, rule string, most int, members []tools.Field, into *[]T, valid func(T) bool) tools.Field {
	return tools.Field{
		Name: name, Doc: doc, Rule: fmt.Sprintf("a list of at most %d objects, %s", most, rule), Optional: true,
		Schema: fmt.Sprintf(`"type":"array","maxItems":%d,"items":{%s}`, most, tools.ObjectSchema(members)),
		Set: func(v jsontext.Value) bool {
			return tools.Decode(tools.Unquote(v), into) && len(*into) <= most && !slices.ContainsFunc(*into, func(item T) bool { return !valid(item) })
		},
	}
}

// text describes a string in one of list's objects.
func text(name, doc string, most int) tools.Field {
	return tools.Field{Name: name, Doc: doc, Rule: fmt.Sprintf("a string of at most %d characters", most), Schema: fmt.Sprintf(`"type":"string","maxLength":%d`, most)}
}

type inspectArgs struct {
	ResourceID string    `json:"resource_id"`
	What       view.Kind `json:"what"`
	FileID     string    `json:"file_id,omitzero"`
	Reason     string    `json:"reason,omitzero"`
}

func (a *inspectArgs) Fields() []tools.Field {
	return []tools.Field{
		resourceID(&a.ResourceID),
		tools.Choice("what", "A folder has a listing and files; a unit or a project has a status and logs.", &a.What, view.Listing, view.File, view.Status, view.Logs),
		tools.Optional(tools.Token("file_id", "From a released listing: the file to read or, for a listing, the one folder to list.", &a.FileID)),
		tools.Reason(&a.Reason),
	}
}

// Argument is the value that an agent picked for a command's parameter.
type Argument struct {
	Name  string         `json:"name"`
	Value *tools.Literal `json:"value"`
}

const actionRun = "run"

type startArgs struct {
	ResourceID string     `json:"resource_id"`
	Action     string     `json:"action"`
	Parameters []Argument `json:"parameters,omitempty"`
	RequestID  string     `json:"request_id,omitzero"`
	Reason     string     `json:"reason,omitzero"`
}

func (a *startArgs) Fields() []tools.Field {
	const maxName = 64
	members := []tools.Field{text("name", "A parameter's name.", maxName), text("value", "One of its values, or a number in its range.", tools.MaxLiteral)}
	return []tools.Field{
		resourceID(&a.ResourceID),
		tools.Choice("action", "One of the resource's actions; for a command, run.", &a.Action, actionRun, "start", "stop", "restart", "reload"),
		list("parameters", "A value for each of a command's parameters.", "each with a name and a value", 64, members, &a.Parameters,
			func(p Argument) bool { return tools.IsLine(p.Name, maxName) && p.Value != nil }),
		tools.Optional(tools.Token("request_id", "Your own id for this job. A repeat with it never runs the job again.", &a.RequestID)),
		tools.Reason(&a.Reason),
	}
}

type jobArgs struct {
	JobID       string `json:"job_id"`
	WaitSeconds int    `json:"wait_seconds,omitzero"`
}

func (a *jobArgs) Fields() []tools.Field {
	return []tools.Field{tools.Token("job_id", "From start_job.", &a.JobID), tools.WaitSeconds(&a.WaitSeconds)}
}

// The actions of propose_change.
const (
	actionEdit   = "edit"
	actionCreate = "create"
	actionDelete = "delete"
)

type editArg struct {
	Old string  `json:"old,omitzero"`
	New *string `json:"new"`
}

type changeArgs struct {
	ResourceID string    `json:"resource_id"`
	Action     string    `json:"action"`
	FileID     string    `json:"file_id,omitzero"`
	Name       string    `json:"name,omitzero"`
	Edits      []editArg `json:"edits,omitempty"`
	Reason     string    `json:"reason"`
}

func (a *changeArgs) Fields() []tools.Field {
	const maxText, maxName = 60_000, 255
	members := []tools.Field{
		tools.Optional(text("old", "Text exactly as it was released to you, with enough around it to occur once in the file.", maxText)),
		text("new", "What takes its place.", maxText),
	}
	reason := tools.Reason(&a.Reason)
	reason.Doc, reason.Optional = "Shown to the operator: why the change is needed.", false
	return []tools.Field{
		resourceID(&a.ResourceID),
		tools.Choice("action", "What to do.", &a.Action, actionEdit, actionCreate, actionDelete),
		tools.Optional(tools.Token("file_id", "From a released listing: the file to edit or delete, or the folder to create in. Leave it out to create at the top.", &a.FileID)),
		{
			Name: "name", Doc: "For create: the new file's name.", Rule: "one name of at most 255 bytes, with no slash and no hidden character", Optional: true,
			Schema: fmt.Sprintf(`"type":"string","minLength":1,"maxLength":%d`, maxName),
			Set: func(v jsontext.Value) bool {
				return tools.Decode(v, &a.Name) && len(a.Name) <= maxName && strings.Trim(a.Name, ". ") != "" &&
					!strings.ContainsAny(a.Name, `/\`) && !strings.ContainsFunc(a.Name, visible.Hidden)
			},
		},
		list("edits", "For edit: replacements that do not overlap. For create: one, with the content as new and no old.", "each with old and new", 100, members, &a.Edits,
			func(e editArg) bool { return e.New != nil && max(len([]rune(e.Old)), len([]rune(*e.New))) <= maxText }),
		reason,
	}
}
