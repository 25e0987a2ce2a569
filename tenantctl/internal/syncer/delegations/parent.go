package delegations

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// parent is a zone's records, sorted by who made them.
type parent struct {
	zone, owner string
	// ours are the records that a marker of the owner lists. theirs are all the others, but for those of signing.
	ours, theirs byName
	// markers has the owner's markers, by the name that they are about. otherOwners has anyone else who has one for a name.
	markers     byName
	otherOwners map[string]string
	// foreign and rules are a service's: the sets that are not plain records, and what it can store.
	foreign []backend.Foreign
	rules   backend.Rules
}

// readParent takes a transfer, with its names in lower case.
func readParent(zone, owner string, all []dns.RR) parent {
	p := parent{zone: zone, owner: owner, ours: byName{}, theirs: byName{}, markers: byName{}, otherOwners: map[string]string{}}
	made := map[marker]bool{}
	for _, rr := range all {
		if m, ok := markerIn(zone, rr); ok && m.owner == owner {
			made[m] = true
			p.markers[m.name] = append(p.markers[m.name], rr)
		} else if ok {
			p.otherOwners[m.name] = m.owner
		}
	}
	for _, rr := range all {
		switch h := rr.Header(); {
		case zonefile.Signing(h.Rrtype):
		case p.markers[h.Name] != nil && made[p.markerFor(rr)]:
			p.ours[h.Name] = append(p.ours[h.Name], rr)
		default:
			p.theirs[h.Name] = append(p.theirs[h.Name], rr)
		}
	}
	return p
}

func (p parent) markerFor(rr dns.RR) marker { return marker{rr.Header().Name, p.owner, contentOf(rr)} }

// find returns the record of a list that is rr but for its TTL, or nil.
func find(list []dns.RR, rr dns.RR) dns.RR {
	i := slices.IndexFunc(list, func(other dns.RR) bool { return contentOf(other) == contentOf(rr) })
	if i < 0 {
		return nil
	}
	return list[i]
}

func addresses(list []dns.RR) []dns.RR { return syncer.OfType(list, dns.TypeA, dns.TypeAAAA) }

func delegates(list []dns.RR) bool { return len(syncer.OfType(list, dns.TypeNS)) > 0 }
