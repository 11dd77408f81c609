package bundle

import (
	"maps"
	"slices"
	"time"

	"glados-agent/internal/experiment"
)

// Bundle is one revision of a staged experiment. Its slices are shared: treat them as read-only.
type Bundle struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Revision int    `json:"revision"`
	Source   string `json:"source"` // absolute
	Digest   string `json:"digest"` // hex SHA-256 of the zip
	Size     int64  `json:"size"`   // of the zip

	Kind experiment.Kind `json:"kind,omitzero"` // empty, for a manifest, in the first release
	// Description and Search were shown to the operator at staging. Search is nil if they were not.
	Description string             `json:"description,omitzero"`
	Search      *experiment.Search `json:"search,omitzero"`

	Files    []File             `json:"files"`
	LeftOut  []string           `json:"left_out,omitempty"` // each "path (reason)"
	Manifest []byte             `json:"manifest"`           // marshalled, with Executable resolved
	Offers   []experiment.Offer `json:"offers,omitempty"`
	Trials   int64              `json:"trials"`
	Access   Access             `json:"access"`
	Warnings []string           `json:"warnings,omitempty"` // about the manifest, on any back end
	Notes    []string           `json:"notes,omitempty"`    // for stock GLADOS only
	Staged   time.Time          `json:"staged"`

	Blob        string `json:"blob"`        // the id of the sealed zip
	Fingerprint string `json:"fingerprint"` // of the source when it was frozen
}

// FileName is the name to upload the zip under. Stock GLADOS runs the newest
// upload of a name, whoever sent it, so the name must stand for the content.
func (b Bundle) FileName() string { return b.Digest + ".zip" }

// sameAs reports whether an agent, or a trial, could not tell the two apart.
func (b Bundle) sameAs(other Bundle) bool {
	x, y := b.Access, other.Access
	return b.Digest == other.Digest && b.Fingerprint == other.Fingerprint && b.Description == other.Description &&
		x.Network == y.Network && slices.Equal(x.Data, y.Data) && slices.Equal(x.Asked, y.Asked) &&
		x.Python == y.Python && slices.Equal(x.Imports, y.Imports) && maps.Equal(x.EnvVars, y.EnvVars)
}
