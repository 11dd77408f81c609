package resources

import (
	"errors"
	"io"
	"io/fs"

	"glados-agent/facade"
	"glados-agent/facade/resources/folder"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/state"
)

// write is what a change did to a file.
type write struct {
	Folder string      `json:"folder"`
	Zip    string      `json:"zip,omitzero"` // in Folder, if Name is its member
	Name   string      `json:"name"`
	Before string      `json:"before"` // a folder.File's Digest
	After  string      `json:"after"`
	Mode   fs.FileMode `json:"mode"`
	Copy   string      `json:"copy"` // the sealed content from before
	// Unsettled is set while the file is being written or restored. The file then tells whether that happened.
	Unsettled bool `json:"unsettled,omitzero"`
}

func (w write) scope() bundle.Scope { return bundle.Scope{Folder: w.Folder, Zip: w.Zip} }

// Path is the file's.
func (w write) Path() string { return w.scope().Path(w.Name) }

// writer writes and restores files, so that a crash at any point leaves the row and the file in agreement.
type writer struct {
	host   *facade.Host
	files  *files
	rows   *state.Table[Change]
	copies *state.Blobs
}

func (x *writer) open() (err error) {
	if x.copies, err = state.OpenBlobs(x.host.Home.Sealed(), "undo", x.host.Vault); err != nil || x.host.Damaged() {
		return err
	}
	needed := map[string]bool{}
	for c := range x.rows.All() {
		needed[c.Write.Copy] = c.State == Written || c.Write.Unsettled
	}
	return x.copies.RemoveOrphans(func(id string) bool { return needed[id] })
}

// write takes a pending change to Written, or a written one to Undone.
func (x *writer) write(c Change, d draft) error {
	if c.State == Pending {
		c.Write = write{Folder: d.scope.Folder, Name: d.name, Before: d.before.Digest(), After: d.after.Digest(), Mode: d.before.Mode, Copy: state.NewID("undo")}
		if d.scope.InZip(d.name) {
			c.Write.Zip = d.scope.Zip
		}
		if err := x.copies.Write(c.Write.Copy, func(w io.Writer) error {
			_, err := w.Write(d.before.Data)
			return err
		}); err != nil {
			return err
		}
	}
	f, err := x.files.open(d.scope)
	if err != nil {
		return err
	}
	defer f.Close()
	c.Write.Unsettled = true
	if err := x.host.DB.Commit(x.rows.Put(c.ID, c)); err != nil {
		return err
	}
	if err := f.Swap(d.name, d.before.Digest(), d.after); err != nil {
		return errors.Join(err, x.settle(c))
	}
	return x.record(c, true)
}

// settle asks the file whether an unsettled write happened.
func (x *writer) settle(c Change) error {
	target := c.Write.After
	if c.State == Written {
		target = c.Write.Before
	}
	now, err := x.read(c.Write)
	return x.record(c, err == nil && now.Digest() == target)
}

func (x *writer) record(c Change, happened bool) error {
	if c.Write.Unsettled = false; happened {
		c.State, c.At, c.Edits = map[ChangeState]ChangeState{Pending: Written, Written: Undone}[c.State], x.host.Now(), nil
	}
	return x.host.DB.Commit(x.rows.Put(c.ID, c))
}

func (x *writer) read(w write) (folder.File, error) {
	f, err := x.files.open(w.scope())
	if err != nil {
		return folder.File{}, err
	}
	defer f.Close()
	return f.Read(w.Name)
}

// reverse is the draft that undoes a written change.
func (x *writer) reverse(w write) (d draft, err error) {
	d = draft{scope: w.scope(), name: w.Name, after: folder.File{Exists: w.Before != "", Mode: w.Mode}}
	if d.before, err = x.read(w); err != nil {
		return d, err
	} else if d.before.Digest() != w.After {
		return d, errors.New(w.Name + " has changed since, and undoing would lose that; undo any later change first")
	} else if d.before.Exists {
		d.after.Mode = d.before.Mode
	}
	blob, err := x.copies.Open(w.Copy)
	if err != nil {
		return d, err
	}
	defer blob.Close()
	d.after.Data, err = io.ReadAll(blob)
	return d, err
}
