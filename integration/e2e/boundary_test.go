package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// requireAllRefused sends each update with tdemo's key, over UDP and TCP, and requires that no zone changes.
func (w *world) requireAllRefused(t *testing.T, updates map[string][]string) {
	t.Helper()
	before := w.contents(t)
	for name, commands := range updates {
		t.Run(name, func(t *testing.T) {
			client := w.as(w.demo)
			assert.Equal(t, refused, client.Send(t, commands...), "UDP")
			client.TCP = true
			assert.Equal(t, refused, client.Send(t, commands...), "TCP")
		})
	}
	require.ElementsMatch(t, before, w.contents(t))
}

func TestAKeyIsRefusedOutsideItsTenantsZones(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.other, "db")
	w.as(w.other).Apply(t, "update add 7."+otherReverse+" 60 PTR db."+otherZone)

	w.requireAllRefused(t, map[string][]string{
		"add to another's forward zone":      addA(otherZone, "new", "10.20.129.1"),
		"delete from another's forward zone": {"zone " + otherZone, "update delete db." + otherZone},
		"let nsupdate find another's zone":   {"update add new." + otherZone + " 60 A 10.20.129.1"},
		"another's zone in upper case":       addA("TOTHER.MOBILE.EXAMPLE.NET.", "new", "10.20.129.1"),
		"add to another's reverse zone":      {"zone " + otherReverse, "update add 8." + otherReverse + " 60 PTR api." + demoZone},
		"delete from another's reverse zone": {"zone " + otherReverse, "update delete 7." + otherReverse + " PTR"},
		"the site's zone":                    addA(siteZone, "ns1", "10.20.129.1"),
		"its own name by the site's zone":    addA(siteZone, "api.tdemo", "10.20.129.1"),
		"the site's reverse zone":            {"zone 20.10.in-addr.arpa.", "update add 30.99.20.10.in-addr.arpa. 60 PTR api." + demoZone},
		"a zone that ends in its own text":   addA("xtdemo."+siteZone, "new", "10.20.129.1"),
		"a name in its zone that is no zone": addA("sub."+demoZone, "new", "10.20.129.1"),
		"a zone that is served nowhere":      addA("example.org.", "new", "10.20.129.1"),
		// Both get one answer, so that a prerequisite tells nothing of another's zone.
		"a true prerequisite":  {"zone " + otherZone, "prereq yxdomain db." + otherZone},
		"a false prerequisite": {"zone " + otherZone, "prereq nxdomain db." + otherZone},
	})
	for _, name := range []string{"ns1." + siteZone, "new.example.org."} {
		assert.Empty(t, w.dig(t, name, "A").Answer)
	}
}

func TestATenantCannotChangeItsSOAOrApexNS(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	updates := map[string][]string{}
	for _, zone := range []string{demoZone, demoReverse} {
		for name, commands := range map[string][]string{
			"replace the SOA":   {"update add " + zone + " 60 SOA ns.example.org. me.example.org. 2000000000 1 1 1 1"},
			"delete the SOA":    {"update delete " + zone + " SOA"},
			"add an NS":         {"update add " + zone + " 60 NS ns.example.org."},
			"delete the NS":     {"update delete " + zone + " NS " + stack.NameServer + "."},
			"delete the NS set": {"update delete " + zone + " NS"},
			"beside a good one": {"update add note." + zone + " 60 TXT fine", "update add " + zone + " 60 NS ns.example.org."},
		} {
			updates[name+" in "+zone] = append([]string{"zone " + zone}, commands...)
		}
	}
	w.requireAllRefused(t, updates)
	require.Equal(t, []string{stack.NameServer + "."}, w.dig(t, demoZone, "NS").Values())
}

func TestAZoneTransfersOnlyWithItsTenantsKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.demo, "api")
	w.as(w.demo).Apply(t, "update add 1."+demoReverse+" 60 PTR api."+demoZone)

	for zone, record := range map[string]string{
		demoZone:    "api." + demoZone + " 60 IN A 10.20.129.1",
		demoReverse: "1." + demoReverse + " 60 IN PTR api." + demoZone,
	} {
		soa, ns := w.dig(t, zone, "SOA").Answer[0], w.dig(t, zone, "NS").Answer[0]
		own := tool.Transfer(t, w.server.Addr(), w.demo.Key, zone)
		require.True(t, own.Verified(), own.Text)
		require.ElementsMatch(t, []string{soa, ns, record, soa}, own.Answer)
		require.Equal(t, []string{soa, soa}, []string{own.Answer[0], own.Answer[3]})

		for status, keys := range map[string][]stack.Key{
			"REFUSED": {{}, w.other.Key},
			"NOTAUTH": {forge(w.demo.Key.Name, w.demo.Key.Algorithm, wrongSecret)},
		} {
			for _, key := range keys {
				reply := tool.Transfer(t, w.server.Addr(), key, zone)
				assert.Equal(t, status, reply.Status, reply.Text)
				assert.Empty(t, reply.Answer)
			}
		}
	}
}
