package authority

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestAnUpgradedStoreJustStartsAndGetsAnIdentity(t *testing.T) {
	s := openFormat1(t)
	assert.True(t, s.Ready())
	query := s.sink().Query()
	assert.NotEmpty(t, query.Store)
	assert.NotEmpty(t, query.Position)
	assert.Empty(t, query.HeldBack)
}

func TestASavedFeedWithNoMarkStillShowsThatTheRecordsAreLost(t *testing.T) {
	s, tenant := populated(t)
	require.Empty(t, s.pool("default").saved.Mark)
	s.fs = vfs.NewCrashableMem()
	s.restart()
	assert.NotNil(t, s.HeldBack(dnsname.MustParse("www."+origin), Asker{}))

	s.tell("start", tenant)
	s.restart()
	assert.Equal(t, "held_back", s.send(tenant.Keys[0], origin))
	assert.Equal(t, []Takeover{{Pool: "default"}}, s.StartEmpty(10))
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin))
}

func TestNoPeerIsToldOfAPoolThatIsHeldBackAndNoOtherViewAnswersForIt(t *testing.T) {
	s, tenant := populated(t)
	other := &sink{Authority: s.Authority, pool: s.pool("other")}
	s.served = append(s.served, "other")
	_, err := other.Apply(s.page("start", s.tenant(origin)))
	require.NoError(t, err)
	secondary := &peer{pool: s.pool("default")}
	_, told := secondary.serial(tenant.Zone)
	require.True(t, told)

	page := s.page("")
	page.Mark = feed.Mark{Store: "another", Position: "run.1", At: page.Time}
	require.NoError(t, s.take(page))
	_, told = secondary.serial(tenant.Zone)
	assert.False(t, told)
	assert.Equal(t, "gone", s.records(origin))
	assert.False(t, s.Ready())
}

func TestAnOlderStoreIsBroughtInLineWithTheFeed(t *testing.T) {
	s, _ := populated(t)
	older := s.fs.CrashClone(vfs.CrashCloneCfg{})
	notice := s.deletion()
	s.tell("", notice)
	s.sink().Polled(nil)
	s.fs = older
	s.restart()

	s.tell("")
	require.Empty(t, s.version(), "it asks for a full listing")
	s.tell("start", notice)
	s.StartEmpty(0)
	assert.Equal(t, "gone", s.records(origin))
}

func TestAnOrphanThatWasLostDoesNotKeepARestoreUnfinished(t *testing.T) {
	s, tenant := populated(t)
	s.tell("", s.tenant("orphan.test."))
	s.tell(feed.UnknownHistory, tenant)
	_, copies := s.Snapshot()
	s.sink().Polled(nil)
	s.fs = vfs.NewCrashableMem()
	s.restart()
	s.tell("start", tenant)

	_, takeovers := s.RestoreAll(copies, RestoreOptions{})
	assert.Equal(t, []Takeover{{Pool: "default"}}, takeovers)
	assert.Equal(t, www, s.records(origin))
}

// soleServer is a shared store to which no other server writes.
type soleServer struct{ store.Store }

func (soleServer) News() <-chan struct{}           { return nil }
func (soleServer) CatchUp(func(store.Batch)) error { return nil }

func TestUpdatesOnASharedStoreGoOnWhileTheFeedIsSaved(t *testing.T) {
	s, tenant := populated(t)
	s.shared = soleServer{s.Store}
	var outcome string
	s.beforeSave = func() { outcome = s.send(tenant.Keys[0], origin, "del www") }
	s.tell("", s.tenant("new.test."))
	assert.Equal(t, "ok", outcome)
}
