package zones_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const (
	slash24   = "99.20.10.in-addr.arpa"
	leftZone  = "32-63." + slash24
	rightZone = "64-64." + slash24
)

// smallHosts has both ends of a /27, the /32 beside it, and an address outside the resolvers' built-in empty zones.
var smallHosts = map[string]string{
	"first.left": "10.20.99.32", "last.left": "10.20.99.63", "only.right": "10.20.99.64", "public.left": "198.18.0.5",
}

// onboardNeighbours makes two tenants in one /24, and publishes smallHosts. Each tenant also names the other's address.
func onboardNeighbours(t *testing.T, s *stack.Site, server netip.AddrPort) (left tool.NSUpdate) {
	t.Helper()
	onboard := func(name, networks string) tool.NSUpdate {
		tenant := stacktest.Onboard(t, s, name, fields{"networks": networks, "auto_ptr": true})
		return tool.NSUpdate{Server: server, Key: tenant.Key}
	}
	left, right := onboard("left", "10.20.99.32/27,198.18.0.4/30"), onboard("right", "10.20.99.64")
	add := func(name, address string) string {
		return fmt.Sprintf("update add %s.%s 60 A %s", name, stack.Domain, address)
	}
	left.Apply(t, "zone left."+stack.Domain, add("first.left", "10.20.99.32"), add("last.left", "10.20.99.63"),
		add("public.left", "198.18.0.5"), add("theirs.left", "10.20.99.64"))
	right.Apply(t, "zone right."+stack.Domain, add("only.right", "10.20.99.64"), add("theirs.right", "10.20.99.63"))
	return left
}

func requireSmallHostsResolve(t *testing.T, resolver netip.AddrPort) {
	t.Helper()
	for name, address := range smallHosts {
		for _, flag := range []string{"+nodnssec", "+dnssec"} {
			reply := tool.Dig(t, resolver, flag, "-x", address)
			reply.Answer = slices.DeleteFunc(reply.Answer, func(line string) bool { return strings.Contains(line, "RRSIG") })
			require.Len(t, reply.Values(), 2, "a CNAME and a PTR:\n%s", reply.Text)
			require.Contains(t, reply.Values(), name+"."+stack.Domain+".")
		}
	}
	require.Equal(t, "NXDOMAIN", tool.Dig(t, resolver, "-x", "10.20.99.40").Status)
	// This is what doctor asks.
	require.Equal(t, []string{"48." + leftZone + "."}, tool.Dig(t, resolver, "48."+slash24, "CNAME").Values())
}

func TestSmallNetworksResolveThroughEveryFormatOfDelegations(t *testing.T) {
	t.Parallel()
	s, _ := newSite(t)
	left := onboardNeighbours(t, s, stacktest.CoreDNS(t, s, stack.CoreDNSConfig{}).Addr())
	// A PTR for the neighbour's address is only a name in the tenant's own zone, and nothing leads there.
	left.Apply(t, "zone "+leftZone, "update add 64."+leftZone+" 60 PTR theirs.left."+stack.Domain)

	// The site has a PTR of its own in the same /24, which no format may hide.
	ownZone := fmt.Sprintf(`zone %q { type primary; file "own"; };`, slash24)
	files := map[string]string{
		"own": "@ 60 SOA parent.test. hostmaster.test. 1 60 60 600 60\n@ 60 NS parent.test.\n1 60 PTR router.test.\n",
	}
	parent := tool.StartNamed(t, tool.NamedConfig{Body: ownZone, Files: files}).Addr
	requireAll := func(resolver netip.AddrPort) {
		t.Helper()
		requireSmallHostsResolve(t, resolver)
		require.Equal(t, []string{"router.test."}, tool.Dig(t, resolver, "+cdflag", "-x", "10.20.99.1").Values())
	}

	requireAll(tool.Unbound(t, read(t, s.Operator, "delegations").Text("config")+fmt.Sprintf(
		"local-zone: %[1]q transparent\ndomain-insecure: %[1]q\nstub-zone:\nname: %[1]q\nstub-addr: 127.0.0.1@%d\n",
		slash24, parent.Port())))

	bind := read(t, s.Operator, "delegations", "format=bind")
	require.Len(t, bind.Warnings, 1)
	require.Contains(t, bind.Warnings[0], "save the field aliases as tenants-aliases.db")
	requireAll(bindResolver(t, s,
		fmt.Sprintf("zone %q { type forward; forward only; forwarders { 127.0.0.1 port %d; }; };", slash24, parent.Port())))
	requireSmallHostsResolve(t, bindResolver(t, s))

	records := parentZone(t, s, slash24)
	require.Contains(t, records, rightZone+". 3600 IN NS "+stack.NameServer+".\n64."+slash24+". 3600 IN CNAME 64."+rightZone+".\n")
	require.Empty(t, read(t, s.Operator, "delegations", "format=bind", "parent="+stack.Domain).Text("aliases"))
}

