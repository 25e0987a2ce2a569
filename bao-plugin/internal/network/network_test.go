package network

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
)

func TestReverseZonesAreCutAtTheNextOctetOrNibble(t *testing.T) {
	for prefix, want := range map[string]struct {
		first, last string
		count       int
	}{
		"10.0.0.0/8":     {"10.in-addr.arpa", "10.in-addr.arpa", 1},
		"172.16.0.0/12":  {"16.172.in-addr.arpa", "31.172.in-addr.arpa", 16},
		"10.20.128.0/17": {"128.20.10.in-addr.arpa", "255.20.10.in-addr.arpa", 128},
		"fd00::/8":       {"d.f.ip6.arpa", "d.f.ip6.arpa", 1},
		"2001:db8::/29":  {"8.b.d.0.1.0.0.2.ip6.arpa", "f.b.d.0.1.0.0.2.ip6.arpa", 8},
	} {
		zones := ReverseZones(netip.MustParsePrefix(prefix))
		require.Len(t, zones, want.count, prefix)
		require.Equal(t, want.first, zones[0].String())
		require.Equal(t, want.last, zones[len(zones)-1].String())
	}
}

func TestSubnetsAreCountedFromZero(t *testing.T) {
	for index, want := range map[int]string{0: "10.16.0.0/22", 1: "10.16.4.0/22", 1023: "10.31.252.0/22"} {
		subnet, err := Subnet(netip.MustParsePrefix("10.16.0.0/12"), 22, index)
		require.NoError(t, err)
		require.Equal(t, want, subnet.String())
	}
}

// The registry keeps networks apart by their zones alone.
func FuzzNetworksOverlapExactlyWhenTheirZonesDo(f *testing.F) {
	f.Add("10.0.0.0/9", "10.127.255.0/24")
	f.Add("10.0.0.0/9", "10.128.0.0/24")
	f.Add("2001:db8::/31", "2001:db9:1::/48")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, errA := ParseDelegable(first)
		b, errB := ParseDelegable(second)
		if errA != nil || errB != nil {
			return
		}
		others := ReverseZones(b)
		require.Equal(t, a.Overlaps(b), slices.ContainsFunc(ReverseZones(a), func(zone hostname.Name) bool {
			return slices.ContainsFunc(others, func(other hostname.Name) bool { return zone.Within(other) || other.Within(zone) })
		}))
	})
}

func FuzzAnEndpointIsPlainTextThatReadsBack(f *testing.F) {
	for _, seed := range []string{
		"10.0.0.1", "10.0.0.1:53", "::1", "[::1]", "[::1]:5353", "NS.example.net.:53", "fe80::1%\"", "::ffff:10.0.0.1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		endpoint, err := ParseEndpoint(text)
		if err != nil {
			return
		}
		require.Regexp(t, `^[a-z0-9.:-]+$`, endpoint.Host)
		again, err := ParseEndpoint(endpoint.String())
		require.NoError(t, err)
		require.Equal(t, endpoint, again)
	})
}
