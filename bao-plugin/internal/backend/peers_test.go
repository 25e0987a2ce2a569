package backend

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

type body = map[string]any

// peerSite is format1.json with a role: tdemo has 10.20.129.0/24, the administrator alice and the workload vm.
type peerSite struct {
	*testing.T
	*backend
	storage *logical.InmemStorage
}

func newPeerSite(t *testing.T, fixtures ...string) *peerSite {
	t.Helper()
	storage := &logical.InmemStorage{}
	for _, fixture := range append([]string{"format1.json", "format1-roles.json"}, fixtures...) {
		load(t, storage, fixture)
	}
	return &peerSite{t, mount(t, storage, 0), storage}
}

func (s *peerSite) try(operation logical.Operation, path string, data body) (*logical.Response, error) {
	response, err := s.HandleRequest(s.Context(), &logical.Request{Operation: operation, Path: path, Data: data, EntityID: "alice"})
	if err == nil {
		err = response.Error()
	}
	return response, err
}

func (s *peerSite) do(operation logical.Operation, path string, data body) *logical.Response {
	s.Helper()
	response, err := s.try(operation, path, data)
	require.NoError(s, err, path)
	return response
}

func (s *peerSite) write(path string, data body) *logical.Response {
	s.Helper()
	return s.do(logical.UpdateOperation, path, data)
}

// refuses requires too that the feed has not changed.
func (s *peerSite) refuses(operation logical.Operation, path string, data body, reason string) {
	s.Helper()
	before := s.page(site.DefaultPool, "").Version
	_, err := s.try(operation, path, data)
	require.ErrorContains(s, err, reason, path)
	require.Equal(s, before, s.page(site.DefaultPool, "").Version, path)
}

// page comes from an engine that has only the storage to go by, and must be the running one's too.
func (s *peerSite) page(pool, version string) feedlog.Page {
	s.Helper()
	page, err := mount(s.T, s.storage, 0).registry.Feed.Page(s.Context(), pool, version, feed.WholeTenants)
	require.NoError(s, err)
	running, err := s.registry.Feed.Page(s.Context(), pool, version, feed.WholeTenants)
	require.NoError(s, err)
	running.Time = page.Time
	require.Equal(s, page, running)
	return page
}

// fed returns the addresses of the tenants' peers in a pool's feed.
func (s *peerSite) fed(pool string) (addresses []string) {
	s.Helper()
	for _, tenant := range s.page(pool, "").Tenants {
		for _, peer := range tenant.Peers {
			addresses = append(addresses, peer.Address.String())
		}
	}
	return addresses
}

func (s *peerSite) addEdge() {
	s.write("pools/edge", body{"nameservers": "ns.example.org", "addresses": "192.0.2.53"})
	s.write("tenants/tdemo", body{"pools": "default,edge"})
}

func TestAMistakeInAPeerIsRefusedWithItsCause(t *testing.T) {
	s := newPeerSite(t)
	for _, owner := range []string{"pools/default", "tenants/tdemo", "self", "as/tdemo"} {
		for address, reason := range map[string]string{
			"": "address is required", "0.0.0.0": "unicast", "[::]:53": "unicast", "224.0.0.251": "unicast", "ff02::fb": "unicast",
			"255.255.255.255": "broadcast", "fe80::1": "link-local", "10.20.129.2:0": "port", "10.20.129.0/24": "not an IP address",
			"ns.example.org": "not an IP address", `10.20.129.2; }; include "x`: "not an IP address",
		} {
			s.refuses(logical.UpdateOperation, owner+"/peers/ns2", body{"address": address}, reason)
		}
		for _, operation := range []logical.Operation{logical.ReadOperation, logical.UpdateOperation, logical.DeleteOperation} {
			s.refuses(operation, owner+"/peers/NS2", nil, "upper case")
			s.refuses(operation, owner+`/peers/a"b`, nil, "one DNS label")
		}
		s.refuses(logical.ReadOperation, owner+"/peers/ns2", nil, "no peer ns2")
		s.refuses(logical.UpdateOperation, owner+"/peers/ns2/rotate", nil, "no peer ns2")
	}
	s.refuses(logical.UpdateOperation, "pools/edge/peers/ns2", body{"address": "192.0.2.2"}, "no pool")
	s.refuses(logical.UpdateOperation, "self/peers/ns2", body{"address": "10.20.129.2", "pool": "edge"}, "not in pool")
	s.refuses(logical.UpdateOperation, "self/peers/ns2", body{"address": "10.20.130.2"}, "outside the networks")
	s.refuses(logical.UpdateOperation, "self/peers/ns2", body{"address": "10.20.129.2", "secret": "c2VjcmV0"}, "only the operator")
}

