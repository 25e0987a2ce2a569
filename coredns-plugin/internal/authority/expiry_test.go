package authority

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
)

var minute = update.Lease{Records: 60, Keys: 60}

// after is the zone once the time has passed.
func (s *server) after(d time.Duration) string {
	s.advance(d)
	s.sweeper.Sweep()
	return s.records(origin)
}

func TestARecordLastsAsLongAsItIsRefreshed(t *testing.T) {
	s, tenant := pointing(t)
	key := tenant.Keys[0]
	require.Equal(t, "ok", s.send(key, origin, "add www A 192.0.2.2"))
	require.Equal(t, "ok", s.sendLeased(key, minute, origin, "add "+www))
	const both, lasting = www + "; www 60 A 192.0.2.2", "www 60 A 192.0.2.2"
	serial := s.serial()

	require.Equal(t, both, s.after(50*time.Second))
	require.Equal(t, "ok", s.sendLeased(key, minute, origin, "add "+www))
	assert.Equal(t, serial, s.serial(), "a refresh is no change")
	s.restart()
	require.Equal(t, both, s.after(time.Minute-time.Nanosecond))

	assert.Equal(t, lasting, s.after(time.Second))
	assert.Equal(t, "2 60 PTR www", s.pointers(reverse))
	assert.Equal(t, serial+1, s.serial())
	s.restart()
	assert.Equal(t, lasting, s.records(origin))
	assert.Contains(t, s.history(key),
		fmt.Sprintf("zone=z.test. by=expiry NOERROR serial %d (+0 -1): delete www.z.test. 60 A 192.0.2.1", serial+1))
}

func TestAddingARecordWithNoLeaseMakesItLast(t *testing.T) {
	s, tenant := pointing(t)
	require.Equal(t, "ok", s.sendLeased(tenant.Keys[0], minute, origin, "add "+www))
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add "+www))
	assert.Equal(t, www, s.after(time.Hour))
}

func TestAKeysLimitShortensEveryLease(t *testing.T) {
	s, tenant := pointing(t)
	key := s.addKey(&tenant, "vm.", `{"expire_records_after": 100}`)
	require.Equal(t, "ok", s.send(key, origin, "add none TXT a"))
	require.Equal(t, "ok", s.sendLeased(key, update.Lease{Records: 10, Keys: 1000}, origin, "add k TXT a", "add k KEY 0 3 13 AA=="))
	tenant.Keys = tenant.Keys[:1]
	s.feed("", tenant)

	assert.Equal(t, `k 60 KEY 0 3 13 AA==; none 60 TXT "a"`, s.after(11*time.Second))
	assert.Empty(t, s.after(90*time.Second), "also after the key is gone")
}

func TestWhatEndedWhileTheServerWasDownIsNeverServed(t *testing.T) {
	s, tenant := populated(t)
	for batch := range 3 {
		var lines []string
		for i := range 500 {
			lines = append(lines, fmt.Sprintf("add h%d-%d TXT a", batch, i))
		}
		require.Equal(t, "ok", s.sendLeased(tenant.Keys[0], minute, origin, lines...))
	}
	s.advance(time.Hour)
	s.restart()
	s.follow(func(string) (*feed.Page, error) { return nil, errInjected })
	assert.Equal(t, www, s.records(origin))
}

func TestAnExpiryThatCannotBeStoredIsTriedAgain(t *testing.T) {
	s, tenant := pointing(t)
	require.Equal(t, "ok", s.sendLeased(tenant.Keys[0], minute, origin, "add "+www))
	s.failStore.Store(true)
	require.Equal(t, www, s.after(time.Hour))
	s.failStore.Store(false)
	assert.Empty(t, s.after(0))
}
