package authority

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// sign is the first half of send, and deliver the second.
func (s *server) sign(k feed.Key, lines ...string) *wire.Message {
	m, _ := s.admit(k, dnstest.Update(s.t, origin, lines...))
	return m
}

func (s *server) deliver(m *wire.Message) string { return s.submit(s.authenticate(m), update.Lease{}) }

func TestARepeatGetsTheFirstAnswerOnlyWhileThatIsTrue(t *testing.T) {
	for name, c := range map[string]struct {
		message, since []string
		first, repeat  string
	}{
		"another record joins the set":    {[]string{"add a TXT 1"}, []string{"add a TXT 2"}, "ok", "ok"},
		"a set that was replaced grows":   {[]string{"del a TXT", "add a TXT 1"}, []string{"add a TXT 2"}, "ok", "replay"},
		"the TTL changes":                 {[]string{"add a 60 TXT 1"}, []string{"add a 90 TXT 1"}, "ok", "replay"},
		"an alias takes the name":         {[]string{"add a TXT 1"}, []string{"del a", "add a CNAME www"}, "ok", "replay"},
		"it was skipped, and still is":    {[]string{"add www CNAME a"}, nil, "ok", "ok"},
		"it was skipped, and would go in": {[]string{"add www CNAME a"}, []string{"del www"}, "ok", "replay"},
		"it deletes what it adds":         {[]string{"add a TXT 1", "del a TXT"}, nil, "ok", "ok"},
		"it is refused for good":          {[]string{"del @ NS"}, nil, "apex", "apex"},
	} {
		s, tenant := populated(t)
		m := s.sign(tenant.Keys[0], c.message...)
		require.Equal(t, c.first, s.deliver(m), name)
		require.Equal(t, "ok", s.send(tenant.Keys[0], origin, c.since...), name)
		s.restart()
		records, serial := s.records(origin), s.serial()
		assert.Equal(t, c.repeat, s.deliver(m), name)
		assert.Equal(t, records, s.records(origin), name)
		assert.Equal(t, serial, s.serial(), name)
	}
}

func TestCopiesInOneBatchTakeEffectOnce(t *testing.T) {
	s, tenant := populated(t)
	add, del := s.sign(tenant.Keys[0], "add a TXT 1"), s.sign(tenant.Keys[0], "del a")
	outcomes := make(chan *refusal.Refusal, 3)
	s.committer.Between(func() {
		for _, m := range []*wire.Message{add, del, add} {
			s.Intake.Submit(s.authenticate(m), update.Lease{}, func(refused *refusal.Refusal) { outcomes <- refused })
		}
	})
	assert.Nil(t, <-outcomes)
	assert.Nil(t, <-outcomes)
	assert.Equal(t, refusal.Replay, (<-outcomes).Rule)
	assert.Equal(t, www, s.records(origin))
}

func TestARepeatRenewsNoLease(t *testing.T) {
	s, tenant := populated(t)
	tenant.Keys[0].ExpireRecordsAfter = 100
	s.feed("", tenant)
	m := s.sign(tenant.Keys[0], "add a TXT 1")
	require.Equal(t, "ok", s.deliver(m))
	s.advance(90 * time.Second)
	require.Equal(t, "ok", s.deliver(m))
	assert.Equal(t, www, s.after(12*time.Second))
	assert.Equal(t, "replay", s.deliver(m))
}

func TestAMessageThatTheStoreFailedIsTriedAnew(t *testing.T) {
	s, tenant := populated(t)
	m := s.sign(tenant.Keys[0], "del www")
	s.failStore.Store(true)
	require.Equal(t, "store", s.deliver(m))
	s.failStore.Store(false)
	assert.Equal(t, "ok", s.deliver(m))
	assert.Empty(t, s.records(origin))
}

func TestAMessageFromTheFutureDoesNotWorkWhenItsTimeComes(t *testing.T) {
	s, tenant := populated(t)
	s.advance(time.Hour)
	m := s.sign(tenant.Keys[0], "del www")
	s.advance(-time.Hour)
	require.Equal(t, "notauth", s.deliver(m))
	s.advance(time.Hour)
	assert.Equal(t, "replay", s.deliver(m))
	assert.Equal(t, www, s.records(origin))
}