func TestPeersAreBoundedAndWritingOneAgainChangesNothing(t *testing.T) {
	s := newPeerSite(t)
	address := body{"address": "10.20.129.2"}
	for owner, most := range map[string]int{"pools/default": site.MaxPoolPeers, "self": site.MaxTenantPeers} {
		for i := range most {
			s.write(fmt.Sprintf("%s/peers/p%02d", owner, i), address)
		}
		s.refuses(logical.UpdateOperation, owner+"/peers/more", address, "which is the most")
		version, before := s.page("default", "").Version, s.do(logical.ReadOperation, owner+"/peers/p00", nil)
		require.Equal(t, before, s.write(owner+"/peers/p00", address))
		idle := s.page("default", version)
		want := feed.Page{Format: feed.WholeTenants, Version: version, Time: idle.Time, Domain: idle.Domain, Pool: idle.Pool}
		require.Equal(t, want, idle.Page)

		s.do(logical.DeleteOperation, owner+"/peers/p01", nil)
		require.Equal(t, []string{"p02", "p03"},
			s.do(logical.ListOperation, owner+"/peers/", body{"after": "p00", "limit": 2}).Data["keys"])
		s.write(owner+"/peers/more", address)
	}
	require.Equal(t, []string{"default"}, s.do(logical.ListOperation, "self/keys/", nil).Data["keys"])
}

func TestAWorkloadCannotReachPeers(t *testing.T) {
	s := newPeerSite(t)
	s.write("self/peers/ns2", body{"address": "10.20.129.2"})
	for _, prefix := range []string{"self", "as/tdemo"} {
		for _, r := range []logical.Request{
			{Operation: logical.ListOperation}, {Operation: logical.ReadOperation, Path: "ns2"},
			{Operation: logical.UpdateOperation, Path: "ns2"},
			{Operation: logical.DeleteOperation, Path: "ns2"}, {Operation: logical.UpdateOperation, Path: "ns2/rotate"},
		} {
			r.Path, r.EntityID = prefix+"/peers/"+r.Path, "vm"
			_, err := s.HandleRequest(t.Context(), &r)
			require.Same(t, logical.ErrPermissionDenied, err, r.Path)
		}
	}
}

func TestATenantCannotStretchTheOperatorsGrant(t *testing.T) {
	s := newPeerSite(t)
	s.addEdge()
	s.write("tenants/tdemo/peers/far", body{"address": "192.0.2.2"})
	for _, change := range []body{{"address": "192.0.2.3"}, {"address": "192.0.2.2:54"}, {"pool": "edge"}} {
		s.refuses(logical.UpdateOperation, "self/peers/far", change, "outside the networks")
	}
	s.write("self/peers/far", body{"address": "192.0.2.2"})
	s.write("self/peers/far/rotate", nil)
	require.Equal(t, []string{"192.0.2.2:53"}, s.fed("default"))

	s.write("tenants/tdemo/peers/far", body{"pool": "edge"})
	require.Empty(t, s.fed("default"))
	require.Equal(t, []string{"192.0.2.2:53"}, s.fed("edge"))

	s.write("self/peers/far", body{"address": "10.20.129.2"})
	s.refuses(logical.UpdateOperation, "self/peers/far", body{"address": "192.0.2.2"}, "outside the networks")
}

func TestAPeerIsSuspendedWhileItsTenantLacksItsNetworkOrPool(t *testing.T) {
	s := newPeerSite(t)
	s.addEdge()
	s.write("self/peers/own", body{"address": "10.20.129.2"})
	s.write("tenants/tdemo/peers/given", body{"address": "10.20.129.3"})
	s.write("tenants/tdemo/peers/far", body{"address": "192.0.2.2", "pool": "edge"})

	s.write("tenants/tdemo", body{"index": 2, "pools": "default", "force": true})
	for name, reason := range map[string]string{"own": "outside the networks", "given": "outside the networks", "far": "not in pool"} {
		response := s.write("tenants/tdemo/peers/"+name+"/rotate", nil)
		require.Contains(t, strings.Join(response.Warnings, ""), reason)
		require.Empty(t, response.Data["knot_config"])
	}
	require.Empty(t, append(s.fed("default"), s.fed("edge")...))

	s.write("tenants/tdemo/peers/given", body{"address": "10.20.129.3"})
	require.Equal(t, []string{"10.20.129.3:53"}, s.fed("default"))
	s.write("tenants/tdemo", body{"index": 1, "force": true})
	require.Len(t, s.fed("default"), 2)
}

