package cluster

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// The leader is killed. The two that are left then step down in turn, so the last leader is a process that has led
// before, and has missed what its successor did.
func TestFailoversInMidLoadLoseNothingThatWasAcknowledged(t *testing.T) {
	w := newWorld(t)
	shared := []string{stacktest.EtcdLine(t)}
	servers := []*stack.CoreDNS{
		stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{
			OpenBao: strings.Join([]string{w.leader.Addr, w.standbys[0].Addr, w.standbys[1].Addr}, " "), AppRole: true, Plugin: shared,
		}),
		stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{OpenBao: w.standbys[1].Addr, Port: stacktest.Port(t), Plugin: shared}),
	}
	l := startLoad(t, w, servers)
	goesOn := func(active *stack.Host) {
		t.Helper()
		l.advance(t)
		l.requireFollowing(t, active, servers)
	}
	goesOn(w.leader)

	w.leader.Process.Kill()
	rejoin := sync.OnceFunc(func() { assert.NoError(t, w.leader.Rejoin(t.Context())) })
	defer rejoin()
	second := w.active(t)
	goesOn(second)

	third, err := w.StepDown(t.Context(), second)
	require.NoError(t, err)
	goesOn(third)

	last, err := w.StepDown(t.Context(), third)
	require.NoError(t, err)
	require.Same(t, second, last)
	goesOn(last)

	l.stop()
	require.NoError(t, l.failure)
	rejoin()
	w.awaitNodes(t, w.Hosts...)
	t.Logf("%d certificates, %d tenants", len(l.certs), len(l.tenants))

	t.Run("each request got one certificate, with a serial of its own", func(t *testing.T) {
		var serials []string
		for _, cert := range l.certs {
			serials = append(serials, cert.serial)
		}
		w.everywhere(w.demo.Client, func(c *stack.Client) { require.ElementsMatch(t, serials, listCertificates(t, c)) })
	})
	t.Run("each certificate is stored, and returned again unless it was revoked", func(t *testing.T) {
		for i, cert := range l.certs {
			c := w.demo.At(w.Hosts[i%len(w.Hosts)].Node)
			require.Equal(t, cert.text, read(t, c, "self/certs/"+cert.serial).Text("certificate"))
			require.Equal(t, !cert.revoked, write(t, c, "sign", cert.request).Text("certificate") == cert.text, cert.serial)
		}
	})
	t.Run("the CRL holds the revocations, and its number has not fallen", func(t *testing.T) {
		w.everywhere(w.demo.Client, func(c *stack.Client) {
			list, err := fetchCRL(t.Context(), c, w.site.Issuer)
			require.NoError(t, err)
			require.GreaterOrEqual(t, list.Number.Cmp(l.crlNumber), 0)
			for _, cert := range l.certs {
				require.Equal(t, cert.revoked, list.holds(cert.serial), cert.serial)
			}
		})
	})
	t.Run("the DNS servers followed one history, and missed no tenant", func(t *testing.T) {
		for _, server := range servers {
			stacktest.Eventually(t, "a zone for each tenant", func() error {
				zones, err := server.Metric(t.Context(), "coredns_tenantzone_zones", nil)
				if want := len(l.tenants) + 1 + len(w.demo.ReverseZones); err == nil && int(zones) != want {
					return fmt.Errorf("it has %v zones of %d", zones, want)
				}
				return err
			})
			assert.NotContains(t, server.Process.Log(), "does not know the feed version")
			assert.NotContains(t, server.Process.Log(), "orphan")
		}
	})
}

func listCertificates(t *testing.T, c *stack.Client) (serials []string) {
	t.Helper()
	for after := ""; ; after = serials[len(serials)-1] {
		page, err := c.List(t.Context(), "self/certs", [2]string{"after", after}, [2]string{"limit", "100"})
		require.NoError(t, err)
		if len(page) == 0 {
			return serials
		}
		serials = append(serials, page...)
	}
}

// requireFollowing requires that the DNS servers learn of a key that is made now.
func (l *load) requireFollowing(t *testing.T, active *stack.Host, servers []*stack.CoreDNS) {
	t.Helper()
	key, err := stack.Decode[stack.Key](write(t, l.demo.At(active.Node), "self/creds", nil))
	require.NoError(t, err)
	for _, server := range servers {
		stacktest.Eventually(t, "the server to learn a new key",
			func() error { return publish(t.Context(), server, key, l.demo.Zone, "probe") })
	}
}
