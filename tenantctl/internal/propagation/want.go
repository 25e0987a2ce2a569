package propagation

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
)

// Want is the answer that a name server must give for a full name, in lower case, and a type.
type Want struct {
	Name string
	Type uint16
	// Records are empty for a set that must be gone.
	Records []dns.RR
	// AmongOthers lets the set have further records.
	AmongOthers bool
	// WithTTL has the TTL compared too.
	WithTTL bool
}

// Listed returns the wants with the records that follow from a listing of their zone. It leaves out those whose answers
// come from a foreign set, since the listing does not say what those are.
func Listed(listing backend.Listing, wants []Want) []Want {
	sets := map[setName][]dns.RR{}
	exists := map[string]bool{} // A name also exists if it only has others below it.
	foreign := map[setName]bool{}
	add := func(name string) {
		for _, start := range dns.Split(name) {
			exists[name[start:]] = true
		}
	}
	for _, rr := range listing.Records {
		set := setName{rr.Header().Name, rr.Header().Rrtype}
		sets[set] = append(sets[set], rr)
		add(set.name)
	}
	for _, set := range listing.Foreign {
		foreign[setName{set.Name, set.Type}] = true
		add(set.Name)
	}
	var listed []Want
	for _, want := range wants {
		source := sourceOf(want.Name, exists)
		want.Records = sets[setName{source, want.Type}]
		// A proxy answers with its own addresses of both families, whichever record stands behind it.
		answeredBy := []uint16{want.Type, dns.TypeCNAME}
		if want.Type == dns.TypeA || want.Type == dns.TypeAAAA {
			answeredBy = []uint16{dns.TypeA, dns.TypeAAAA, dns.TypeCNAME}
		}
		if !slices.ContainsFunc(answeredBy, func(rrtype uint16) bool { return foreign[setName{source, rrtype}] }) {
			listed = append(listed, want)
		}
	}
	return listed
}

// sourceOf returns the name whose records answer for a name: itself, or else the wildcard below its closest ancestor that
// exists (RFC 4592 section 3.3.1).
func sourceOf(name string, exists map[string]bool) string {
	if exists[name] {
		return name
	}
	for _, start := range dns.Split(name) {
		if exists[name[start:]] {
			return "*." + name[start:]
		}
	}
	return name
}