func TestATenantMadeAgainInheritsNoPeer(t *testing.T) {
	s := newPeerSite(t)
	const path = "site/keys/tdemo.own.peer"
	s.write("self/peers/own", body{"address": "10.20.129.2"})
	stored := func() *logical.StorageEntry {
		entry, err := s.storage.Get(t.Context(), path)
		require.NoError(t, err)
		return entry
	}
	old := stored()
	s.do(logical.DeleteOperation, "tenants/tdemo", nil)
	require.Nil(t, stored())

	// As if the deletion had stopped short of the peer.
	require.NoError(t, s.storage.Put(t.Context(), old))
	s.backend = mount(t, s.storage, 0)
	s.write("tenants/tdemo", body{"index": 1})
	require.Empty(t, s.fed("default"))
	s.refuses(logical.ReadOperation, "tenants/tdemo/peers/own", nil, "no peer own")
	require.NoError(t, s.registry.Keys.Tidy(t.Context()))
	require.NotContains(t, string(stored().Value), "secret")
}

func TestOnlyANoticeDeletesAPoolsPeer(t *testing.T) {
	s := newPeerSite(t)
	const path = "pools/edge/peers/ns2"
	s.do(logical.DeleteOperation, path, nil)
	unknown := s.page("edge", "").Peers
	require.Len(t, unknown, 1)
	key := feed.Key{Name: dnsname.MustParse("ns2.edge.pool.example.net")}
	require.Equal(t, feed.Peer{Name: "ns2", Key: key, DeletedAt: unknown[0].DeletedAt}, unknown[0])
	require.NotZero(t, unknown[0].DeletedAt)

	s.write("pools/edge", body{"nameservers": "ns.example.org", "addresses": "192.0.2.53"})
	s.write(path, body{"address": "192.0.2.2"})
	made := s.page("edge", "")
	require.True(t, made.Peers[0].CreatedAt.After(unknown[0].DeletedAt))
	s.write(path+"/rotate", nil)
	rotated := s.page("edge", made.Version).Peers[0]
	require.Equal(t, made.Peers[0].CreatedAt, rotated.CreatedAt)
	require.Equal(t, made.Peers[0].DeletedAt, rotated.DeletedAt)
	require.Equal(t, made.Peers[0].Key.Secret, rotated.Key.PreviousSecret)
	require.Empty(t, s.page("default", "").Peers)

	s.do(logical.DeleteOperation, "tenants/tdemo", nil)
	s.refuses(logical.DeleteOperation, "pools/edge", nil, "1 peer(s), such as ns2")
	s.refuses(logical.UpdateOperation, "config", body{"domain": "example.com"}, "while a pool has peers")
	s.do(logical.DeleteOperation, path, nil)
	s.do(logical.DeleteOperation, "pools/edge", nil)
	s.write("config", body{"domain": "example.com"})
	notice := s.page("edge", made.Version).Peers[0]
	require.Equal(t, unknown[0].Key, notice.Key)
	require.True(t, notice.DeletedAt.After(rotated.CreatedAt))
}

func TestAPeersKeyNameIsNobodyElses(t *testing.T) {
	s := newPeerSite(t)
	s.write("pools/tdemo", body{"nameservers": "ns.example.org", "addresses": "192.0.2.53"})
	for owner, name := range map[string]string{"pools/tdemo": "ns2.tdemo.pool.example.net.", "self": "ns2.tdemo.tenant.example.net."} {
		s.refuses(logical.UpdateOperation, "tenants/tdemo/keys/old", body{"key_name": strings.ToUpper(name)}, "kept for peers")
		require.Equal(t, name, s.write(owner+"/peers/ns2", body{"address": "10.20.129.2"}).Data["key_name"])
	}

	// An earlier release let such a name be imported.
	s.write("tenants/tdemo/keys/old", body{"key_name": "imported"})
	entry, err := s.storage.Get(t.Context(), "site/keys/tdemo.old")
	require.NoError(t, err)
	entry.Value = []byte(strings.Replace(string(entry.Value), "imported.", "ns3.tdemo.pool.example.net.", 1))
	require.NoError(t, s.storage.Put(t.Context(), entry))
	s.backend = mount(t, s.storage, 0)
	s.write("self/keys/old/rotate", nil)
	s.refuses(logical.UpdateOperation, "pools/tdemo/peers/ns3", body{"address": "192.0.2.3"}, "the operator imported")
}

