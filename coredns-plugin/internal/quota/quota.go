// Package quota knows how much a tenant may hold (growth.go) and do, and counts what each has under way (reads.go).
package quota

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

const (
	// bytesPerUpdate turns max_update_rate into a limit on what a tenant writes to the disk. Without one, it could write
	// faster than the store can compact. burstBytes lets it fill its zones twice over at full speed.
	bytesPerUpdate = 4 << 10
	burstBytes     = 256 << 20

	// These bound a tenant's updates that are refused for their zone, source or time, since each costs a write.
	strayRate, strayBurst = 100, 200

	// usualLife is the longest that a signature with the usual fudge of five minutes has left to live.
	usualLife = 10 * time.Minute
)

// Usage is what one tenant, or one peer of a whole pool, has lately done. The zero value has no limit on the rate of updates.
// It is safe for concurrent use.
type Usage struct {
	rates           atomic.Pointer[rates] // nil is unlimited
	reads           atomic.Int32
	strays, reading ratelimit.Lazy
}

// rates is what follows from a tenant's max_update_rate. Each update needs both, so they lie together.
type rates struct{ updates, bytes rate.Limiter }

// SetUpdateRate allows perSecond updates a second, and as many at once. 0 is unlimited. Setting the same rate again does
// not refill the allowance.
func (u *Usage) SetUpdateRate(perSecond int) {
	current := u.rates.Load()
	if perSecond <= 0 {
		u.rates.Store(nil)
	} else if current == nil || current.updates.Burst() != perSecond {
		u.rates.Store(&rates{
			updates: *rate.NewLimiter(rate.Limit(perSecond), perSecond),
			bytes:   *rate.NewLimiter(rate.Limit(perSecond)*bytesPerUpdate, burstBytes),
		})
	}
}

// CountUpdate refuses an update that is over the tenant's rate. Its signature verifies until expires.
func (u *Usage) CountUpdate(now, expires time.Time) *refusal.Refusal {
	r := u.rates.Load()
	if r == nil || allow(&r.updates, now, expires) {
		return nil
	}
	return refusal.Rate.Because("over the tenant's max_update_rate of %d a second: "+
		"put more changes in each message, or ask the operator", r.updates.Burst())
}

// CountStray is CountUpdate for an update that is refused for its zone, source or time. These have a limit of their own,
// or else a stolen key could use up the tenant's rate from anywhere.
func (u *Usage) CountStray(now, expires time.Time, why *refusal.Refusal) *refusal.Refusal {
	if allow(u.strays.Limiter(strayRate, strayBurst), now, expires) {
		return nil
	}
	return refusal.Rate.Because("over %d updates a second are refused like this one: %s", strayRate, why.Text)
}

// allow counts a message once for each usualLife that its receipt must be kept. The client chooses that time with its
// fudge, and could otherwise fill the disk with a day's receipts.
func allow(limiter *rate.Limiter, now, expires time.Time) bool {
	if !limiter.AllowN(now, 1) {
		return false
	}
	if extra := int((expires.Sub(now) - 1) / usualLife); extra > 0 {
		owe(limiter, now, extra)
	}
	return true
}

// owe takes tokens whether or not they are there. Later requests then wait until the debt is paid.
func owe(limiter *rate.Limiter, now time.Time, tokens int) {
	limiter.ReserveN(now, min(tokens, limiter.Burst()))
}

// CheckWritten refuses an update while the tenant's earlier ones have written more than its rate allows.
func (u *Usage) CheckWritten(now time.Time) *refusal.Refusal {
	r := u.rates.Load()
	if r == nil || r.bytes.TokensAt(now) >= 0 {
		return nil
	}
	return refusal.Rate.Because("over the tenant's max_update_rate, which allows %.0f bytes of changes a second: "+
		"wait and try again, or ask the operator", r.bytes.Limit())
}

// CountWritten counts what edits write. A name is stored whole, so a small change to a large name counts as large. What a
// change removes goes into the journal.
func (u *Usage) CountWritten(now time.Time, edits []commit.Edit) {
	r := u.rates.Load()
	if r == nil {
		return
	}
	written := 0
	for _, e := range edits {
		written += e.Size()
	}
	owe(&r.bytes, now, written)
}
