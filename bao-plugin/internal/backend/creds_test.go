package backend

import (
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// A key that was stored with no holder may be any administrator's, or the operator's. Only its lease knows.
func TestCredsStoredWithoutAHolderEndUnlessARenewalShowsThatItStays(t *testing.T) {
	for name, c := range map[string]struct {
		renewal        *tenancy.Lease
		administrators string
		stays          bool
	}{
		"an administrator is added":          {nil, "alice,bob,carol", true},
		"any administrator is taken out":     {nil, "alice", false},
		"renewed, and another is taken out":  {&tenancy.Lease{EntityID: "alice"}, "alice", true},
		"renewed, and its own is taken out":  {&tenancy.Lease{EntityID: "alice"}, "bob", false},
		"renewed as the operator's":          {&tenancy.Lease{}, "", true},
		"renewed by one that left its group": {&tenancy.Lease{EntityID: "carol"}, "alice,bob", false},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, storage := t.Context(), &logical.InmemStorage{}
			load(t, storage, "format1.json")
			b := mount(t, storage, 0)
			setAdministrators := func(ids string) {
				response, err := b.HandleRequest(ctx, &logical.Request{
					Operation: logical.UpdateOperation, Path: "tenants/tdemo", Data: map[string]any{"entity_ids": ids},
				})
				require.NoError(t, err)
				require.NoError(t, response.Error())
			}
			setAdministrators("alice,bob")
			session, err := b.registry.Access.AsAdministrator(ctx, "tdemo", nil)
			require.NoError(t, err)
			key, err := session.WriteKey(ctx, site.NewLeasedName(), func(key *site.Key, now time.Time) error {
				key.ExpiresAt = now.Add(time.Hour)
				return nil
			})
			session.Release()
			require.NoError(t, err)

			if c.renewal != nil {
				c.renewal.Tenant, c.renewal.Key = key.Tenant, key.Name
				secret := b.Secret(leaseType).Response(nil, leaseData(*c.renewal)).Secret
				_, err = b.HandleRequest(ctx, &logical.Request{Operation: logical.RenewOperation, Secret: secret})
				require.NoError(t, err)
			}
			setAdministrators(c.administrators)
			require.Equal(t, c.stays, len(tenantInFeed(t, b).Keys) == 2)
		})
	}
}
