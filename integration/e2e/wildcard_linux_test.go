package e2e_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestABlockWithoutBindRepliesFromEachAddressItIsAskedAt(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		w := newSite(t, stacktest.SharedHost(t))
		// A socket that takes both families sees an IPv4 source as ::ffff:127.0.0.1, which must match all the same.
		_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"allow_update_from": "127.0.0.0/8,::1"})
		require.NoError(t, err)
		w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{Wildcard: true})

		// The kernel would send a reply from 127.0.0.1, and a client that asked 127.0.0.53 would drop it.
		addresses := []string{"127.0.0.1", "127.0.0.53"}
		if port.HasIPv6() {
			addresses = append(addresses, "::1")
		}
		for i, address := range addresses {
			server := netip.AddrPortFrom(netip.MustParseAddr(address), w.site.DNSPort.Number())
			for _, tcp := range []bool{false, true} {
				label := fmt.Sprintf("n%d-%t", i, tcp)
				tool.NSUpdate{Server: server, Key: w.demo.Key, TCP: tcp}.Apply(t, addA(demoZone, label, "10.20.129.1")...)
				require.Equal(t, []string{"10.20.129.1"}, tool.Dig(t, server, label+"."+demoZone).Values())
			}
		}
	})
}

func TestBlocksWhoseAddressesOverlapStopTheStartWithAClearMessage(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		site := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
		other := fmt.Sprintf("example.org:%d {", site.DNSPort.Number())
		for name, config := range map[string]stack.CoreDNSConfig{
			"ours takes every address":      {Wildcard: true, After: []string{other, "bind 127.0.0.1", "}"}},
			"the other takes every address": {After: []string{other, "}"}},
		} {
			t.Run(name, func(t *testing.T) {
				err := stacktest.StoppedCoreDNS(t, site, config).Start(t.Context())
				for _, want := range []string{"exit status 1", "tenantzone", "overlap", fmt.Sprintf(":%d", site.DNSPort.Number()), "bind"} {
					require.ErrorContains(t, err, want)
				}
			})
		}
	})
}
