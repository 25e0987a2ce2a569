package pebblestore

import (
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// Receipts stay on the disk, so a flood of updates takes no memory. Almost every look-up is for a message that has no
// receipt, and Bloom filters answer those without a read: one filter for the messages that expire in the same second.
// A filter that fills up, or is missing, costs reads and never gives a wrong answer.
const (
	maxFilters = 16

	// Range deletions slow Pebble down, so expired receipts go in bulk.
	dropReceiptsEvery = time.Minute
)

var errDamagedReceipt = errors.New("the receipt of an update is damaged")

func receiptKey(id store.MessageID) []byte {
	return id.Append(append(make([]byte, 0, 1+store.MessageIDSize), receiptKind))
}

// receiptsBetween covers the receipts that expire from one second up to another.
func receiptsBetween(from, to int64) *pebble.IterOptions {
	return &pebble.IterOptions{
		LowerBound: receiptKey(store.MessageID{Expires: from}),
		UpperBound: receiptKey(store.MessageID{Expires: to}),
	}
}

// Receipt implements store.Store.
func (s *Store) Receipt(id store.MessageID) (r store.Receipt, found bool, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.unusable != nil {
		return r, false, s.unusable
	}
	f, err := s.filterFor(id.Expires)
	if err != nil || !f.mayHave(id) {
		return r, false, err
	}
	key := receiptKey(id)
	value, err := reader{s.current.db}.get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return r, false, nil
	}
	if err == nil {
		r, err = parseReceipt(key, []byte(value))
	}
	return r, err == nil, err
}

func parseReceipt(key, value []byte) (store.Receipt, error) {
	r, ok := store.ParseReceipt(slices.Concat(key[1:], value))
	if !ok {
		return r, errDamagedReceipt
	}
	return r, nil
}

// filterFor returns the filter of a second, which becomes the last to be replaced. The caller holds s.writing.
func (s *Store) filterFor(second int64) (*filter, error) {
	if i := s.findFilter(second); i >= 0 {
		f := s.filters[i]
		copy(s.filters[1:i+1], s.filters)
		s.filters[0] = f
		return f, nil
	}
	it, err := s.current.db.NewIter(receiptsBetween(second, second+1))
	if err != nil {
		return nil, err
	}
	empty := !it.First()
	if err := it.Close(); err != nil {
		return nil, err
	}
	f := &filter{second: second, incomplete: !empty}
	s.filters = slices.Insert(s.filters[:min(len(s.filters), maxFilters-1)], 0, f)
	return f, nil
}

func (s *Store) findFilter(second int64) int {
	return slices.IndexFunc(s.filters, func(f *filter) bool { return f.second == second })
}

// addReceipts also drops those that have expired. The caller holds s.writing.
func (s *Store) addReceipts(b *pebble.Batch, receipts []store.Receipt, now time.Time) error {
	if !now.IsZero() && now.Sub(s.droppedAt).Abs() >= dropReceiptsEvery {
		s.droppedAt = now
		expired := receiptsBetween(0, now.Add(-store.ReceiptGrace).Unix())
		if err := b.DeleteRange(expired.LowerBound, expired.UpperBound, nil); err != nil {
			return err
		}
	}
	entry := append(make([]byte, 0, 1+store.ReceiptSize), receiptKind)
	for _, r := range receipts {
		entry = r.Append(entry[:1])
		if err := b.Set(entry[:1+store.MessageIDSize], entry[1+store.MessageIDSize:], nil); err != nil {
			return err
		}
		if i := s.findFilter(r.Expires); i >= 0 {
			s.filters[i].add(r.MessageID)
		}
	}
	return nil
}

// exportReceipts calls fn with all receipts, some at a time.
func (r reader) exportReceipts(fn func(store.Batch) error) error {
	const atOnce = 4096
	var some []store.Receipt
	err := r.scan(allOf(receiptKind), func(key, value []byte) error {
		receipt, err := parseReceipt(key, value)
		if err != nil {
			return err
		}
		some = append(some, receipt)
		if len(some) < atOnce {
			return nil
		}
		full := some
		some = nil
		return fn(store.Batch{Receipts: full})
	})
	if err != nil || len(some) == 0 {
		return err
	}
	return fn(store.Batch{Receipts: some})
}
