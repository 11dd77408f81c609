package bundle

import (
	"fmt"
	"os"
	"slices"
	"time"

	"glados-agent/internal/experiment"
)

// Access is what the operator lets a bundle's trials reach on this machine.
type Access struct {
	Network bool     `json:"network,omitzero"`
	Data    []string `json:"data,omitempty"` // folders
}

// Resolve checks that each data folder exists, and names it by its real path, which is what the operator confirms.
func (a Access) Resolve() (Access, error) {
	resolved := Access{Network: a.Network}
	for _, name := range a.Data {
		folder, err := resolve(name)
		if err != nil {
			return Access{}, fmt.Errorf("the data folder %s: %w", name, err)
		}
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			return Access{}, fmt.Errorf("the data folder %s is not a folder", name)
		}
		resolved.Data = append(resolved.Data, folder)
	}
	slices.Sort(resolved.Data)
	resolved.Data = slices.Compact(resolved.Data)
	return resolved, nil
}

// Bundle is one revision of a staged experiment. Its slices are shared: treat them as read-only.
type Bundle struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Revision int    `json:"revision"`
	Source   string `json:"source"` // absolute
	Digest   string `json:"digest"` // hex SHA-256 of the zip
	Size     int64  `json:"size"`   // of the zip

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
	return b.Digest == other.Digest && b.Fingerprint == other.Fingerprint &&
		b.Access.Network == other.Access.Network && slices.Equal(b.Access.Data, other.Access.Data)
}
