package tenancy

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/signing"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

var pools = []string{site.DefaultPool, "edge"}

// noCertificates is a Revoker with nothing to revoke.
type noCertificates struct{}

func (noCertificates) RevokeOutside(context.Context, site.Tenant) error { return nil }

func (noCertificates) RevokeAll(context.Context, site.TenantID) error { return nil }

func (noCertificates) RevokeOrphans(context.Context, func(context.Context) ([]*site.Tenant, error)) error {
	return nil
}

// entities is an identity store, by entity ID.
type entities map[string]*site.Caller

func (entities) EntityName(id string) (string, error) { return id, nil }

func (e entities) Entity(id string) (EntityState, error) {
	if e[id] == nil {
		return EntityDeleted, nil
	}
	return EntityEnabled, nil
}

func (e entities) Groups(id string) ([]string, error) { return e[id].GroupIDs, nil }

func open(storage store.Storage, now func() time.Time) *Registry {
	return New(storage, now, entities{}, noCertificates{}, noReports{})
}

func writePool(ctx context.Context, r *Registry, name string) error {
	_, err := r.Pools.Write(ctx, name, false, func(pool *site.Pool) error {
		pool.Nameservers, pool.Addresses = []hostname.Name{hostname.Must("ns.example.org")}, []network.Endpoint{{Host: "10.0.0.53"}}
		return nil
	})
	return err
}

func writeDomain(ctx context.Context, r *Registry, domain string) error {
	_, err := r.Settings.Write(ctx, func(config *site.Config) error {
		config.Domain, config.TenantNetwork = hostname.Must(domain), netip.MustParsePrefix("10.0.0.0/8")
		return nil
	})
	return err
}

func onboard(ctx context.Context, r *Registry, name string, index int, pools ...string) error {
	_, err := r.Tenants.Write(ctx, name, true, func(tenant *site.Tenant) error {
		tenant.Index, tenant.Pools = &index, pools
		return nil
	})
	return err
}

func newSite(ctx context.Context, t require.TestingT, now func() time.Time) (*Registry, *storetest.Storage) {
	storage := &storetest.Storage{}
	r := open(storage, now)
	require.NoError(t, writeDomain(ctx, r, "example.net"))
	for _, pool := range pools {
		require.NoError(t, writePool(ctx, r, pool))
	}
	return r, storage
}

// reader follows one pool's feed in both formats, and requires that they agree.
type reader struct {
	pool, version string
	tenants       map[string]feed.Tenant
	byKey         keyReader
}

// catchUp reads to the end, and returns the reset of the first page.
func (f *reader) catchUp(ctx context.Context, t require.TestingT, r *Registry) feed.Reset {
	reset := f.readToEnd(ctx, t, r)
	f.byKey.requireSameAs(t, f.tenants)
	return reset
}

// readToEnd is catchUp while changes go on, during which the two formats may be read at different states.
func (f *reader) readToEnd(ctx context.Context, t require.TestingT, r *Registry) feed.Reset {
	var reset feed.Reset
	for more := true; more; {
		page, err := r.Feed.Page(ctx, f.pool, f.version, feed.WholeTenants)
		require.NoError(t, err)
		if page.Reset != "" {
			reset, f.tenants = page.Reset, map[string]feed.Tenant{}
		}
		for _, tenant := range page.Tenants {
			tenant.UpdatedAt = time.Time{}
			f.tenants[tenant.Zone.String()] = tenant
		}
		f.version, more = page.Version, page.More
	}
	f.byKey.catchUp(ctx, t, r, f.pool)
	return reset
}

// requireExplicitDeletions checks that each zone that the reader held is either still held from the same time, or
// covered by a later notice that does not cover what is held now.
func requireExplicitDeletions(t require.TestingT, before, after map[string]feed.Tenant) {
	for id, old := range before {
		now := after[id]
		deletedAt := func(zone dnsname.Name) time.Time {
			latest := now.DeletedAt
			for _, deleted := range now.DeletedZones {
				if deleted.Name == zone && deleted.DeletedAt.After(latest) {
					latest = deleted.DeletedAt
				}
			}
			return latest
		}
		for _, zone := range old.Zones {
			require.NotEqual(t, slices.Contains(now.Zones, zone), deletedAt(zone.Name).After(zone.CreatedAt), "%s: %+v became %+v",
				zone.Name, old,
				now)
		}
		for _, zone := range now.Zones {
			require.True(t, zone.CreatedAt.After(deletedAt(zone.Name)))
		}
	}
}

