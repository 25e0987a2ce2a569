package pebblestore

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// trimTenant drops the oldest entries of all the zones of one tenant, until store.HistoryBytes are left and none is older
// than store.HistoryAge. It measures what is stored, so it must run before anything else goes into the batch. The tenant is
// the one that has the given zone. now may be zero.
func (js journals) trimTenant(r reader, b *pebble.Batch, zone store.ID, now time.Time) (err error) {
	t := js.owners[zone]
	if t == nil || t.written < store.TrimEvery {
		return nil
	}
	t.written %= store.TrimEvery

	var cursors []*cursor
	excess := int64(-store.HistoryBytes)
	for _, id := range t.zones {
		end, err := js.end(r, id)
		if err != nil {
			return err
		}
		it, err := r.NewIter(span(journalKind, id))
		if err != nil {
			return err
		}
		defer it.Close()
		c := &cursor{Iterator: it, zone: id, end: end}
		c.note(it.First())
		c.first = c.kept
		cursors = append(cursors, c)
		excess += int64(end - c.first)
	}

	advance(cursors, excess, now.Add(-store.HistoryAge))
	for _, c := range cursors {
		err = errors.Join(err, c.Error(), c.dropPassed(b))
	}
	return err
}

// advance moves the cursors, oldest first, until they have passed excess bytes and all that is from before tooOld.
func advance(cursors []*cursor, excess int64, tooOld time.Time) {
	left := slices.DeleteFunc(slices.Clone(cursors), (*cursor).done)
	byTime := func(x, y *cursor) int { return x.time.Compare(y.time) }
	slices.SortFunc(left, byTime)
	if excess > 0 && len(left) > 0 {
		excess -= left[0].leap(uint64(excess), left[1:])
		left = slices.DeleteFunc(left, (*cursor).done)
	}
	for len(left) > 0 {
		oldest := slices.MinFunc(left, byTime)
		if excess <= 0 && !oldest.time.Before(tooOld) {
			return
		}
		from := oldest.kept
		oldest.note(oldest.Next())
		excess -= int64(oldest.kept - from)
		if oldest.done() {
			left = slices.DeleteFunc(left, (*cursor).done)
		}
	}
}

// cursor is at the oldest entry of a journal that is to stay.
type cursor struct {
	*pebble.Iterator
	zone       store.ID
	first, end uint64 // the offsets between which the journal is stored
	kept       uint64 // the offset of this entry
	time       time.Time
}

func offsetOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[1+8:]) }

// note follows a move of the iterator.
func (c *cursor) note(valid bool) {
	c.kept = c.end
	if valid {
		c.kept, c.time = offsetOf(c.Key()), journal.TimeOf(c.Value())
	}
}

func (c *cursor) done() bool { return c.kept == c.end }

// leap passes at least some bytes with one seek, if they are older than the next of the other cursors. So a tenant with one busy
// zone is trimmed without reading what goes. It returns the bytes that it has passed, which may be none.
func (c *cursor) leap(bytes uint64, others []*cursor) int64 {
	from := c.kept
	c.note(c.SeekGE(journalKey(c.zone, from+bytes)))
	if len(others) > 0 && (c.done() || c.time.After(others[0].time)) {
		c.note(c.SeekGE(journalKey(c.zone, from)))
	}
	return int64(c.kept - from)
}

// dropPassed replaces the entries before the cursor with a mark, which takes the last byte of their offsets.
func (c *cursor) dropPassed(b *pebble.Batch) error {
	if c.kept == c.first {
		return nil
	}
	found := c.SeekLT(journalKey(c.zone, c.kept))
	if !found {
		return c.Error()
	}
	// The mark has no records, so their owners need no apex. A damaged entry must not stop commits, and leaves only its time.
	last, _ := journal.Decode(c.Value(), dnsname.Root)
	last.Time = journal.TimeOf(c.Value())
	return errors.Join(
		dropBefore(b, journalKind, c.zone, c.kept),
		b.Set(journalKey(c.zone, c.kept-1), last.Mark().Encode(dnsname.Root), nil),
	)
}
