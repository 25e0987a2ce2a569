package authority

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	// Queries cause this many polls that find nothing, and then one in each missEvery.
	missBurst, missEvery = 3, 10 * time.Second
	maxMisses            = 256
)

// miss is what a query named, and the server lacked.
type miss struct {
	// Either the zone is set, or the key and the address that used it.
	zone, key dnsname.Name
	source    netip.Addr
}

// misses rations the early polls that queries cause in vain, since each is an entry in OpenBao's audit log. All zones
// share one ration. Each user of a key has its own, so that a client with an old secret does not delay one with the new.
type misses struct {
	mu    sync.Mutex
	zones *rate.Limiter
	seen  map[miss]*rate.Limiter
}

func newRation() *rate.Limiter { return rate.NewLimiter(rate.Every(missEvery), missBurst) }

func newMisses() *misses { return &misses{zones: newRation(), seen: map[miss]*rate.Limiter{}} }

func (m *misses) worthAPoll(what miss, now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	own, repeated := m.seen[what]
	switch {
	case what.zone == dnsname.Root:
		return !repeated || own.TokensAt(now) >= 1
	case repeated:
		return m.zones.TokensAt(now) >= 2 // the last poll is kept for a name that may be new
	}
	return m.zones.TokensAt(now) >= 1
}

func (m *misses) foundNothing(what miss, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen[what] == nil {
		if len(m.seen) == maxMisses {
			clear(m.seen)
		}
		m.seen[what] = newRation()
	}
	m.seen[what].AllowN(now, 1)
	if what.zone != dnsname.Root {
		m.zones.AllowN(now, 1)
	}
}

// pollFor is pollEarly for a query. found says afterwards whether the poll has helped.
func (a *Authority) pollFor(what miss, found func() bool) bool {
	if !a.misses.worthAPoll(what, a.Now()) || !a.pollEarly() {
		return false
	}
	if !found() {
		a.misses.foundNothing(what, a.Now())
	}
	return true
}

func (a *Authority) pollForZone(name dnsname.Name, by Asker) bool {
	return name != dnsname.Root && a.pollFor(miss{zone: name}, func() bool { return a.find(name, by) != nil })
}