// Under lost writes, writes that are applied but reported failed, crashes, restores and a clock that jumps about, a
// reader that follows the feed ends up with what a new engine on the same storage would list.
func TestTheFeedNeverLosesAChange(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		require.NoError(t, seed.Value.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		ctx := t.Context()
		clock := time.Unix(1_800_000_000, 0)
		now := func() time.Time { return clock }
		r, storage := newSite(ctx, t, now)
		snapshot, restored := storage.Snapshot(), false
		readers := []*reader{{pool: pools[0]}, {pool: pools[1]}}
		names := rapid.SampledFrom([]string{"a", "b", "c"})
		keyNames := rapid.SampledFrom([]string{"x", "y"})

		// attempt runs a change, perhaps with a fault, and reports whether it was acknowledged.
		attempt := func(t *rapid.T, change func() error) bool {
			storage.FailWrite(rapid.IntRange(0, 4).Draw(t, "failing write"), rapid.Bool().Draw(t, "applied"))
			defer storage.FailWrite(0, false)
			err := change()
			if _, refused := errors.AsType[*refusal.Error](err); err != nil && !refused {
				require.ErrorIs(t, err, storetest.ErrInjected)
			}
			return err == nil
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				name, index := names.Draw(t, "name"), rapid.IntRange(0, 3).Draw(t, "index")
				in := rapid.SliceOfNDistinct(rapid.SampledFrom(pools), 1, 2, rapid.ID).Draw(t, "pools")
				if !attempt(t, func() error { return onboard(ctx, r, name, index, in...) }) {
					return
				}
				session, err := open(storage, now).Access.AsAdministrator(ctx, name, nil)
				require.NoError(t, err)
				keys, err := session.Keys(ctx)
				require.NoError(t, err)
				require.Equal(t, index, *session.Tenant.Index)
				require.Equal(t, site.DefaultKey, keys[0].Name)
				require.Contains(t, in, keys[0].Pool)
			},
			"write a key": func(t *rapid.T) {
				name, key := names.Draw(t, "name"), keyNames.Draw(t, "key")
				edit := rapid.SampledFrom([]KeyEdit{named(""), named("c."), named("x.b."), leased, rotated}).Draw(t, "edit")
				attempt(t, func() error { return writeKey(ctx, r, name, key, edit) })
			},
			"delete a key": func(t *rapid.T) {
				attempt(t, func() error { return r.Keys.Delete(ctx, names.Draw(t, "name"), keyNames.Draw(t, "key")) })
			},
			"tidy": func(t *rapid.T) { attempt(t, func() error { return r.Keys.Tidy(ctx) }) },
			"delete": func(t *rapid.T) {
				name := names.Draw(t, "name")
				if attempt(t, func() error { return r.Tenants.Delete(ctx, name) }) {
					require.NotContains(t, storage.Snapshot(), keyPath(name, site.DefaultKey))
				}
			},
			"step the clock": func(t *rapid.T) { clock = clock.Add(time.Duration(rapid.IntRange(-2, 2).Draw(t, "hours")) * time.Hour) },
			"crash":          func(*rapid.T) { r = open(storage, now) },
			"snapshot":       func(*rapid.T) { snapshot = storage.Snapshot() },
			"restore": func(*rapid.T) {
				storage, restored = storetest.From(snapshot), true
				r = open(storage, now)
			},
			"poll": func(t *rapid.T) {
				owners, keys := map[dnsname.Name]string{}, map[dnsname.Name]bool{}
				for _, f := range readers {
					before := maps.Clone(f.tenants)
					if f.catchUp(ctx, t, r) == feed.UnknownHistory {
						require.True(t, restored, "a version of this history was not known")
					} else {
						requireExplicitDeletions(t, before, f.tenants)
					}
					fresh := reader{pool: f.pool}
					fresh.catchUp(ctx, t, open(storetest.From(storage.Snapshot()), now))
					require.Equal(t, fresh.tenants, f.tenants)
					for _, tenant := range f.tenants {
						for _, key := range tenant.Keys {
							require.False(t, keys[key.Name], "two keys are named %s", key.Name)
							keys[key.Name] = true
						}
						for _, zone := range tenant.Zones {
							require.Contains(t, []string{"", tenant.Name}, owners[zone.Name], "two tenants have %s", zone.Name)
							owners[zone.Name] = tenant.Name
						}
					}
				}
				restored = false
			},
		})
	})
}

func TestStorageCallsDoNotGrowWithTenants(t *testing.T) {
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	const tenants = 10_000
	for i := range tenants {
		storage.TakeCalls()
		require.NoError(t, onboard(ctx, r, fmt.Sprint("t", i), i, site.DefaultPool))
		require.Equal(t, storetest.Calls{Writes: 2}, storage.TakeCalls())
	}
	f := reader{pool: site.DefaultPool}
	f.catchUp(ctx, t, r)
	require.Len(t, f.tenants, tenants)
	page, err := r.Feed.Page(ctx, f.pool, f.version, feed.WholeTenants)
	require.NoError(t, err)
	require.Empty(t, page.Tenants)
	require.Zero(t, storage.TakeCalls())
}

