package records

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// lookAgainFor bounds the listing that shows what a failed batch has changed, if the service seems to be away.
const lookAgainFor = 10 * time.Second

// batch is all that goes to one zone of a service. The service knows its own limits, and makes requests of it.
type batch struct {
	zone  string
	early bool
	// first has the gains of TXT sets that must be there before the groups begin.
	first, groups []backend.Group
	changes       []change
}

// sendBatches is send for a service.
func (e *edit) sendBatches(ctx context.Context, messages []*message) error {
	for _, b := range batchesOf(messages, e.p.Rules()) {
		if e.dryRun {
			e.record(b.zone, b.changes)
			continue
		}
		made, err := e.p.Service.applyBatch(ctx, b)
		e.record(b.zone, made)
		if err != nil {
			return err
		}
	}
	return nil
}

// batchesOf makes a group of each message.
func batchesOf(messages []*message, rules backend.Rules) []*batch {
	var batches []*batch
	for _, m := range messages {
		i := slices.IndexFunc(batches, func(b *batch) bool { return b.zone == m.zone && b.early == m.early })
		if i < 0 {
			i = len(batches)
			batches = append(batches, &batch{zone: m.zone, early: m.early})
		}
		batches[i].add(m.head, m.content(renewNothing), rules)
	}
	return batches
}

// add takes the changes to a family. Its markers are TXT records: those at the head's companions, or else the head's own.
func (b *batch) add(head string, u update, rules backend.Rules) {
	b.changes = append(b.changes, u.changes...)
	apart := slices.ContainsFunc(u.Sets, func(set backend.Set) bool { return set.Type == dns.TypeTXT && set.Name != head })
	isMarker := func(set backend.Set) bool { return set.Type == dns.TypeTXT && (set.Name != head || !apart) }
	for i, set := range u.Sets {
		if !rules.Atomic && len(u.Sets) > 1 && isMarker(set) {
			u.Sets[i] = b.gainFirst(set)
		}
	}
	slices.SortStableFunc(u.Sets, func(a, b backend.Set) int {
		return cmp.Compare(turnOf(a, isMarker(a)), turnOf(b, isMarker(b)))
	})
	b.groups = append(b.groups, u.Group)
}

// gainFirst splits the change in which one marker takes another's place, and returns its second half. The new one must be there
// before its records are, and the old one until its own are gone, so for a while the set has both.
func (b *batch) gainFirst(set backend.Set) backend.Set {
	gained := without(set.Now, set.Was)
	if len(gained) == 0 || len(set.Remove) == 0 {
		return set
	}
	gained = allWithTTL(gained, set.Was[0].Header().Ttl)
	gain := backend.Set{Name: set.Name, Type: set.Type, Was: set.Was, Now: slices.Concat(set.Was, gained), Add: gained}
	b.first = append(b.first, backend.Group{Sets: []backend.Set{gain}})
	set.Was = gain.Now
	return set
}

// turn is a set's place in its group. In this order each step leaves a valid zone, in which a marker lists all that was made.
type turn int

const (
	makingRoom turn = iota // A CNAME goes before other records come, and a DS before its delegation.
	marking
	changing
	unmarking
	aliasing // A new CNAME needs an empty name.
)

func turnOf(set backend.Set, isMarker bool) turn {
	switch {
	case len(set.Now) == 0 && (set.Type == dns.TypeCNAME || set.Type == dns.TypeDS):
		return makingRoom
	case isMarker && len(set.Remove) == 0:
		return marking
	case isMarker:
		return unmarking
	case set.Type == dns.TypeCNAME && len(set.Was) == 0:
		return aliasing
	}
	return changing
}

// applyBatch returns the changes that were made, also with an error.
func (s *Service) applyBatch(ctx context.Context, b *batch) ([]change, error) {
	known, err := s.listing(ctx, b.zone)
	if err != nil {
		return nil, err
	}
	_, err = s.Apply(ctx, b.zone, b.first)
	if err == nil {
		_, err = s.Apply(ctx, b.zone, b.groups)
	}
	if err == nil {
		return b.changes, nil
	}
	if fault.Is(err, fault.KindUnavailable) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, lookAgainFor)
		defer cancel()
	}
	// known has the groups that are done. Only the service can say what became of the next.
	if !s.Rules().Atomic || errors.Is(err, backend.ErrMaybeApplied) {
		fresh, _ := s.listing(ctx, b.zone) // The first error is the one to report.
		known = cmp.Or(fresh, known)
	}
	return madeIn(groupSets(known.Records), b.changes), err
}

// madeIn returns the changes that a zone shows.
func madeIn(zone sets, changes []change) []change {
	return slices.DeleteFunc(changes, func(c change) bool {
		h := c.rr.Header()
		there := zone.find(h.Name, h.Rrtype)
		i := index(there, c.rr)
		switch c.action {
		case Removed:
			return i >= 0
		case Retimed:
			return i < 0 || there[i].Header().Ttl != h.Ttl
		default:
			return i < 0
		}
	})
}
