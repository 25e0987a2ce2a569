package authority

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
)

func TestASuspendedTenantsKeysStopAndComeBackWithTheSameSecrets(t *testing.T) {
	s, tenant := populated(t)
	key, secondary := tenant.Keys[0], s.peer("ns2.")
	neighbour := s.tenant("other.test.")
	tenant.Peers, tenant.Suspended = []feed.Peer{secondary}, true
	s.feed("", tenant, neighbour)
	s.restart()

	captured := s.sign(key, "add late TXT a")
	assert.Equal(t, "suspended", s.deliver(captured))
	assert.Equal(t, "suspended", s.fetch(key, origin, client))
	assert.Equal(t, "ok", s.fetch(secondary.Key, origin, secondary.Address.Addr()))
	assert.Equal(t, "ok", s.send(neighbour.Keys[0], "other.test.", "add a TXT a"))
	assert.Equal(t, www, s.records(origin))
	assert.Empty(t, s.savedFeed().Revoked)

	tenant.Suspended = false
	s.feed(feed.UnknownHistory, tenant, neighbour) // After this kind of listing, a secret that had been revoked would not work.
	assert.Equal(t, "replay", s.deliver(captured))
	assert.Equal(t, "ok", s.send(key, origin, "add a TXT a"))
}

func TestLeasedRecordsOutlastASuspensionAndTheTimeToRenewThem(t *testing.T) {
	s, tenant := pointing(t)
	key := tenant.Keys[0]
	require.Equal(t, "ok", s.sendLeased(key, minute, origin, "add "+www, "add gone TXT a"))
	both := s.records(origin)

	tenant.Suspended = true
	s.feed("", tenant)
	require.Equal(t, both, s.after(time.Hour))
	s.restart()
	require.Equal(t, both, s.after(0))

	tenant.Suspended, tenant.LeasesHeldUntil = false, s.now().Add(time.Hour)
	s.feed("", tenant)
	s.restart()
	require.Equal(t, both, s.after(time.Hour-10*time.Second))
	require.Equal(t, "ok", s.sendLeased(key, minute, origin, "add "+www))
	assert.Equal(t, www, s.after(20*time.Second))
}
