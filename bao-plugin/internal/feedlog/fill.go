package feedlog

import (
	"encoding/json"
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
)

// A page has two halves. The first takes the tenants in the order of their changes, if those fit a share. A tenant that has
// more joins the backlog, which takes turns at the second half. If the backlog has no place, the tenant is left to a
// sweep, which gets what is left of the first half. So no tenant's change waits behind another's backlog.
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
	// KeyNames returns the TSIG names of a tenant's keys that work in the pool.
	KeyNames(tenant string) []string
}

// filler makes one page.
type filler struct {
	history *History
	source  Source
	page    *feed.Page

	position Position
	used     int             // The bytes in the first half.
	sent     map[string]bool // The subjects in the first half.
}

// Fill puts on a page what a reader of feed.Format needs next, and returns where that leaves the reader.
func (h *History) Fill(page *feed.Page, from Position, source Source) Position {
	if from.Base == 0 { // This includes a version from between two pages of whole tenants.
		from = Position{Cursor: h.head, Base: h.head, Sweep: &Sweep{}}
	}
	f := &filler{history: h, source: source, page: page, position: from, sent: map[string]bool{}}
	current := f.addChanges()
	if f.position.Sweep != nil {
		f.sweep()
	}
	next := f.position
	next.Backlog = h.fillFromBacklog(page, next.Backlog, source)

	listing := next.Sweep != nil && next.Sweep.since == 0
	page.Format = feed.Format
	page.More = !current || next.Behind()
	page.Backlog = current && next.Behind() && !listing
	return next
}

// addChanges takes the subjects in the order of their changes, and reports whether it came to the end of the history.
func (f *filler) addChanges() bool {
	for subject, seq := range f.history.Since(f.position.Cursor) {
		if f.used >= halfPage {
			return false
		}
		f.addChange(subject)
		f.position.Cursor = seq
	}
	f.position.Cursor, f.position.Base = f.history.head, f.history.head
	return true
}

func (f *filler) addChange(subject string) {
	// Any tenant may be among those that were left to a sweep, and so lack what that would bring.
	since, sweep := f.position.Base, f.position.Sweep
	aheadOfSweep := sweep != nil && f.history.placed.latest[subject] > sweep.cursor
	if aheadOfSweep {
		since = min(since, sweep.since)
	}
	if sweep != nil && sweep.again != 0 {
		since = min(since, sweep.again)
	}
	if f.addIfSmall(subject, since) || aheadOfSweep || f.joinBacklog(subject, since) {
		return
	}
	if sweep == nil {
		f.position.Sweep = &Sweep{since: since}
	} else {
		sweep.again = since
	}
}

// sweep goes on until the first half or the backlog is full.
func (f *filler) sweep() {
	sweep := f.position.Sweep
	for subject, placed := range f.history.placed.since(sweep.cursor) {
		if f.history.log.latest[subject] > sweep.since && !f.sent[subject] {
			taken := f.used < halfPage && (f.addIfSmall(subject, sweep.since) || f.joinBacklog(subject, sweep.since))
			if !taken {
				return
			}
		}
		sweep.cursor = placed
	}
	f.position.Sweep = nil
	if sweep.again != 0 {
		f.position.Sweep = &Sweep{since: sweep.again}
	}
}

// addIfSmall adds a subject's changes to the first half if they fit a share. It is also true for a tenant in the backlog.
func (f *filler) addIfSmall(subject string, since uint64) bool {
	if slices.ContainsFunc(f.position.Backlog, func(t TenantPosition) bool { return t.tenant == subject }) {
		return true
	}
	peers, isPeer := f.source.PoolPeer(subject)
	if isPeer {
		f.page.Peers = append(f.page.Peers, peers...)
		f.used += sizeOf(peers)
	} else {
		part := f.history.nextPart(TenantPosition{tenant: subject, seen: since, keys: since}, f.source, share)
		if !part.complete || part.size > share {
			return false
		}
		part.addTo(f.page)
		f.used += part.size
	}
	f.sent[subject] = true
	return true
}

func (f *filler) joinBacklog(tenant string, since uint64) bool {
	if len(f.position.Backlog) >= maxBacklog {
		return false
	}
	f.position.Backlog = append(f.position.Backlog, TenantPosition{tenant: tenant, seen: since, keys: since})
	return true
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
