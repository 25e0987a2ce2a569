package backend

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
)

// as makes a request as an entity.
func (s *faultSite) as(entity string, operation logical.Operation, path string, data object) (*logical.Response, error) {
	request := &logical.Request{Operation: operation, Path: path, Data: data, EntityID: entity}
	response, err := s.backend.HandleRequest(s.t.Context(), request)
	if response.IsError() {
		return nil, response.Error()
	}
	return response, err
}

func TestASuspendedTenantCanOnlyLookAndRevoke(t *testing.T) {
	const read, write, remove, list = logical.ReadOperation, logical.UpdateOperation, logical.DeleteOperation, logical.ListOperation
	s := newFaultSite(t).withACME()
	s.must(write, acmeTenant, object{"networks": "10.1.2.0/24"})
	s.must(write, acmeTenant+"/peers/ns2", object{"address": "10.1.2.3"})
	signing := object{"csr": catest.CSR(t), "labels": "www"}
	signed, err := s.as(acmeAdmin, write, "sign", signing)
	require.NoError(t, err)

	type request struct {
		entity    string
		operation logical.Operation
		path      string
		data      object
	}
	stopped := []request{
		{acmeAdmin, write, "sign", signing}, {acmeWorkload, write, "sign", signing}, {"", write, "sign/" + faultTenant, signing},
		{acmeAdmin, read, "self/creds", nil}, {acmeWorkload, read, "self/creds", nil}, {"", read, acmeTenant + "/creds", nil},
		{acmeAdmin, write, "self/acme-eab", nil}, {"", write, acmeTenant + "/acme-eab", nil},
		{acmeAdmin, read, "self/keys/default", nil}, {acmeAdmin, write, "as/" + faultTenant + "/keys/new", nil},
		{acmeAdmin, write, "self/keys/default/rotate", nil},
		{acmeAdmin, read, "self/peers/ns2", nil}, {acmeAdmin, write, "self/peers/ns2/rotate", nil},
		{acmeAdmin, write, "self/zones/lab" + acmeZone, nil}, {acmeAdmin, remove, "self/zones/lab" + acmeZone, nil},
	}
	s.must(write, acmeTenant, object{"suspended": true})
	s.must(write, acmeTenant, object{"max_keys": 500})
	s.backend = mount(t, s.storage, 0)
	for _, r := range stopped {
		_, err := s.as(r.entity, r.operation, r.path, r.data)
		require.Regexp(t, `tenant tdemo is suspended.*suspended=false.* \[suspended\]$`, err, r.path)
	}
	for _, path := range []string{"self", "as/" + faultTenant} {
		_, err := s.as(acmeAdmin, write, path, object{"suspended": false})
		require.ErrorIs(t, err, logical.ErrUnsupportedOperation)
	}
	own, err := s.as(acmeWorkload, read, "self", nil)
	require.NoError(t, err)
	require.Equal(t, true, own.Data["suspended"])
	for _, r := range []request{
		{acmeAdmin, list, "self/certs/", nil}, {acmeAdmin, list, "self/keys/", nil},
		{acmeAdmin, write, "self/revoke", object{"serial_number": signed.Data["serial_number"]}},
		{acmeAdmin, remove, "self/keys/acme", nil},
		{"", write, acmeTenant + "/keys/default/rotate", object{"overlap": 0}},
		{faultBystander + "-admin", write, "sign", signing},
	} {
		_, err := s.as(r.entity, r.operation, r.path, r.data)
		require.NoError(t, err, r.path)
	}

	s.must(write, acmeTenant, object{"suspended": false})
	for _, r := range stopped {
		_, err := s.as(r.entity, r.operation, r.path, r.data)
		require.NoError(t, err, r.path)
	}
}

func TestACMEAccountsStopAndOutlastALongSuspension(t *testing.T) {
	s, now := newFaultSite(t).withACME(), time.Now()
	s.backend = mountAt(t, s.storage, 0, func() time.Time { return now })
	c, key := s.account(acmeWorkload, nil), catest.Key(t)
	leaf, ready := c.issue(key, www), c.order(www)
	unused, err := s.eab(acmeAdmin, nil)
	require.NoError(t, err)

	s.must(logical.UpdateOperation, acmeTenant, object{"suspended": true})
	for _, answer := range []acmeAnswer{c.order(www), c.finalize(ready, key, www), s.client().register(unused)} {
		require.Contains(t, c.want(403, acme.Unauthorized, answer).Detail, "tenant tdemo is suspended")
	}
	c.want(200, "", c.revokeCert(leaf, 0))
	for range 20 {
		now = now.Add(10 * 24 * time.Hour)
		require.NoError(t, s.backend.tidy(t.Context(), nil))
	}

	s.must(logical.UpdateOperation, acmeTenant, object{"suspended": false})
	c.want(201, "", c.order(www))
}

func TestCredsCanBeRenewedThroughASuspension(t *testing.T) {
	s := newFaultSite(t)
	creds, err := s.as(acmeWorkload, logical.ReadOperation, "self/creds", nil)
	require.NoError(t, err)
	s.must(logical.UpdateOperation, acmeTenant, object{"suspended": true})
	for range 2 { // The second would fail if the first, or the tidy, had deleted the key.
		require.NoError(t, s.backend.tidy(t.Context(), nil))
		renewed, err := s.backend.HandleRequest(t.Context(), &logical.Request{Operation: logical.RenewOperation, Secret: creds.Secret})
		require.NoError(t, err)
		require.NoError(t, renewed.Error())
	}
}

// testdata/format1-suspended.json is the tenant of format1.json, suspended for the second time. It never changes.
func TestAStoredSuspensionReachesServersThatDoNotKnowOfSuspensions(t *testing.T) {
	storage := &logical.InmemStorage{}
	load(t, storage, "format1.json")
	inFeed := func() feed.Tenant {
		page, err := mount(t, storage, 0).registry.Feed.Page(t.Context(), "default", "", feed.WholeTenants)
		require.NoError(t, err)
		return page.Tenants[slices.IndexFunc(page.Tenants, func(entry feed.Tenant) bool { return entry.Name == "tdemo" })]
	}
	keys := inFeed().Keys
	require.NotEmpty(t, keys)
	load(t, storage, "format1-suspended.json")

	entry := inFeed()
	require.True(t, entry.Suspended)
	require.Equal(t, time.Date(2026, 12, 30, 12, 0, 0, 0, time.UTC), entry.LeasesHeldUntil)
	require.Equal(t, keys, entry.Keys)
	require.Equal(t, []netip.Prefix{netip.MustParsePrefix("255.255.255.255/32")}, entry.AllowUpdateFrom)
}