// requireSmallHostsResolveUnderSiteZones starts both resolvers while the site has no small network.
func requireSmallHostsResolveUnderSiteZones(t *testing.T, s *stack.Site, server netip.AddrPort) {
	t.Helper()
	write(t, s.Operator, "pools/default", fields{"site_zones": bothZones + ",0.18.198.in-addr.arpa"})
	config := read(t, s.Operator, "delegations").Text("config")
	resolvers := []netip.AddrPort{tool.Unbound(t, config), bindResolver(t, s)}
	left := onboardNeighbours(t, s, server)
	require.Equal(t, config, read(t, s.Operator, "delegations").Text("config"))

	// The neighbour's CNAME is in the site zone, which no tenant's key reaches.
	require.Contains(t, left.Send(t, "zone "+siteReverse, "update delete 64."+slash24), "REFUSED")
	require.Contains(t, tool.Dig(t, server, "-k", tool.KeyFile(t, left.Key), "history.left."+stack.Domain, "CH", "TXT").Text,
		"write PTRs in its zone "+leftZone)
	for _, resolver := range resolvers {
		requireSmallHostsResolve(t, resolver)
	}
}

func TestSmallNetworksResolveThroughASiteZone(t *testing.T) {
	t.Parallel()
	s, _ := newSite(t)
	server := stacktest.CoreDNS(t, s, stack.CoreDNSConfig{})
	requireSmallHostsResolveUnderSiteZones(t, s, server.Addr())

	// The CNAMEs follow a network that grows, and one that shrinks.
	target := func(address string) []string { return tool.Dig(t, server.Addr(), "-x", address).Values() }
	write(t, s.Operator, "tenants/left", fields{"networks": "10.20.99.0/26", "force": true})
	settle(t, server)
	require.Equal(t, []string{"1.0-63." + slash24 + "."}, target("10.20.99.1"))
	require.Equal(t, []string{"63.0-63." + slash24 + "."}, target("10.20.99.63"))
	write(t, s.Operator, "tenants/left", fields{"networks": "10.20.99.48/28", "force": true})
	settle(t, server)
	require.Empty(t, target("10.20.99.47"))
	require.Equal(t, []string{"48.48-63." + slash24 + "."}, target("10.20.99.48"))
	require.Equal(t, []string{"64." + rightZone + "."}, target("10.20.99.64"))
}

