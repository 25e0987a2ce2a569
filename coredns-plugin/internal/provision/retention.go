package provision

import (
	"cmp"
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A deleted zone passes through two states. For zoneset.Retention its records are kept, so that the operator can bring them
// back. Then it is purged, and only its last serial stays, so that a zone of the same name starts above it. A tenant can
// make and delete zones in a loop, so both states have a bound for each tenant, and the oldest go first.
const (
	// minKeptBytes is the least that a kept zone counts for, which also bounds the number of empty ones.
	minKeptBytes = 64 << 10
	// maxLastSerials is how many purged zones of one tenant are remembered.
	maxLastSerials = 1000
)

// keptLimit is how many bytes of a tenant's deleted zones are kept, or 0 for all. A small max_bytes does not lower it.
func (c *zoneChanges) keptLimit(tenant dnsname.Name) int {
	record := cmp.Or(c.plan.Tenants[tenant], c.plan.known.Tenants[tenant])
	if record == nil || record.ByteLimit() == 0 {
		return 0
	}
	return max(record.ByteLimit(), feed.DefaultMaxBytes)
}

// makeRoom purges and forgets the zones that a tenant deleted earlier, as far as those that it deletes now need the room.
// These are always kept, whatever their size. It returns the zones that it purged.
func makeRoom(b *commit.Batch, earlier, deletedNow []store.Info, limit int) (purged []store.Info) {
	keptBytes := 0
	for _, info := range deletedNow {
		keptBytes += max(info.Bytes, minKeptBytes)
	}
	serials := 0
	for _, info := range slices.Backward(earlier) {
		if !info.Purged {
			keptBytes += max(info.Bytes, minKeptBytes)
			if limit == 0 || keptBytes <= limit {
				continue
			}
			b.Purge(info)
			purged = append(purged, info)
		}
		serials++
		if serials > maxLastSerials {
			b.Forget(info)
		}
	}
	return purged
}

// purgeExpired drops the records of the zones that were deleted long enough ago.
func (p *pool) purgeExpired() {
	now := p.Now()
	due := func(info store.Info) bool { return now.Sub(info.DeletedAt) > zoneset.Retention }
	if slices.ContainsFunc(p.zones.Index().Deleted(), due) {
		_ = p.Committer.Purge(due) // What fails waits for the next time.
	}
}
