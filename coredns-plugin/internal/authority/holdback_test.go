package authority

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestAnUpgradedStoreJustStartsAndGetsAnIdentity(t *testing.T) {
	s := openFormat1(t)
	assert.True(t, s.Views.Ready())
	query := s.sink().Query()
	assert.NotEmpty(t, query.Store)
	assert.NotEmpty(t, query.Position)
	assert.Empty(t, query.HeldBack)
}

func TestASavedFeedWithNoMarkStillShowsThatTheRecordsAreLost(t *testing.T) {
	s, tenant := populated(t)
	s.fs = vfs.NewCrashableMem()
	s.restart()
	assert.NotNil(t, s.Views.CheckName(dnsname.MustParse("www."+origin), views.Asker{}))

	s.feed("start", tenant)
	s.restart()
	assert.Equal(t, "held_back", s.send(tenant.Keys[0], origin))
	assert.Equal(t, []restore.Takeover{{Pool: "default"}}, s.Restorer.StartEmpty(10))
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin))
}

func TestNoOtherViewAnswersForAPoolThatIsHeldBack(t *testing.T) {
	s, _ := populated(t)
	s.Provisioner.Serve([]string{"default", "other"})
	_, err := s.Provisioner.Sink("other").Apply(s.page("start", s.tenant(origin)))
	require.NoError(t, err)

	page := s.page("")
	page.Mark = feed.Mark{Store: "another", Position: "run.1", At: page.Time}
	require.NoError(t, s.take(page))
	assert.Equal(t, "gone", s.records(origin))
	assert.False(t, s.Views.Ready())
}

func TestAnOlderStoreIsBroughtInLineWithTheFeed(t *testing.T) {
	s, _ := populated(t)
	older := s.fs.CrashClone(vfs.CrashCloneCfg{})
	notice := s.deletion()
	s.feed("", notice)
	s.sink().Polled(nil)
	s.fs = older
	s.restart()

	s.feed("")
	require.Empty(t, s.version(), "it asks for a full listing")
	s.feed("start", notice)
	s.Restorer.StartEmpty(0)
	assert.Equal(t, "gone", s.records(origin))
}

func TestAnOrphanThatWasLostDoesNotKeepARestoreUnfinished(t *testing.T) {
	s, tenant := populated(t)
	s.feed("", s.tenant("orphan.test."))
	s.feed(feed.UnknownHistory, tenant)
	_, copies := s.Restorer.Snapshot()
	s.sink().Polled(nil)
	s.fs = vfs.NewCrashableMem()
	s.restart()
	s.feed("start", tenant)

	_, takeovers := s.Restorer.RestoreAll(copies, restore.Options{})
	assert.Equal(t, []restore.Takeover{{Pool: "default"}}, takeovers)
	assert.Equal(t, www, s.records(origin))
}

// soleServer is a shared store to which no other server writes.
type soleServer struct{ store.Store }

func (soleServer) News() <-chan struct{}           { return nil }
func (soleServer) CatchUp(func(store.Batch)) error { return nil }

func TestUpdatesOnASharedStoreGoOnWhileTheFeedIsSaved(t *testing.T) {
	s, tenant := populated(t)
	s.wrapStore = func(local store.Store) store.Store { return soleServer{local} }
	s.restart()
	var outcome string
	s.beforeSave = func() { outcome = s.send(tenant.Keys[0], origin, "del www") }
	s.feed("", s.tenant("new.test."))
	assert.Equal(t, "ok", outcome)
}

func TestAZoneThatAnotherServerMadeFromALaterPageIsNoOrphan(t *testing.T) {
	s, tenant := populated(t)
	s.wrapStore = func(local store.Store) store.Store { return soleServer{local} }
	s.restart()
	s.feed("", tenant)
	name := dnsname.MustParse("later.test.")
	info := store.Info{ID: 1, Pool: "default", Name: name, Tenant: name, GrantedAt: s.advance(time.Second)}
	coretest.Commit(t, s.committer, func(b *commit.Batch) { b.Create(info, zone.New(name, dnstest.Spec.Head(1)), nil) })
	assert.Zero(t, s.Provisioner.Measure()[0].Orphans)

	s.feed("")
	assert.Equal(t, 1, s.Provisioner.Measure()[0].Orphans, "a page from after its making does not list it")
}
