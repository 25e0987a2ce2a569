package backend

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
)

func TestTenantsAreSearchedAndPagedWithTheirUse(t *testing.T) {
	s := newFaultSite(t) // Each tenant has three keys and three certificates.
	s.must(logical.UpdateOperation, "tenants/zeta", object{
		"max_records": 10, "suspended": true, "networks": "198.18.7.0/24", "metadata": "owner=Night Shift",
	})
	read := func(query object) (page api.TenantPage) { // decode would take these tenants for the feed's.
		request := &logical.Request{Operation: logical.ReadOperation, Path: "usage/tenants", Data: query, Storage: s.storage}
		response, err := s.backend.HandleRequest(t.Context(), request)
		require.NoError(t, err)
		require.NoError(t, response.Error())
		text, err := json.Marshal(response.Data)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &page))
		return page
	}
	all := read(nil)
	require.Equal(t, 3, all.Total)
	zeta := all.Tenants[2]
	require.False(t, zeta.RecordsKnown)
	for _, query := range []object{
		{"name": "zeta"}, {"search": " ZET "}, {"search": "night s"}, {"search": "198.18.7."}, {"search": zeta.Zone}, {"suspended": true},
	} {
		require.Equal(t, api.TenantPage{Tenants: []api.TenantUsage{zeta}, Total: 1}, read(query), query)
	}
	require.Equal(t, api.TenantPage{Tenants: all.Tenants[1:2], Total: 3}, read(object{"offset": 1, "limit": 1}))
	require.Empty(t, read(object{"offset": 9}).Tenants)
	require.Zero(t, read(object{"name": "zet"}).Total)
	used := read(object{"name": faultTenant}).Tenants[0]
	require.Equal(t, []int{3, 3, 2}, []int{used.Keys.Used, used.Certificates.Used, used.ValidCertificates})

	s.report("a.1")
	before := s.storage.writes.Load()
	poll := object{"server": "ns1", "store": "a", "position": "a.1", "follows": "a.1", "sizes": "zeta.9.400"}
	require.NotEmpty(t, decode[feed.Page](s, logical.ReadOperation, "dns/feed/default", poll).SizesMemory)
	require.Equal(t, before, s.storage.writes.Load(), "sizes cost no write")
	s.must(logical.ReadOperation, "dns/feed/default", object{"server": "ns2", "store": "b", "held_back": "new_store", "sizes": "zeta.0.0"})
	fullest := read(object{"fullest_first": true}).Tenants[0]
	require.True(t, fullest.RecordsKnown)
	require.Equal(t, api.Use{Used: 9, Max: 10}, fullest.Records)
	require.Equal(t, 400, fullest.Bytes.Used)
}

func TestTheSitesCertificatesComeByTheirEnds(t *testing.T) {
	s := newFaultSite(t)
	first := decode[listed[api.TenantCertificate]](s, logical.ListOperation, "certs/", object{"by_end": true, "limit": 4})
	rest := decode[listed[api.TenantCertificate]](s, logical.ListOperation, "certs/", object{"by_end": true, "after": first.Next})
	var all []api.TenantCertificate
	for _, page := range []listed[api.TenantCertificate]{first, rest} {
		for _, serial := range page.Keys {
			all = append(all, page.Info[serial])
		}
	}
	require.Len(t, all, len(s.certs), "the revoked ones too")
	require.True(t, slices.IsSortedFunc(all, func(a, b api.TenantCertificate) int { return cmp.Compare(a.Expiration, b.Expiration) }))
}
