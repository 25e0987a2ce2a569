package login

import (
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

const (
	maxFailures   = 10
	failureWindow = 5 * time.Minute
	maxSources    = 10_000
)

var errTooManyFailures = &web.Problem{
	Status: http.StatusTooManyRequests, Title: "Too many failed logins",
	Text: "Too many logins from your address have failed. Try again in five minutes.",
}

// attempts limits the failed logins from each source. An attempt counts as failed from its start, so that many at once gain nothing.
type attempts struct {
	mu       sync.Mutex
	bySource *simplelru.LRU[netip.Prefix, *failures]
}

type failures struct {
	count int
	since time.Time
}

func newAttempts() *attempts {
	bySource, _ := simplelru.NewLRU[netip.Prefix, *failures](maxSources, nil) // It refuses only a size below 1.
	return &attempts{bySource: bySource}
}

// Source returns what limits count as one client: an IPv4 address, or an IPv6 /64.
func Source(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64))
	return prefix
}

func (a *attempts) begin(source netip.Prefix, now time.Time) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	failed, found := a.bySource.Get(source)
	if !found || now.Sub(failed.since) > failureWindow {
		failed = &failures{since: now}
		a.bySource.Add(source, failed)
	}
	if failed.count >= maxFailures {
		return errTooManyFailures
	}
	failed.count++
	return nil
}

// forgive takes back one attempt. It leaves the others, or one good login would buy more guesses at another's password.
func (a *attempts) forgive(source netip.Prefix) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if failed, found := a.bySource.Get(source); found && failed.count > 0 {
		failed.count--
	}
}
