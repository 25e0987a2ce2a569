package reverse_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

func names(text string) (list []dnsname.Name) {
	for name := range strings.FieldsSeq(text) {
		list = append(list, dnsname.MustParse(name))
	}
	return list
}

func TestZonesCoverExactlyTheNetwork(t *testing.T) {
	for network, want := range map[string]string{
		"10.0.0.0/8":         "10.in-addr.arpa",
		"10.20.0.0/15":       "20.10.in-addr.arpa 21.10.in-addr.arpa",
		"10.20.98.0/23":      "98.20.10.in-addr.arpa 99.20.10.in-addr.arpa",
		"10.20.99.0/24":      "99.20.10.in-addr.arpa",
		"10.20.99.128/25":    "128-255.99.20.10.in-addr.arpa",
		"10.20.99.32/27":     "32-63.99.20.10.in-addr.arpa",
		"10.20.99.7/32":      "7-7.99.20.10.in-addr.arpa",
		"2001:db8::/32":      "8.b.d.0.1.0.0.2.ip6.arpa",
		"2001:db8:a000::/35": "a.8.b.d.0.1.0.0.2.ip6.arpa b.8.b.d.0.1.0.0.2.ip6.arpa",
	} {
		assert.Equal(t, names(want), reverse.Zones(netip.MustParsePrefix(network)), network)
	}
}

func TestEverySmallNetworkHasOneAliasForEachAddress(t *testing.T) {
	for bits := 25; bits <= 32; bits++ {
		size := 1 << (32 - bits)
		for first := 0; first < 256; first += size {
			network := netip.PrefixFrom(netip.AddrFrom4([4]byte{255, 255, 255, byte(first)}), bits)
			zones := reverse.Zones(network)
			read, _ := reverse.Classless(zones[0])
			require.Equal(t, network, read)
			aliases := reverse.Aliases(zones[0])
			require.Len(t, aliases, size)
			addr := network.Addr()
			for _, alias := range aliases {
				require.Equal(t, reverse.Alias{Name: reverse.Name(addr), Target: reverse.Owner(addr, zones)}, alias)
				back, _ := reverse.Address(alias.Target)
				require.Equal(t, addr, back)
				addr = addr.Next()
			}
		}
	}
}

func TestOnlyTheNameOfAWholeSmallNetworkIsClassless(t *testing.T) {
	for _, label := range strings.Fields(`32 0-255 32-64 33-63 63-32 032-63 32-063 32- -63 32/27 32-63-1 256-256 a.32-63`) {
		zone := dnsname.MustParse(label + ".99.20.10.in-addr.arpa")
		_, ok := reverse.Classless(zone)
		assert.False(t, ok, label)
		assert.Empty(t, reverse.Aliases(zone), label)
	}
}

func TestASmallNetworkLiesInTheWiderOnesUpToA25(t *testing.T) {
	assert.Equal(t, names("32-63.99.20.10.in-addr.arpa 0-63.99.20.10.in-addr.arpa 0-127.99.20.10.in-addr.arpa"),
		reverse.Enclosing(netip.MustParsePrefix("10.20.99.32/27")))
	assert.Empty(t, reverse.Enclosing(netip.MustParsePrefix("10.20.99.0/24")))
	assert.Empty(t, reverse.Enclosing(netip.MustParsePrefix("2001:db8::/32")))
}

func TestAnAddressOutsideTheRangeKeepsItsOrdinaryName(t *testing.T) {
	zones := names("t.example 32-63.99.20.10.in-addr.arpa 98.20.10.in-addr.arpa")
	for addr, want := range map[string]string{
		"10.20.99.40":        "40.32-63.99.20.10.in-addr.arpa.",
		"::ffff:10.20.99.63": "63.32-63.99.20.10.in-addr.arpa.",
		"10.20.99.31":        "31.99.20.10.in-addr.arpa.",
		"10.20.99.64":        "64.99.20.10.in-addr.arpa.",
		"10.20.98.40":        "40.98.20.10.in-addr.arpa.",
	} {
		assert.Equal(t, want, reverse.Owner(netip.MustParseAddr(addr), zones).String())
	}
	_, ok := reverse.Address(dnsname.MustParse("64.32-63.99.20.10.in-addr.arpa"))
	assert.False(t, ok)
}

func FuzzANameThatIsReadIsWrittenTheSame(f *testing.F) {
	v6, _ := dns.ReverseAddr("2001:db8::a1")
	for _, seed := range []string{v6, "0." + v6, v6[2:], "40.32-63.99.20.10.in-addr.arpa", "32-63.99.20.10.in-addr.arpa",
		"1.2.3.4.in-addr.arpa", "01.2.3.4.in-addr.arpa", `0-1.2.3.::ffff:4.in-addr.arpa`, "arpa", "."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := dnsname.Parse(text)
		if err != nil {
			return
		}
		if network, ok := reverse.Classless(name); ok {
			require.Equal(t, []dnsname.Name{name}, reverse.Zones(network))
		}
		if addr, ok := reverse.Address(name); ok && !addr.Is4In6() {
			require.Equal(t, name, reverse.Owner(addr, []dnsname.Name{name.Parent()}))
			ordinary, _ := dns.ReverseAddr(addr.String())
			require.Equal(t, ordinary, reverse.Name(addr).String())
		}
	})
}
