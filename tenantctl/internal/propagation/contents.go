package propagation

import (
	"context"
	"errors"
	"hash/maphash"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// Subject is a zone to audit.
type Subject struct {
	Zone string
	// Primary has a key of the zone.
	Primary rfc2136.Client
	// noTransfer says that the key is known not to transfer zones. sample is the sets that are compared in that case.
	noTransfer bool
	sample     []setName
}

// Subjects returns the zones of one key. issued is the key as OpenBao describes it, or nil for that of a key file.
func Subjects(primary rfc2136.Client, zones []string, issued *api.Key) []Subject {
	samples := map[string][]setName{}
	for _, set := range namedSets(issued) {
		zone := closestZone(issued.Zones, set.name)
		samples[zone] = append(samples[zone], set)
	}
	subjects := make([]Subject, len(zones))
	for i, zone := range zones {
		zone = dns.CanonicalName(zone)
		subjects[i] = Subject{Zone: zone, Primary: primary, noTransfer: issued != nil && !issued.Transfer, sample: samples[zone]}
	}
	return subjects
}

func closestZone(zones []string, name string) (closest string) {
	for _, zone := range zones {
		zone = dns.CanonicalName(zone)
		if len(zone) > len(closest) && dns.IsSubDomain(zone, name) {
			closest = zone
		}
	}
	return closest
}

var usualTypes = []string{"A", "AAAA", "CNAME", "TXT", "MX", "SRV", "PTR"}

// namedSets returns the sets that a key's scope names in full, and not by a wildcard.
func namedSets(key *api.Key) []setName {
	if key == nil || len(key.Zones) == 0 {
		return nil
	}
	zones := make([]string, len(key.Zones))
	for i, zone := range key.Zones {
		zones[i] = strings.TrimSuffix(zone, ".")
	}
	types := key.Types
	if len(types) == 0 {
		types = usualTypes
	}
	var sets []setName
	for _, text := range key.Names {
		entry, err := scope.ParseEntry(text, zones)
		if err != nil || strings.Contains(text, "*") {
			continue
		}
		for _, typeName := range types {
			if parsed, ok := rrtype.Parse(typeName); ok {
				sets = append(sets, setName{entry.Absolute.String(), uint16(parsed)})
			}
		}
	}
	return sets
}

// setName is the name and type of a set of records.
type setName struct {
	name   string
	rrtype uint16
}

func (s setName) String() string { return s.name + " " + dns.Type(s.rrtype).String() }

// digest stands for the records of a set, in any order. That of an empty set is 0.
type digest uint64

// seed differs for each run, so that nobody can choose records whose digests are equal.
var seed = maphash.MakeSeed()

func digestOf(rr dns.RR) digest {
	type record struct {
		ttl  uint32
		data string
	}
	data := zonefile.Text(rr)
	if rr.Header().Rrtype != dns.TypeTXT {
		data = strings.ToLower(data) // A server may change the case of a name as it compresses it.
	}
	return digest(maphash.Comparable(seed, record{rr.Header().Ttl, data}))
}

// contents is what one server has of a zone.
type contents struct {
	sets map[setName]digest
	// whole says that sets is from a transfer of the version that has this serial. Otherwise it is a sample.
	whole  bool
	serial uint32
}

// read returns as much of the primary's zone as the key may see.
func (s Subject) read(ctx context.Context) (contents, error) {
	if !s.noTransfer {
		found, err := transfer(ctx, s.Primary, s.Zone)
		if !errors.Is(err, rfc2136.ErrNoTransfer) {
			return found, err
		}
	}
	found := contents{sets: map[setName]digest{}}
	for _, set := range s.sample {
		var err error
		found.sets[set], err = query(ctx, s.Primary, set)
		if err != nil {
			return contents{}, err
		}
	}
	return found, nil
}

func transfer(ctx context.Context, server rfc2136.Client, zone string) (contents, error) {
	found := contents{sets: map[setName]digest{}, whole: true}
	err := server.Walk(ctx, zone, func(rr dns.RR) {
		h := rr.Header()
		if soa, ok := rr.(*dns.SOA); ok {
			found.serial = soa.Serial
		} else if !zonefile.Signing(h.Rrtype) { // A secondary may sign the zone itself.
			found.sets[setName{dns.CanonicalName(h.Name), h.Rrtype}] += digestOf(rr)
		}
	})
	return found, err
}

// query returns the digest of a set as a server answers for it. The NS set of a delegation comes in a referral.
func query(ctx context.Context, server rfc2136.Client, set setName) (digest, error) {
	reply, err := server.Query(ctx, set.name, set.rrtype)
	if err != nil {
		return 0, err
	}
	if reply.Truncated {
		return 0, errors.New("the set " + set.String() + " is too large for an answer")
	}
	section := reply.Answer
	if len(section) == 0 && set.rrtype == dns.TypeNS {
		section = reply.Ns
	}
	var sum digest
	for _, rr := range section {
		if h := rr.Header(); h.Rrtype == set.rrtype && dns.CanonicalName(h.Name) == set.name {
			sum += digestOf(rr)
		}
	}
	return sum, nil
}

// hides reports whether a delegation or a DNAME keeps queries from a set. They may then be answered from a child zone, which
// changes with no change of this zone's serial.
func (c contents) hides(zone string, set setName) bool {
	for _, start := range dns.Split(set.name) {
		above := set.name[start:]
		_, redirects := c.sets[setName{above, dns.TypeDNAME}]
		_, delegates := c.sets[setName{above, dns.TypeNS}]
		isCut := start == 0 && (set.rrtype == dns.TypeNS || set.rrtype == dns.TypeDS)
		if (redirects && start > 0) || (delegates && above != zone && !isCut) {
			return true
		}
	}
	return false
}
