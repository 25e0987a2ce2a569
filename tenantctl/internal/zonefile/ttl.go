package zonefile

import (
	"fmt"
	"math"
	"slices"

	"github.com/miekg/dns"
)

// NoTTL is the TTL of a record that its file gives none.
const NoTTL = math.MaxUint32

func parseTTL(text string) (uint32, error) {
	ttl, err := parsePeriod(text)
	if err == nil && ttl > math.MaxInt32 {
		return 0, fmt.Errorf("the TTL is over %d seconds", math.MaxInt32)
	}
	return ttl, err
}

// ttls gives records their TTLs as BIND does.
//
// A record with none takes that of $TTL, or else that of the record above it. An SOA with neither takes its own last
// field, which then stands for $TTL.
//
// A set has one TTL. Within a run of lines that have one owner the first holds, and a later run overrules an earlier one.
// The lines of a name server that a run has named, its glue, do not end that run.
type ttls struct {
	fallback uint32
	// fixed says that fallback comes from $TTL or the SOA, and so does not follow the records.
	fixed         bool
	current, glue run
	inGlue        bool
}

type run struct {
	owner       string // in the file's letter case, which BIND tells apart here
	first       map[uint16]uint32
	nameServers []string
}

func (t *ttls) setDefault(ttl uint32) { t.fallback, t.fixed = ttl, true }

// enter notes the owner of the next record, and returns its run.
func (t *ttls) enter(owner string) *run {
	switch {
	case t.inGlue && owner == t.glue.owner:
	case owner == t.current.owner:
		t.inGlue = false
	case slices.Contains(t.current.nameServers, dns.CanonicalName(owner)):
		t.glue, t.inGlue = run{owner: owner, first: map[uint16]uint32{}}, true
	default:
		t.current, t.inGlue = run{owner: owner, first: map[uint16]uint32{}}, false
	}
	if t.inGlue {
		return &t.glue
	}
	return &t.current
}

// take returns the TTL that a record asks for, and the one that its set has from here on. stated may be NoTTL.
func (t *ttls) take(owner string, rr dns.RR, stated uint32) (asked, given uint32) {
	if soa, ok := rr.(*dns.SOA); ok && stated == NoTTL && t.fallback == NoTTL {
		t.setDefault(min(soa.Minttl, math.MaxInt32))
	}
	asked = stated
	if stated == NoTTL {
		asked = t.fallback
	}
	r, rrtype := t.enter(owner), rr.Header().Rrtype
	if ns, ok := rr.(*dns.NS); ok {
		r.nameServers = append(r.nameServers, dns.CanonicalName(ns.Ns))
	}
	given, seen := r.first[rrtype]
	// Signatures are a set for each type that they cover, so their TTLs may differ.
	if !seen || given == NoTTL || rrtype == dns.TypeRRSIG {
		given, r.first[rrtype] = asked, asked
	}
	if !t.fixed {
		t.fallback = given
	}
	return asked, given
}
