package mirror

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// target is a hosted zone's records, sorted by who made them.
type target struct {
	// hosted is the zone at the back end. zone is the source, which is that zone or lies in it.
	hosted, zone, owner string
	// ours are the records that a marker of the owner lists, and markers are the owner's by the name that they are about.
	ours, markers syncer.RecordsByName
	// others has all the other sets, by name.
	others map[string][]otherSet
	// otherOwners has the owner of each set for which another mirror has a marker.
	otherOwners map[setName]string
	// below has, for each name, one of the others' sets that lie below it.
	below map[string]otherSet
	// exists has the names that have records, or names below them (RFC 4592 §2.2.2).
	exists map[string]bool
}

type setName struct{ name, typeName string }

// otherSet stands for a record that is someone else's, or for a foreign set.
type otherSet struct {
	name   string
	rrtype uint16
	ttl    uint32
	// foreign says what a foreign set is. It is empty for a plain record.
	foreign string
}

func (o otherSet) String() string {
	if o.foreign != "" {
		return fmt.Sprintf("a set at %s that is %s", o.name, o.foreign)
	}
	return fmt.Sprintf("%s records at %s that this mirror did not make", dns.Type(o.rrtype), o.name)
}

// readTarget takes a whole listing, with its names in lower case.
func readTarget(hosted, zone, owner string, all []dns.RR, foreign []backend.Foreign) target {
	t := target{
		hosted: hosted, zone: zone, owner: owner, ours: syncer.RecordsByName{}, markers: syncer.RecordsByName{},
		others: map[string][]otherSet{}, otherOwners: map[setName]string{}, below: map[string]otherSet{}, exists: map[string]bool{},
	}
	made := map[marker]bool{}
	var unmarked []dns.RR
	for _, rr := range all {
		t.noteName(rr.Header().Name)
		m, isMarker := markerIn(zone, rr)
		switch {
		case !isMarker:
			unmarked = append(unmarked, rr)
		case m.owner == owner:
			made[m] = true
			t.markers[m.name] = append(t.markers[m.name], rr)
		default:
			t.otherOwners[setName{m.name, m.typeName}] = m.owner
		}
	}
	for _, rr := range unmarked {
		h := rr.Header()
		if t.markers[h.Name] != nil && made[markerFor(owner, rr)] {
			t.ours[h.Name] = append(t.ours[h.Name], rr)
		} else {
			t.noteOther(otherSet{name: h.Name, rrtype: h.Rrtype, ttl: h.Ttl})
		}
	}
	for _, set := range foreign {
		t.noteName(set.Name)
		t.noteOther(otherSet{name: set.Name, rrtype: set.Type, foreign: set.What})
	}
	return t
}

func (t target) noteName(name string) {
	for _, above := range ancestors(name) {
		t.exists[above] = true
	}
}

func (t target) noteOther(set otherSet) {
	t.others[set.name] = append(t.others[set.name], set)
	for _, above := range ancestors(set.name) {
		if _, noted := t.below[above]; !noted && above != set.name {
			t.below[above] = set
		}
	}
}

// other returns one of the others' sets at a name, of one of the types or, with none given, of any.
func (t target) other(name string, types ...uint16) (otherSet, bool) {
	for _, set := range t.others[name] {
		if len(types) == 0 || slices.Contains(types, set.rrtype) {
			return set, true
		}
	}
	return otherSet{}, false
}

// hidingAll returns a delegation or a DNAME that keeps queries from the markers, and most likely from the whole mirror.
func (t target) hidingAll() (otherSet, bool) {
	for _, above := range ancestors(markerLabel + "." + t.zone) {
		if set, found := t.other(above, dns.TypeDNAME); found {
			return set, true
		}
		if set, found := t.other(above, dns.TypeNS); found && above != t.hosted {
			return set, true
		}
	}
	return otherSet{}, false
}

// conflictAt says why the mirror may not write a set, or returns "".
func (t target) conflictAt(name string, rrtype uint16) string {
	if owner := t.otherOwners[setName{name, dns.Type(rrtype).String()}]; owner != "" {
		return fmt.Sprintf("the mirror %s has it: if that is this one under an earlier ID, give --owner %[1]s", owner)
	}
	if set, found := t.other(name, rrtype); found {
		return fmt.Sprintf("the target has %s", set)
	}
	if has(t.ours[name], rrtype) {
		return "" // Whatever else is there came later, and knew of this set.
	}
	if set, found := t.hostAt(name); found {
		return fmt.Sprintf("the name belongs to someone else's host: the target has %s", set)
	}
	if set, found := t.hiddenBy(name, rrtype); found {
		return fmt.Sprintf("it would hide %s", set)
	}
	return ""
}

// hostAt finds the addresses or the alias by which someone else has a whole name, and the names such as _acme-challenge.NAME
// that describe it. An AAAA, HTTPS, MX or TLSA record there would lead that host's clients elsewhere.
func (t target) hostAt(name string) (otherSet, bool) {
	for _, above := range ancestors(name) {
		set, found := t.other(above, dns.TypeA, dns.TypeAAAA, dns.TypeCNAME, dns.TypeHTTPS, dns.TypeSVCB, dns.TypeNone)
		if found || above == t.zone || !strings.HasPrefix(above, "_") {
			return set, found
		}
	}
	return otherSet{}, false
}

// hiddenBy finds someone else's set that would stop answering, in whole or in part, if the mirror made a new one.
func (t target) hiddenBy(name string, rrtype uint16) (otherSet, bool) {
	if set, found := t.other(name); found && rrtype == dns.TypeNS {
		return set, true
	}
	if set, found := t.below[name]; found && (rrtype == dns.TypeNS || rrtype == dns.TypeDNAME) {
		return set, true
	}
	// The wildcard of the closest name that exists answers for a new name until then (RFC 4592 §3.3.1). One above the zone does
	// not count, since the operator has chosen to give the zone's names away.
	for _, above := range ancestors(name) {
		if t.exists[above] && above != name {
			return t.other("*." + above)
		}
		if t.exists[above] || above == t.zone {
			break
		}
	}
	return otherSet{}, false
}
