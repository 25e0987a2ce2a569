package backend

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/helper/consts"
	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

func tenantInFeed(t *testing.T, b *backend) feed.Tenant {
	t.Helper()
	page, err := b.registry.Feed.Page(t.Context(), site.DefaultPool, "", feed.WholeTenants)
	require.NoError(t, err)
	return page.Tenants[len(page.Tenants)-1]
}

// testdata/format1-keys.json is what the first release with scoped keys wrote over format1.json. It never changes.
func TestStoredKeysOfEveryKindOpenAndTheirLeasesEnd(t *testing.T) {
	storage := &logical.InmemStorage{}
	load(t, storage, "format1.json")
	load(t, storage, "format1-keys.json")
	b := mount(t, storage, 0)

	_, err := b.HandleRequest(t.Context(), &logical.Request{Operation: logical.UpdateOperation, Path: "self/keys/dhcp", EntityID: "alice"})
	require.NoError(t, err)
	tenant := tenantInFeed(t, b)
	require.True(t, tenant.AutoPTR)
	require.Equal(t, []int{0, 5, 64 << 20}, []int{tenant.MaxRecords, tenant.MaxUpdateRate, tenant.ByteLimit()})
	keys, err := json.Marshal(tenant.Keys)
	require.NoError(t, err)
	var wire []json.RawMessage
	require.NoError(t, json.Unmarshal(keys, &wire))
	require.Len(t, wire, 3)
	require.JSONEq(t, `{"name": "dhcp_updater.", "algorithm": "hmac-sha512", "transfer": true, "expire_records_after": 3600,
		"names": ["**.lan.tdemo.example.net.", "*.129.20.10.in-addr.arpa."], "types": [1, 12],
		"secret": "vEF/U/knK67Xw/b/dFQXuPm9LrIknd2ReJiQ1vkdhmE8UV8Fm9k81WHtbUaWnrh1TAHTfIppT3mK5cV0ra2zDw==",
		"previous_secret": "YSB0aHJvd2F3YXkgc2VjcmV0", "previous_expires_at": "2026-12-26T10:52:45.574187946Z"}`, string(wire[1]))
	require.JSONEq(t, `{"name": "mk5xnfppkvtafuqgws7t66wl72.creds.tdemo.", "algorithm": "hmac-sha256",
		"names": ["tdemo.example.net."], "secret": "P/i8zl6fJrufsBNHfCRepzhQeQCxzEYZMWaWpCymCWY=",
		"expires_at": "2026-12-25T11:52:45.574228978Z"}`, string(wire[2]))

	lease := &logical.Secret{InternalData: map[string]any{
		"secret_type": "tsig_key", "tenant": "tdemo", "key": "mk5xnfppkvtafuqgws7t66wl72.creds", "entity_id": "alice",
	}}
	_, err = b.HandleRequest(t.Context(), &logical.Request{Operation: logical.RevokeOperation, Secret: lease})
	require.NoError(t, err)
	require.Len(t, tenantInFeed(t, b).Keys, 2)
}

func TestAnExpiredKeyIsNotRenewedAndTheActiveNodeTidiesIt(t *testing.T) {
	ctx, storage := t.Context(), &logical.InmemStorage{}
	load(t, storage, "format1.json")
	b := mount(t, storage, 0)
	var renew *logical.Request
	for range 2 { // A refused renewal deletes one key, and the other is left to the tidy.
		issued, err := b.HandleRequest(ctx, &logical.Request{Operation: logical.ReadOperation, Path: "tenants/tdemo/creds"})
		require.NoError(t, err)
		renew = &logical.Request{Operation: logical.RenewOperation, Secret: issued.Secret}
		_, err = b.registry.Creds.Renew(ctx, leaseOf(renew), -time.Second)
		require.NoError(t, err)
	}

	refused, err := b.HandleRequest(ctx, renew)
	require.NoError(t, err)
	require.ErrorContains(t, refused.Error(), "get a new key")

	for _, node := range []struct {
		state consts.ReplicationState
		left  int
	}{{consts.ReplicationPerformanceStandby, 2}, {0, 1}} {
		_, err = mount(t, storage, node.state).HandleRequest(ctx, &logical.Request{Operation: logical.RollbackOperation, Storage: storage})
		require.NoError(t, err)
		require.Len(t, tenantInFeed(t, mount(t, storage, 0)).Keys, node.left)
	}
}
