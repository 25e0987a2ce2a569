package secondaries_test

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// mergeOptions joins two peers' bind_options as the reference says to.
func mergeOptions(first, second peer) string {
	catalogLine := strings.Split(second.Text("bind_options"), "\n")[1]
	return strings.NewReplacer(
		"catalog-zones {", "catalog-zones {\n"+catalogLine,
		"allow-notify {", `allow-notify { key "`+second.Name+`";`,
	).Replace(first.Text("bind_options"))
}

func TestTwoSitesShareOneSecondary(t *testing.T) {
	t.Parallel()
	first := newWorld(t)
	second := &world{t: t, site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))}
	second.write("config", fields{"domain": "fixed.example.net"})
	second.tenant = stacktest.Onboard(t, second.site, "tdemo", nil)
	second.server = stacktest.CoreDNS(t, second.site, stack.CoreDNSConfig{})

	bindPort, knotAddr := stacktest.Port(t), addressOn(t, knotIP)
	var binds []peer
	var bindConfig, knotConfig string
	for _, w := range []*world{first, second} {
		bind := w.write(poolPeers+"bind", fields{"address": bindPort.V4().String()})
		binds, bindConfig = append(binds, bind), bindConfig+bind.Text("bind_config")
		knotConfig += w.write(poolPeers+"knot", fields{"address": knotAddr.String()}).Text("knot_config")
		w.settle()
	}
	p := pair{
		t:    t,
		bind: tool.StartNamed(t, tool.NamedConfig{Port: bindPort, Options: mergeOptions(binds[0], binds[1]), Body: bindConfig}),
		knot: tool.StartKnot(t, tool.KnotConfig{Addr: knotAddr, Body: knotConfig}),
	}
	for _, w := range []*world{first, second} {
		p.await(w.tenant.Zone, dns.TypeSOA, "SOA")
		w.publish(w.tenant, "api")
		p.awaitPublished(w.tenant, "api")
	}
}

// BIND listens only on an interface's own address, so this one gets no NOTIFY, and shows its first transfers alone.
func TestBINDFetchesTheCatalogAndItsMembersFromThePeersAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.write(poolPeers+"bind", fields{"address": addressOn(t, "127.0.0.3").String()})
	w.settle()
	bind := tool.StartNamed(t, tool.NamedConfig{Options: p.Text("bind_options"), Body: p.Text("bind_config")})
	await(t, bind.Addr, zone, dns.TypeSOA, "SOA")
}

func TestEachProgramAcceptsTheConfigurationOfTwoPoolsAndATenantInOneFile(t *testing.T) {
	t.Parallel()
	label := strings.Repeat("x", 63)
	for name, c := range map[string]struct{ domain, peer, primary, address string }{
		"IPv6":              {stack.Domain, "ns2", "[2001:db8::1]:5353", "2001:db8::2"},
		"the longest names": {label + "." + label + "." + label[:54], label[:57], "192.0.2.1", "192.0.2.2:5353"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := &world{t: t, site: stacktest.EmptySite(t, stacktest.SharedHost(t))}
			w.write("config", fields{"domain": c.domain})
			var peers []peer
			for _, pool := range []string{"default", "edge"} {
				w.write("pools/"+pool, fields{"nameservers": "ns.example.org", "addresses": "192.0.2.53", "update_server": c.primary})
				peers = append(peers, w.write("pools/"+pool+"/peers/"+c.peer, fields{"address": c.address}))
			}
			w.write("tenants/"+label[:60], fields{"networks": "2001:db8:1::/48"})
			peers = append(peers, w.write("tenants/"+label[:60]+"/peers/a", fields{"address": c.address}))

			bindConfig, knotConfig := "options {\n"+mergeOptions(peers[0], peers[1])+"};\n", ""
			for _, p := range peers {
				require.Empty(t, p.Warnings)
				bindConfig, knotConfig = bindConfig+p.Text("bind_config"), knotConfig+p.Text("knot_config")
			}
			require.NotContains(t, bindConfig+knotConfig, "192.0.2.53", "the primary is hidden")
			tool.CheckNamed(t, bindConfig)
			tool.CheckKnot(t, knotConfig)
		})
	}
}
