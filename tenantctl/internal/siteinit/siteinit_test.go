package siteinit

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReverseSiteZonesLieAboveTheTenantsAndHideNoPublicAddress(t *testing.T) {
	for _, c := range []struct {
		network      string
		tenantLength int
		want         string
	}{
		{"10.20.128.0/17", 24, "20.10"},
		{"10.20.0.0/16", 24, "20.10"},
		{"10.20.5.0/24", 24, "20.10"},
		{"10.20.5.0/24", 27, "5.20.10"},
		{"10.20.5.64/26", 30, "5.20.10"},
		{"10.16.0.0/12", 24, "10"},
		{"10.16.0.0/12", 16, "10"},
		{"172.16.0.0/15", 24, "16.172 17.172"},
		{"172.16.0.0/12", 16, ""},
		{"198.51.100.0/24", 24, ""},
		{"198.51.100.0/24", 28, "100.51.198"},
		{"10.20.0.0/16", -9, ""},
		{"0.0.0.0/0", 24, ""},
		{"fd00::/8", 24, ""},
	} {
		zones := strings.Join(reverseSiteZones(netip.MustParsePrefix(c.network), c.tenantLength), " ")
		assert.Equal(t, c.want, strings.ReplaceAll(zones, ".in-addr.arpa", ""), "%s in /%d", c.network, c.tenantLength)
	}
	assert.Empty(t, reverseSiteZones(netip.Prefix{}, 24))
}

func TestTheServerListensOnlyOnThePrimarysAddresses(t *testing.T) {
	for _, c := range []struct{ updateServer, addresses, want string }{
		{"", "10.0.0.1 10.0.0.2", "[10.0.0.1:53]"},
		{"10.0.0.1:53", "10.0.0.1 10.0.0.2 fd00::1 fd00::2", "[10.0.0.1:53 [fd00::1]:53]"},
		{"", "10.0.0.1:5353 fd00::1", "[10.0.0.1:5353]"},
		{"10.0.0.9", "10.0.0.1 fd00::1", "[10.0.0.9:53]"},
		{"ns1.example.net", "10.0.0.1", "[10.0.0.1:53]"},
	} {
		assert.Equal(t, c.want, fmt.Sprint(listenAddresses(c.updateServer, strings.Fields(c.addresses))))
	}
}
