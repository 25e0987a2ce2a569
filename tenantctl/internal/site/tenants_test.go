package site

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

func declaredTenant(t *testing.T, fields string) declaration.Object {
	file, err := declaration.Parse("tenants: [{" + fields + "}]")
	require.NoError(t, err)
	return file.Lists["tenants"][0]
}

func examplePlanner() *planner {
	return &planner{
		config: api.Site{Domain: "example.net", TenantNetwork: "10.20.0.0/22", TenantPrefixLength: 24, ReservedNames: []string{"www"}},
		pools: map[string]*api.Pool{
			"default": {Nameservers: []string{"ns.infra.example.net"}},
			"gold":    {Attributes: map[string]string{"tier": "gold"}},
		},
	}
}

func TestATenantThatDoesNotFitTheSiteIsRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"name: www":   "reserved_names",
		"name: infra": "would hold ns.infra.example.net",
		"name: a, allowed_zones: [b.example.net]":         "cannot be granted",
		"name: a, pools: [silver]":                        "there is no pool silver",
		"name: a, pool_attributes: {tier: tin}":           "must choose one pool",
		"name: a, pools: [gold], pool_attributes: {a: b}": "keep one",
		"name: a, index: 4":                               "use 0 to 3",
		"name: a, index: 1, networks: [\"10.20.1.0/24\"]": "10.20.1.0/24 overlaps",
	} {
		p, tenant := examplePlanner(), declaredTenant(t, fields)
		p.checkNetworks(tenant, p.nextTenant(tenant, nil))
		require.ErrorContains(t, errors.Join(p.mistakes...), want, fields)
	}
}

func TestWhatTheFileLeavesOutStays(t *testing.T) {
	p := examplePlanner()
	live := &api.Tenant{Index: 2, Pools: []string{"default"}, MaxKeys: 7}
	tenant := declaredTenant(t, "name: a, pool_attributes: {tier: gold}")
	next := p.nextTenant(tenant, live)
	require.Equal(t, []netip.Prefix{netip.MustParsePrefix("10.20.2.0/24")}, p.checkNetworks(tenant, next))
	require.Empty(t, p.mistakes)
	require.Equal(t, 7, next.MaxKeys)
	require.Equal(t, []string{"gold"}, next.Pools)
	require.Equal(t, []string{"default"}, live.Pools)
}

func TestAWriteSendsOnlyWhatChangesAndCanClearAField(t *testing.T) {
	live := &api.Tenant{Index: 2, AutoPTR: true, MaxKeys: 7, GroupIDs: []string{"g"}, Metadata: map[string]string{"a": "b"}}
	var sent []byte
	write := func(_ context.Context, request api.TenantRequest) (_ api.Tenant, err error) {
		sent, err = json.Marshal(request)
		return api.Tenant{}, err
	}
	require.Empty(t, writeStep(KindTenant, "tenants/a", live, declaredTenant(t, "name: a, index: 2, max_keys: 7").Fields, nil, write))

	wanted := declaredTenant(t, "name: a, index: null, auto_ptr: false, max_keys: 7, group_ids: [], entity_ids: [x, y], metadata: {}")
	steps := writeStep(KindTenant, "tenants/a", live, wanted.Fields, []string{"reverse zones"}, write)
	require.NoError(t, steps[0].run(t.Context()))
	const want = `{"index": null, "auto_ptr": false, "group_ids": "", "entity_ids": "x,y", "metadata": {}, "force": true}`
	require.JSONEq(t, want, string(sent))
}

func TestATenantThatIsPrunedGoesBeforeTheOneThatTakesItsZone(t *testing.T) {
	for _, prune := range []bool{false, true} {
		p := &planner{Options: Options{Prune: prune}}
		deletion := []Step{{Action: Delete, Name: "tenants/old"}}
		claims := map[string]claim{"old": {zones: []string{"example.org"}}}
		p.makeRoom(declaredTenant(t, "name: new"), claim{zones: []string{"shop.example.org"}}, claims, map[string][]Step{"old": deletion})
		if prune {
			require.Empty(t, p.mistakes)
			require.Equal(t, deletion, p.plan.Steps)
		} else {
			require.ErrorContains(t, errors.Join(p.mistakes...), "delete that tenant with --prune")
			require.Empty(t, p.plan.Steps)
		}
	}
}

func TestAZoneThatNamesItsPoolsDoesNotFollowItsTenantIntoAnother(t *testing.T) {
	declared, zone := declaration.Fields{"pools": declaration.Of([]string{"a"})}, &api.Zone{Pools: []string{"a"}}
	loses := alignPools(declared, zone, &api.Tenant{Pools: []string{"a"}}, api.Tenant{Pools: []string{"a", "b"}})
	require.Empty(t, loses)
	require.Equal(t, []Change{{"pools", `["a","b"]`, `["a"]`}}, changes(fieldsOf(zone), declared))
}
