package feedlog

import (
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// A tenant's log has as many removals as the tenant has keys, since an inventory would be no longer, within these bounds.
const (
	minRemovals = 16
	maxRemovals = 256
)

// TenantLog is which parts of one tenant changed when. Each tenant has its own, so one's changes never push out another's.
type TenantLog struct {
	// UpdatedAt is the time of the last change to any part.
	UpdatedAt time.Time

	entry uint64 // The last change to the tenant's entry, which has its zones, its policy and its peers.
	keys  log    // By the keys' names in storage.

	removals  []removal // In order.
	forgotten uint64    // The last removal that is no longer among them.
}

// removal is a TSIG name's leaving a pool.
type removal struct {
	seq           uint64
	pool, keyName string
}

// EntryChanged notes a change to the tenant or to one of its peers.
func (l *TenantLog) EntryChanged(seq uint64) { l.entry = max(l.entry, seq) }

// KeyChanged notes that a key was written.
func (l *TenantLog) KeyChanged(name string, seq uint64) { l.keys.add(name, seq) }

// KeyRemoved notes that a key was deleted, or lost its TSIG name or its pool.
func (l *TenantLog) KeyRemoved(name string, old site.Key, seq uint64) {
	l.keys.remove(name)
	l.removals = append(l.removals, removal{seq, old.Pool, old.KeyName})
	excess := len(l.removals) - min(max(len(l.keys.latest), minRemovals), maxRemovals)
	if excess > 0 {
		l.forgotten = max(l.forgotten, l.removals[excess-1].seq)
		l.removals = slices.Delete(l.removals, 0, excess)
	}
}
