package zones_test

import (
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const (
	siteReverse = "20.10.in-addr.arpa"
	bothZones   = stack.Domain + "," + siteReverse
)

// siteWithZones has the domain and its reverse zone as site zones, and the key ops for them.
func siteWithZones(t *testing.T) (*stack.Site, stack.Key) {
	t.Helper()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	write(t, s.Operator, "config", fields{"reserved_names": "www"})
	write(t, s.Operator, "pools/default", fields{"site_zones": bothZones})
	return s, keyOf(t, write(t, s.Operator, "pools/default/keys/ops", nil))
}

func keyOf(t *testing.T, response *stack.Response) stack.Key {
	t.Helper()
	key, err := stack.Decode[stack.Key](response)
	require.NoError(t, err)
	return key
}

// body is a transfer without the SOA and the apex NS record.
func body(t *testing.T, server netip.AddrPort, key stack.Key, zone string) []string {
	t.Helper()
	all := tool.Transfer(t, server, key, zone).Answer
	require.GreaterOrEqual(t, len(all), 3)
	return all[2 : len(all)-1]
}

// requireNewTenantsResolve starts both resolvers while the site has no tenant.
func requireNewTenantsResolve(t *testing.T, s *stack.Site, server netip.AddrPort) {
	t.Helper()
	config := read(t, s.Operator, "delegations").Text("config")
	resolvers := []netip.AddrPort{tool.Unbound(t, config), bindResolver(t, s)}
	for index, name := range []string{"tfirst", "tsecond"} {
		tenant := stacktest.Onboard(t, s, name, fields{"index": index, "auto_ptr": true})
		host, address := "api."+tenant.Zone, []string{"10.20.128.7", "10.20.129.7"}[index]
		// With no zone named, nsupdate looks for it, and must not settle for the site zone.
		tool.NSUpdate{Server: server, Key: tenant.Key}.Apply(t, "update add "+host+" 60 A "+address)
		for _, resolver := range resolvers {
			// A resolver that has seen the NS set goes on by that.
			require.Equal(t, []string{stack.NameServer + "."}, tool.Dig(t, resolver, tenant.Zone, "NS").Values())
			require.Equal(t, []string{address}, tool.Dig(t, resolver, host).Values())
			require.Equal(t, []string{host}, tool.Dig(t, resolver, "-x", address).Values())
		}
	}
	require.Equal(t, config, read(t, s.Operator, "delegations").Text("config"))
}

func TestResolversThatKnowOnlyTheSiteZonesFindANewTenant(t *testing.T) {
	t.Parallel()
	s, _ := siteWithZones(t)
	requireNewTenantsResolve(t, s, stacktest.CoreDNS(t, s, stack.CoreDNSConfig{Refresh: time.Hour}).Addr())
}

func TestSiteZonesGainAndLoseDelegationsWithTheZones(t *testing.T) {
	t.Parallel()
	s, key := siteWithZones(t)
	write(t, s.Operator, "pools/default", fields{"site_zones": bothZones + ",example.org"})
	server := stacktest.CoreDNS(t, s, stack.CoreDNSConfig{})
	ns, address := " 3600 IN NS "+stack.NameServer+".", stack.NameServer+". 3600 IN A 127.0.0.1"
	records := func(zone string) []string {
		settle(t, server)
		return body(t, server.Addr(), key, zone)
	}

	tenant := stacktest.Onboard(t, s, "tdemo", fields{"index": 1, "allowed_zones": shop, "networks": "10.20.99.32/31"})
	write(t, tenant.Login, "self/zones/"+child, nil)
	write(t, tenant.Login, "self/zones/eu."+shop, nil)
	assert.ElementsMatch(t, []string{address, own + "." + ns}, records(stack.Domain))
	assert.ElementsMatch(t, []string{
		"129." + siteReverse + "." + ns, "32-33.99." + siteReverse + "." + ns,
		"32.99." + siteReverse + ". 3600 IN CNAME 32.32-33.99." + siteReverse + ".",
		"33.99." + siteReverse + ". 3600 IN CNAME 33.32-33.99." + siteReverse + ".",
	}, records(siteReverse))
	assert.Equal(t, []string{"eu." + shop + "." + ns}, records("example.org"))

	write(t, tenant.Login, "self/zones/"+shop, nil)
	assert.Equal(t, []string{shop + "." + ns}, records("example.org"), "a zone came between the site's and the child")
	require.NoError(t, tenant.Delete(t.Context(), "self/zones/"+shop))
	assert.Equal(t, []string{"eu." + shop + "." + ns}, records("example.org"))

	write(t, s.Operator, "pools/default", fields{"site_zones": bothZones + ",example.org,99." + siteReverse})
	assert.ElementsMatch(t, []string{"129." + siteReverse + "." + ns, "99." + siteReverse + "." + ns}, records(siteReverse))
	assert.Len(t, records("99."+siteReverse), 3)

	write(t, s.Operator, "pools/default", fields{"nameservers": "ns2." + stack.Domain})
	assert.ElementsMatch(t, []string{"ns2." + stack.Domain + ". 3600 IN A 127.0.0.1", own + ". 3600 IN NS ns2." + stack.Domain + "."},
		records(stack.Domain))

	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/tdemo"))
	assert.Len(t, records(stack.Domain), 1)
	assert.Empty(t, records("99."+siteReverse))
	assert.Empty(t, records("example.org"))
}

func TestASiteKeyWritesOnlyWhatNoTenantHasOrCouldTake(t *testing.T) {
	t.Parallel()
	s, key := siteWithZones(t)
	tenant := stacktest.Onboard(t, s, "tdemo", fields{"index": 1, "networks": "10.20.99.32/27"})
	server := stacktest.CoreDNS(t, s, stack.CoreDNSConfig{})
	operator := tool.NSUpdate{Server: server.Addr(), Key: key}
	add := func(zone, record string) string {
		return operator.Send(t, "check-names no", "zone "+zone, "update add "+record)
	}

	allowed := []string{"@ 60 TXT site", "www.@ 60 A 10.20.0.80", "a.www.@ 60 TXT x", "_dmarc.@ 60 TXT x", "ns1.@ 60 A 10.20.0.53"}
	for _, record := range allowed {
		assert.Empty(t, add(stack.Domain, strings.Replace(record, "@", stack.Domain, 1)), record)
	}
	assert.Empty(t, add(siteReverse, "30.99."+siteReverse+" 60 PTR "+stack.NameServer))
	assert.Equal(t, []string{"10.20.0.53"}, tool.Dig(t, server.Addr(), stack.NameServer).Values(), "its own address replaces the pool's")
	operator.Apply(t, "zone "+stack.Domain, "update delete "+stack.NameServer)
	assert.Equal(t, []string{"127.0.0.1"}, tool.Dig(t, server.Addr(), stack.NameServer).Values())

	leased := keyOf(t, write(t, s.Operator, "pools/default/keys/leased", fields{"expire_records_after": 1}))
	tool.NSUpdate{Server: server.Addr(), Key: leased}.Apply(t, "update add "+stack.NameServer+" 60 A 10.20.0.54")
	stacktest.Eventually(t, "the pool's address to follow an expired one", func() error {
		if values := tool.Dig(t, server.Addr(), stack.NameServer).Values(); !slices.Equal(values, []string{"127.0.0.1"}) {
			return fmt.Errorf("the name server has %v", values)
		}
		return nil
	})

	for record, cause := range map[string]string{
		own + " 60 NS elsewhere.test":                 "lies in the zone " + own,
		"api." + own + " 60 A 10.0.0.1":               "lies in the zone " + own,
		"a.mail." + stack.Domain + " 60 A 10.0.0.1":   "add mail to reserved_names",
		stack.Domain + " 60 DNAME elsewhere.test":     "would hide",
		"40.99." + siteReverse + " 60 PTR a.test":     "in a tenant's network",
		"1.129." + siteReverse + " 60 PTR a.test":     "lies in the zone 129.",
		"99." + siteReverse + " 60 NS elsewhere.test": "would hide 32-63.99.",
	} {
		zone := stack.Domain
		if strings.Contains(record, siteReverse) {
			zone = siteReverse
		}
		assert.Equal(t, "update failed: REFUSED", add(zone, record), record)
		assert.Contains(t, server.Process.Log(), cause)
	}
	assert.Equal(t, "update failed: REFUSED", operator.Send(t, "zone "+stack.Domain, "update delete "+own))
	assert.Equal(t, "update failed: REFUSED", add(own, "api."+own+" 60 A 10.0.0.1"))

	write(t, s.Operator, "config", fields{"reserved_names": "www,mail"})
	settle(t, server)
	assert.Empty(t, add(stack.Domain, "mail."+stack.Domain+" 60 A 10.0.0.1"))

	byTenant := tool.NSUpdate{Server: server.Addr(), Key: tenant.Key}
	assert.Equal(t, "update failed: REFUSED", byTenant.Send(t, "zone "+stack.Domain, "update add www."+stack.Domain+" 60 A 10.0.0.1"))
	assert.Empty(t, tool.Transfer(t, server.Addr(), tenant.Key, stack.Domain).Answer)
}

func TestASiteKeyIsScopedRotatedAndDeletedAsATenantsIs(t *testing.T) {
	t.Parallel()
	s, key := siteWithZones(t)
	server := stacktest.CoreDNS(t, s, stack.CoreDNSConfig{})
	send := func(key stack.Key, record string) string {
		settle(t, server)
		return tool.NSUpdate{Server: server.Addr(), Key: key}.Send(t, "zone "+stack.Domain, "update add www."+stack.Domain+" 60 "+record)
	}
	require.Equal(t, "ops.default.site.", key.Name)

	write(t, s.Operator, "pools/default/keys/ops", fields{"names": "www", "types": "TXT"})
	assert.Empty(t, send(key, "TXT one"))
	assert.Equal(t, "update failed: REFUSED", send(key, "A 10.0.0.1"))

	rotated := keyOf(t, write(t, s.Operator, "pools/default/keys/ops/rotate", fields{"overlap": 0}))
	assert.Contains(t, send(key, "TXT two"), "BADSIG")
	assert.Empty(t, send(rotated, "TXT two"))
	names, err := s.Operator.List(t.Context(), "pools/default/keys")
	require.NoError(t, err)
	assert.Equal(t, []string{"ops"}, names)

	write(t, s.Operator, "pools/default", fields{"site_zones": "", "force": true})
	write(t, s.Operator, "pools/default", fields{"site_zones": bothZones})
	assert.Contains(t, send(rotated, "TXT three"), "BADKEY", "the keys ended with the last site zone")
	assert.Equal(t, "NXDOMAIN", tool.Dig(t, server.Addr(), "www."+stack.Domain, "TXT").Status)

	again := keyOf(t, write(t, s.Operator, "pools/default/keys/ops", nil))
	assert.Empty(t, send(again, "TXT four"))
	require.NoError(t, s.Operator.Delete(t.Context(), "pools/default/keys/ops"))
	assert.Contains(t, send(again, "TXT five"), "BADKEY")
}

func TestSiteZonesAndTenantsZonesNeverOverlapTheWrongWay(t *testing.T) {
	t.Parallel()
	s, _ := siteWithZones(t)
	tenant := stacktest.Onboard(t, s, "tdemo", fields{"index": 1})
	refused(t, s.Operator, "pools/default", fields{"site_zones": bothZones + "," + child}, "inside a zone of tenant tdemo")
	refused(t, s.Operator, "pools/default", fields{"site_zones": bothZones + ",0-31.9." + siteReverse}, "give the zone above it")
	refused(t, s.Operator, "pools/default", fields{"site_zones": stack.Domain}, "force=true")
	refused(t, s.Operator, "tenants/twide", fields{"networks": "10.20.0.0/16"}, "a site zone of pool default")
	write(t, s.Operator, "pools/edge",
		fields{"nameservers": "ns.example.org", "addresses": "127.0.0.3", "site_zones": "lab." + stack.Domain})
	refused(t, s.Operator, "tenants/lab", nil, "a site zone of pool edge")
	require.ErrorContains(t, s.Operator.Delete(t.Context(), "pools/edge"), "has site zones")
	_, err := tenant.Read(t.Context(), "pools/default/keys/ops")
	require.Equal(t, 403, stack.Status(err))

	// A zone that another pool serves is not delegated by the site zone, and so resolvers still need it.
	stacktest.Onboard(t, s, "tedge", fields{"pools": "edge"})
	config := read(t, s.Operator, "delegations").Text("config")
	assert.Contains(t, config, "tedge."+stack.Domain)
	assert.NotContains(t, config, "tdemo")
	assert.Contains(t, read(t, s.Operator, "delegations", "format=zone", "parent=example.net").Text("config"), stack.Domain+". 3600 IN NS")
}

func TestSiteZonesAreInTheCatalogAndComeBackFromABackup(t *testing.T) {
	t.Parallel()
	s, key := siteWithZones(t)
	stacktest.Onboard(t, s, "tgone", nil)
	peer := keyOf(t, write(t, s.Operator, "pools/default/peers/ns2", fields{"address": stacktest.Port(t).V4().String()}))
	server := stacktest.CoreDNS(t, s, stack.CoreDNSConfig{})
	catalog := strings.Join(tool.Transfer(t, server.Addr(), peer, read(t, s.Operator, "pools/default").Text("catalog_zone")).Answer, "\n")
	assert.Contains(t, catalog, "PTR "+stack.Domain+".")
	assert.Contains(t, catalog, "PTR "+siteReverse+".")

	command := func(name string, args ...string) {
		args = append([]string{"tenantzone", name, "-data-dir", server.DataDir}, args...)
		out, err := exec.CommandContext(t.Context(), stacktest.Built(t, stack.CoreDNSBinary), args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	operator, www := tool.NSUpdate{Server: server.Addr(), Key: key}, "www."+stack.Domain+". 60 IN A 10.20.0.80"
	operator.Apply(t, "update add "+www)
	backup := filepath.Join(t.TempDir(), "backup")
	command("backup", backup)

	operator.Apply(t, "update delete www."+stack.Domain, "update add "+stack.NameServer+" 60 A 10.20.0.53")
	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/tgone"))
	stacktest.Onboard(t, s, "tdemo", nil)
	command("restore", "-zone", stack.Domain, backup)
	assert.ElementsMatch(t, []string{www, stack.NameServer + ". 3600 IN A 127.0.0.1", own + ". 3600 IN NS " + stack.NameServer + "."},
		body(t, server.Addr(), key, stack.Domain), "the delegations are today's, and the operator's records the backup's")
}
