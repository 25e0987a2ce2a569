package tenancy

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

func writeKey(ctx context.Context, r *Registry, tenant, name string, edit KeyEdit) error {
	session, err := r.Access.AsAdministrator(ctx, tenant, nil)
	if err != nil {
		return err
	}
	defer session.Release()
	_, err = session.WriteKey(ctx, name, edit)
	return err
}

func named(keyName string) KeyEdit {
	return func(key *site.Key, _ time.Time) error {
		key.KeyName = keyName
		return nil
	}
}

func leased(key *site.Key, now time.Time) error {
	key.ExpiresAt = now.Add(time.Hour)
	return nil
}

func rotated(key *site.Key, now time.Time) error { return key.Rotate(now, time.Hour, true) }

func setMaxKeys(t *testing.T, r *Registry, most int) {
	t.Helper()
	_, err := r.Tenants.Write(t.Context(), "a", false, func(tenant *site.Tenant) error {
		tenant.MaxKeys = most
		return nil
	})
	require.NoError(t, err)
}

func keyRecords(storage *storetest.Storage) (count int) {
	for key := range storage.Snapshot() {
		if strings.HasPrefix(key, KeysPrefix) {
			count++
		}
	}
	return count
}

func (f *reader) keyNames() (names []string) {
	for _, key := range f.tenants["a.example.net."].Keys {
		names = append(names, key.Name.String())
	}
	return names
}

func TestAKeyChangeReachesTheFeedWhicheverWriteFails(t *testing.T) {
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	require.NoError(t, writeKey(ctx, r, "a", "old", named("")))
	require.NoError(t, r.Keys.Delete(ctx, "a", "old"))
	require.NoError(t, writeKey(ctx, r, "a", "x", leased))
	require.NoError(t, writeKey(ctx, r, "a", "y", leased))
	later := func() time.Time { return time.Now().Add(2 * time.Hour) }

	for name, c := range map[string]struct {
		change func(*Registry) error
		writes int // With the epoch.
		want   []string
	}{
		"make": {func(r *Registry) error { return writeKey(ctx, r, "a", "old", named("")) }, 2,
			[]string{"a.", "old.a.", "x.a.", "y.a."}},
		"rotate": {
			func(r *Registry) error { return writeKey(ctx, r, "a", site.DefaultKey, rotated) }, 2, []string{"a.", "x.a.", "y.a."},
		},
		"delete":        {func(r *Registry) error { return r.Keys.Delete(ctx, "a", "y") }, 3, []string{"a.", "x.a."}},
		"tidy":          {func(r *Registry) error { return r.Keys.Tidy(ctx) }, 4, []string{"a."}},
		"delete tenant": {func(r *Registry) error { return r.Tenants.Delete(ctx, "a") }, 6, nil},
	} {
		for failing := 1; failing <= c.writes+1; failing++ {
			for _, fault := range []struct{ applied, crash bool }{{}, {true, false}, {false, true}, {true, true}} {
				t.Run(fmt.Sprintf("%s %d %+v", name, failing, fault), func(t *testing.T) {
					storage := storetest.From(storage.Snapshot())
					r, f := open(storage, later), reader{pool: site.DefaultPool}
					f.catchUp(ctx, t, r)
					requireInStep := func() {
						require.Empty(t, f.catchUp(ctx, t, r))
						restarted := open(storetest.From(storage.Snapshot()), later)
						require.Empty(t, f.catchUp(ctx, t, restarted), "the highest sequence number fell")
						fresh := reader{pool: f.pool}
						fresh.catchUp(ctx, t, restarted)
						require.Equal(t, fresh.tenants, f.tenants)
					}
					storage.FailWrite(failing, fault.applied)
					require.Equal(t, failing <= c.writes, c.change(r) != nil)
					storage.FailWrite(0, false)
					if fault.crash {
						r = open(storage, later)
					}
					requireInStep()
					require.NoError(t, c.change(r))
					requireInStep()
					require.Equal(t, c.want, f.keyNames())
				})
			}
		}
	}
}

