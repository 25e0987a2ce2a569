package tenancy

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

func allow(t *testing.T, r *Registry, name string) {
	t.Helper()
	_, err := r.Tenants.Write(t.Context(), name, false, func(tenant *site.Tenant) error {
		tenant.AllowedZones, tenant.Pools, tenant.MaxZones = []hostname.Name{hostname.Must("example.com")}, pools, 0
		return nil
	})
	require.NoError(t, err)
}

func putZone(ctx context.Context, r *Registry, tenant, name string, pools ...string) error {
	_, err := r.Tenants.WriteZone(ctx, Actor{Tenant: tenant}, hostname.Must(name), true, func(zone *site.Zone) error {
		zone.Pools = pools
		return nil
	})
	return err
}

func TestOfRacingClaimsToOneBranchExactlyOneWins(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	claims := map[string]string{"a": "", "b": "", "c": "x.", "d": "y.x."}
	for tenant := range claims {
		allow(t, r, tenant)
	}
	for round := range 30 {
		branch := fmt.Sprintf("n%d.example.com", round)
		results := make(chan error, len(claims)+1)
		var group sync.WaitGroup
		for tenant, front := range claims {
			group.Go(func() { results <- putZone(ctx, r, tenant, front+branch, pools[len(front)/2%2]) })
		}
		group.Go(func() {
			_, err := r.Pools.Write(ctx, "edge", false, func(pool *site.Pool) error {
				pool.Primary = hostname.Must("ns.y.x." + branch)
				return nil
			})
			results <- err
		})
		group.Wait()
		close(results)
		wins := 0
		for err := range results {
			if err == nil {
				wins++
			}
		}
		require.Equal(t, 1, wins)
	}
}

func TestEachPoolsFeedHasItsOwnZonesAndEveryDeletion(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	allow(t, r, "a")
	readers := []*reader{{pool: pools[0]}, {pool: pools[1]}}
	expect := func(counts ...int) {
		t.Helper()
		for i, f := range readers {
			before := maps.Clone(f.tenants)
			f.catchUp(ctx, t, r)
			requireExplicitDeletions(t, before, f.tenants)
			require.Len(t, f.tenants["a.example.net."].Zones, counts[i], f.pool)
		}
	}
	expect(1, 1)
	require.NoError(t, putZone(ctx, r, "a", "example.com", "edge"))
	expect(1, 2)
	first := readers[1].tenants["a.example.net."].Zones[1]
	require.NoError(t, putZone(ctx, r, "a", "example.com"))
	expect(2, 2)
	require.Contains(t, readers[1].tenants["a.example.net."].Zones, first)
	require.NoError(t, putZone(ctx, r, "a", "example.com", "default"))
	expect(2, 1)
	require.NoError(t, r.Tenants.DeleteZone(ctx, Actor{Tenant: "a"}, hostname.Must("example.com")))
	require.NoError(t, putZone(ctx, r, "a", "example.com"))
	expect(2, 2)
	require.NoError(t, r.Tenants.Delete(ctx, "a"))
	expect(0, 0)
}

func TestATenantCannotFillItsRecordAndLockTheOperatorOut(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	allow(t, r, "a")
	heavy := map[string]string{}
	for i := range 64 {
		heavy[fmt.Sprint(i)] = strings.Repeat("<", 512) // Six bytes each in JSON.
	}
	var err error
	for i := 0; err == nil && i < 10; i++ {
		_, err = r.Tenants.WriteZone(ctx, Actor{Tenant: "a"}, hostname.Must(fmt.Sprintf("n%d.example.com", i)), false,
			func(zone *site.Zone) error {
				zone.Metadata = heavy
				return nil
			})
	}
	require.ErrorContains(t, err, "over 512 KiB")
	_, err = r.Tenants.Write(ctx, "a", false, func(tenant *site.Tenant) error {
		tenant.Metadata = heavy
		return nil
	})
	require.NoError(t, err)
	require.NoError(t, r.Tenants.DeleteZone(ctx, Actor{Tenant: "a"}, hostname.Must("n0.example.com")))
}

func TestACallerWhoNoLongerAdministersTheTenantChangesNoZone(t *testing.T) {
	r, _ := newSite(t.Context(), t, time.Now)
	allow(t, r, "a")
	for _, tenant := range []string{"a", "gone"} {
		err := r.Tenants.DeleteZone(t.Context(), Actor{tenant, &site.Caller{EntityID: "former"}}, hostname.Must("example.com"))
		require.ErrorContains(t, err, "does not administer")
	}
}
