package syncer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// RecordsByName has records by their owners' names, in lower case.
type RecordsByName map[string][]dns.RR

// Names are sorted.
func (b RecordsByName) Names() []string { return slices.Sorted(maps.Keys(b)) }

// Text differs whenever the records do.
func (b RecordsByName) Text() string {
	var text strings.Builder
	for _, name := range b.Names() {
		fmt.Fprintln(&text, b[name])
	}
	return text.String()
}

// OfType returns the records of a list that have one of the types.
func OfType(list []dns.RR, types ...uint16) []dns.RR {
	return slices.DeleteFunc(slices.Clone(list), func(rr dns.RR) bool { return !slices.Contains(types, rr.Header().Rrtype) })
}
