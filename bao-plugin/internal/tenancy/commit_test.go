package tenancy

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

// stuckStorage holds up the writes under a prefix until resume is closed.
type stuckStorage struct {
	*storetest.Storage
	prefix string
	resume chan struct{}
}

func (s stuckStorage) Put(ctx context.Context, key string, value []byte) error {
	if strings.HasPrefix(key, s.prefix) {
		<-s.resume
	}
	return s.Storage.Put(ctx, key, value)
}

// stuckSite has the tenants a and b, and has made its first change.
func stuckSite(t *testing.T, prefix string) (*Registry, stuckStorage) {
	t.Helper()
	first, stored := newSite(t.Context(), t, time.Now)
	require.NoError(t, onboard(t.Context(), first, "a", 1, site.DefaultPool))
	storage := stuckStorage{stored, prefix, make(chan struct{})}
	r := open(storage, time.Now)
	require.NoError(t, onboard(t.Context(), r, "b", 2, site.DefaultPool))
	return r, storage
}

// begin runs a change until it has ended or waits.
func begin(change func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- change() }()
	synctest.Wait()
	return result
}

func TestTenantsWriteSideBySideAndASnapshotBetweenThemIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		r, storage := stuckSite(t, keyPath("a", "slow"))
		slow := begin(func() error { return writeKey(ctx, r, "a", "slow", rotated) })
		quick := begin(func() error { return writeKey(ctx, r, "b", "quick", rotated) })
		snapshot := storage.Snapshot()
		require.Contains(t, snapshot, keyPath("b", "quick"))
		require.NotContains(t, snapshot, keyPath("a", "slow"))

		f := reader{pool: site.DefaultPool}
		f.catchUp(ctx, t, r)
		close(storage.resume)
		require.NoError(t, <-slow)
		require.NoError(t, <-quick)
		f.catchUp(ctx, t, r)
		require.Len(t, f.tenants["a.example.net."].Keys, 2, "the poll in between did not pass over the slow change")
		require.Len(t, f.tenants["b.example.net."].Keys, 2)

		require.Empty(t, f.catchUp(ctx, t, open(storage, time.Now)), "a restart is no restore")
		require.Equal(t, feed.UnknownHistory, f.catchUp(ctx, t, open(storetest.From(snapshot), time.Now)))
	})
}

func TestANameThatIsBeingStoredIsGivenToNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		r, storage := stuckSite(t, KeysPrefix+"c.")
		first := begin(func() error { return onboard(ctx, r, "c", 3, site.DefaultPool) })
		network := begin(func() error { return onboard(ctx, r, "d", 3, site.DefaultPool) })
		keyName := begin(func() error { return writeKey(ctx, r, "a", "imported", named("c.")) })
		close(storage.resume)
		require.NoError(t, <-first)
		require.ErrorContains(t, <-network, "belongs to tenant c")
		require.ErrorContains(t, <-keyName, "belongs to key default of tenant c")
	})
}

// slowRevoker takes until resume is closed.
type slowRevoker struct {
	noCertificates
	resume chan struct{}
}

func (r slowRevoker) RevokeOutside(context.Context, site.Tenant) error {
	<-r.resume
	return nil
}

func TestOneTenantsRevocationsHoldUpNoOtherTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		_, storage := newSite(ctx, t, time.Now)
		revoker := slowRevoker{resume: make(chan struct{})}
		r := New(storage, time.Now, entities{}, revoker, noReports{})
		require.NoError(t, onboard(ctx, r, "a", 1, site.DefaultPool))
		moved := begin(func() error { return onboard(ctx, r, "a", 2, site.DefaultPool) })

		require.NoError(t, writePool(ctx, r, "another"))
		require.NoError(t, onboard(ctx, r, "b", 3, site.DefaultPool))
		require.NoError(t, writeKey(ctx, r, "b", "new", leased))
		require.NoError(t, r.Keys.Tidy(ctx))
		require.NoError(t, r.Creds.Tidy(ctx))
		require.NoError(t, r.Tenants.Delete(ctx, "b"))
		require.Empty(t, moved)
		close(revoker.resume)
		require.NoError(t, <-moved)
	})
}

func TestATenantJoinsNoPoolThatWasDeletedDuringItsRevocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		_, storage := newSite(ctx, t, time.Now)
		revoker := slowRevoker{resume: make(chan struct{})}
		r := New(storage, time.Now, entities{}, revoker, noReports{})
		require.NoError(t, onboard(ctx, r, "a", 1, site.DefaultPool))
		moved := begin(func() error { return onboard(ctx, r, "a", 2, "edge") })
		require.NoError(t, r.Pools.Delete(ctx, "edge"))
		close(revoker.resume)
		require.ErrorContains(t, <-moved, "there is no pool")
	})
}

func TestTheFeedLosesNothingWhileManyTenantsWriteAndSomeWritesFail(t *testing.T) {
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	names := []string{"a", "b", "c", "d", "e", "f"}
	for i, name := range names {
		require.NoError(t, onboard(ctx, r, name, i, site.DefaultPool))
	}
	var writers sync.WaitGroup
	for _, name := range names {
		writers.Go(func() {
			for round := range 100 {
				if round%10 == 0 {
					storage.FailWrite(3, round%20 == 0)
				}
				err := writeKey(ctx, r, name, "key", rotated)
				if err == nil && round%3 == 0 {
					err = r.Keys.Delete(ctx, name, "key")
				}
				if err != nil {
					assert.ErrorIs(t, err, storetest.ErrInjected)
				}
			}
		})
	}
	ended := make(chan struct{}, 1)
	go func() {
		writers.Wait()
		ended <- struct{}{}
	}()
	follower, fresh := reader{pool: site.DefaultPool}, reader{pool: site.DefaultPool}
	for len(ended) == 0 {
		require.NotEqual(t, feed.UnknownHistory, follower.readToEnd(ctx, t, r))
	}
	require.NotEqual(t, feed.UnknownHistory, follower.catchUp(ctx, t, r))
	fresh.catchUp(ctx, t, open(storage, time.Now))
	require.Equal(t, fresh.tenants, follower.tenants)
}