func TestEndedLeasesFreeTheirPlaceAndLeaveOneTombstone(t *testing.T) {
	ctx, clock := t.Context(), time.Now()
	r, storage := newSite(ctx, t, func() time.Time { return clock })
	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	setMaxKeys(t, r, 3)
	for range 20 {
		revoked := site.NewLeasedName()
		require.NoError(t, writeKey(ctx, r, "a", revoked, leased))
		require.NoError(t, writeKey(ctx, r, "a", site.NewLeasedName(), leased))
		require.ErrorContains(t, writeKey(ctx, r, "a", "more", named("")), "max_keys is 3")
		require.NoError(t, r.Keys.Delete(ctx, "a", revoked))
		require.LessOrEqual(t, keyRecords(storage), 4, "expired keys do not pile up between two tidies")
		clock = clock.Add(time.Hour)
	}
	require.NoError(t, writeKey(ctx, r, "a", "live", leased))
	require.NoError(t, r.Keys.Tidy(ctx))
	require.Equal(t, 3, keyRecords(storage), "default, live and a tombstone")

	storage.TakeCalls()
	require.NoError(t, r.Keys.Tidy(ctx))
	require.NoError(t, r.Keys.Delete(ctx, "a", "never"))
	require.Zero(t, storage.TakeCalls())
	require.NoError(t, r.Tenants.Delete(ctx, "a"))
	require.Zero(t, keyRecords(storage))
}

func TestAClockThatWasOnceAheadLengthensNoLease(t *testing.T) {
	ctx, clock := t.Context(), time.Now().Add(1000*time.Hour)
	r, _ := newSite(ctx, t, func() time.Time { return clock })
	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	clock = time.Now()
	require.NoError(t, writeKey(ctx, r, "a", "x", leased))
	f := reader{pool: site.DefaultPool}
	f.catchUp(ctx, t, r)
	require.Equal(t, time.Hour, f.tenants["a.example.net."].Keys[1].ExpiresAt.Sub(clock))
}

func TestALeftOverKeyHoldsNoNameAndNeverComesBack(t *testing.T) {
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	require.NoError(t, writeKey(ctx, r, "a", "legacy", named("b.")))
	require.ErrorContains(t, onboard(ctx, r, "b", 1, site.DefaultPool), "key legacy of tenant a")
	storage.FailWrite(2, false)
	require.ErrorIs(t, r.Tenants.Delete(ctx, "a"), storetest.ErrInjected)

	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	require.NoError(t, onboard(ctx, r, "b", 1, site.DefaultPool))
	f := reader{pool: site.DefaultPool}
	f.catchUp(ctx, t, r)
	require.Equal(t, []string{"a."}, f.keyNames())
	require.NoError(t, r.Keys.Tidy(ctx))
	require.NotContains(t, string(storage.Snapshot()[keyPath("a", "legacy")]), "secret")
	require.ErrorContains(t, writeKey(ctx, r, "a", "legacy", named("b.")), "key default of tenant b")
}

func TestRacingWritesGetOneNameOnceAndStopAtMaxKeys(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	winners := func(attempt func(i int) error) int64 {
		var group sync.WaitGroup
		var won atomic.Int64
		for i := range 16 {
			group.Go(func() {
				if attempt(i) == nil {
					won.Add(1)
				}
			})
		}
		group.Wait()
		return won.Load()
	}
	setMaxKeys(t, r, 5)
	require.EqualValues(t, 4, winners(func(int) error { return writeKey(ctx, r, "a", site.NewLeasedName(), leased) }))
	setMaxKeys(t, r, 0)
	require.EqualValues(t, 1, winners(func(i int) error {
		if i == 8 {
			return onboard(ctx, r, "b", 1, site.DefaultPool)
		}
		return writeKey(ctx, r, "a", fmt.Sprint("k", i), named("b."))
	}))
}