func TestAPeerThatCannotReachThePrimaryGetsAReasonInPlaceOfConfiguration(t *testing.T) {
	s := newPeerSite(t)
	for server, reason := range map[string]string{"dns.example.org": "host name", "2001:db8:1::53": "same IP version"} {
		s.write("pools/default", body{"update_server": server})
		response := s.write("pools/default/peers/ns2", body{"address": "192.0.2.2"})
		require.Subset(t, response.Data, body{"bind_config": "", "bind_options": "", "knot_config": ""})
		require.Contains(t, strings.Join(response.Warnings, ""), reason)
	}
}

func TestAPoolsAttributesAndClientsAreCheckedAndCanBeCleared(t *testing.T) {
	s := newPeerSite(t, "format1-peers.json")
	s.refuses(logical.UpdateOperation, "pools/default", body{"match_clients": "10.0.0.1/8"}, "match_clients: 10.0.0.1/8 has host bits")
	s.refuses(logical.UpdateOperation, "pools/default", body{"attributes": "view=a\nb"}, "does not print")
	require.Len(t, s.page("default", "").Pool.MatchClients, 1)
	cleared := s.write("pools/default", body{"match_clients": "", "attributes": body{}})
	require.Subset(t, cleared.Data, body{"match_clients": []string{}, "attributes": map[string]string{}})
	require.Empty(t, s.page("default", "").Pool.MatchClients)
}

func TestAPoolHasACatalogOnlyIfItsMembersNamesFit(t *testing.T) {
	s := newPeerSite(t)
	s.do(logical.DeleteOperation, "tenants/tdemo", nil)
	label := strings.Repeat("x", 63)
	s.write("config", body{"domain": label + "." + label + "." + label})
	pool := body{"nameservers": "ns.example.org", "addresses": "192.0.2.53"}
	fits, over := "pools/"+label[:22], "pools/"+label[:23]
	require.Len(t, s.write(fits, pool).Data["catalog_zone"], 253-len("0123456789abcdef.zones."))
	require.Empty(t, s.write(over, pool).Data["catalog_zone"])
	s.refuses(logical.UpdateOperation, over+"/peers/a", body{"address": "192.0.2.2"}, "no catalog zone")
	s.refuses(logical.UpdateOperation, fits+"/peers/"+label[:34], body{"address": "192.0.2.2"}, "name of 254 bytes")
	s.write(fits+"/peers/"+label[:33], body{"address": "192.0.2.2"})
}

// testdata/format1-peers.json is what the first release with peers wrote over format1-roles.json. It never changes.
func TestStoredPeersOpenAndGoIntoTheFeed(t *testing.T) {
	s := newPeerSite(t, "format1-peers.json")
	require.Subset(t, s.do(logical.ReadOperation, "pools/default", nil).Data, body{
		"attributes": map[string]string{"view": "internal"}, "match_clients": []string{"10.0.0.0/8"},
		"catalog_zone": "default.example.net.catalog.invalid",
	})
	require.Equal(t, []string{"192.0.2.9:53", "10.20.129.2:53"}, s.fed("default"))
	page := s.page("default", "")
	require.Equal(t, "10.20.99.30:53", page.Pool.UpdateServer)
	wire, err := json.Marshal(page.Peers)
	require.NoError(t, err)
	require.JSONEq(t, `[{"name": "ns2", "address": "192.0.2.2:5353",
		"key": {"name": "ns2.default.pool.example.net.", "algorithm": "hmac-sha256",
			"secret": "inFs0Iz6OUaznt3M3ZgqSpYYj9L3sGsoTKIvsXTwWg0=",
		"previous_secret": "e/NTATVgbA6q2iJ4cN41tT0+uiKP7BiaM5NXoZtEXKk=", "previous_expires_at": "2026-12-26T11:36:24.471983772Z"},
		"created_at": "2026-12-25T11:36:24.471870814Z"},
		{"name": "old",
		"key": {"name": "old.default.pool.example.net."}, "deleted_at": "2026-12-25T11:36:24.472047287Z"}]`, string(wire))
}
