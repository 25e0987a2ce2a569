package elsewhere_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheParentGetsTheCNAMEsOfASmallNetworkAndFollowsItsSize(t *testing.T) {
	t.Parallel()
	p := newParents(t, "")
	const slash24 = ".99." + reverseParent
	alias := func(host, zone string) string {
		return host + slash24 + " 3600 IN CNAME " + host + "." + zone + slash24
	}
	reverseRecords := func() []string { return contents(t, p.bind.Addr, p.key, reverseParent, "SOA", "TXT") }
	before := reverseRecords()

	p.write("tenants/tdemo", fields{"networks": "10.20.99.32/31"})
	p.exits(0, p.sync)
	require.ElementsMatch(t, append([]string{delegation("32-33" + slash24), alias("32", "32-33"), alias("33", "32-33")}, before...),
		reverseRecords())

	p.write("tenants/tdemo", fields{"networks": "10.20.99.33", "force": true})
	p.exits(0, p.sync)
	require.ElementsMatch(t, append([]string{delegation("33-33" + slash24), alias("33", "33-33")}, before...), reverseRecords())
}
