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
	_, err := r.Tenants.Write(ctx, "a", false, func(tenant *site.Tenant) error {
		tenant.GroupIDs = []string{group}
		return nil
	})
	return err
}

// administeredSite is siteWithCreds with two more creds, which alice got as an administrator.
func administeredSite(t *testing.T) (*Registry, *storetest.Storage) {
	t.Helper()
	r, storage := siteWithCreds(t)
	require.NoError(t, writeAdministrators(t.Context(), r, "admins"))
	session, err := r.Access.AsAdministrator(t.Context(), "a", &alice)
	require.NoError(t, err)
	defer session.Release()
	for range 2 {
		_, err = session.WriteKey(t.Context(), site.NewLeasedName(), func(key *site.Key, now time.Time) error {
			key.ExpiresAt = now.Add(time.Hour)
			session.Tenant.Assign(key, alice)
			return nil
		})
		require.NoError(t, err)
	}
	return r, storage
}

func credsByHolder(r *Registry) map[string]int {
	counts := map[string]int{}
	for _, key := range r.state.keys.byTenant["a"] {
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
			r = open(storage, time.Now)
			follower.catchUp(ctx, t, r)
			if !r.state.tenants.get("a").Admits(alice) {
				require.Zero(t, credsByHolder(r)["alice"])
			}

			require.NoError(t, writeAdministrators(ctx, r, "others"))
			require.Equal(t, map[string]int{"vm": 2}, credsByHolder(r))
			require.Empty(t, follower.catchUp(ctx, t, open(storage, time.Now)), "the history was broken")
			require.Len(t, follower.keyNames(), 3)
		})
	}
}

func TestCredsFollowTheIdentityStore(t *testing.T) {
	for name, c := range map[string]struct {
		entities entities
		left     map[string]int
	}{
		"no change": {entities{"vm": &vm, "alice": &alice},
			map[string]int{"vm": 2, "alice": 2}},
		"a workload left its group": {entities{"vm": {EntityID: "vm"}, "alice": &alice},
			map[string]int{"alice": 2}},
		"an administrator left its group": {entities{"vm": &vm, "alice": {EntityID: "alice"}},
			map[string]int{"vm": 2}},
		"both are deleted": {nil, map[string]int{}},
	} {
		_, storage := administeredSite(t)
		r := New(storage, time.Now, c.entities, noCertificates{}, noReports{})
		require.NoError(t, r.Creds.Tidy(t.Context()))
		require.Equal(t, c.left, credsByHolder(r), name)
	}
}
