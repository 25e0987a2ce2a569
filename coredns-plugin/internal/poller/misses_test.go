package poller

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestQueriesThatKeepMissingCauseFewPollsAndDelayNothingNew(t *testing.T) {
	name, other := dnsname.MustParse("old.test."), dnsname.MustParse("new.test.")
	client := netip.MustParseAddr("192.0.2.200")
	for noise, news := range map[Miss]Miss{
		{Zone: name}:                {Zone: other},
		{Key: name, Source: client}: {Key: name, Source: client.Next()},
	} {
		m, now, polls := new(misses), time.Unix(0, 0), 0
		for range 1000 {
			now = now.Add(100 * time.Millisecond)
			if m.worthAPoll(noise, now) {
				m.foundNothing(noise, now)
				polls++
			}
			assert.True(t, m.worthAPoll(news, now))
		}
		assert.InDelta(t, 10+missBurst-1, polls, 1)
	}
}
