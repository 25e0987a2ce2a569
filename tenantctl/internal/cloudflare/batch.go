package cloudflare

import (
	"errors"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// maxBatch is the number of changes that a batch may have on every plan.
const maxBatch = 200

// batch is one transaction, or the reply to it. Cloudflare makes the changes in the order of the fields.
type batch struct {
	Deletes []record `json:"deletes,omitempty"`
	Patches []record `json:"patches,omitempty"`
	Posts   []record `json:"posts,omitempty"`
}

func (b batch) size() int { return len(b.Deletes) + len(b.Patches) + len(b.Posts) }

func merge(batches ...batch) batch {
	var all batch
	for _, b := range batches {
		all.Deletes = append(all.Deletes, b.Deletes...)
		all.Patches = append(all.Patches, b.Patches...)
		all.Posts = append(all.Posts, b.Posts...)
	}
	// Cloudflare takes a DS record only at a name that has NS records.
	isDS := func(r record) bool { return r.Type == "DS" }
	others := slices.DeleteFunc(slices.Clone(all.Posts), isDS)
	all.Posts = slices.Concat(others, slices.DeleteFunc(all.Posts, func(r record) bool { return !isDS(r) }))
	return all
}

// step is changes that are never parted: a whole group, or a piece of one that is larger than a batch.
type step struct {
	batch
	// group is the index of the group, and first names its first set.
	group int
	first setKey
}

// plan returns the steps that the groups from an index on still need. If one of them cannot be made, it returns the steps before
// that one, its index and the reason.
func (c *contents) plan(groups []backend.Group, from int) (steps []step, end int, err error) {
	for end = from; end < len(groups); end++ {
		var sets []step
		var whole batch
		for _, set := range groups[end].Sets {
			name, err := dnsname.Parse(set.Name)
			if err != nil || !name.Within(c.apex) {
				return steps, end, fault.Usage("%q is no name in the zone %s", set.Name, c.apex)
			}
			key := setKey{name, set.Type}
			changes, err := c.changes(key, set)
			if err != nil {
				return steps, end, err
			}
			for _, piece := range split(changes) {
				sets = append(sets, step{piece, end, key})
			}
			whole = merge(whole, changes)
		}
		if len(sets) > 0 && whole.size() <= maxBatch {
			sets = []step{{whole, end, sets[0].first}}
		}
		steps = append(steps, sets...)
	}
	return steps, end, nil
}

// split cuts the changes of a set that no batch can hold, so that it gains records before it loses any.
func split(changes batch) []batch {
	switch {
	case changes.size() == 0:
		return nil
	case changes.size() <= maxBatch:
		return []batch{changes}
	}
	var pieces []batch
	for part := range slices.Chunk(changes.Posts, maxBatch) {
		pieces = append(pieces, batch{Posts: part})
	}
	for part := range slices.Chunk(changes.Patches, maxBatch) {
		pieces = append(pieces, batch{Patches: part})
	}
	for part := range slices.Chunk(changes.Deletes, maxBatch) {
		pieces = append(pieces, batch{Deletes: part})
	}
	return pieces
}

// changes returns what a set still needs. The set may be anywhere on the way from Was to Now, since an earlier try may have been
// applied. A record that stays is at most patched, so it keeps its ID, comment and tags.
func (c *contents) changes(key setKey, set backend.Set) (batch, error) {
	if what := c.foreign[key]; what != "" {
		return batch{}, fault.Refused("%w: %s is %s, and is left alone", backend.ErrChanged, key, what)
	}
	was, errWas := wireData(set.Was)
	now, errNow := wireData(set.Now)
	if err := errors.Join(errWas, errNow); err != nil {
		return batch{}, cannotStore(key, err)
	}
	var changes batch
	var present []string
	for _, r := range c.sets[key] {
		present = append(present, r.data)
		stays := key.has(now, r.data)
		switch {
		case !stays && !key.has(was, r.data):
			return batch{}, fault.Refused("%w: %s has gained a record since it was read", backend.ErrChanged, key)
		case !stays:
			changes.Deletes = append(changes.Deletes, record{ID: r.ID})
		case r.seconds() != set.Now[0].Header().Ttl:
			changes.Patches = append(changes.Patches, record{ID: r.ID, Name: r.Name, Type: r.Type, TTL: set.Now[0].Header().Ttl})
		}
	}
	for _, data := range now {
		switch {
		case key.has(present, data):
			continue
		case key.has(was, data):
			return batch{}, fault.Refused("%w: %s has lost a record since it was read", backend.ErrChanged, key)
		case key.rrtype == dns.TypeCNAME && key.name == c.apex:
			return batch{}, cannotStore(key, errors.New("it flattens a CNAME at the apex, so give addresses instead"))
		}
		r, err := encode(key.name.String(), key.rrtype, set.Now[0].Header().Ttl, data)
		if err != nil {
			return batch{}, cannotStore(key, err)
		}
		changes.Posts = append(changes.Posts, r)
	}
	return changes, nil
}

func cannotStore(key setKey, why error) error {
	return fault.Usage("Cloudflare cannot store %s: %w", key, why)
}
