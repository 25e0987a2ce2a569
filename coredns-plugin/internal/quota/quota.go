// Package quota knows how much a tenant may hold and do, and counts what each has under way.
package quota

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
)

const (
	// MaxZoneBytes bounds a zone, measured as its transfer before compression.
	MaxZoneBytes = 32 << 20

	// Long reads are bounded, since a transfer keeps an old version of its zone in memory, and a history reads the disk.
	maxReads       = 256
	MaxTenantReads = 8
	maxPeerReads   = 64 // for each of a pool's peers

	// These bound a tenant's updates that are refused for their zone, source or time, since each costs a write.
	strayRate, strayBurst = 100, 200
)

// Usage is what one tenant, or one peer of a whole pool, has lately done. It is safe for concurrent use.
type Usage struct {
	updates atomic.Pointer[rate.Limiter] // nil is unlimited
	strays  *rate.Limiter
	reads   atomic.Int32
}

// NewUsage starts with no limit on the rate of updates.
func NewUsage() *Usage { return &Usage{strays: rate.NewLimiter(strayRate, strayBurst)} }

// SetUpdateRate allows perSecond updates a second, and as many at once. 0 is unlimited. Setting the same rate again does
// not refill the allowance.
func (u *Usage) SetUpdateRate(perSecond int) {
	current := u.updates.Load()
	if perSecond <= 0 {
		u.updates.Store(nil)
	} else if current == nil || current.Burst() != perSecond {
		u.updates.Store(rate.NewLimiter(rate.Limit(perSecond), perSecond))
	}
}

// CountUpdate refuses an update that is over the tenant's rate.
func (u *Usage) CountUpdate(now time.Time) *refusal.Refusal {
	limiter := u.updates.Load()
	if limiter == nil || limiter.AllowN(now, 1) {
		return nil
	}
	return refusal.Rate.Because("over the tenant's max_update_rate of %d a second: "+
		"put more changes in each message, or ask the operator", limiter.Burst())
}

// CountStray is CountUpdate for an update that is refused for its zone, source or time. These have a limit of their own,
// or else a stolen key could use up the tenant's rate from anywhere.
func (u *Usage) CountStray(now time.Time, why *refusal.Refusal) *refusal.Refusal {
	if u.strays.AllowN(now, 1) {
		return nil
	}
	return refusal.Rate.Because("over %d updates a second are refused like this one: %s", strayRate, why.Text)
}

// Reads counts the transfers and the reads of a history that a server has under way. The zero value is ready.
type Reads struct{ ofTenants atomic.Int32 }

// Begin takes one of the places for a long read. The caller must release it. A pool's peers are counted apart, so that
// tenants cannot crowd them out.
func (r *Reads) Begin(u *Usage, poolPeer bool) (release func(), refused *refusal.Refusal) {
	limit, whose := int32(MaxTenantReads), "tenant"
	if poolPeer {
		limit, whose = maxPeerReads, "peer"
	}
	if !takePlace(&u.reads, limit) {
		return nil, refusal.Busy.Because("%d transfers of this %s are under way: try again when one ends", limit, whose)
	}
	if poolPeer {
		return func() { u.reads.Add(-1) }, nil
	}
	if !takePlace(&r.ofTenants, maxReads) {
		u.reads.Add(-1)
		return nil, refusal.Busy.Because("the server has %d transfers under way: try again shortly", maxReads)
	}
	return func() {
		u.reads.Add(-1)
		r.ofTenants.Add(-1)
	}, nil
}

func takePlace(taken *atomic.Int32, limit int32) bool {
	if taken.Add(1) > limit {
		taken.Add(-1)
		return false
	}
	return true
}

// CheckGrowth refuses edits of one tenant's zones that take it further past a limit. So a tenant that is over a lowered
// limit can still shrink. A maxRecords of 0 is unlimited.
func CheckGrowth(b *commit.Batch, edits []commit.Edit, maxRecords int) *refusal.Refusal {
	growth := 0
	for _, e := range edits {
		before, after := e.Before.Usage(), e.After.Usage()
		if after.Bytes > MaxZoneBytes && after.Bytes > before.Bytes {
			return refusal.ZoneSize.Because("%s would hold %d bytes, and a zone holds at most %d: delete some records",
				e.Zone.Name, after.Bytes, MaxZoneBytes)
		}
		if refused := update.CheckNameSizes(e.Result); refused != nil {
			return refused
		}
		growth += after.Records - before.Records
	}
	if maxRecords <= 0 || growth <= 0 {
		return nil
	}
	total := growth
	for _, z := range edits[0].Zone.Tenant.Zones() {
		total += b.Current(z).Usage().Records
	}
	if total > maxRecords {
		return refusal.Records.Because("the tenant would have %d records, and its max_records is %d: "+
			"delete some, or ask the operator", total, maxRecords)
	}
	return nil
}
