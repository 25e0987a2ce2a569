package provision

import (
	"github.com/tenantzone/tenantzone/api/feed"
)

// maxSizeReads is how often one poll asks again only to send more sizes. Whoever waits for a new key waits for the whole poll.
const maxSizeReads = 10

// sizeReport tells the engine how much each tenant's records take, so that the operator can see it without any tenant's key.
// A poll has room for few, so it sends only what has changed since the engine was last told.
type sizeReport struct {
	// memory names the engine's memory of sizes. It is empty while the engine takes none.
	memory string
	// told is what that memory has got from this server, by tenant.
	told map[string]feed.Size
	// pending is what is still to send. The last query had the first inFlight of them.
	pending  []feed.Size
	inFlight int
	// reads counts how often this poll has asked again for the sake of pending.
	reads int
}

// compare queues the sizes that the engine lacks. It waits until the queue is empty, so that every tenant gets its turn.
func (r *sizeReport) compare(uses []tenantUse) {
	if r.memory == "" || len(r.pending) > 0 {
		return
	}
	if len(r.told) > 2*len(uses) { // Most are of deleted tenants.
		clear(r.told)
	}
	for _, use := range uses {
		if r.told[use.Tenant] != use.Size {
			r.pending = append(r.pending, use.Size)
		}
	}
}

// next returns the sizes for a query.
func (r *sizeReport) next(heldBack bool) (text string) {
	if heldBack { // This store may lack records, and the engine would not listen.
		*r = sizeReport{}
	}
	text, r.inFlight = feed.FormatSizes(r.pending)
	return text
}

// answered takes the name of the memory that the last query went into. A new one has nothing, as after the engine's restart.
func (r *sizeReport) answered(memory string) {
	if memory != r.memory {
		*r = sizeReport{memory: memory, told: map[string]feed.Size{}}
		return
	}
	for _, size := range r.pending[:r.inFlight] {
		r.told[size.Tenant] = size
	}
	r.pending, r.inFlight = r.pending[r.inFlight:], 0
	if len(r.pending) == 0 {
		r.pending = nil // This frees the queue.
	}
}

// askAgain says whether this poll is to go on, in order to send more.
func (r *sizeReport) askAgain() bool {
	if len(r.pending) == 0 || r.reads >= maxSizeReads {
		return false
	}
	r.reads++
	return true
}
