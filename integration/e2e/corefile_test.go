package e2e_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestTheCachePluginNeverServesAStaleAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Block: []string{"cache 3600"}})
	const name = "api." + demoZone
	// Each question is asked twice, so that the second would come from the cache.
	expect := func(status string, values ...string) {
		t.Helper()
		for range 2 {
			reply := w.dig(t, name, "A")
			require.Equal(t, status, reply.Status)
			require.Equal(t, values, reply.Values())
		}
	}
	client := w.as(w.demo)

	expect("NXDOMAIN")
	client.Apply(t, "add "+name+" 3600 TXT only")
	expect("NOERROR")
	client.Apply(t, "add "+name+" 3600 A 10.20.129.1")
	expect("NOERROR", "10.20.129.1")
	client.Apply(t, "del "+name+" A", "add "+name+" 3600 A 10.20.129.2")
	expect("NOERROR", "10.20.129.2")
	client.Apply(t, "del "+name)
	expect("NXDOMAIN")
	client.Apply(t, "add "+name+" 3600 A 10.20.129.3")
	expect("NOERROR", "10.20.129.3")

	// An update's zone section looks like an SOA question, and must not be answered like one.
	serial := w.serial(t, demoZone)
	w.publishes(t, w.demo, "next")
	requireLater(t, w.serial(t, demoZone), serial)

	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo"))
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	expect("REFUSED")
}

func TestTheBlocksOtherPluginsSeeTheRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Block: []string{
		`log . "seen {>opcode} {type} {name} {proto} {rcode}"`,
		"acl {", "block net 127.0.0.3", "}",
	}})
	w.as(w.demo).Apply(t, "zone "+demoZone, "update add api."+demoZone+" 60 MX 10 mail.example.org.")
	w.dig(t, "api."+demoZone, "MX")
	w.dig(t, "+tcp", "api."+demoZone, "MX")
	w.dig(t, "absent."+demoZone, "MX")

	// Both plugins write after the reply has left.
	stacktest.Eventually(t, "log and prometheus to catch up", func() error {
		for _, line := range inZone("5 SOA @ udp NOERROR", "0 MX api.@ udp NOERROR", "0 MX api.@ tcp NOERROR",
			"0 MX absent.@ udp NXDOMAIN") {
			if !strings.Contains(w.server.Process.Log(), "seen "+line) {
				return fmt.Errorf("the log lacks %q", line)
			}
		}
		for proto, want := range map[string]float64{"udp": 2, "tcp": 1} {
			count, err := w.server.Metric(t.Context(), "coredns_dns_requests_total", stack.Labels{"type": "MX", "proto": proto})
			require.NoError(t, err)
			if count != want {
				return fmt.Errorf("prometheus counts %v MX queries over %s, not %v", count, proto, want)
			}
		}
		return nil
	})

	assert.Equal(t, "REFUSED", w.dig(t, "-b", "127.0.0.3", "api."+demoZone, "MX").Status)
	assert.Equal(t, refused, w.as(w.demo).Send(t, append(addA(demoZone, "blocked", "10.20.129.1"), "local 127.0.0.3")...))
	assert.Equal(t, "NXDOMAIN", w.dig(t, "blocked."+demoZone).Status)
}

// fileDirective serves a zone, whose www is 10.20.99.80, with the stock file plugin.
func fileDirective(t *testing.T, zone string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "zone")
	require.NoError(t, stack.WriteFile(path, "@ 60 SOA ns1 hostmaster 1 60 60 60 60\n@ 60 NS ns1\nwww 60 A 10.20.99.80\n"))
	return fmt.Sprintf("file %q %s", path, zone)
}

func TestAnotherBlockOnTheSameAddressSharesItWithoutSplittingTheTraffic(t *testing.T) {
	t.Parallel()
	for name, bind := range map[string]string{"the same addresses": stack.Bind(), "one of them": "bind 127.0.0.1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newSite(t, stacktest.SharedHost(t))
			number := strconv.Itoa(int(w.site.DNSPort.Number()))
			w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{
				After: []string{"example.org:" + number + " {", bind, fileDirective(t, "example.org"), "}"},
			})
			w.publishes(t, w.demo, "api")

			// Two sockets on one address would each get about half of the clients.
			for i := range 16 {
				transport := []string{"+notcp", "+tcp"}[i%2]
				require.Equal(t, []string{"10.20.99.80"}, w.dig(t, transport, "www.example.org").Values())
				require.Equal(t, []string{"10.20.129.1"}, w.dig(t, transport, "api."+demoZone).Values())
			}
		})
	}
}

func TestPlainHTTPBeyondLoopbackStopsTheStart(t *testing.T) {
	t.Parallel()
	w := newSite(t, stacktest.SharedHost(t))
	// On Linux and macOS a connection to this address stays on the machine, yet it is no loopback address.
	w.server = stacktest.StoppedCoreDNS(t, w.site,
		stack.CoreDNSConfig{OpenBao: strings.Replace(w.site.Host.Addr, "127.0.0.1", "0.0.0.0", 1)})
	require.ErrorContains(t, w.server.Start(t.Context()), "would send every tenant's secret in the clear")

	w.server.Config.Plugin = []string{"allow_plain_http"}
	require.NoError(t, w.server.Start(t.Context()))
	w.publishes(t, w.demo, "www")
}

func TestASecondServerOnTheSameAddressDoesNotStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	second := stacktest.StoppedCoreDNS(t, w.site, stack.CoreDNSConfig{})
	require.ErrorContains(t, second.Start(t.Context()), "address already in use")
	w.publishes(t, w.demo, "api")
}

func TestFallthroughServesTheSitesZoneWhichNoTenantCanUpdate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Plugin: []string{"fallthrough"}, Block: []string{fileDirective(t, siteZone)}})
	w.publishes(t, w.demo, "api")

	w.requireAllRefused(t, map[string][]string{"the site's zone": addA(siteZone, "www", "10.20.129.1")})
	require.Equal(t, []string{"10.20.99.80"}, w.dig(t, "www."+siteZone).Values())

	missing := w.dig(t, "absent."+demoZone)
	require.Equal(t, "NXDOMAIN", missing.Status)
	require.Len(t, missing.Authority, 1)
	require.True(t, strings.HasPrefix(missing.Authority[0], demoZone), "a tenant's zone answers for itself: %s", missing.Authority)
}