func TestARestoreBetweenTwoPagesIsNoticed(t *testing.T) {
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	for i := range pageItems {
		require.NoError(t, onboard(ctx, r, fmt.Sprint("t", i), i, site.DefaultPool))
	}
	snapshot := storage.Snapshot()
	require.NoError(t, r.Tenants.Delete(ctx, "t0")) // So the first page passes over t0, which the snapshot has.
	first, err := r.Feed.Page(ctx, site.DefaultPool, "", feed.WholeTenants)
	require.NoError(t, err)
	require.True(t, first.More)

	second, err := open(storetest.From(snapshot), time.Now).Feed.Page(ctx, site.DefaultPool, first.Version, feed.WholeTenants)
	require.NoError(t, err)
	require.Equal(t, feed.UnknownHistory, second.Reset)
}

func TestANoticeOutlivesItsDomainAndReachesALaterPool(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	require.NoError(t, r.Tenants.Delete(ctx, "a"))
	early, err := r.Feed.Page(ctx, "late", "", feed.WholeTenants)
	require.NoError(t, err)
	require.NoError(t, writeDomain(ctx, r, "example.com"))
	require.NoError(t, writePool(ctx, r, "late"))

	again, err := r.Feed.Page(ctx, "late", early.Version, feed.WholeTenants)
	require.NoError(t, err)
	require.Equal(t, early.Tenants, again.Tenants)

	require.NoError(t, onboard(ctx, r, "a", 0, "late"))
	f := reader{pool: "late"}
	f.catchUp(ctx, t, r)
	require.NotZero(t, f.tenants["a.example.net."].DeletedAt)
	require.Zero(t, f.tenants["a.example.com."].DeletedAt)
	require.Len(t, f.tenants["a.example.com."].Zones, 2)
}

func TestAnInvalidatedRecordIsReadAgain(t *testing.T) {
	ctx := t.Context()
	active, storage := newSite(ctx, t, time.Now)
	other := open(storage, time.Now)
	require.NoError(t, other.Load(ctx))
	require.NoError(t, onboard(ctx, active, "a", 0, site.DefaultPool))
	other.Invalidate(tenantPrefix + "a")
	names, err := other.Tenants.Names(ctx, "", 0)
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, names)
}

func TestARecordOfANewerFormatIsRefusedUntouched(t *testing.T) {
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	values := storage.Snapshot()
	values[tenantPrefix+"a"] = bytes.Replace(values[tenantPrefix+"a"], []byte(`"format":1`), []byte(`"format":2`), 1)
	storage = storetest.From(values)
	r = open(storage, time.Now)

	require.ErrorContains(t, r.Tenants.Delete(ctx, "a"), "run the newer plugin")
	_, err := r.Feed.Page(ctx, site.DefaultPool, "", feed.WholeTenants)
	require.ErrorContains(t, err, "run the newer plugin")
	require.Equal(t, values, storage.Snapshot())
}

func TestATenantCannotChangeWhileItIsHeld(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	session, err := r.Access.AsAdministrator(ctx, "a", nil)
	require.NoError(t, err)
	deleted := make(chan error, 1)
	go func() { deleted <- r.Tenants.Delete(ctx, "a") }()
	require.Eventually(t, func() bool { // A lock that a writer waits for admits no more readers.
		soon, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
		other, err := r.Access.AsAdministrator(soon, "a", nil)
		if err == nil {
			other.Release()
		}
		return errors.Is(err, context.DeadlineExceeded)
	}, time.Minute, time.Millisecond)
	require.Empty(t, deleted)
	session.Release()
	require.NoError(t, <-deleted)
}

func FuzzAnyVersionGetsAPage(f *testing.F) {
	r, _ := newSite(f.Context(), f, time.Now)
	require.NoError(f, onboard(f.Context(), r, "a", 0, site.DefaultPool))
	first, err := r.Feed.Page(f.Context(), site.DefaultPool, "", feed.WholeTenants)
	require.NoError(f, err)
	f.Add(first.Version)
	f.Add(first.Version + "8446744073709551615")
	f.Fuzz(func(t *testing.T, version string) {
		page, err := r.Feed.Page(t.Context(), site.DefaultPool, version, feed.WholeTenants)
		require.NoError(t, err)
		require.Equal(t, first.Version, page.Version)
		require.True(t, page.Reset == "" || len(page.Tenants) == 1)
	})
}

func TestALostWriteAfterARestoreDoesNotLengthenTheOldEpoch(t *testing.T) {
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	restored := storetest.From(storage.Snapshot())
	require.NoError(t, r.Tenants.Delete(ctx, "a"))
	f := reader{pool: site.DefaultPool}
	f.catchUp(ctx, t, r)

	r = open(restored, time.Now)
	restored.FailWrite(1, false)
	require.ErrorIs(t, r.Tenants.Delete(ctx, "b"), storetest.ErrInjected)
	require.NoError(t, r.Tenants.Delete(ctx, "b"))
	require.Equal(t, feed.UnknownHistory, f.catchUp(ctx, t, r))
}

// noReports is a site whose DNS servers have never polled.
type noReports struct{}

func (noReports) SigningReports(context.Context, string, uint64) (signing.Reports, error) {
	return signing.Reports{}, nil
}
