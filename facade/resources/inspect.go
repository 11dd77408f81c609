package resources

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/resources/folder"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/state"
)

// series names the outputs that are compared with each other. It is an artifact's Series.
type series struct {
	resource string
	what     string // a kind of view, or a job's action
	fileID   string
}

func (s series) String() string { return s.resource + "/" + s.what + "/" + s.fileID }

func parseSeries(text string) (s series) {
	s.resource, text, _ = strings.Cut(text, "/")
	s.what, s.fileID, _ = strings.Cut(text, "/")
	return s
}

var (
	errNotFolder  = tools.Fail(tools.InvalidArgument, "only a folder has a listing and files; see list_resources")
	errNotService = tools.Fail(tools.InvalidArgument, "only a unit or a Compose project has a status and logs; see list_resources")
	errNeedsFile  = tools.Fail(tools.InvalidArgument, "give the file_id, from a released listing")
	errExtraFile  = tools.Fail(tools.InvalidArgument, "only a folder takes a file_id; leave it out")
)

// inspector serves inspect_resource.
type inspector struct {
	host    *facade.Host
	catalog *Catalog
	files   *files
}

func (x *inspector) plan(_ context.Context, c *facade.Call, args *inspectArgs) (p facade.Plan[tools.ArtifactRef], err error) {
	r, ok := x.catalog.find(args.ResourceID)
	if !ok {
		return p, errNoResource
	}
	c.IDs.Resource = r.ID
	switch ofFolder := args.What == view.Listing || args.What == view.File; {
	case ofFolder && r.Kind() != policy.Folder:
		return p, errNotFolder
	case !ofFolder && r.service() == nil:
		return p, errNotService
	case !ofFolder && args.FileID != "":
		return p, errExtraFile
	case args.What == view.File && args.FileID == "":
		return p, errNeedsFile
	case args.FileID != "" && !x.files.ids(r).Valid(args.FileID):
		return p, errNoFileID
	}
	a := handoff.Artifact{Reason: args.Reason, Origin: handoff.Origin{
		ID: state.NewID("look"), Kind: args.What, Series: series{r.ID, string(args.What), args.FileID}.String(),
	}}
	if args.What == view.Listing {
		a.Columns = []string{folder.PathColumn}
	}
	// Each request looks anew, unless the agent's last one still waits.
	for held := range x.host.Held() {
		if held.Agent == c.Agent && held.Series == a.Series {
			a.Origin.ID = held.Origin.ID
		}
	}
	p, err = x.host.Hold(c, a)
	p.Begin = func() ([]state.Change, error) {
		_, err := x.catalog.current(r.ID, r.version())
		return nil, err
	}
	return p, err
}

// daemonPatience bounds a look at a unit or a project.
const daemonPatience = 30 * time.Second

// read's error tells the operator why there is nothing to review.
func (x *inspector) read(ctx context.Context, o handoff.Origin) (io.Reader, error) {
	s := parseSeries(o.Series)
	r, _ := x.catalog.find(s.resource)
	if ofFolder := o.Kind == view.Listing || o.Kind == view.File; ofFolder && r.Kind() == policy.Folder {
		return x.readFolder(ctx, r, o.Kind, s.fileID)
	} else if ofFolder || r.service() == nil {
		return nil, errOutdated
	}
	ctx, cancel := context.WithTimeout(ctx, daemonPatience)
	defer cancel()
	look, text := r.service().Status, new(transcript)
	if o.Kind == view.Logs {
		look = r.service().Logs
	}
	if err := look(ctx, text); err != nil {
		return nil, errors.Join(err, text.asError())
	}
	return bytes.NewReader(text.bytes()), nil
}

func (x *inspector) readFolder(ctx context.Context, r Resource, kind view.Kind, id string) (io.Reader, error) {
	if id != "" && !x.files.ids(r).Valid(id) {
		return nil, errOutdated
	}
	f, err := x.files.open(r.scope())
	if err != nil {
		return nil, err
	}
	defer f.Close()
	name, err := x.files.name(ctx, r, f, id)
	if err != nil {
		return nil, err
	}
	if kind == view.Listing {
		contents, err := x.files.walk(ctx, f, name)
		return x.files.ids(r).Listing(contents.Entries), err
	}
	file, err := f.Read(name)
	if err == nil && !file.Exists {
		err = fmt.Errorf("%s no longer exists", name)
	}
	return bytes.NewReader(file.Data), err
}
