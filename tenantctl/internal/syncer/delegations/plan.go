package delegations

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// plan leads one parent from what it has to what the engine wants of it.
type plan struct {
	parent
	draft  *records.Draft
	wanted byName
	// stale are our records that are to go.
	stale byName
	// hides has, for a name that is to be delegated, one of the others' records at or below it.
	hides map[string]dns.RR
	// blockedBy has, for a wanted name, a foreign set that is in its way.
	blockedBy          map[string]backend.Foreign
	conflicts, skipped []syncer.Note
}

func newPlan(draft *records.Draft, p parent, listed listing) plan {
	made := plan{parent: p, draft: draft, wanted: maps.Clone(listed.records[p.zone])}
	for _, name := range made.wanted.Names() {
		if listed.unconfirmed[name] {
			made.keepDS(name)
		}
	}
	made.hides = findHidden(p, made.wanted)
	made.blockedBy = findBlocked(p, made.wanted)
	made.stale = made.findStale()
	return made
}

// keepDS wants the DS records that a name has, in place of those that are listed. An OpenBao that was rebuilt or restored
// lists keys that no zone has, until its DNS servers poll it.
func (p *plan) keepDS(name string) {
	listed, ours := syncer.OfType(p.wanted[name], dns.TypeDS), syncer.OfType(p.ours[name], dns.TypeDS)
	isNew := func(rr dns.RR) bool { return find(ours, rr) == nil && find(p.theirs[name], rr) == nil }
	isStale := func(rr dns.RR) bool { return find(listed, rr) == nil }
	if slices.ContainsFunc(listed, isNew) || slices.ContainsFunc(ours, isStale) {
		const reason = "its DS records stay as they are until the DNS servers confirm the pool's keys: `tenantctl doctor` says more"
		p.skipped = append(p.skipped, syncer.Note{Name: name, Reason: reason})
	}
	isDS := func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeDS }
	p.wanted[name] = append(slices.DeleteFunc(slices.Clone(p.wanted[name]), isDS), ours...)
}

// findStale spares what lies below a delegation that cannot be made, since that was to take its place. It also spares the
// last addresses of a name server that such a record, or someone else's, relies on.
func (p *plan) findStale() byName {
	reliedOn := map[string]bool{}
	rely := func(list []dns.RR) {
		for _, rr := range list {
			if ns, ok := rr.(*dns.NS); ok {
				reliedOn[dns.CanonicalName(ns.Ns)] = true
			}
		}
	}
	for _, list := range p.theirs {
		rely(list)
	}
	spared := map[string]bool{}
	for name, list := range p.ours {
		if p.isBelowConflict(name) {
			spared[name] = true
			rely(list)
		}
	}
	stale := byName{}
	for name, list := range p.ours {
		isNeededGlue := reliedOn[name] && len(addresses(p.wanted[name])) == 0 && len(addresses(list)) == len(list)
		if spared[name] || isNeededGlue {
			continue
		}
		for _, rr := range list {
			if find(p.wanted[name], rr) == nil {
				stale[name] = append(stale[name], rr)
			}
		}
	}
	return stale
}

func (p *plan) isBelowConflict(name string) bool {
	return slices.ContainsFunc(dns.Split(name)[1:], func(start int) bool {
		return delegates(p.wanted[name[start:]]) && p.conflictAt(name[start:]) != ""
	})
}

func findHidden(p parent, wanted byName) map[string]dns.RR {
	hides := map[string]dns.RR{}
	for _, name := range p.theirs.Names() {
		for _, rr := range p.theirs[name] {
			if find(wanted[name], rr) != nil {
				continue // It is glue, which belongs there.
			}
			for _, start := range dns.Split(name) {
				if above := name[start:]; delegates(wanted[above]) {
					hides[above] = rr
				}
			}
		}
	}
	return hides
}

// findBlocked finds the foreign sets that a new delegation would hide, or that stand where a wanted record would.
func findBlocked(p parent, wanted byName) map[string]backend.Foreign {
	blockedBy := map[string]backend.Foreign{}
	for _, set := range p.foreign {
		here := wanted[set.Name]
		isAlias := set.Type == dns.TypeCNAME || len(syncer.OfType(here, dns.TypeCNAME)) > 0
		if len(here) > 0 && (isAlias || len(syncer.OfType(here, set.Type)) > 0) {
			blockedBy[set.Name] = set
		}
		for _, start := range dns.Split(set.Name) {
			above := set.Name[start:]
			if delegates(wanted[above]) && !delegates(p.ours[above]) && !delegates(p.theirs[above]) {
				blockedBy[above] = set
			}
		}
	}
	return blockedBy
}

// losses is what a plan would remove.
type losses struct {
	records int
	// zones counts the delegations that would go whole, of all that are ours.
	zones, of int
}

func (p *plan) losses() losses {
	var lost losses
	for name, list := range p.ours {
		lost.records += len(p.stale[name])
		if delegates(list) {
			lost.of++
		}
		if delegates(p.stale[name]) && !delegates(p.wanted[name]) {
			lost.zones++
		}
	}
	return lost
}

