package tenancy

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

var alice = site.Caller{EntityID: "alice", GroupIDs: []string{"admins"}}

func writeAdministrators(ctx context.Context, r *Registry, group string) error {
	_, err := r.WriteTenant(ctx, "a", false, func(tenant *site.Tenant) error {
		tenant.GroupIDs = []string{group}
		return nil
	})
	return err
}

// administeredSite is lentSite with two more creds, which alice got as an administrator.
func administeredSite(t *testing.T) (*Registry, *storetest.Storage) {
	t.Helper()
	r, storage := lentSite(t)
	require.NoError(t, writeAdministrators(t.Context(), r, "admins"))
	scope, err := r.Hold(t.Context(), "a", &alice)
	require.NoError(t, err)
	defer scope.Release()
	for range 2 {
		_, err = scope.WriteKey(t.Context(), site.NewLeasedName(), func(key *site.Key, now time.Time) error {
			key.ExpiresAt = now.Add(time.Hour)
			scope.Tenant.Lend(key, alice)
			return nil
		})
		require.NoError(t, err)
	}
	return r, storage
}

func credsByHolder(r *Registry) map[string]int {
	counts := map[string]int{}
	for _, key := range r.state.keys["a"] {
		if key.Holder != nil {
			counts[key.Holder.EntityID]++
		}
	}
	return counts
}

func TestNoCredsOutliveTheirAdministratorWhicheverWriteFails(t *testing.T) {
	ctx := t.Context()
	for fault := range 6 {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			r, storage := administeredSite(t)
			follower := &reader{pool: site.DefaultPool}
			follower.catchUp(ctx, t, r)

			storage.FailWrite(1+fault/2, fault%2 == 0)
			require.Error(t, writeAdministrators(ctx, r, "others"))
			r = New(storage, time.Now)
			follower.catchUp(ctx, t, r)
			if !r.state.tenants["a"].Tenant.Admits(alice) {
				require.Zero(t, credsByHolder(r)["alice"])
			}

			require.NoError(t, writeAdministrators(ctx, r, "others"))
			require.Equal(t, map[string]int{"vm": 2}, credsByHolder(r))
			require.Empty(t, follower.catchUp(ctx, t, New(storage, time.Now)), "the history was broken")
			require.Len(t, follower.keyNames(), 3)
		})
	}
}

func TestCredsFollowTheIdentityStore(t *testing.T) {
	for name, c := range map[string]struct {
		entities map[string]*site.Caller
		left     map[string]int
	}{
		"no change": {map[string]*site.Caller{"vm": &vm, "alice": &alice},
			map[string]int{"vm": 2, "alice": 2}},
		"a workload left its group": {map[string]*site.Caller{"vm": {EntityID: "vm"}, "alice": &alice},
			map[string]int{"alice": 2}},
		"an administrator left its group": {map[string]*site.Caller{"vm": &vm, "alice": {EntityID: "alice"}},
			map[string]int{"vm": 2}},
		"both are deleted": {nil, map[string]int{}},
	} {
		r, _ := administeredSite(t)
		identify := func(_ context.Context, id string) (*site.Caller, error) { return c.entities[id], nil }
		require.NoError(t, r.RecallStrays(t.Context(), identify))
		require.Equal(t, c.left, credsByHolder(r), name)
	}
}
