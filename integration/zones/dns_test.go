package zones_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestAChildZoneIsDelegatedFromItsParentForAsLongAsItLives(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	write(t, tenant.Login, "self/zones/"+child, nil)
	server := stacktest.CoreDNS(t, s, stack.CoreDNSConfig{})
	cut := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(child) + `\.\s+\d+\s+IN\s+NS\s+(\S+)`)
	delegatedTo := func() (servers []string) {
		settle(t, server)
		reply := tool.Transfer(t, server.Addr(), tenant.Key, own)
		require.Equal(t, "NOERROR", reply.Status)
		for _, match := range cut.FindAllStringSubmatch(reply.Text, -1) {
			servers = append(servers, match[1])
		}
		return servers
	}
	require.Equal(t, []string{stack.NameServer + "."}, delegatedTo())

	write(t, s.Operator, "pools/default", fields{"nameservers": "a.example.com,b.example.com"})
	want := []string{"a.example.com.", "b.example.com."}
	require.ElementsMatch(t, want, delegatedTo())

	client := tool.NSUpdate{Server: server.Addr(), Key: tenant.Key}
	for _, change := range []string{"add " + child + " 60 NS mine.example.com.", "delete " + child + " NS"} {
		require.Contains(t, client.Send(t, "zone "+own, "update "+change), "REFUSED", change)
	}
	client.Send(t, "zone "+own, "update delete "+child)
	require.ElementsMatch(t, want, delegatedTo())

	require.NoError(t, tenant.Delete(t.Context(), "self/zones/"+child))
	require.Empty(t, delegatedTo())
}

func TestScopedKeysAndRolesReachAFurtherZoneWhichPassesOnEmpty(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	scope := fields{"names": "www." + shop + "."}
	refused(t, tenant.Login, "self/keys/web", scope, "not inside a zone")
	write(t, tenant.Login, "self/zones/"+shop, nil)
	vm, err := s.NewLogin(t.Context(), "vm", s.TenantPolicy, nil)
	require.NoError(t, err)
	write(t, s.Operator, "tenants/tdemo/roles/web", fields{"entity_ids": vm.EntityID, "names": scope["names"]})
	var keys []stack.Key
	for _, response := range []*stack.Response{write(t, tenant.Login, "self/keys/web", scope), write(t, vm, "self/creds", nil)} {
		key, err := stack.Decode[stack.Key](response)
		require.NoError(t, err)
		keys = append(keys, key)
	}
	server := stacktest.CoreDNS(t, s, stack.CoreDNSConfig{})
	add := func(key stack.Key, label string) string {
		return tool.NSUpdate{Server: server.Addr(), Key: key}.Send(t, "zone "+shop, "update add "+label+"."+shop+" 60 A 10.20.129.1")
	}
	for _, key := range keys {
		require.Empty(t, add(key, "www"))
		require.Contains(t, add(key, "db"), "REFUSED")
	}
	require.Equal(t, []string{"10.20.129.1"}, tool.Dig(t, server.Addr(), "www."+shop).Values())

	require.NoError(t, tenant.Delete(t.Context(), "self/zones/"+shop))
	heir := stacktest.Onboard(t, s, "heir", fields{"allowed_zones": shop})
	write(t, heir.Login, "self/zones/"+shop, nil)
	settle(t, server)
	for _, key := range append(keys, tenant.Key) {
		require.Contains(t, add(key, "www"), "REFUSED")
	}
	require.Equal(t, "NXDOMAIN", tool.Dig(t, server.Addr(), "www."+shop).Status)
	require.Empty(t, add(heir.Key, "www"))
}
