package tenancy

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// keyReader follows a pool's feed in the newest format. It keeps its keys through a full listing, as a DNS server does.
type keyReader struct {
	version string
	tenants map[dnsname.Name]feed.Tenant
	keys    map[dnsname.Name]map[dnsname.Name]feed.Key
}

func (f *keyReader) read(ctx context.Context, t require.TestingT, r *Registry, pool string) feed.Page {
	page, err := r.Feed.Page(ctx, pool, f.version, feed.Format)
	require.NoError(t, err)
	text, err := json.Marshal(page.Page)
	require.NoError(t, err)
	require.LessOrEqual(t, len(text), feed.MaxPageBytes)

	if f.keys == nil {
		f.keys = map[dnsname.Name]map[dnsname.Name]feed.Key{}
	}
	if page.Reset != "" {
		f.tenants = map[dnsname.Name]feed.Tenant{}
	}
	for _, entry := range page.Tenants {
		require.Empty(t, entry.Keys)
		if old, listed := f.tenants[entry.Zone]; f.keys[entry.Zone] == nil || len(entry.Zones) == 0 || listed && old.ID != entry.ID {
			f.keys[entry.Zone] = map[dnsname.Name]feed.Key{}
		}
		f.tenants[entry.Zone] = entry
	}
	spokenOf := map[dnsname.Name]bool{}
	for _, changes := range page.Keys {
		require.False(t, spokenOf[changes.Zone], "a page has a tenant's keys twice")
		spokenOf[changes.Zone] = true
		require.NotEmpty(t, f.tenants[changes.Zone].Zones, "keys came before their tenant")
		keys := f.keys[changes.Zone]
		maps.DeleteFunc(keys, func(name dnsname.Name, _ feed.Key) bool {
			missing := changes.Inventory != nil && changes.Inventory.Covers(name) && !slices.Contains(changes.Inventory.Names, name)
			return missing || slices.Contains(changes.Deleted, name)
		})
		for _, key := range changes.Changed {
			keys[key.Name] = key
		}
	}
	f.version = page.Version
	return page.Page
}

func (f *keyReader) catchUp(ctx context.Context, t require.TestingT, r *Registry, pool string) (pages []feed.Page) {
	for more := true; more; more = pages[len(pages)-1].More {
		require.Less(t, len(pages), 1000, "the feed does not end")
		pages = append(pages, f.read(ctx, t, r, pool))
	}
	return pages
}

// requireSameAs holds the reader to what a reader of whole tenants has.
func (f *keyReader) requireSameAs(t require.TestingT, whole map[string]feed.Tenant) {
	require.Len(t, f.tenants, len(whole))
	for zone, entry := range f.tenants {
		want := whole[zone.String()]
		require.Len(t, f.keys[zone], len(want.Keys), "the keys of %s", zone)
		for _, key := range want.Keys {
			require.Equal(t, key, f.keys[zone][key.Name])
		}
		want.Keys, entry.UpdatedAt = nil, time.Time{}
		require.Equal(t, want, entry)
	}
}

// wide gives a key the most patterns, which take about 20 kB of the feed.
func wide(t *testing.T, tenant string) KeyEdit {
	var names []scope.Entry
	for i := range 100 {
		text := fmt.Sprint("n", i, strings.Repeat("."+strings.Repeat("x", 60), 3))
		entry, err := scope.ParseEntry(text, []string{tenant + ".example.net"})
		require.NoError(t, err)
		names = append(names, entry)
	}
	return func(key *site.Key, _ time.Time) error {
		key.Names = names
		return nil
	}
}

func addWideTenant(t *testing.T, r *Registry, name string, index, keys int) {
	t.Helper()
	require.NoError(t, onboard(t.Context(), r, name, index, site.DefaultPool))
	edit := wide(t, name)
	for i := range keys {
		require.NoError(t, writeKey(t.Context(), r, name, fmt.Sprint("k", i), edit))
	}
}

// summary is the tenants' entries on a page, and each key that it changes (+), deletes (-) or names in an inventory (=).
func summary(page feed.Page) (items []string) {
	for _, entry := range page.Tenants {
		items = append(items, entry.Name)
	}
	for _, changes := range page.Keys {
		if changes.Inventory != nil {
			items = append(items, fmt.Sprint("=", len(changes.Inventory.Names)))
		}
		for _, name := range changes.Deleted {
			items = append(items, "-"+name.String())
		}
		for _, key := range changes.Changed {
			items = append(items, "+"+key.Name.String())
		}
	}
	return items
}

