package feedlog

import (
	"encoding/json"
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
)

// A page has two halves. The first takes the tenants in the order of their changes, if those fit a share. A tenant that has
// more joins the backlog, which takes turns at the second half. So no tenant's change waits behind another's backlog.
//
// Only a tenant's entry can be larger than a half, and it is no larger than its record in storage, which is under 1 MiB. That
// keeps a page within feed.MaxPageBytes.
const (
	halfPage = 256 << 10
	share    = 32 << 10
	// maxBacklog keeps the version short enough for a URL.
	maxBacklog = 16
)

// Source is the present state of one pool.
type Source interface {
	// Pool returns the pool's name.
	Pool() string
	// PoolPeer reports whether a subject is a pool's peer. It has an entry only if it is of this pool.
	PoolPeer(subject string) (entries []feed.Peer, isPeer bool)
	// Entries returns what the feed says of a tenant name, without keys.
	Entries(tenant string) []feed.Tenant
	// OwnZone returns the own zone of a tenant, if it is in the pool.
	OwnZone(tenant string) (zone string, inPool bool)
	// Key returns a tenant's key by its name in storage, if it works in the pool.
	Key(tenant, name string) (feed.Key, bool)
	// HasKeyName reports whether a key of the tenant that works in the pool has a TSIG name.
	HasKeyName(tenant, keyName string) bool
	// KeyNames returns the TSIG names of all those keys.
	KeyNames(tenant string) []string
}

// Fill puts on a page what a reader of feed.Format needs next, and returns where that leaves the reader.
func (h *History) Fill(page *feed.Page, from Position, source Source) Position {
	page.Format = feed.Format
	next, finished := h.fillInOrder(page, from, source)
	if finished {
		next.Cursor, next.Base = h.head, h.head
	}
	next.Backlog = h.fillFromBacklog(page, next.Backlog, source)
	page.Backlog = finished && len(next.Backlog) > 0
	page.More = !finished || page.Backlog
	return next
}

// fillInOrder fills the first half, and reports whether it came to the end of the history.
func (h *History) fillInOrder(page *feed.Page, position Position, source Source) (next Position, finished bool) {
	used := 0
	for subject, seq := range h.Since(position.Cursor) {
		if used >= halfPage {
			return position, false
		}
		peers, isPeer := source.PoolPeer(subject)
		inBacklog := slices.ContainsFunc(position.Backlog, func(t TenantPosition) bool { return t.tenant == subject })
		switch {
		case len(peers) > 0:
			page.Peers = append(page.Peers, peers...)
			used += sizeOf(peers)
		case !isPeer && !inBacklog:
			from := TenantPosition{tenant: subject, seen: position.Base, keys: position.Base}
			part := h.nextPart(from, source, share)
			switch {
			case part.complete && part.size <= share:
				part.addTo(page)
				used += part.size
			case len(position.Backlog) < maxBacklog:
				position.Backlog = append(position.Backlog, from)
			default:
				return position, false
			}
		}
		position.Cursor = seq
	}
	return position, true
}

// fillFromBacklog divides the second half among the backlog, and returns what is left of that. The first in turn always
// gets something, and those who got something go to the back.
func (h *History) fillFromBacklog(page *feed.Page, waiting []TenantPosition, source Source) []TenantPosition {
	var served []TenantPosition
	for used := 0; len(waiting) > 0 && used < halfPage; waiting = waiting[1:] {
		part := h.nextPart(waiting[0], source, (halfPage-used)/len(waiting))
		if used > 0 && used+part.size > halfPage {
			break
		}
		part.addTo(page)
		used += part.size
		if !part.complete {
			served = append(served, part.next)
		}
	}
	return slices.Concat(waiting, served)
}

// sizeOf returns the bytes that a value takes in a list of a page.
func sizeOf[T any](value T) int {
	text, _ := json.Marshal(value) // If this fails, so does sending the page.
	return len(text) + len(",")
}
