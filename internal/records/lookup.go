package records

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// fewRecords is the size up to which searching a set costs less than indexing it.
const fewRecords = 16

// lookup finds a record among those of one set, in a time that does not grow with the set.
type lookup struct {
	rrs []dns.RR
	// positions has the records by their searchKey. It is nil while there are few.
	positions map[string][]int
}

// lookupOf does not change rrs, and neither does add.
func lookupOf(rrs []dns.RR) lookup { return lookup{rrs: slices.Clip(rrs)} }

// searchKey is the same for records that the DNS takes for one. Names are equal in any case, and text is not.
func searchKey(rr dns.RR) string {
	switch rr := rr.(type) {
	case *dns.A:
		return string(rr.A.To16())
	case *dns.TXT:
		return strings.Join(rr.Txt, "\x00")
	}
	return strings.ToLower(zonefile.Text(rr))
}

// index returns a record's position in rrs, or -1. Its TTL does not matter.
func (l *lookup) index(rr dns.RR) int {
	if len(l.rrs) <= fewRecords {
		return index(l.rrs, rr)
	}
	if l.positions == nil {
		l.positions = make(map[string][]int, len(l.rrs))
		for i := range l.rrs {
			l.note(i)
		}
	}
	for _, i := range l.positions[searchKey(rr)] {
		if dns.IsDuplicate(l.rrs[i], rr) {
			return i
		}
	}
	return -1
}

func (l *lookup) has(rr dns.RR) bool { return l.index(rr) >= 0 }

func (l *lookup) add(rr dns.RR) {
	l.rrs = append(l.rrs, rr)
	if l.positions != nil {
		l.note(len(l.rrs) - 1)
	}
}

func (l *lookup) note(i int) {
	key := searchKey(l.rrs[i])
	l.positions[key] = append(l.positions[key], i)
}

// index is for a single search. Several take a lookup.
func index(set []dns.RR, rr dns.RR) int {
	return slices.IndexFunc(set, func(other dns.RR) bool { return dns.IsDuplicate(other, rr) })
}

// without returns the records of a set that are not among the others.
func without(set, others []dns.RR) []dns.RR {
	gone := lookupOf(others)
	var left []dns.RR
	for _, rr := range set {
		if !gone.has(rr) {
			left = append(left, rr)
		}
	}
	return left
}

func sameRecords(a, b []dns.RR) bool { return len(a) == len(b) && len(without(a, b)) == 0 }

// Without returns the records of a set that are not among the others, whatever their TTLs.
func Without(set, others []dns.RR) []dns.RR { return without(set, others) }
