package authority

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/provision"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// keyPage is a page of the newest format, with changes to the keys of the tenant of origin. Entries lose their keys.
func (s *server) keyPage(reset feed.Reset, changes feed.KeyChanges, entries ...feed.Tenant) *feed.Page {
	page := s.page(reset)
	changes.Zone = dnsname.MustParse(origin)
	page.Format, page.Keys = feed.Format, []feed.KeyChanges{changes}
	for _, entry := range entries {
		page.Tenants = append(page.Tenants, withKeys(entry))
	}
	return page
}

func (s *server) feedKeys(reset feed.Reset, changes feed.KeyChanges, entries ...feed.Tenant) {
	require.NoError(s.t, s.take(s.keyPage(reset, changes, entries...)))
}

func namesOf(keys ...feed.Key) (names []dnsname.Name) {
	for _, key := range keys {
		names = append(names, key.Name)
	}
	return names
}

func changed(keys ...feed.Key) feed.KeyChanges { return feed.KeyChanges{Changed: keys} }

func deleted(keys ...feed.Key) feed.KeyChanges { return feed.KeyChanges{Deleted: namesOf(keys...)} }

// restarted is all of a tenant's keys.
func restarted(keys ...feed.Key) feed.KeyChanges {
	return feed.KeyChanges{Restart: true, Inventory: &feed.Inventory{Names: namesOf(keys...)}, Changed: keys}
}

// withTwoKeys is a server that has listed one tenant in the newest format.
func withTwoKeys(t *testing.T) (s *server, tenant feed.Tenant, a, b feed.Key) {
	s = newServer(t)
	tenant = s.tenant(origin)
	tenant.ID = "first"
	a, b = s.key("a."), s.key("b.")
	s.feedKeys(feed.Start, restarted(a, b), tenant)
	return s, tenant, a, b
}

func (s *server) working(keys ...feed.Key) (works []bool) {
	for _, key := range keys {
		works = append(works, s.send(key, origin) == "ok")
	}
	return works
}

// recordingCache notes what is saved.
type recordingCache struct {
	provision.Cache
	saved *feedcache.Pool
}

func (c recordingCache) Save(pool string, changed feedcache.Pool) error {
	*c.saved = changed
	return c.Cache.Save(pool, changed)
}

func TestAKeyIsSavedWithoutItsTenantAndATenantWithoutItsKeys(t *testing.T) {
	s, tenant, a, b := withTwoKeys(t)
	var saved feedcache.Pool
	s.wrapCache = func(cache provision.Cache) provision.Cache { return recordingCache{cache, &saved} }
	s.restart()

	rotated := s.key("a.")
	s.failStore.Store(true) // A page with keys alone does not need the store.
	s.feedKeys("", changed(rotated))
	s.failStore.Store(false)
	assert.Empty(t, saved.Tenants)
	assert.Len(t, saved.Keys[tenant.Zone], 1)
	assert.Equal(t, []bool{false, true, true}, s.working(a, rotated, b))

	tenant.MaxRecords = 1
	s.feedKeys("", feed.KeyChanges{}, tenant)
	assert.Empty(t, saved.Keys)
	assert.Equal(t, "ok", s.send(b, origin, "add "+www))
	assert.NotEqual(t, "ok", s.send(b, origin, "add second A 192.0.2.2"), "the keys follow their tenant's policy")

	s.feedKeys("", deleted(b))
	s.restart()
	assert.Equal(t, []bool{false, true, false}, s.working(a, rotated, b))
}

func TestAnInventoryEndsOnlyTheKeysInItsRange(t *testing.T) {
	s, _, a, b := withTwoKeys(t)
	c, d := s.key("c."), s.key("d.")
	s.feedKeys("", changed(c, d))
	s.feedKeys("", feed.KeyChanges{Inventory: &feed.Inventory{After: a.Name, Through: c.Name, Names: namesOf(b)}})
	assert.Equal(t, []bool{true, true, false, true}, s.working(a, b, c, d))
}

func TestKeysWorkThroughAListingButDoNotPassToANamesake(t *testing.T) {
	s, tenant, a, b := withTwoKeys(t)
	namesOnly := restarted(a, b)
	namesOnly.Changed = nil
	s.feedKeys(feed.Start, namesOnly, tenant)
	assert.Equal(t, []bool{true, true}, s.working(a, b))

	namesake := s.remade()
	namesake.ID = "second"
	s.feedKeys("", namesOnly, namesake)
	assert.Equal(t, []bool{false, false}, s.working(a, b))
}

