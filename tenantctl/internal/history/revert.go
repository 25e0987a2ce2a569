package history

import (
	"errors"
	"fmt"
	"slices"

	"github.com/miekg/dns"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
)

// manySets is where one transfer of a zone costs less than a query for each set.
const manySets = 50

// place is a name in a zone.
type place struct{ zone, name dnsname.Name }

// recordSet is the records of one name and type, with what has happened to them since an undo's first change there.
type recordSet struct {
	place
	rrtype uint16
	steps  []*step // oldest first
}

// step is what one update did to one set.
type step struct {
	*entry
	// chosen means that it is to be undone.
	chosen         bool
	removed, added []dns.RR
	// superseded means that the set has a later change which the key may not see.
	superseded bool
}

func (s *recordSet) String() string { return fmt.Sprintf("%s %s", s.name, dns.Type(s.rrtype)) }

// touchedSets returns the sets that the chosen changes touched, and those that later changes have put in their way.
//
// It passes over automatic PTRs, which follow their addresses by themselves. It also passes over expiry: an undo would
// bring back for good what was meant to go, and no one's work is lost by going over it.
func touchedSets(h *History, chosen map[string]bool) []*recordSet {
	var all []*recordSet
	atPlace := map[place][]*recordSet{}
	stepAt := func(e *entry, r api.Record) *step {
		at := place{e.Zone, r.Name}
		if !chosen[e.ID] && atPlace[at] == nil {
			return new(step) // It is of no interest, and is thrown away.
		}
		i := slices.IndexFunc(atPlace[at], func(s *recordSet) bool { return s.rrtype == r.Type })
		if i < 0 {
			i = len(atPlace[at])
			atPlace[at] = append(atPlace[at], &recordSet{place: at, rrtype: r.Type})
			all = append(all, atPlace[at][i])
		}
		return atPlace[at][i].stepOf(e, chosen[e.ID], r.Superseded)
	}
	for _, e := range h.entries {
		if e.automatic || e.ZoneDeleted || e.Cause == api.Expiry {
			continue
		}
		for _, r := range e.Removed {
			s := stepAt(e, r)
			s.removed = append(s.removed, toRR(r))
		}
		for _, r := range e.Added {
			s := stepAt(e, r)
			s.added = append(s.added, toRR(r))
		}
	}

	all = slices.DeleteFunc(all, func(s *recordSet) bool { return !s.hasChosen() && !slices.ContainsFunc(atPlace[s.place], s.blocks) })
	for _, s := range all {
		s.steps = s.steps[max(0, slices.IndexFunc(s.steps, isChosen)):]
	}
	return all
}

func (s *recordSet) stepOf(e *entry, chosen, superseded bool) *step {
	if len(s.steps) == 0 || s.steps[len(s.steps)-1].entry != e {
		s.steps = append(s.steps, &step{entry: e, chosen: chosen, superseded: superseded})
	}
	return s.steps[len(s.steps)-1]
}

func isChosen(s *step) bool { return s.chosen }

func (s *recordSet) hasChosen() bool { return slices.ContainsFunc(s.steps, isChosen) }

// restores reports whether the undo may put records back.
func (s *recordSet) restores() bool {
	return slices.ContainsFunc(s.steps, func(st *step) bool { return st.chosen && len(st.removed) > 0 })
}

// blocks reports whether the set keeps another of its name from coming back, since a CNAME stands alone.
func (s *recordSet) blocks(other *recordSet) bool {
	return (s.rrtype == dns.TypeCNAME) != (other.rrtype == dns.TypeCNAME) && other.restores()
}

// reversal is what takes one set back.
type reversal struct {
	remove, add []dns.RR
	// conflict means that it overwrites a change which is not being undone.
	conflict bool
}

