package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// plan leads the target from what it has to what is wanted of it.
type plan struct {
	target
	draft  *records.Draft
	wanted syncer.RecordsByName
	// findZone returns the back end's closest zone for a name.
	findZone      func(name string) (string, error)
	oneTTLPerName bool
	// room is how many more records the mirror may have. Those that could not be removed count too, or a tenant could grow past
	// the limit by changes that the back end refuses.
	room int

	// changing has the names that change, in order.
	changing  []string
	conflicts map[string][]syncer.Note
}

// names returns those that the mirror has or wants, in the order in which they change. What shrinks makes room for what
// grows, a delegation goes before the names that it hid, and glue needs its NS records to be there.
func (p *plan) names() []string {
	const shrinks, grows, isGlue = 0, 1, 2
	rank := map[string]int{}
	for name := range p.markers {
		rank[name] = shrinks
	}
	for name, wanted := range p.wanted {
		isCut := func(above string) bool { return above != name && has(p.wanted[above], dns.TypeNS) }
		switch {
		case slices.ContainsFunc(ancestors(name), isCut):
			rank[name] = isGlue
		case len(wanted) > len(p.markers[name]):
			rank[name] = grows
		}
	}
	return slices.SortedFunc(maps.Keys(rank), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(dns.CountLabel(a), dns.CountLabel(b)), cmp.Compare(a, b))
	})
}

// carryOut writes the plan for some names to its draft.
func (p *plan) carryOut(names []string) error {
	p.conflicts = map[string][]syncer.Note{}
	for _, markers := range p.markers {
		p.room -= len(markers)
	}
	for _, name := range names {
		if err := p.change(name); err != nil {
			return err
		}
	}
	return nil
}

// change removes a name's stale records, adds those that meet no conflict, and makes its markers list what is then ours.
func (p *plan) change(name string) error {
	if _, err := p.draft.InUse(name); err != nil { // A name that is free must still be so when the update applies.
		return err
	}
	ours, wanted := p.ours[name], p.wanted[name]
	var stale, now []dns.RR
	for _, rrtype := range typesOf(ours) {
		stale = append(stale, records.Without(syncer.OfType(ours, rrtype), syncer.OfType(wanted, rrtype))...)
	}
	if err := p.draft.Remove(stale...); err != nil {
		return err
	}
	obstacle, err := p.obstacleAt(name)
	if err != nil {
		return err
	}
	retimed := false
	for _, rrtype := range typesOf(wanted) {
		kept := records.Without(syncer.OfType(ours, rrtype), syncer.OfType(stale, rrtype))
		set, err := p.write(name, rrtype, kept, obstacle)
		if err != nil {
			return err
		}
		retimed = retimed || (len(kept) > 0 && kept[0].Header().Ttl != set[0].Header().Ttl)
		now = append(now, set...)
	}
	remarked, err := p.mark(name, now)
	if remarked || retimed || len(now) != len(ours) {
		p.changing = append(p.changing, name)
	}
	return err
}

// obstacleAt says why a name can have no new records of any type, or returns "".
func (p *plan) obstacleAt(name string) (string, error) {
	growth := len(p.wanted[name]) - len(p.markers[name])
	if growth > 0 && growth > p.room {
		return "the mirror is at --max-records until the records that could not be removed are gone", nil
	}
	if len(p.wanted[name]) == 0 || len(p.ours[name]) > 0 {
		return "", nil
	}
	closest, err := p.findZone(name)
	switch {
	case fault.Is(err, fault.KindUsage): // Several zones share a name.
		return err.Error(), nil
	case err != nil:
		return "", err
	case closest != p.hosted:
		return fmt.Sprintf("it lies in the target's zone %s, which this mirror does not write", closest), nil
	}
	return "", nil
}

// write makes a set as it is wanted, and returns those of its records that are then ours. With a conflict, they are the kept ones.
func (p *plan) write(name string, rrtype uint16, kept []dns.RR, obstacle string) ([]dns.RR, error) {
	if reason := cmp.Or(p.conflictAt(name, rrtype), obstacle); reason != "" {
		p.noteConflict(name, fmt.Sprintf("cannot add %s %s: %s", name, dns.Type(rrtype), reason))
		return kept, nil
	}
	// A kept record stays in the target's spelling, which is the one that its marker lists.
	wanted := syncer.OfType(p.wanted[name], rrtype)
	var set []dns.RR
	for _, rr := range slices.Concat(kept, records.Without(wanted, kept)) {
		rr = dns.Copy(rr)
		rr.Header().Ttl = p.ttl(wanted[0])
		set = append(set, rr)
	}
	err := p.draft.Replace(name, rrtype, set)
	if conflict, ok := errors.AsType[*records.ConflictError](err); ok {
		p.noteConflict(name, conflict.Error())
		return kept, nil
	}
	if err != nil {
		return nil, err
	}
	return p.draft.Get(name, rrtype)
}

func (p *plan) noteConflict(name, reason string) {
	p.conflicts[name] = append(p.conflicts[name], syncer.Note{Name: name, Reason: reason})
}

// ttl is a wanted record's own, unless its name can have only one. That is then the others', or else the lowest.
func (p *plan) ttl(rr dns.RR) uint32 {
	name, ttl := rr.Header().Name, rr.Header().Ttl
	if !p.oneTTLPerName {
		return ttl
	}
	for _, set := range p.others[name] {
		if set.foreign == "" {
			return set.ttl
		}
	}
	for _, sibling := range p.wanted[name] {
		ttl = min(ttl, sibling.Header().Ttl)
	}
	return ttl
}

// mark gives a name a marker for each of the records and no other, and reports whether that is a change.
func (p *plan) mark(name string, ours []dns.RR) (bool, error) {
	was := p.markers[name]
	var now []dns.RR
	for _, rr := range ours {
		now = append(now, markerFor(p.owner, rr).record(p.zone))
	}
	if err := p.draft.Detach(name); err != nil {
		return false, err
	}
	for _, rr := range slices.Concat(was, now) {
		if err := p.draft.Tie(rr.Header().Name, name); err != nil {
			return false, err
		}
	}
	stale := records.Without(was, now)
	if err := p.draft.Remove(stale...); err != nil {
		return false, err
	}
	p.room -= len(now) - len(was)
	return len(stale) > 0 || len(now) != len(was), p.draft.Add(now...)
}

func typesOf(list []dns.RR) []uint16 {
	var types []uint16
	for _, rr := range list {
		types = append(types, rr.Header().Rrtype)
	}
	slices.Sort(types)
	return slices.Compact(types)
}
