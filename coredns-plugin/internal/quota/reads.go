package quota

import (
	"sync/atomic"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

// Long reads are bounded, since a transfer keeps an old version of its zone in memory, and a history reads the disk.
const (
	maxReads       = 256
	MaxTenantReads = 8
	maxPeerReads   = 64 // for each of a pool's peers

	// A tenant's long reads together go at readRate bytes a second, which takes about a fifth of a core.
	readRate, readBurst = 16 << 20, 1 << 20
)

// Reads counts the transfers and the reads of a history that a server has under way.
type Reads struct {
	// Committer has the updates that long reads yield to.
	Committer *commit.Committer

	ofTenants atomic.Int32
}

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

// Pace pauses a tenant's long read that has just handled some bytes: to keep to its rate, and to let updates go first.
func (r *Reads) Pace(u *Usage, bytes int) {
	time.Sleep(u.countRead(time.Now(), bytes))
	r.Committer.Yield()
}

func (u *Usage) countRead(now time.Time, bytes int) (pause time.Duration) {
	for ; bytes > 0; bytes -= readBurst {
		pause = u.reading.Limiter(readRate, readBurst).ReserveN(now, min(bytes, readBurst)).DelayFrom(now)
	}
	return pause
}
