package feedlog

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
)

// History orders everything that was ever stored, by sequence number. It is built from the stored records, each of
// which carries its number, so there is no log that a crash could leave out of step with them.
//
// The numbers are cut into epochs. Each run of the engine starts one, under a random ID, before its first change. A
// restored snapshot is run anew, so its changes fall in a new epoch: a version from the lost future names an epoch
// that is missing or now ends sooner, whatever number the new changes have reached.
//
// The zero History is empty. It is not safe for concurrent use.
type History struct {
	head    uint64
	last    time.Time
	epochs  []logEntry // The first number of each epoch and its ID, in order.
	starts  map[string]uint64
	tenants map[string]*TenantLog
	log     log // The tenants and the pools' peers.
	// placed has the same subjects, in an order that changes to a tenant's zones and keys do not disturb.
	placed log
	// loaded is the head when this run read the records. They do not tell which keys went before that.
	loaded uint64
}

// Head returns the highest sequence number.
func (h *History) Head() uint64 { return h.head }

// Begun reports whether there is an epoch, without which there are no versions.
func (h *History) Begun() bool { return len(h.epochs) > 0 }

// After returns now, or just after the last change if the clock has stepped back.
func (h *History) After(now time.Time) time.Time {
	now = now.UTC().Round(0)
	if now.After(h.last) {
		return now
	}
	return h.last.Add(time.Nanosecond)
}

// Advance notes a stored record.
func (h *History) Advance(seq uint64, at time.Time) {
	h.head = max(h.head, seq)
	if at.After(h.last) {
		h.last = at
	}
}

// AddEpoch notes that an epoch starts at seq.
func (h *History) AddEpoch(id string, seq uint64) {
	if h.starts == nil {
		h.starts = map[string]uint64{}
	}
	if _, known := h.starts[id]; !known {
		h.starts[id] = seq
		h.epochs = slices.Insert(h.epochs, firstAfter(h.epochs, seq), logEntry{seq, id})
	}
}

// MarkLoaded notes that all the records which earlier runs stored have been added.
func (h *History) MarkLoaded() { h.loaded = h.head }

// AddChange notes a change to a pool's peer.
func (h *History) AddChange(subject string, seq uint64) {
	h.log.add(subject, seq)
	h.placed.add(subject, seq)
}

// AddPlacement notes that a change made or deleted a tenant, or gave it other pools. A reader from before that needs all its keys.
func (h *History) AddPlacement(tenant string, seq uint64) { h.placed.add(tenant, seq) }

// AddTenantChange notes a change to a tenant or one of its keys. It returns the tenant's log, for the caller to say which.
func (h *History) AddTenantChange(tenant string, seq uint64, at time.Time) *TenantLog {
	if h.tenants == nil {
		h.tenants = map[string]*TenantLog{}
	}
	if h.tenants[tenant] == nil {
		h.tenants[tenant] = &TenantLog{}
	}
	l := h.tenants[tenant]
	if at.After(l.UpdatedAt) {
		l.UpdatedAt = at
	}
	h.log.add(tenant, seq)
	return l
}

// Since yields, in order, each tenant and pool's peer that changed after cursor, with the number of its last change.
func (h *History) Since(cursor uint64) iter.Seq2[string, uint64] { return h.log.since(cursor) }

// UpdatedAt returns the time of the last change to a tenant or its keys.
func (h *History) UpdatedAt(tenant string) time.Time { return h.tenants[tenant].UpdatedAt }

// Version names the present for a reader of a pool. It holds the head even between pages: a tenant that was passed over
// because it changed later would be missed if that change were undone by a restore.
func (h *History) Version(pool string, position Position) string {
	position.Head = h.head
	return pool + "." + h.epochs[len(h.epochs)-1].name + "." + position.String()
}

// Locate reads a version. If it is no point of this history, the position is the start, and the reset says why.
// No subject is ever dropped from the history, so no version is too old.
func (h *History) Locate(pool, version string) (Position, feed.Reset) {
	if version == "" {
		return Position{}, feed.Start
	}
	parts := strings.SplitN(version, ".", 3)
	if len(parts) != 3 || parts[0] != pool {
		return Position{}, feed.UnknownHistory
	}
	start, known := h.starts[parts[1]]
	position, valid := parsePosition(parts[2])
	end := h.head
	if next := firstAfter(h.epochs, start); next < len(h.epochs) {
		end = h.epochs[next].seq - 1
	}
	if !known || !valid || position.Head < start || position.Head > end {
		return Position{}, feed.UnknownHistory
	}
	return position, ""
}
