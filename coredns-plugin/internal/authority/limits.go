package authority

import (
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
)

const (
	// maxZoneBytes bounds a zone, measured as its transfer before compression.
	maxZoneBytes = 32 << 20

	// A transfer keeps an old version of its zone in memory, and a history reads the disk.
	maxTransfers       = 256
	maxTenantTransfers = 8
	maxPeerTransfers   = 64 // for each of a pool's peers, and counted apart, so that tenants cannot crowd it out

	// A tenant's updates that are refused for their zone, source or time, in a second and at once. Each costs a write.
	strayRate, strayBurst = 100, 200
)

// account is what one life of a tenant has used and done. It lasts through changes to the tenant's keys and limits.
type account struct {
	updates    atomic.Pointer[rate.Limiter]
	strays     *rate.Limiter
	transfers  atomic.Int32
	recent     history.Recent
	refusalLog throttle
}

func newAccount() *account {
	return &account{
		strays:     rate.NewLimiter(strayRate, strayBurst),
		refusalLog: throttle{limiter: rate.NewLimiter(refusalLogRate, refusalLogBurst)},
	}
}

// setUpdateRate allows perSecond updates a second, and as many at once. 0 is unlimited.
func (c *account) setUpdateRate(perSecond int) {
	if l := c.updates.Load(); perSecond <= 0 {
		c.updates.Store(nil)
	} else if l == nil || l.Burst() != perSecond {
		c.updates.Store(rate.NewLimiter(rate.Limit(perSecond), perSecond))
	}
}

func (a *Authority) checkRate(g *grant) *refusal.Refusal {
	if l := g.account.updates.Load(); l != nil && !l.AllowN(a.Now(), 1) {
		return refusal.Rate.Because("over the tenant's max_update_rate of %d a second: "+
			"put more changes in each message, or ask the operator", l.Burst())
	}
	return nil
}

// checkGrowth refuses steps that take a tenant further past a limit. One that is over a lowered limit can still shrink.
func checkGrowth(g *grant, b *batch, steps []step) *refusal.Refusal {
	growth := 0
	for _, s := range steps {
		before, after := s.Before.Usage(), s.After.Usage()
		if after.Bytes > maxZoneBytes && after.Bytes > before.Bytes {
			return refusal.ZoneSize.Because("%s would hold %d bytes, and a zone holds at most %d: delete some records",
				s.After.Apex(), after.Bytes, maxZoneBytes)
		}
		if no := update.CheckNameSizes(s.Result); no != nil {
			return no
		}
		growth += after.Records - before.Records
	}
	limit := g.policy.MaxRecords
	if limit <= 0 || growth <= 0 {
		return nil
	}
	total := growth
	for _, h := range g.tenant.zones {
		total += b.current(h).Usage().Records
	}
	if total > limit {
		return refusal.Records.Because("the tenant would have %d records, and its max_records is %d: "+
			"delete some, or ask the operator", total, limit)
	}
	return nil
}

// beginTransfer takes one of the places for a long read. The caller must release it.
func (a *Authority) beginTransfer(key *Key) (release func(), no *refusal.Refusal) {
	own := &key.grant.account.transfers
	limit, whose := int32(maxTenantTransfers), "tenant"
	if key.grant.tenant == nil {
		limit, whose = maxPeerTransfers, "peer"
	}
	if own.Add(1) > limit {
		own.Add(-1)
		return nil, refusal.Busy.Because("%d transfers of this %s are under way: try again when one ends", limit, whose)
	}
	if key.grant.tenant == nil {
		return func() { own.Add(-1) }, nil
	}
	release = func() { own.Add(-1); a.transfers.Add(-1) }
	if a.transfers.Add(1) > maxTransfers {
		release()
		return nil, refusal.Busy.Because("the server has %d transfers under way: try again shortly", maxTransfers)
	}
	return release, nil
}
