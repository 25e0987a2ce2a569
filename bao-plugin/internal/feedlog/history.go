package feedlog

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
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
	head   uint64
	last   time.Time
	epochs []logEntry // The first number of each epoch and its ID, in order.
	starts map[string]uint64
	log    []logEntry // The changes, in order. Those that a later change has replaced are dropped in batches.
	latest map[string]Change
}

type logEntry struct {
	seq  uint64
	name string
}

// Change is the last change to a subject: a tenant, or a pool's peer.
type Change struct {
	Subject string
	Seq     uint64
	At      time.Time
}

// Position is how far a reader has come.
type Position struct {
	// Head is the end of the history when the reader last asked.
	Head uint64
	// Cursor is the last change that it was sent. It is less than Head between the pages of one answer.
	Cursor uint64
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

// AddChange notes a change, unless a later one to its subject is known.
func (h *History) AddChange(change Change) {
	if h.latest == nil {
		h.latest = map[string]Change{}
	}
	if change.Seq <= h.latest[change.Subject].Seq {
		return
	}
	h.latest[change.Subject] = change
	h.log = slices.Insert(h.log, firstAfter(h.log, change.Seq), logEntry{change.Seq, change.Subject})
	if len(h.log) > 2*len(h.latest) {
		h.log = slices.DeleteFunc(h.log, func(m logEntry) bool { return h.latest[m.name].Seq != m.seq })
	}
}

// Since yields, in order, the last change of each subject that changed after cursor.
func (h *History) Since(cursor uint64) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for _, m := range h.log[firstAfter(h.log, cursor):] {
			if change := h.latest[m.name]; change.Seq == m.seq && !yield(change) {
				return
			}
		}
	}
}

func firstAfter(entries []logEntry, seq uint64) int {
	if len(entries) == 0 || entries[len(entries)-1].seq <= seq {
		return len(entries) // An idle poll, and every new change.
	}
	i, _ := slices.BinarySearchFunc(entries, seq+1, func(m logEntry, seq uint64) int { return cmp.Compare(m.seq, seq) })
	return i
}

// Version names the present for a reader of a pool who has been sent everything up to cursor. It holds the head even
// between pages: a tenant that was passed over because it changed later would be missed if that change were undone
// by a restore.
func (h *History) Version(pool string, cursor uint64) string {
	return fmt.Sprintf("%s.%s.%d.%d", pool, h.epochs[len(h.epochs)-1].name, h.head, cursor)
}

// Locate reads a version. If it is no point of this history, the position is the start, and the reset says why.
// No change is ever dropped from the history, so no version is too old.
func (h *History) Locate(pool, version string) (Position, feed.Reset) {
	if version == "" {
		return Position{}, feed.Start
	}
	parts := strings.SplitN(version, ".", 4)
	if len(parts) != 4 || parts[0] != pool {
		return Position{}, feed.UnknownHistory
	}
	start, known := h.starts[parts[1]]
	head, headErr := strconv.ParseUint(parts[2], 10, 64)
	cursor, cursorErr := strconv.ParseUint(parts[3], 10, 64)
	end := h.head
	if next := firstAfter(h.epochs, start); next < len(h.epochs) {
		end = h.epochs[next].seq - 1
	}
	if !known || headErr != nil || cursorErr != nil || head < start || head > end || cursor > head {
		return Position{}, feed.UnknownHistory
	}
	return Position{head, cursor}, ""
}
