package resources

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"glados-agent/facade"
	"glados-agent/facade/resources/folder"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/state"
	"glados-agent/internal/tree"
)

var (
	errNoFileID = tools.Fail(tools.NotFound, "this file_id is not of this resource; take one from its listing, once that is released")
	errFileGone = errors.New("no file has its id now: it was removed or renamed, or is left out")
)

// files opens resources' folders, and turns ids into names.
type files struct {
	host     *facade.Host
	names    state.Table[string] // by id; only those that an agent has asked about
	walking  work.KeyedMutex     // by folder, so that many requests cost the memory of one
	memories sync.Map            // by folder, a *folder.Memory
}

// ids differ for each resource and folder, so nothing that was released of one counts for another.
func (s *files) ids(r Resource) folder.IDs {
	return s.host.Vault.Key(fmt.Sprintf("file ids v1 %q %q", r.ID, r.Folder))
}

// open leaves out the home and the passphrase file, wherever they lie.
func (s *files) open(scope bundle.Scope) (*folder.Folder, error) {
	protected, err := s.host.Home.Protected()
	if err != nil {
		return nil, err
	}
	never := append([]string{string(s.host.Home)}, protected.Secrets...)
	for i, path := range never {
		never[i] = tree.Trace(path).Real
	}
	return folder.Open(scope, never...)
}

// recall waits for the folder's turn. Its memory is the caller's until done.
func (s *files) recall(ctx context.Context, f *folder.Folder) (m *folder.Memory, done func(), err error) {
	done, err = s.walking.Lock(ctx, f.Path("."))
	stored, _ := s.memories.LoadOrStore(f.Path("."), new(folder.Memory))
	return stored.(*folder.Memory), done, err
}

func (s *files) walk(ctx context.Context, f *folder.Folder, name string) (folder.Contents, error) {
	m, done, err := s.recall(ctx, f)
	if err != nil {
		return folder.Contents{}, err
	}
	defer done()
	return f.Walk(ctx, name, m)
}

// private lists what a command must not find in a folder.
func (s *files) private(ctx context.Context, path string) ([]string, error) {
	f, err := s.open(bundle.Scope{Folder: path})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	m, done, err := s.recall(ctx, f)
	if err != nil {
		return nil, err
	}
	defer done()
	return f.Private(ctx, m)
}

// prepare walks, in the background, the folders that it has not met, so that no call has to wait for the first search for keys.
func (s *files) prepare(named []Resource) {
	for _, r := range named {
		if r.Folder == "" {
			continue
		}
		if _, met := s.memories.LoadOrStore(r.Folder, new(folder.Memory)); !met {
			s.host.Go(func(ctx context.Context) { _, _ = s.private(ctx, r.Folder) }) // a call will meet the same error
		}
	}
}

func (s *files) close() {
	for _, m := range s.memories.Range {
		m.(*folder.Memory).Close()
	}
}

// name gives "." for no id.
func (s *files) name(ctx context.Context, r Resource, f *folder.Folder, id string) (string, error) {
	if id == "" {
		return ".", nil
	}
	if name, known := s.names.Get(id); known {
		return name, nil
	}
	contents, err := s.walk(ctx, f, ".")
	if err != nil {
		return "", err
	}
	e, found := s.ids(r).Find(contents.Entries, id)
	if !found {
		return "", errFileGone
	}
	return e.Name, s.host.DB.Commit(s.names.Put(id, e.Name))
}

// title names a file of a resource for the operator, as far as its name is known.
func (s *files) title(resource, id string) string {
	if name, known := s.names.Get(id); known {
		return resource + "/" + name
	}
	return resource
}