func TestTenantsInOneSlash24CannotTouchEachOthersAddresses(t *testing.T) {
	t.Parallel()
	s, _ := newSite(t)
	server := stacktest.CoreDNS(t, s, stack.CoreDNSConfig{})
	left := onboardNeighbours(t, s, server.Addr())
	pointers := func(name string) []string { return tool.Dig(t, server.Addr(), name, "PTR").Values() }

	for _, network := range []string{"10.20.99.32/27", "10.20.99.48/28", "10.20.99.63", "10.20.99.0/26", "10.20.99.0/24", "10.20.96.0/22"} {
		refused(t, s.Operator, "tenants/new", fields{"networks": network}, "overlaps a zone of tenant")
	}
	refused(t, s.Operator, "tenants/new", fields{"networks": "10.20.129.8/29"}, "overlaps a zone of tenant tdemo")
	refused(t, s.Operator, "tenants/left", fields{"networks": "10.20.99.0/25", "force": true}, "overlaps a zone of tenant right")
	refused(t, s.Operator, "tenants/left", fields{"allowed_zones": slash24}, "belongs to reverse zones")
	for _, zone := range []string{slash24, "64." + slash24, rightZone, "64." + leftZone} {
		refused(t, s.Operator, "tenants/left/zones/"+zone, nil, "is neither below")
	}
	refused(t, s.Operator, "tenants/left/keys/k", fields{"names": "40." + slash24 + "."}, "*."+leftZone+".")

	require.Contains(t, left.Send(t, "zone "+rightZone, "update delete 64."+rightZone), "REFUSED")
	require.Contains(t, left.Send(t, "zone "+slash24, "update add 64."+slash24+" 60 PTR evil.test."), "REFUSED")
	require.Contains(t, left.Send(t, "zone "+leftZone, "update delete 64."+rightZone), "NOTZONE")
	require.Equal(t, []string{"only.right." + stack.Domain + "."}, pointers("64."+rightZone))
	require.Empty(t, pointers("64."+leftZone))

	// An automatic PTR goes only with its address.
	left.Apply(t, "zone "+leftZone, "update delete 63."+leftZone)
	require.Equal(t, []string{"last.left." + stack.Domain + "."}, pointers("63."+leftZone))
	left.Apply(t, "zone left."+stack.Domain, "update delete first.left."+stack.Domain)
	require.Empty(t, pointers("32."+leftZone))

	// A network of another size has another zone, which auto_ptr fills.
	refused(t, s.Operator, "tenants/left", fields{"networks": "10.20.99.0/26,198.18.0.4/30"}, "takes zone "+leftZone)
	write(t, s.Operator, "tenants/left", fields{"networks": "10.20.99.0/26", "force": true})
	settle(t, server)
	require.Equal(t, []string{"last.left." + stack.Domain + "."}, pointers("63.0-63."+slash24))
	require.Empty(t, pointers("63."+leftZone))

	// What a tenant gives up is free, and starts empty.
	write(t, s.Operator, "tenants/left", fields{"networks": "10.20.99.0/27", "force": true})
	write(t, s.Operator, "tenants/new", fields{"networks": "10.20.99.32/27"})
	settle(t, server)
	require.Equal(t, "NXDOMAIN", tool.Dig(t, server.Addr(), "63."+leftZone, "PTR").Status)
}

func TestOfOverlappingSmallNetworksAskedForAtOnceOneIsGiven(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	var group sync.WaitGroup
	errs := make([]error, 9)
	for i := range errs {
		group.Go(func() {
			network := fmt.Sprintf("10.20.99.0/%d", 24+i)
			_, errs[i] = s.Operator.Write(t.Context(), fmt.Sprintf("tenants/t%d", i), fields{"networks": network})
		})
	}
	group.Wait()
	given := 0
	for _, err := range errs {
		if err == nil {
			given++
			continue
		}
		require.ErrorContains(t, err, "overlaps a zone of tenant")
	}
	require.Equal(t, 1, given)
}

func TestAnIndexNumbersSubnetsAsSmallAsA30(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	write(t, s.Operator, "config", fields{"tenant_network": "10.20.99.32/27", "tenant_prefix_length": 30})
	require.Equal(t, []string{"60-63." + slash24 + "."}, stacktest.Onboard(t, s, "last", fields{"index": 7}).ReverseZones)
	refused(t, s.Operator, "tenants/new", fields{"index": 7}, "7 belongs to tenant last")
	refused(t, s.Operator, "tenants/new", fields{"index": 8}, "use 0 to 7")
}