func TestARestoreIsJudgedKeyByKeyAcrossPages(t *testing.T) {
	s, tenant, a, b := withTwoKeys(t)
	rotated := s.key("a.")
	s.feedKeys("", changed(rotated))
	restore := func(keys ...feed.Key) {
		first := s.keyPage(feed.UnknownHistory, restarted(keys...), tenant)
		first.More, first.Backlog, first.Keys[0].Changed = true, true, nil
		require.NoError(t, s.take(first))
		s.restart()
		s.feedKeys("", changed(keys...))
	}

	restore(a, b)
	assert.Equal(t, []bool{false, false, true}, s.working(a, rotated, b), "a secret that was rotated out stays refused")
	restore(rotated, b)
	assert.Equal(t, []bool{false, true, true}, s.working(a, rotated, b), "one that only the older snapshot lacked was not revoked")

	s.feedKeys("", deleted(b))
	restore(rotated, b)
	assert.Equal(t, []bool{true, false}, s.working(rotated, b))
}

func TestASecretThatAnotherKeyStillHasDoesNotEnd(t *testing.T) {
	s, tenant, a, b := withTwoKeys(t)
	b.Secret = a.Secret
	s.feedKeys("", changed(b))
	s.feedKeys("", deleted(a))
	s.feedKeys(feed.UnknownHistory, restarted(b), tenant)
	assert.Equal(t, []bool{true}, s.working(b))
}

func TestTheKeysOfAnEarlierHolderArePassedOverOnLaterPagesToo(t *testing.T) {
	s, first, a, b := withTwoKeys(t)
	second, own := s.remade(), s.key("own.")
	second.ID = "second"
	s.feedKeys("", restarted(own), second)

	s.feedKeys(feed.UnknownHistory, restarted(a, b), first)
	fresh := s.key("fresh.")
	s.feedKeys("", changed(fresh))
	assert.Equal(t, []bool{false, false, true}, s.working(a, fresh, own))
}

func TestATenantThatCouldNotBeReadGetsItsKeysBackByAListing(t *testing.T) {
	s, tenant, a, b := withTwoKeys(t)
	unreadable := s.keyPage("", feed.KeyChanges{})
	unreadable.Unreadable = []dnsname.Name{tenant.Zone}
	require.NoError(t, s.take(unreadable))
	s.feedKeys("", changed(a))
	assert.Equal(t, []bool{false, false}, s.working(a, b))

	s.feedKeys("", feed.KeyChanges{}, tenant)
	assert.Empty(t, s.version())

	// A listing in which the keys cannot be read must not ask for another.
	unreadable = s.keyPage(feed.Start, feed.KeyChanges{}, tenant)
	unreadable.Keys, unreadable.Unreadable = nil, []dnsname.Name{tenant.Zone}
	require.NoError(t, s.take(unreadable))
	assert.NotEmpty(t, s.version())

	s.feedKeys(feed.Start, restarted(a, b), tenant)
	assert.Equal(t, []bool{true, true}, s.working(a, b))
}

func TestAKeyThatWasDeletedWhileTheSavedFeedWasLostDoesNotComeBack(t *testing.T) {
	s, tenant, a, b := withTwoKeys(t)
	require.NoError(t, os.Remove(filepath.Join(s.dir, "feed.db")))
	s.restart()
	s.feedKeys(feed.Start, restarted(a), tenant)
	s.restart()
	assert.Equal(t, []bool{true, false}, s.working(a, b))
}

func TestTheFirstReleasesKeysSurviveTheUpgradeWhichListsTheFeedOnce(t *testing.T) {
	s := openFormat1(t)
	own, scoped := format1Key(origin, origin), format1Key("scoped.", "scoped.")
	tenant := s.savedFeed().Tenants[own.Name].Tenant
	require.NotEmpty(t, s.version())

	want := s.savedFeed().Keys
	require.Contains(t, want[tenant.Zone], scoped.Name)
	delete(want[tenant.Zone], scoped.Name)
	s.feedKeys("", deleted(scoped))
	assert.Equal(t, want, s.savedFeed().Keys)
	assert.Equal(t, []bool{true, false}, s.working(own, scoped))
	require.Empty(t, s.savedFeed().State.Version)

	tenant.ID = "new in this release"
	namesOnly := restarted(own)
	namesOnly.Changed = nil
	s.feedKeys(feed.Start, namesOnly, tenant)
	s.feedKeys("", feed.KeyChanges{})
	assert.Equal(t, []bool{true}, s.working(own))
	assert.NotEmpty(t, s.version())
}
