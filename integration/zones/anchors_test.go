package zones_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestResolversValidateSmallNetworksWithTheAnchorsOfDelegations(t *testing.T) {
	t.Parallel()
	s, _ := newSite(t)
	write(t, s.Operator, "pools/default", fields{"dnssec": true})
	onboardNeighbours(t, s, stacktest.CoreDNS(t, s, stack.CoreDNSConfig{}).Addr())

	unbound := tool.Unbound(t, read(t, s.Operator, "delegations").Text("config"))
	for _, resolver := range []netip.AddrPort{unbound, bindResolver(t, s)} {
		requireSmallHostsResolve(t, resolver)
		for name, kind := range map[string]string{"first.left." + stack.Domain: "A", "32." + leftZone: "PTR", "33." + leftZone: "PTR"} {
			reply := tool.Dig(t, resolver, "+dnssec", name, kind)
			require.Contains(t, reply.Flags, "ad", reply.Text)
		}
	}
	require.Contains(t, parentZone(t, s, slash24), fmt.Sprintf("\n%s. 3600 IN DS ", leftZone))
}
