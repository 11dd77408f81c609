package sweeps

import (
	"context"
	"fmt"
	"iter"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/internal/experiment"
)

// page serves list_bundles. The cursor is a bundle's id, and the number of one of its entries.
func (b *Bundles) page(_ context.Context, _ *facade.Call, args *tools.PageArgs) (reply BundleList, err error) {
	var all []BundleEntry
	for _, bu := range b.List() {
		entry := BundleEntry{ID: bu.ID, Name: bu.Name, Revision: bu.Revision, Uploaded: bu.Uploaded, SourceChanged: bu.SourceChanged, Parameters: bu.Offers}
		if s := bu.Search; s != nil {
			entry.Description, entry.Method, entry.Metric, entry.Goal, entry.Trials = clip(bu.Description), s.Method, clip(s.Metric), s.Goal, s.Trials
		}
		all = append(all, entry)
	}
	seeking := args.Cursor
	if whole := (BundleList{Bundles: all}); seeking == "" && len(tools.Encode(whole)) <= tools.MaxReply {
		return whole, nil
	}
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
		return reply, tools.ErrCursor
	}
	return reply, nil
}

// bundleEntries cuts bundles into entries that each fit a page, and yields them with their cursors.
func bundleEntries(all []BundleEntry) iter.Seq2[string, BundleEntry] {
	return func(yield func(string, BundleEntry) bool) {
		for _, entry := range all {
			entry.Name = clip(entry.Name)
			for i, offers := range splitOffers(entry.Parameters) {
				if entry.Parameters = offers; !yield(fmt.Sprintf("%s.%d.%d", entry.ID, entry.Revision, i), entry) {
					return
				}
				entry.Description = ""
			}
		}
	}
}

// clip bounds a name or value that the operator's manifest left unbounded. What an agent can send is never cut.
func clip(s string) string {
	const limit = 1200 // bytes of JSON
	return string(tools.CutText([]byte(s[:min(len(s), limit+1)]), limit, len(s) <= limit))
}

// splitOffers groups a bundle's parameters so that each group fits a page,
// spreading a long string list over several. There is always one group.
func splitOffers(offers []experiment.Offer) [][]experiment.Offer {
	const limit = 6000 // bytes of JSON
	groups, size := [][]experiment.Offer{nil}, 0
	add := func(o experiment.Offer, more int) *experiment.Offer {
		cost := len(tools.Encode(o)) + len(`,"values":[],`)
		if size += cost; size+more > limit {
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
			if size+cost > limit {
				part = add(bare, cost)
			}
			part.Values, size = append(part.Values, value), size+cost
		}
	}
	return groups
}
