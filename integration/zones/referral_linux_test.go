package zones_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// serveOnPort53 runs the DNS server at 127.0.0.2:53, which only a test in its own network may take.
func serveOnPort53(t *testing.T, s *stack.Site, zone string) netip.AddrPort {
	t.Helper()
	addr := netip.MustParseAddrPort("127.0.0.2:53")
	write(t, s.Operator, "pools/default", fields{"addresses": addr.Addr().String()})
	files := stacktest.StoppedCoreDNS(t, s, stack.CoreDNSConfig{})
	corefile := filepath.Join(t.TempDir(), "Corefile")
	require.NoError(t, stack.WriteFile(corefile,
		fmt.Sprintf(".:53 {\nbind %s\ntenantzone {\nopenbao %s\nmount %s\ntoken_file %q\ndata_dir %q\n}\n}\n",
			addr.Addr(), s.Host.Addr, s.Mount, files.TokenFile, files.DataDir)))
	cmd := exec.Command(stacktest.Built(t, stack.CoreDNSBinary), "-conf", corefile)
	cmd.Env = stack.Environ()
	process, err := proc.Start(cmd, corefile+".log")
	require.NoError(t, err)
	t.Cleanup(process.Stop)
	require.NoError(t, process.WaitFor(t.Context(), "the zone "+zone, func(context.Context) error {
		if !strings.Contains(process.Log(), "CoreDNS-") || tool.Dig(t, addr, zone, "SOA").Status != "NOERROR" {
			return errors.New("it is not served")
		}
		return nil
	}))
	return addr
}

func TestOnPort53ZonesResolveThroughAReferralFromBINDAndThroughStaticStubs(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		s, tenant := wideSite(t)
		publish(t, serveOnPort53(t, s, own), tenant)

		// The resolver is told only where the parents are.
		parent := tool.NamedConfig{Port: stacktest.Port(t), Files: map[string]string{}}
		resolver := "server:\n\tdo-not-query-localhost: no\n"
		for _, zone := range []string{stack.Domain, "example.org", "10.in-addr.arpa", "168.192.in-addr.arpa", "d.f.ip6.arpa"} {
			parent.Files[zone] = parentZone(t, s, zone)
			parent.Body += fmt.Sprintf("zone %[1]q { type primary; file %[1]q; };\n", zone)
			resolver += fmt.Sprintf("server:\n\tlocal-zone: %[1]q nodefault\nstub-zone:\n\tname: %[1]q\n\tstub-addr: 127.0.0.1@%d\n", zone,
				parent.Port.Number())
		}
		referral := tool.Dig(t, tool.StartNamed(t, parent).Addr, "+norecurse", "api."+own)
		require.Empty(t, referral.Answer)
		require.Equal(t, []string{own + ". 3600 IN NS " + stack.NameServer + "."}, referral.Authority)
		requireResolves(t, tool.Unbound(t, resolver))

		require.NotContains(t, read(t, s.Operator, "delegations", "format=bind").Text("config"), "type forward")
		requireResolves(t, bindResolver(t, s))
	})
}

func TestOnPort53SmallNetworksResolveThroughTheParentsRecordsAndThroughStaticStubs(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		s, _ := newSite(t)
		onboardNeighbours(t, s, serveOnPort53(t, s, own))

		parent := tool.NamedConfig{Port: stacktest.Port(t), Files: map[string]string{}}
		resolver := "server:\n\tdo-not-query-localhost: no\n"
		for _, zone := range []string{stack.Domain, "10.in-addr.arpa", "0.18.198.in-addr.arpa"} {
			parent.Files[zone] = parentZone(t, s, zone)
			parent.Body += fmt.Sprintf("zone %[1]q { type primary; file %[1]q; };\n", zone)
			resolver += fmt.Sprintf("server:\n\tlocal-zone: %[1]q nodefault\nstub-zone:\n\tname: %[1]q\n\tstub-addr: 127.0.0.1@%d\n", zone,
				parent.Port.Number())
		}
		tool.StartNamed(t, parent)
		requireSmallHostsResolve(t, tool.Unbound(t, resolver))
		requireSmallHostsResolve(t, bindResolver(t, s))
	})
}

func TestOnPort53ResolversThatKnowOnlyTheSiteZonesFindANewTenant(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		s, _ := siteWithZones(t)
		server := serveOnPort53(t, s, stack.Domain)
		require.NotContains(t, read(t, s.Operator, "delegations").Text("config"), "forward")
		requireNewTenantsResolve(t, s, server)
	})
}

func TestOnPort53SmallNetworksResolveThroughASiteZone(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		s, _ := newSite(t)
		requireSmallHostsResolveUnderSiteZones(t, s, serveOnPort53(t, s, own))
	})
}
