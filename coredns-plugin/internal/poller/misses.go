package poller

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	// Queries may cause this many polls that find nothing, and after that one in each missEvery.
	missBurst, missEvery = 3, 10 * time.Second
	maxMisses            = 256
)

// Miss is what a query named and the server lacked: either a zone, or a key together with the address that used it.
type Miss struct {
	Zone, Key dnsname.Name
	Source    netip.Addr
}

// misses rations the early polls that queries cause in vain, since each is an entry in OpenBao's audit log. All zones
// share one ration. Each user of a key has its own, so that a client with an old secret does not delay one with the new.
type misses struct {
	mu    sync.Mutex
	zones *rate.Limiter // nil until the first miss
	seen  map[Miss]*rate.Limiter
}

func newRation() *rate.Limiter { return rate.NewLimiter(rate.Every(missEvery), missBurst) }

func (m *misses) worthAPoll(what Miss, now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	own, repeated := m.seen[what]
	switch {
	case m.zones == nil:
		return true
	case what.Zone == dnsname.Root:
		return !repeated || own.TokensAt(now) >= 1
	case repeated:
		return m.zones.TokensAt(now) >= 2 // The last poll is kept for a name that may be new.
	}
	return m.zones.TokensAt(now) >= 1
}

func (m *misses) foundNothing(what Miss, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.zones == nil {
		m.zones, m.seen = newRation(), map[Miss]*rate.Limiter{}
	}
	if m.seen[what] == nil {
		if len(m.seen) == maxMisses {
			clear(m.seen)
		}
		m.seen[what] = newRation()
	}
	m.seen[what].AllowN(now, 1)
	if what.Zone != dnsname.Root {
		m.zones.AllowN(now, 1)
	}
}
