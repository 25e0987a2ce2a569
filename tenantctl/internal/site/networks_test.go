package site

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANetworkIsKeptOnlyIfEachOfItsReverseZonesIs(t *testing.T) {
	for change, kept := range map[string]bool{
		"10.0.0.0/24 10.0.0.0/24":               true,
		"10.0.1.0/24 10.0.0.0/22":               true,
		"10.0.0.0/23 10.0.0.0/24 10.0.1.0/24":   true,
		"fd00::/48 fd00::/46":                   true,
		"10.0.0.0/24":                           false,
		"10.0.0.0/23 10.0.0.0/24 10.0.2.0/24":   false,
		"10.0.0.0/24 10.0.0.0/16":               false, // wider, but its zone is another
		"10.0.0.0/16 10.0.0.0/17":               false,
		"10.0.0.32/27 10.0.0.0/27 10.0.0.32/27": true,
		"10.0.0.32/27 10.0.0.0/26":              false,
		"10.0.0.0/26 10.0.0.0/27 10.0.0.32/27":  false,
		"10.0.0.0/24 10.0.0.0/25 10.0.0.128/25": false,
		"fd00::/48 fd00::/44":                   false,
	} {
		var networks []netip.Prefix
		for text := range strings.FieldsSeq(change) {
			networks = append(networks, netip.MustParsePrefix(text))
		}
		require.Equal(t, kept, keepsZones(networks[0], networks[1:]), change)
	}
}
