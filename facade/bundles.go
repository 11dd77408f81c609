package facade

import (
	"context"
	"fmt"
	"iter"

	"glados-agent/facade/tools"
	"glados-agent/internal/manifest"
)

// listBundles pages through the bundles. The cursor is a bundle's id, and the number of one of its entries.
func (b *Broker) listBundles(_ context.Context, c *call) ([]byte, error) {
	var all []tools.Bundle
	for _, bu := range b.bundles.List() {
		_, uploaded := b.uploaded(c.backend, bu)
		all = append(all, tools.Bundle{
			ID: bu.ID, Name: bu.Name, Revision: bu.Revision, Uploaded: uploaded, SourceChanged: b.bundles.SourceChanged(bu.ID), Parameters: bu.Offers,
		})
	}
	seeking := c.args.Cursor
	if seeking == "" {
		// Nearly always everything fits, and is encoded once.
		if whole := tools.Encode(tools.Bundles{Bundles: all}); len(whole) <= tools.MaxReply {
			return whole, nil
		}
	}
	var reply tools.Bundles
	var page tools.Page
	for place, entry := range bundleEntries(all) {
		if seeking != "" && seeking != place {
			continue
		}
		if seeking = ""; !tools.Add(&page, &reply.Bundles, entry) {
			reply.NextCursor = place
			break
		}
	}
	if seeking != "" {
		return nil, tools.ErrCursor
	}
	return tools.Encode(reply), nil
}

// bundleEntries cuts bundles into entries that each fit a page, and yields them with their cursors.
func bundleEntries(all []tools.Bundle) iter.Seq2[string, tools.Bundle] {
	return func(yield func(string, tools.Bundle) bool) {
		for _, entry := range all {
			entry.Name = clip(entry.Name)
			for i, offers := range splitOffers(entry.Parameters) {
				if entry.Parameters = offers; !yield(fmt.Sprintf("%s.%d.%d", entry.ID, entry.Revision, i), entry) {
					return
				}
			}
		}
	}
}

// clip bounds a name or value that the operator's manifest left unbounded. What an agent can send is never cut.
func clip(s string) string {
	const room = 1200 // bytes of JSON
	return string(tools.CutText([]byte(s[:min(len(s), room+1)]), room, len(s) <= room))
}

// splitOffers groups a bundle's parameters so that each group fits a page,
// spreading a long string list over several. There is always one group.
func splitOffers(offers []manifest.Offer) [][]manifest.Offer {
	const room = 6000 // bytes of JSON
	groups, size := [][]manifest.Offer{nil}, 0
	add := func(o manifest.Offer, more int) *manifest.Offer {
		cost := len(tools.Encode(o)) + len(`,"values":[],`)
		if size += cost; size+more > room {
			groups, size = append(groups, nil), cost
		}
		last := &groups[len(groups)-1]
		*last = append(*last, o)
		return &(*last)[len(*last)-1]
	}
	for _, whole := range offers {
		bare := whole
		bare.Name, bare.Default, bare.Values = clip(bare.Name), clip(bare.Default), nil
		part := add(bare, 0)
		for _, value := range whole.Values {
			value = clip(value)
			cost := len(tools.Encode(value)) + len(",")
			if size+cost > room {
				part = add(bare, cost)
			}
			part.Values, size = append(part.Values, value), size+cost
		}
	}
	return groups
}
