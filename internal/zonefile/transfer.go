package zonefile

import (
	"fmt"
	"math"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
)

// PowerDNS works out the answers for these types of its own at each query.
const (
	typeALIAS = 65401
	typeLUA   = 65402
)

// FromTransfer returns what a zone's AXFR asks for, as Read does for a file. It takes over the records, which begin with the
// SOA. The result has no lines.
func FromTransfer(zone string, all []dns.RR) (*File, error) {
	soa, isSOA := all[0].(*dns.SOA)
	if !isSOA || dns.CanonicalName(soa.Hdr.Name) != zone {
		return nil, fmt.Errorf("it begins with %s, and not with the SOA of %s", all[0].Header().Name, zone)
	}
	f := &File{SOA: soa, Skipped: map[string]int{}, Records: all[:0]}
	ttls := map[setKey]uint32{}
	var outside, computed int
	for _, rr := range all {
		rr, err := Normal(rr)
		if err != nil {
			return nil, err
		}
		h := rr.Header()
		switch {
		case !dns.IsSubDomain(zone, h.Name):
			outside++
			continue
		case ServersOwn(zone, h.Name, h.Rrtype), h.Rrtype == dns.TypeZONEMD: // The digest is of the zone with its old SOA.
			f.Skipped[rrtype.Type(h.Rrtype).String()]++
			continue
		case h.Rrtype == typeALIAS || h.Rrtype == typeLUA:
			computed++
		}
		if h.Ttl > math.MaxInt32 { // RFC 2181 §8
			h.Ttl = 0
		}
		// PowerDNS lets the TTLs of a set differ, and a client then takes the lowest (RFC 2181 §5.2).
		key := setKey{h.Name, h.Rrtype}
		if ttl, seen := ttls[key]; !seen || h.Ttl < ttl {
			ttls[key] = h.Ttl
		}
		f.Records = append(f.Records, rr)
	}
	for _, rr := range f.Records {
		h := rr.Header()
		h.Ttl = ttls[setKey{h.Name, h.Rrtype}]
	}
	if f.Skipped["RRSIG"] > 0 {
		f.warnings = append(f.warnings, "the source signs the zone, and its signatures do not move: "+
			"remove the DS from the parent and wait for its TTL before the cut-over")
	}
	if outside > 0 {
		f.warnings = append(f.warnings, fmt.Sprintf("skipped %d records that lie outside the zone", outside))
	}
	if computed > 0 {
		f.warnings = append(f.warnings, fmt.Sprintf("%d records are PowerDNS's ALIAS or LUA, which give no answers here: "+
			"replace them with ordinary ones", computed))
	}
	return f, nil
}
