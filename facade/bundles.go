package facade

import (
	"context"
	"errors"
	"strconv"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/glados"
	"glados-agent/internal/manifest"
)

// upload says that a server holds a bundle's zip for the user.
type upload struct {
	FileID string `json:"file_id"`
}

func uploadKey(be *backend, bu bundle.Bundle) string { return be.scope + "/" + bu.Digest }

func (b *Broker) uploaded(be *backend, bu bundle.Bundle) (upload, bool) {
	return b.uploads.Get(uploadKey(be, bu))
}

func (b *Broker) listBundles(_ context.Context, c *call) ([]byte, error) {
	var entries []tools.Bundle
	for _, bu := range b.bundles.List() {
		_, uploaded := b.uploaded(c.backend, bu)
		for _, offers := range splitOffers(bu.Offers) {
			entries = append(entries, tools.Bundle{
				ID: bu.ID, Name: clip(bu.Name), Revision: bu.Revision, Uploaded: uploaded,
				SourceChanged: b.bundles.SourceChanged(bu.ID), Parameters: offers,
			})
		}
	}
	start, err := strconv.Atoi(c.args.Cursor)
	if c.args.Cursor != "" && (err != nil || start < 0 || start > len(entries)) {
		return nil, tools.ErrCursor
	}
	// Nearly always everything fits, and is encoded once.
	if whole := tools.Encode(tools.Bundles{Bundles: entries[start:]}); len(whole) <= tools.MaxReply {
		return whole, nil
	}
	var reply tools.Bundles
	var page tools.Page
	for i := start; i < len(entries) && reply.NextCursor == ""; i++ {
		if !tools.Add(&page, &reply.Bundles, entries[i]) {
			reply.NextCursor = strconv.Itoa(i)
		}
	}
	return tools.Encode(reply), nil
}

// clip bounds a name or value that the operator's manifest left unbounded.
func clip(s string) string {
	const room = 600
	return string(tools.CutText([]byte(s[:min(len(s), room+1)]), room, len(s) <= room))
}

// splitOffers groups a bundle's parameters so that each group fits a page,
// spreading a long string list over several. There is always one group.
func splitOffers(offers []manifest.Offer) [][]manifest.Offer {
	const room, overhead = 3000, 48 // bytes of text, which JSON's escapes may double; of one offer's keys
	groups, size := [][]manifest.Offer{nil}, 0
	add := func(o manifest.Offer) *manifest.Offer {
		cost := overhead + len(o.Name) + len(o.Min) + len(o.Max) + len(o.Step) + len(o.Default)
		if size += cost; size > room {
			groups, size = append(groups, nil), cost
		}
		last := &groups[len(groups)-1]
		*last = append(*last, o)
		return &(*last)[len(*last)-1]
	}
	for _, whole := range offers {
		bare := whole
		bare.Name, bare.Default, bare.Values = clip(bare.Name), clip(bare.Default), nil
		part := add(bare)
		for _, value := range whole.Values {
			value = clip(value)
			if size+len(value) > room {
				size = room
				part = add(bare)
			}
			part.Values, size = append(part.Values, value), size+len(value)+len(`"",`)
		}
	}
	return groups
}

var errNameTaken = tools.Fail(tools.NotAvailable,
	"the server holds these bytes under another file name, and could run someone else's program for them; ask the operator to change any file and stage it again")

func (b *Broker) planUpload(ctx context.Context, c *call, p *plan) error {
	bu, ok := b.bundles.Get(c.args.BundleID)
	if !ok {
		return errNoBundle
	}
	c.record.BundleID = bu.ID
	reply := tools.Encode(tools.BundleRef{ID: bu.ID})
	// A repeat waits here for a transfer that outlived its call.
	if _, err := p.hold(ctx, c.backend.uploadTurn); err != nil {
		return err
	}
	if _, done := b.uploaded(c.backend, bu); done {
		p.replay = reply
		return nil
	}
	p.needs, p.subject = []policy.Capability{policy.Run}, bu.Digest
	p.check = func() error { return b.checkLogin(ctx, c) }
	p.send = func() ([]byte, error) {
		zip, err := b.bundles.Zip(bu)
		if err != nil {
			return nil, err
		}
		defer zip.Close()
		t := b.beginTransfer(bu.ID, "uploading "+bu.Name, bu.Size)
		defer t.end()
		file, err := c.backend.client.Upload(ctx, bu.FileName(), t.watchAt(zip.SectionReader))
		if errors.Is(err, glados.ErrConflict) {
			return nil, errNameTaken
		}
		if err != nil {
			return nil, err
		}
		return reply, b.db.Commit(b.uploads.Put(uploadKey(c.backend, bu), upload{file.ID}))
	}
	return nil
}

// checkLogin asks stock GLADOS who we are, since with a bad token it would store an upload ownerless.
func (b *Broker) checkLogin(ctx context.Context, c *call) error {
	if !c.backend.stock() {
		return nil
	}
	if err := b.spendServerCall(c.backend, c.agent.Name); err != nil {
		return err
	}
	_, err := c.backend.client.User(ctx)
	return c.backend.heard(err)
}
