package dnstest

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnskey"
)

// SigningKey makes a pool's key.
func SigningKey(t testing.TB, createdAt time.Time) feed.SigningKey {
	public, private, err := dnskey.Generate()
	require.NoError(t, err)
	return feed.SigningKey{CreatedAt: createdAt, Public: public, Private: private}
}

// Transferred is a zone as a secondary has it, in the DNS library's records by owner and type. It is checked with that
// library's DNSSEC code alone.
type Transferred struct {
	Apex  string
	Names map[string]map[uint16][]dns.RR
}

// Transfer copies a zone.
func Transfer(t testing.TB, z *zone.Zone) Transferred {
	copied := Transferred{z.Apex().String(), map[string]map[uint16][]dns.RR{}}
	for _, record := range slices.Collect(z.Transfer())[1:] { // The SOA comes twice.
		owner := record.Owner.String()
		header := dns.RR_Header{Name: owner, Rrtype: record.Type, Class: dns.ClassINET, Ttl: record.TTL, Rdlength: uint16(len(record.Data))}
		rr, _, err := dns.UnpackRRWithHeader(header, []byte(record.Data), 0)
		require.NoError(t, err)
		if copied.Names[owner] == nil {
			copied.Names[owner] = map[uint16][]dns.RR{}
		}
		copied.Names[owner][record.Type] = append(copied.Names[owner][record.Type], rr)
	}
	return copied
}

// Set returns the records of a type at the apex.
func (z Transferred) Set(rrtype uint16) []dns.RR { return z.Names[z.Apex][rrtype] }

// RequireValid checks that exactly the zone's own sets are signed, by keys among these DNSKEYs and until a time, and that the
// NSEC3 chain is closed and lists exactly its names and types.
func (z Transferred) RequireValid(t testing.TB, keys []dns.RR, until time.Time) {
	t.Helper()
	wanted, chain := map[string][]uint16{}, map[string]*dns.NSEC3{}
	for owner, sets := range z.Names {
		var signed, listed []uint16
		switch {
		case z.hidden(owner) && sets[dns.TypeNSEC3] == nil:
		case sets[dns.TypeNSEC3] != nil:
			signed = []uint16{dns.TypeNSEC3}
			chain[strings.ToUpper(dns.SplitDomainName(owner)[0])], _ = sets[dns.TypeNSEC3][0].(*dns.NSEC3)
		case owner != z.Apex && sets[dns.TypeNS] != nil:
			listed = []uint16{dns.TypeNS}
			if sets[dns.TypeDS] != nil {
				signed, listed = []uint16{dns.TypeDS}, []uint16{dns.TypeNS, dns.TypeDS, dns.TypeRRSIG}
			}
		default:
			listed = slices.Sorted(maps.Keys(sets))
			signed = slices.DeleteFunc(slices.Clone(listed), func(rrtype uint16) bool { return rrtype == dns.TypeRRSIG })
		}
		require.Equal(t, signed, verifiedTypes(t, sets, keys, until), owner)
		if listed != nil {
			z.addName(wanted, owner, listed)
		}
	}
	hashes := slices.Sorted(maps.Keys(wanted))
	require.Equal(t, hashes, slices.Sorted(maps.Keys(chain)))
	for i, hash := range hashes {
		require.Equal(t, hashes[(i+1)%len(hashes)], chain[hash].NextDomain)
		require.ElementsMatch(t, wanted[hash], chain[hash].TypeBitMap)
	}
}

// addName adds a name's hash, and those of the empty non-terminals above it.
func (z Transferred) addName(hashes map[string][]uint16, owner string, types []uint16) {
	hashes[dns.HashName(owner, dns.SHA1, 0, "")] = types
	for _, above := range z.above(owner) {
		if z.Names[above] == nil {
			hashes[dns.HashName(above, dns.SHA1, 0, "")] = nil
		}
	}
}

func (z Transferred) above(owner string) (names []string) {
	for _, start := range dns.Split(owner)[1:] {
		if dns.IsSubDomain(z.Apex, owner[start:]) {
			names = append(names, owner[start:])
		}
	}
	return names
}

func (z Transferred) hidden(owner string) bool {
	return slices.ContainsFunc(z.above(owner), func(above string) bool {
		return z.Names[above][dns.TypeDNAME] != nil || above != z.Apex && z.Names[above][dns.TypeNS] != nil
	})
}

// verifiedTypes returns the types at one name that have a good signature of one of the keys.
func verifiedTypes(t testing.TB, sets map[uint16][]dns.RR, keys []dns.RR, until time.Time) (types []uint16) {
	for _, rr := range sets[dns.TypeRRSIG] {
		signature, _ := rr.(*dns.RRSIG)
		require.True(t, signature.ValidityPeriod(until), "%v at %v", signature, until)
		require.NotEmpty(t, sets[signature.TypeCovered], "%v covers nothing", signature)
		require.Equal(t, sets[signature.TypeCovered][0].Header().Ttl, signature.OrigTtl)
		for _, candidate := range keys {
			if key, _ := candidate.(*dns.DNSKEY); key.KeyTag() == signature.KeyTag {
				require.NoError(t, signature.Verify(key, sets[signature.TypeCovered]), "%v", signature)
				types = append(types, signature.TypeCovered)
			}
		}
	}
	slices.Sort(types)
	return slices.Compact(types)
}
