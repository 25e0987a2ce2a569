package tenancy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

var vm = site.Caller{EntityID: "vm", GroupIDs: []string{"fleet"}}

func writeRole(ctx context.Context, r *Registry, name, group string) error {
	_, err := r.Roles.Write(ctx, "a", "web", func(tenant site.Tenant, role *site.Role) error {
		pattern, err := scope.ParseEntry(name, []string{tenant.Zones()[0].String()})
		role.Names, role.GroupIDs = []scope.Entry{pattern}, []string{group}
		return err
	})
	return err
}

// siteWithCreds has the tenant a, with its default key and two creds that vm got for *.
func siteWithCreds(t *testing.T) (*Registry, *storetest.Storage) {
	t.Helper()
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	require.NoError(t, onboard(ctx, r, "a", 1, site.DefaultPool))
	require.NoError(t, writeRole(ctx, r, "*", "fleet"))
	session, err := r.Access.AsMember(ctx, "a", &vm)
	require.NoError(t, err)
	defer session.Release()
	for range 2 {
		_, err = session.WriteKey(ctx, site.NewLeasedName(), func(key *site.Key, now time.Time) error {
			key.ExpiresAt = now.Add(time.Hour)
			return session.Workload.Roles[0].Assign(key, vm)
		})
		require.NoError(t, err)
	}
	return r, storage
}

func TestNoCredsOutliveTheirRoleWhicheverWriteFails(t *testing.T) {
	ctx := t.Context()
	for what, change := range map[string]func(*Registry) error{
		"deleted":  func(r *Registry) error { return r.Roles.Delete(ctx, "a", "web") },
		"narrowed": func(r *Registry) error { return writeRole(ctx, r, "www", "fleet") },
		"unlisted": func(r *Registry) error { return writeRole(ctx, r, "*", "others") },
	} {
		for fault := range 6 {
			t.Run(fmt.Sprint(what, fault), func(t *testing.T) {
				r, storage := siteWithCreds(t)
				follower := &reader{pool: site.DefaultPool}
				follower.catchUp(ctx, t, r)
				require.Len(t, follower.keyNames(), 3)

				storage.FailWrite(1+fault/2, fault%2 == 0)
				require.Error(t, change(r))
				r = open(storage, time.Now)
				follower.catchUp(ctx, t, r)
				role, _ := r.state.roles.get("a", "web")
				for _, key := range r.state.keys.byTenant["a"] {
					require.True(t, key.Holder == nil || role.StillAllows(key))
				}

				require.NoError(t, change(r))
				require.Empty(t, follower.catchUp(ctx, t, open(storage, time.Now)), "the history was broken")
				require.Equal(t, []string{"a."}, follower.keyNames())
			})
		}
	}
}

func TestWideningARoleKeepsItsCredsAndLeavesTheFeedAlone(t *testing.T) {
	r, storage := siteWithCreds(t)
	before, err := r.Feed.Page(t.Context(), site.DefaultPool, "", feed.WholeTenants)
	require.NoError(t, err)
	storage.TakeCalls()
	for range 2 {
		require.NoError(t, writeRole(t.Context(), r, "**", "fleet"))
	}
	require.NoError(t, r.Keys.Tidy(t.Context()))
	require.Equal(t, storetest.Calls{Writes: 1}, storage.TakeCalls())
	after, err := r.Feed.Page(t.Context(), site.DefaultPool, before.Version, feed.WholeTenants)
	require.NoError(t, err)
	require.Equal(t, before.Version, after.Version)
}

func TestATenantMadeAgainInheritsNoRoleThoughItsDeletionWasCutShort(t *testing.T) {
	ctx := t.Context()
	r, storage := siteWithCreds(t)
	storage.FailWrite(1, true)
	require.Error(t, r.Tenants.Delete(ctx, "a"))
	require.NoError(t, onboard(ctx, r, "a", 1, site.DefaultPool))
	require.Contains(t, slices.Collect(maps.Keys(storage.Snapshot())), rolePath("a", "web"))

	_, err := r.Access.TenantOf(ctx, vm)
	require.ErrorContains(t, err, "belongs to no tenant")
	_, err = r.Access.AsMember(ctx, "a", &vm)
	require.ErrorContains(t, err, "does not belong")
	require.NoError(t, r.Keys.Tidy(ctx))
	require.NotContains(t, slices.Collect(maps.Keys(storage.Snapshot())), rolePath("a", "web"))
}