func TestAChangeSendsOnlyWhatItChanged(t *testing.T) {
	ctx, clock := t.Context(), time.Now()
	r, _ := newSite(ctx, t, func() time.Time { return clock })
	addWideTenant(t, r, "a", 0, 30)
	allow(t, r, "a")
	var f keyReader
	require.Greater(t, len(f.catchUp(ctx, t, r, site.DefaultPool)), 2)
	sends := func(err error, want ...string) {
		t.Helper()
		require.NoError(t, err)
		page := f.read(ctx, t, r, site.DefaultPool)
		require.Equal(t, want, summary(page))
		require.False(t, page.More)
	}
	toEdge := func(key *site.Key, _ time.Time) error {
		key.Pool = "edge"
		return nil
	}

	sends(writeKey(ctx, r, "a", "k1", rotated), "+k1.a.")
	sends(writeKey(ctx, r, "a", "k1", named("other.")), "-k1.a.", "+other.")
	sends(writeKey(ctx, r, "a", "k2", toEdge), "-k2.a.")
	sends(writeKey(ctx, r, "a", "k2", rotated))
	sends(r.Keys.Delete(ctx, "a", "k3"), "-k3.a.")
	sends(writeKey(ctx, r, "a", "x", leased), "+x.a.")
	sends(writeKey(ctx, r, "a", "y", leased), "+y.a.")
	clock = clock.Add(2 * time.Hour)
	sends(r.Keys.Tidy(ctx), "-x.a.", "-y.a.")
	sends(putZone(ctx, r, "a", "example.com"), "a")
	sends(r.Tenants.DeleteZone(ctx, Actor{Tenant: "a"}, hostname.Must("example.com")), "a")
	setMaxKeys(t, r, 500)
	sends(nil, "a")
}

func TestMoreDeletionsThanTheLogKeepsCostAnInventoryOfThatTenantAlone(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	addWideTenant(t, r, "a", 0, 2)
	addWideTenant(t, r, "b", 1, 2)
	var f keyReader
	f.catchUp(ctx, t, r, site.DefaultPool)

	require.NoError(t, r.Keys.Delete(ctx, "b", "k0"))
	require.NoError(t, r.Keys.Delete(ctx, "a", "k0"))
	for range 1000 {
		name := site.NewLeasedName()
		require.NoError(t, writeKey(ctx, r, "a", name, leased))
		require.NoError(t, r.Keys.Delete(ctx, "a", name))
	}
	page := f.read(ctx, t, r, site.DefaultPool)
	require.Empty(t, page.Reset)
	require.Equal(t, []string{"-k0.b.", "=2"}, summary(page))
}

func TestNeitherANeighbourNorADeletionWaitsForABacklog(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	addWideTenant(t, r, "quiet", 0, 1)
	var f keyReader
	f.catchUp(ctx, t, r, site.DefaultPool)
	addWideTenant(t, r, "a", 1, 40)
	addWideTenant(t, r, "b", 2, 40)

	for i := range 3 {
		name := fmt.Sprint("k", i)
		require.NoError(t, r.Keys.Delete(ctx, "a", name))
		require.NoError(t, writeKey(ctx, r, "quiet", name+"new", wide(t, "quiet")))
		page := f.read(ctx, t, r, site.DefaultPool)
		require.True(t, page.Backlog)
		require.Contains(t, summary(page), "+"+name+"new.quiet.")
		require.NotContains(t, f.keys[dnsname.MustParse("a.example.net.")], dnsname.MustParse(name+".a."))
		require.Len(t, page.Keys, 3, "each tenant has its turn")
	}

	// A reader of whole tenants that is handed this version must not miss what the backlog held.
	older := reader{pool: site.DefaultPool, version: f.version, tenants: map[string]feed.Tenant{}}
	older.catchUp(ctx, t, r)
	require.Len(t, older.tenants["b.example.net."].Keys, 41)
}

func TestAFullBacklogHoldsUpNoQuietTenantAndAListingEndsUnderChurn(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	const tenants, keys = 30, 3
	addWideTenant(t, r, "quiet", tenants, 0)
	for i := range tenants {
		addWideTenant(t, r, fmt.Sprint("t", i), i, keys)
	}
	f := reader{pool: site.DefaultPool}
	readUnderChurn := func() {
		for page := (feed.Page{More: true}); page.More; {
			require.NoError(t, writeKey(ctx, r, "quiet", site.DefaultKey, rotated))
			for i := range tenants {
				require.NoError(t, writeKey(ctx, r, fmt.Sprint("t", i), site.DefaultKey, rotated))
			}
			page = f.byKey.read(ctx, t, r, f.pool)
			require.Contains(t, summary(page), "+quiet.")
			require.Less(t, r.state.history.Head(), uint64(2000), "the feed does not end")
		}
		f.catchUp(ctx, t, r)
	}
	readUnderChurn()
	for i := range tenants * keys {
		require.NoError(t, writeKey(ctx, r, fmt.Sprint("t", i%tenants), fmt.Sprint("k", i/tenants), rotated))
	}
	readUnderChurn()
}

