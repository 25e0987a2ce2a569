package zonefile

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// NoTTL is the TTL of a record that its file gives none.
const NoTTL = math.MaxUint32

func (p *parser) parseTTL(text string) (uint32, error) {
	if p.backup && periodWithUnits.MatchString(strings.ToLower(text)+"s") {
		text += "s"
	}
	return ParseTTL(text)
}

// ParseTTL reads seconds, or a time with units such as 1h30m.
func ParseTTL(text string) (uint32, error) {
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
// A set has one TTL. A run is a series of lines with the same owner. Within a run the set's first TTL counts, and a later
// run overrules an earlier one. Glue, the records of a name server that the run has named, does not end the run.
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
	nameServers map[string]bool
}

func (r *run) addNameServer(name string) {
	const most = dns.MaxMsgSize // No answer holds so many, and those at the top of a zone count towards no other limit.
	if r.nameServers == nil {
		r.nameServers = map[string]bool{}
	}
	if len(r.nameServers) < most {
		r.nameServers[name] = true
	}
}

func (t *ttls) setDefault(ttl uint32) { t.fallback, t.fixed = ttl, true }

// enter notes the owner of the next record, and returns its run.
func (t *ttls) enter(owner string) *run {
	switch {
	case t.inGlue && owner == t.glue.owner:
	case owner == t.current.owner:
		t.inGlue = false
	case t.current.nameServers != nil && t.current.nameServers[dns.CanonicalName(owner)]:
		t.glue, t.inGlue = run{owner: owner, first: map[uint16]uint32{}}, true
	default:
		t.current, t.inGlue = run{owner: owner, first: map[uint16]uint32{}}, false
	}
	if t.inGlue {
		return &t.glue
	}
	return &t.current
}

// assign returns the TTL that a record asks for, and the one that its set has from here on. stated may be NoTTL.
func (t *ttls) assign(owner string, e Entry, stated uint32) (asked, given uint32) {
	if e.Type == dns.TypeSOA && stated == NoTTL && t.fallback == NoTTL {
		minimum := binary.BigEndian.Uint32([]byte(e.Data[len(e.Data)-4:]))
		t.setDefault(min(minimum, math.MaxInt32))
	}
	asked = stated
	if stated == NoTTL {
		asked = t.fallback
	}
	r := t.enter(owner)
	if e.Type == dns.TypeNS {
		r.addNameServer(dnsname.FromWire(e.Data).String())
	}
	given, seen := r.first[e.Type]
	// The signatures of each covered type are a set of their own, so their TTLs may differ.
	if !seen || given == NoTTL || e.Type == dns.TypeRRSIG {
		given = asked
		r.first[e.Type] = asked
	}
	if !t.fixed {
		t.fallback = given
	}
	return asked, given
}
