package records

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// sets is a list of records, grouped by name and type. It takes a few bytes for each record, where a map would take a hundred.
type sets struct {
	// sorted has the records by name and type, and those of one set in the order of the list.
	sorted []dns.RR
	// spans are the sets, at first in the order in which they begin in the list.
	spans []span
}

// span is the part of sorted that one set takes, and the position of its first record in the list.
type span struct{ start, end, first int32 }

func compareSets(a, b *dns.RR_Header) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Rrtype, b.Rrtype))
}

// groupSets takes records whose names are in lower case.
func groupSets(list []dns.RR) sets {
	positions := make([]int32, len(list))
	for i := range positions {
		positions[i] = int32(i)
	}
	slices.SortFunc(positions, func(a, b int32) int {
		return cmp.Or(compareSets(list[a].Header(), list[b].Header()), cmp.Compare(a, b))
	})
	s := sets{sorted: make([]dns.RR, len(list))}
	for i, position := range positions {
		s.sorted[i] = list[position]
		if i == 0 || compareSets(s.sorted[i-1].Header(), s.sorted[i].Header()) != 0 {
			s.spans = append(s.spans, span{start: int32(i), first: position})
		}
		s.spans[len(s.spans)-1].end = int32(i + 1)
	}
	slices.SortFunc(s.spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	return s
}

// all yields each set, after the position of its first record in the list.
func (s sets) all() iter.Seq2[int, []dns.RR] {
	return func(yield func(int, []dns.RR) bool) {
		for _, at := range s.spans {
			if !yield(int(at.first), s.sorted[at.start:at.end:at.end]) {
				return
			}
		}
	}
}

// order puts the sets of a lower rank first.
func (s sets) order(rank func(*dns.RR_Header) int) {
	slices.SortStableFunc(s.spans, func(a, b span) int {
		return cmp.Compare(rank(s.sorted[a.start].Header()), rank(s.sorted[b.start].Header()))
	})
}

// from returns the records of a name and type, and all that sort after them.
func (s sets) from(name string, rrtype uint16) []dns.RR {
	start, _ := slices.BinarySearchFunc(s.sorted, &dns.RR_Header{Name: name, Rrtype: rrtype}, func(rr dns.RR, h *dns.RR_Header) int {
		return compareSets(rr.Header(), h)
	})
	return s.sorted[start:]
}

// find returns one set, or nothing.
func (s sets) find(name string, rrtype uint16) []dns.RR {
	return leading(s.from(name, rrtype), name, rrtype)
}

// at yields the sets of one name.
func (s sets) at(name string) iter.Seq2[uint16, []dns.RR] {
	return func(yield func(uint16, []dns.RR) bool) {
		for rest := s.from(name, 0); len(rest) > 0 && rest[0].Header().Name == name; {
			rrtype := rest[0].Header().Rrtype
			members := leading(rest, name, rrtype)
			if !yield(rrtype, members) {
				return
			}
			rest = rest[len(members):]
		}
	}
}

// leading returns the records of a name and type that a list begins with.
func leading(rrs []dns.RR, name string, rrtype uint16) []dns.RR {
	size := 0
	for size < len(rrs) && rrs[size].Header().Rrtype == rrtype && rrs[size].Header().Name == name {
		size++
	}
	return rrs[:size:size]
}
