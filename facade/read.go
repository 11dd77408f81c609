package facade

import (
	"context"
	"fmt"
	"unicode/utf8"

	"glados-agent/facade/tools"
	"glados-agent/handoff"
)

var errNoArtifact = tools.Fail(tools.NotFound, "you have no artifact with this artifact_id; its download may have failed, or the operator pruned it; request it again")

func (b *Broker) readArtifact(ctx context.Context, c *call) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.wait())
	defer cancel()
	for patient := true; ; {
		changed := b.artifacts.Changed()
		a, ok := b.artifacts.Get(c.args.ArtifactID)
		if err := b.readmitRecipient(c); err != nil {
			return nil, err
		}
		if !ok || a.Agent != c.agent.Name {
			return nil, errNoArtifact
		}
		c.record.ArtifactID, c.record.ExperimentID, c.record.Detail = a.ID, a.ExperimentID, string(a.State)
		if a.State == handoff.Released {
			c.record.Approved = true
			return b.page(a, c.args.Cursor)
		}
		if a.State == handoff.Denied || !patient {
			return tools.Encode(tools.ArtifactPage{ID: a.ID, State: string(a.State), Note: a.Note}), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			patient = false
		}
	}
}

// pageCursor holds a release's index and an offset in it.
const pageCursor = "v%d.%d"

// page reads one page of a released view: with no cursor, the first of the newest.
func (b *Broker) page(a handoff.Artifact, cursor string) ([]byte, error) {
	index, offset := a.LiveBefore(len(a.Releases)), int64(0)
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, pageCursor, &index, &offset); err != nil || cursor != fmt.Sprintf(pageCursor, index, offset) {
			return nil, tools.ErrCursor
		}
	}
	if index < 0 || index >= len(a.Releases) || a.Releases[index].Revoked || offset < 0 || offset > a.Releases[index].Bytes {
		return nil, tools.ErrCursor
	}
	release := a.Releases[index]
	text, err := b.artifacts.ReadAt(release, make([]byte, tools.MaxEntry), offset)
	if err != nil {
		return nil, err
	}
	if len(text) > 0 && !utf8.RuneStart(text[0]) {
		return nil, tools.ErrCursor
	}
	reply := tools.ArtifactPage{ID: a.ID, State: string(a.State), View: release.View}
	if earlier := a.LiveBefore(index); earlier >= 0 && offset == 0 {
		reply.EarlierCursor = fmt.Sprintf(pageCursor, earlier, 0)
	}
	text = tools.CutText(text, tools.MaxEntry-len(tools.Encode(reply)), offset+int64(len(text)) == release.Bytes)
	if next := offset + int64(len(text)); next < release.Bytes {
		reply.NextCursor = fmt.Sprintf(pageCursor, index, next)
	}
	reply.Content = new(string(text))
	return tools.Encode(reply), nil
}