func TestAnInventoryThatIsLargerThanAPageComesInRanges(t *testing.T) {
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	setMaxKeys(t, r, 0)
	const keys = 1500
	for i := range keys {
		long := fmt.Sprint("k", i, strings.Repeat("."+strings.Repeat("x", 60), 4), ".")
		require.NoError(t, writeKey(ctx, r, "a", fmt.Sprint("k", i), named(long)))
	}
	f := reader{pool: site.DefaultPool}
	f.catchUp(ctx, t, r)

	for _, name := range []string{"k0", "k5", "k999"} {
		require.NoError(t, r.Keys.Delete(ctx, "a", name))
	}
	r = open(storage, time.Now) // This run does not know which keys went.
	pages := f.byKey.catchUp(ctx, t, r, f.pool)
	require.Len(t, pages, 2)
	require.Empty(t, pages[1].Keys[0].Changed)
	require.Len(t, f.byKey.keys[dnsname.MustParse("a.example.net.")], keys+1-3)
	f.catchUp(ctx, t, r)
}

// There are more large tenants than the backlog has places, and things change and the engine restarts between any two pages.
func TestChangesBetweenPagesAreNeverLost(t *testing.T) {
	ctx := t.Context()
	r, storage := newSite(ctx, t, time.Now)
	const tenants, keys = 24, 3
	for i := range tenants {
		addWideTenant(t, r, fmt.Sprint("t", i), i, keys)
	}
	random := rand.New(rand.NewPCG(1, 2))
	f := reader{pool: site.DefaultPool}
	backlogs := 0
	for step := range 36 {
		for range random.IntN(8) {
			index := random.IntN(tenants)
			tenant, key := fmt.Sprint("t", index), fmt.Sprint("k", random.IntN(keys))
			switch random.IntN(8) {
			case 0:
				require.NoError(t, r.Tenants.Delete(ctx, tenant))
				addWideTenant(t, r, tenant, index, keys)
			case 1:
				require.NoError(t, onboard(ctx, r, tenant, index, pools[random.IntN(2)]))
			case 2, 3:
				require.NoError(t, r.Keys.Delete(ctx, tenant, key))
			case 4:
				require.NoError(t, writeKey(ctx, r, tenant, key, named(fmt.Sprint("n", random.Uint64(), "."))))
			default:
				require.NoError(t, writeKey(ctx, r, tenant, key, wide(t, tenant)))
			}
		}
		switch step % 12 {
		case 1, 7:
			r = open(storage, time.Now)
		case 2, 3:
			for i := range tenants * 2 {
				require.NoError(t, writeKey(ctx, r, fmt.Sprint("t", i/2), fmt.Sprint("k", i%2), rotated))
			}
		case 6:
			f.byKey.version = ""
		case 11:
			f.catchUp(ctx, t, r)
		}
		if f.byKey.read(ctx, t, r, f.pool).Backlog {
			backlogs++
		}
	}
	require.Greater(t, backlogs, 3)
}

func TestNoticesOfDeletedZonesStopGrowingAndStillFitAPage(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	allow(t, r, "a")
	// The notices are put in at once, since each write of the record costs its size.
	stored := r.state.tenants.records["a"]
	long := strings.Repeat(strings.Repeat("x", 56)+".", 4) + "example.com"
	name := func(i int) string { return fmt.Sprint("n", i, ".", long) }
	for i := range 1650 {
		with := *stored.Tenant
		with.FurtherZones = []site.Zone{{Name: hostname.Must(name(i)), Pools: pools[:1]}}
		stored.Ledger = stored.Ledger.Update(with, time.Now()).Update(*stored.Tenant, time.Now())
	}
	r.state.tenants.records["a"] = stored

	var err error
	made := 0
	for ; err == nil && made < 100; made++ {
		err = putZone(ctx, r, "a", name(2000+made), pools[0])
		require.NoError(t, r.Tenants.DeleteZone(ctx, Actor{Tenant: "a"}, hostname.Must(name(2000+made))))
	}
	require.Greater(t, made, 1)
	require.ErrorContains(t, err, "the zones deleted in the last 30 days")

	addWideTenant(t, r, "b", 1, 0)
	var f keyReader
	page := f.read(ctx, t, r, pools[0])
	require.Subset(t, summary(page), []string{"a", "b", "+b."})
}

func FuzzAnyVersionGetsAPageOfKeys(f *testing.F) {
	r, _ := newSite(f.Context(), f, time.Now)
	require.NoError(f, onboard(f.Context(), r, "a", 0, site.DefaultPool))
	first, err := r.Feed.Page(f.Context(), site.DefaultPool, "", feed.Format)
	require.NoError(f, err)
	f.Add(first.Version + ".0.a~1~1~YS4.nobody~0~0~")
	f.Add(first.Version + ".1.a~")
	f.Add(first.Version + ".1~1~1~0")
	f.Fuzz(func(t *testing.T, version string) {
		page, err := r.Feed.Page(t.Context(), site.DefaultPool, version, feed.Format)
		require.NoError(t, err)
		require.True(t, page.More || page.Version == first.Version)
	})
}