// reverse works out how the set, which has some records now, goes back to what it was.
func (s *recordSet) reverse(now []dns.RR) reversal {
	if added, ok := s.independentAdditions(); ok {
		return difference(now, records.Without(now, added))
	}
	goal := rollBack(now, s.steps)
	if len(goal) > 1 && (s.rrtype == dns.TypeCNAME || s.rrtype == dns.TypeDNAME) {
		goal = goal[len(goal)-1:] // The other target is from a change that the key may not see.
	}
	r := difference(now, goal)

	// Later changes that cancel each other, such as one and its undo, are no conflict.
	end := len(s.steps)
	for end > 0 && !s.steps[end-1].chosen {
		end--
	}
	since := difference(now, rollBack(now, s.steps[end:]))
	inBetween := slices.ContainsFunc(s.steps[:end], func(st *step) bool { return !st.chosen || st.superseded })
	r.conflict = inBetween || len(since.remove)+len(since.add) > 0
	return r
}

// independentAdditions returns the records that the chosen changes added, if that is all they did and nobody has since replaced
// or repeated one. Those can go from among whatever else has joined the set.
func (s *recordSet) independentAdditions() (added []dns.RR, ok bool) {
	if !s.hasChosen() || s.restores() {
		return nil, false
	}
	for _, st := range s.steps {
		if st.chosen {
			added = append(added, st.added...)
			continue
		}
		touchesThem := len(records.Without(added, slices.Concat(st.removed, st.added))) < len(added)
		if touchesThem && len(st.added) > 0 {
			return nil, false
		}
	}
	return added, true
}

// rollBack returns a set as it was before some steps. The records that come back are last.
func rollBack(set []dns.RR, steps []*step) []dns.RR {
	for _, st := range slices.Backward(steps) {
		set = append(records.Without(set, slices.Concat(st.added, st.removed)), st.removed...)
	}
	return set
}

// difference leads from one set to another, whose TTL is that of its last record.
func difference(from, to []dns.RR) reversal {
	r := reversal{remove: records.Without(from, to)}
	if len(to) == 0 {
		return r
	}
	last := to[len(to)-1]
	add := records.Without(to, from)
	if len(add) == 0 && from[0].Header().Ttl != last.Header().Ttl {
		add = []dns.RR{last} // One record gives the whole set its TTL.
	}
	for _, rr := range add {
		rr = dns.Copy(rr)
		rr.Header().Ttl = last.Header().Ttl
		r.add = append(r.add, rr)
	}
	return r
}

func (s *recordSet) describeConflict(byID map[string]*Event) string {
	for _, st := range slices.Backward(s.steps) {
		if !st.chosen {
			return fmt.Sprintf("%s was changed later, by %s", s, byID[st.ID].brief())
		}
	}
	return fmt.Sprintf("%s was changed later, by a change that this key may not see", s)
}

// readAhead has the draft read the sets, so that its update rests on them.
func readAhead(p *records.Publisher, d *records.Draft, sets []*recordSet) error {
	perZone := map[dnsname.Name]int{}
	for _, s := range sets {
		if zone, _ := p.ZoneOf(s.name.String()); zone != s.zone.String() {
			return fault.Refused("cannot undo the change to %s in %s: the name now lies in the zone %s", s, s.zone, zone)
		}
		perZone[s.zone]++
		if perZone[s.zone] == manySets {
			if _, err := d.Load(s.zone.String()); err != nil && !errors.Is(err, records.ErrNoTransfer) {
				return err
			}
		}
		if _, err := d.Get(s.name.String(), s.rrtype); err != nil {
			return err
		}
	}
	return nil
}

// apply removes before it adds, so that a CNAME finds its name empty. A delegation comes before its DS records and its glue.
func apply(d *records.Draft, reversals []reversal) error {
	var remove, delegations, others []dns.RR
	for _, r := range reversals {
		remove = append(remove, r.remove...)
		if len(r.add) > 0 && r.add[0].Header().Rrtype == dns.TypeNS {
			delegations = append(delegations, r.add...)
		} else {
			others = append(others, r.add...)
		}
	}
	if err := d.Remove(remove...); err != nil {
		return err
	}
	return d.Add(slices.Concat(delegations, others)...)
}
