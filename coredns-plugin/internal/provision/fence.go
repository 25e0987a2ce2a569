package provision

import (
	"errors"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

// Servers that share a store each read the feed for themselves, and so may be at different pages. The fence is the newest
// page that any of them has acted on. It is stored with the catalog, which every pool has.

// errOldPage means that another server has acted on a later page of the feed.
var errOldPage = errors.New("another server has read a newer feed than OpenBao gives this one: " +
	"check that all servers name the same OpenBao, and the clocks of its nodes")

// fenceOf returns nil if the pool has none.
func fenceOf(zones *zoneset.Index) *store.FeedMark {
	if zones.Catalog == nil {
		return nil
	}
	return zones.Catalog.Info().Feed
}

// checkFence keeps a page from undoing what another server made of a later one. It returns the fence to store with the
// page's changes, or nil. otherHeads says that the zones' SOA and NS records may be of another state of the pool.
func (p *pool) checkFence(pl *plan) (next *store.FeedMark, otherHeads bool, err error) {
	if !p.Committer.Shared() || pl.State.Pool == nil {
		return nil, false, nil
	}
	next = &store.FeedMark{Version: pl.State.Version, Time: pl.State.Heard, PoolTime: pl.State.Pool.UpdatedAt}
	last := fenceOf(pl.zones)
	switch {
	case last == nil:
		return next, false, nil
	case last.Version == next.Version:
		return nil, false, nil
	// A fence from a clock that was far ahead must not stop all provisioning until then.
	case next.Time.Before(last.Time) && last.Time.Before(p.Now().Add(time.Hour)):
		return nil, false, errOldPage
	}
	return next, !last.PoolTime.Equal(next.PoolTime), nil
}

// outdatesFence reports whether the pool's settings have changed since the fence. Another server may then have seen, or be
// about to see, a change that was taken back before this one looked.
func (p *pool) outdatesFence(pl *plan) bool {
	fence := fenceOf(pl.zones)
	return p.Committer.Shared() && fence != nil && pl.State.Pool != nil && pl.State.Pool.UpdatedAt.After(fence.PoolTime)
}

// behindFence reports whether other servers have acted on pages that this one has not read.
func (p *pool) behindFence() bool {
	fence := fenceOf(p.zones.Index())
	return fence != nil && fence.Time.After(p.known.State.Heard)
}