// carryOut writes the plan to its draft. What goes makes way for what comes, and glue needs its NS records to be there.
func (p *plan) carryOut(mayRemove bool) error {
	if !mayRemove {
		p.stale = nil
	}
	var cuts, others []string
	for _, name := range p.wanted.Names() {
		if delegates(p.wanted[name]) {
			cuts = append(cuts, name)
		} else {
			others = append(others, name)
		}
	}
	// Where any write can be the last, a name server gets its address before an NS record names it, and loses it afterwards.
	if !p.rules.Atomic {
		for _, name := range slices.Concat(others, cuts) {
			if err := p.draft.Queue(name); err != nil {
				return err
			}
		}
	}
	for _, name := range p.markers.Names() {
		if err := p.remove(name); err != nil {
			return err
		}
	}
	for _, name := range slices.Concat(cuts, others) {
		err := p.add(name)
		if conflict, ok := errors.AsType[*records.ConflictError](err); ok {
			p.conflicts = append(p.conflicts, syncer.Note{Name: name, Reason: conflict.Error()})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// remove takes away a name's stale records, and each marker whose record is gone, whoever removed it.
func (p *plan) remove(name string) error {
	if err := p.draft.Tie(markerName(p.zone, name), name); err != nil {
		return err
	}
	if err := p.draft.Remove(p.stale[name]...); err != nil {
		return err
	}
	for _, txt := range p.markers[name] {
		m, _ := markerIn(p.zone, txt)
		stays := func(rr dns.RR) bool { return contentOf(rr) == m.content && find(p.stale[name], rr) == nil }
		if slices.ContainsFunc(p.ours[name], stays) {
			continue
		}
		if err := p.draft.Remove(txt); err != nil {
			return err
		}
	}
	return nil
}

// add gives a name the wanted records that it lacks.
func (p *plan) add(name string) error {
	if len(markerName(p.zone, name)) > maxNameLength {
		p.skipped = append(p.skipped, syncer.Note{Name: name, Reason: "the name leaves no room for a marker's: add its records by hand"})
		return nil
	}
	if reason := p.conflictAt(name); reason != "" {
		p.conflicts = append(p.conflicts, syncer.Note{Name: name, Reason: reason})
		return nil
	}
	if err := p.draft.Tie(markerName(p.zone, name), name); err != nil {
		return err
	}
	if _, err := p.draft.InUse(name); err != nil { // A name that is free must still be so when the update applies.
		return err
	}
	// The parent knows better than the pool which of the addresses is this name server's.
	hasOwnGlue := len(p.ours[name]) == 0 && len(addresses(p.theirs[name])) > 0
	for _, rr := range p.wanted[name] {
		if hasOwnGlue && len(addresses([]dns.RR{rr})) > 0 {
			continue
		}
		if rrtype := rr.Header().Rrtype; p.rules.Types != nil && !slices.Contains(p.rules.Types, rrtype) {
			p.skipUnstorable(name, rrtype)
			continue
		}
		if err := p.addRecord(rr); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) skipUnstorable(name string, rrtype uint16) {
	note := syncer.Note{Name: name, Reason: fmt.Sprintf("the service cannot store its %s records", dns.Type(rrtype))}
	if !slices.Contains(p.skipped, note) {
		p.skipped = append(p.skipped, note)
	}
}

// maxNameLength counts the final dot (RFC 1035 §2.3.4).
const maxNameLength = 254

// addRecord leaves alone a record that someone else has made already, and the TTL that one of theirs would share.
func (p *plan) addRecord(rr dns.RR) error {
	h := rr.Header()
	theirs, ours := syncer.OfType(p.theirs[h.Name], h.Rrtype), find(p.ours[h.Name], rr)
	if p.rules.OneTTLPerName {
		theirs = p.theirs[h.Name]
	}
	switch {
	case find(theirs, rr) != nil:
		return nil
	case ours != nil && (len(theirs) > 0 || ours.Header().Ttl == h.Ttl):
		return nil
	case ours != nil:
		return p.draft.Add(rr)
	case len(theirs) > 0:
		rr = dns.Copy(rr)
		rr.Header().Ttl = theirs[0].Header().Ttl
	}
	if err := p.draft.Add(rr); err != nil {
		return err
	}
	return p.draft.Add(p.markerFor(rr).record(p.zone))
}

// conflictAt says why a name is someone else's, or returns "".
func (p *plan) conflictAt(name string) string {
	wanted, ours, theirs := p.wanted[name], p.ours[name], p.theirs[name]
	if set, blocked := p.blockedBy[name]; blocked {
		return fmt.Sprintf("%s, and is in the way: move or remove it at the service", set)
	}
	isNewCut := !delegates(ours) && !delegates(theirs)
	if hidden := p.hides[name]; hidden != nil && isNewCut {
		return fmt.Sprintf("a delegation would hide the parent's %s: move the records at and below the name into the zone, "+
			"and remove them from the parent", records.RecordOf(hidden))
	}
	if len(ours) > 0 {
		return ""
	}
	if owner := p.otherOwners[name]; owner != "" {
		return fmt.Sprintf("the reconciler %s has this name: if it is this one under an earlier ID, give --owner %[1]s", owner)
	}
	isWanted := func(rr dns.RR) bool { return find(wanted, rr) != nil }
	if own := addresses(theirs); len(own) > 0 && len(addresses(wanted)) > 0 && !slices.ContainsFunc(own, isWanted) {
		return fmt.Sprintf("the parent has %s, and none of the pool's addresses: correct it, or give --no-glue", records.RecordOf(own[0]))
	}
	for _, rr := range theirs {
		rrtype := rr.Header().Rrtype
		if rrtype != dns.TypeA && rrtype != dns.TypeAAAA && len(syncer.OfType(wanted, rrtype)) > 0 && !isWanted(rr) {
			return fmt.Sprintf("the parent has %s, which no reconciler made: remove it there", records.RecordOf(rr))
		}
	}
	return ""
}
