package authority

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
)

func withKeys(tenant feed.Tenant, keys ...feed.Key) feed.Tenant {
	tenant.Keys = keys
	return tenant
}

func TestASecretThatComesBackWithinOneHistoryWorksAlsoAfterARestore(t *testing.T) {
	s, tenant := populated(t)
	s.feed("", withKeys(tenant)) // as when the key moves to another pool
	s.feed("", tenant)
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin))
	s.feed(feed.UnknownHistory, tenant)
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin))
}

func TestASecretThatOnlyAnOlderSnapshotLacksWorksWithTheNewerOne(t *testing.T) {
	s, tenant := populated(t)
	s.feed(feed.UnknownHistory, withKeys(tenant))
	require.Equal(t, "notauth", s.send(tenant.Keys[0], origin))
	s.feed(feed.UnknownHistory, tenant)
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin))
}

func TestARotatedSecretEndsWithItsOverlapWhateverARestoredEngineSays(t *testing.T) {
	s, tenant := populated(t)
	old := tenant.Keys[0]
	rotated := s.key(origin)
	rotated.PreviousSecret, rotated.PreviousExpiresAt = old.Secret, s.now().Add(time.Hour)
	s.feed("", withKeys(tenant, rotated))
	s.feed(feed.UnknownHistory, tenant)
	assert.Equal(t, "ok", s.send(old, origin))

	rotated.PreviousExpiresAt = s.now().Add(48 * time.Hour)
	s.feed("", withKeys(tenant, rotated))
	s.advance(time.Hour)
	s.restart()
	assert.Equal(t, "notauth", s.send(old, origin))
	assert.Equal(t, "ok", s.send(rotated, origin))
}

func TestOnlyAnImportSinceTheRevocationBringsASecretBack(t *testing.T) {
	s, tenant := populated(t)
	key := tenant.Keys[0]
	key.ImportedAt = s.advance(time.Second)
	s.feed("", withKeys(tenant, key))
	s.feed("", withKeys(tenant))
	s.feed(feed.UnknownHistory, withKeys(tenant, key))
	assert.Equal(t, "notauth", s.send(key, origin))

	key.ImportedAt = s.advance(time.Second)
	s.feed("", withKeys(tenant, key))
	rotated := s.key(origin)
	rotated.PreviousSecret, rotated.PreviousExpiresAt = key.Secret, s.now().Add(time.Hour)
	s.feed("", withKeys(tenant, rotated))
	assert.Equal(t, "ok", s.send(key, origin))
}

func TestARevocationIsSavedOnceTheDiskIsBackAndAlsoIfTheStoreIsNot(t *testing.T) {
	s, tenant := populated(t)
	page := s.page("", withKeys(tenant), s.tenant("new.test."))
	s.failCache.Store(true)
	require.Error(t, s.take(page))
	s.failCache.Store(false)
	s.sink().Polled(errInjected)
	s.restart()
	s.feed(feed.UnknownHistory, tenant)
	assert.Equal(t, "notauth", s.send(tenant.Keys[0], origin))

	s, tenant = populated(t)
	s.failStore.Store(true)
	require.Error(t, s.take(s.page("", withKeys(tenant), s.tenant("new.test."))))
	s.restart()
	assert.Equal(t, "notauth", s.send(tenant.Keys[0], origin))
}

func TestTheSecretsOfLeasesAreForgottenOnceThoseHaveRunOut(t *testing.T) {
	s, tenant := populated(t)
	leased := s.key("leased.")
	leased.ExpiresAt = s.now().Add(time.Hour)
	s.feed("", withKeys(tenant, leased))
	s.feed("", withKeys(tenant))
	require.Len(t, s.savedFeed().Revoked, 2)
	s.advance(2 * time.Hour)
	sink := s.sink()
	sink.Polled(nil)
	sink.Polled(nil)
	s.restart()
	assert.Len(t, s.savedFeed().Revoked, 1)
}

func TestATenantThatLeftThePoolAndCameBackIsNoEarlierHolder(t *testing.T) {
	s := newServer(t)
	first := s.tenant(origin)
	first.ID = "same"
	s.feed("start", first)
	back := s.remade()
	back.ID, back.Keys = first.ID, slices.Clone(first.Keys)
	s.feed("", back)
	require.Equal(t, "ok", s.send(first.Keys[0], origin, "add "+www))

	s.feed(feed.UnknownHistory, first)
	assert.Equal(t, "ok", s.send(first.Keys[0], origin))
	assert.Equal(t, www, s.records(origin))
	assert.Zero(t, s.Provisioner.Measure()[0].Orphans)
}

func TestTheHolderFromBeforeAnAdoptionIsNoEarlierHolder(t *testing.T) {
	s, tenant := populated(t)
	s.feed(feed.UnknownHistory, s.tenant(origin, reverse))
	s.restart()
	s.feed(feed.UnknownHistory, tenant)
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin))
	assert.Equal(t, www, s.records(origin))
}

func TestAKeyThatWasAwayDuringARestoreMayComeBack(t *testing.T) {
	s, tenant := populated(t)
	s.feed("", withKeys(tenant))
	s.feed(feed.UnknownHistory, withKeys(tenant))
	s.feed("", tenant)
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin))
}

func TestARevivedSecretIsRefusedOnALaterPageAndInAnotherPool(t *testing.T) {
	s, tenant := populated(t)
	s.feed("", withKeys(tenant))
	first := s.page(feed.UnknownHistory)
	first.More = true
	require.NoError(t, s.take(first))
	s.restart()
	s.feed("", tenant)
	assert.Equal(t, "notauth", s.send(tenant.Keys[0], origin))

	s.feed("", withKeys(tenant))
	s.Provisioner.Serve([]string{"default", "other"})
	_, err := s.Provisioner.Sink("other").Apply(s.page("start", tenant))
	require.NoError(t, err)
	assert.Equal(t, "notauth", s.send(tenant.Keys[0], origin))
}

// As on etcd, for a server that was away while the name changed hands.
func TestASavedFeedOfTheEarlierHolderDoesNotVouchForIt(t *testing.T) {
	s := newServer(t)
	first := s.tenant(origin)
	first.ID = "first"
	s.feed("start", first)
	s.failCache.Store(true)
	second := s.remade()
	require.Error(t, s.take(s.page("", second)))
	require.Equal(t, "ok", s.send(second.Keys[0], origin, "add "+www))
	s.failCache.Store(false)
	s.restart()

	s.feed(feed.UnknownHistory, first)
	assert.Equal(t, "foreign_zone", s.send(first.Keys[0], origin))
	assert.Equal(t, www, s.records(origin))
}
