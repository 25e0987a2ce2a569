package pebblestore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble takes a log or a manifest that is cut short, or a log that is gone, for the trace of a crash, and opens without
// what it held. Two things show such a loss. Each commit puts a key with its number and deletes that of the one before,
// so commits lost from the middle leave a second key, and those lost from the start take the birth key with them. And
// tallyFile has the number of the last commit, for those lost from the end. It is written after the commit's sync and
// has none of its own, so it can lag after a loss of power, but is never ahead.
const tallyFile = "TENANTZONE-COMMITS"

// errLost is a loss that the operator can accept by deleting tallyFile.
var errLost = errors.New("acknowledged updates are missing")

func countKey(n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{countKind}, n) }

func tallyText(n uint64) []byte {
	return fmt.Appendf(nil, "%020d %08x\n", n, crc32.ChecksumIEEE(countKey(n)))
}

func parseTally(text string) (n uint64, ok bool) {
	_, err := fmt.Sscanf(text, "%d", &n)
	return n, err == nil && text == string(tallyText(n))
}

// count makes b the commit after number n.
func count(b *pebble.Batch, n uint64) error {
	return errors.Join(b.Delete(countKey(n), nil), b.Set(countKey(n+1), nil, nil))
}

// startCount makes b commit number 0 of a database that has no tally, whatever it holds.
func startCount(b *pebble.Batch) error {
	return errors.Join(b.DeleteRange([]byte{countKind}, []byte{countKind + 1}, nil),
		b.Set([]byte{birthKind}, nil, nil), b.Set(countKey(0), nil, nil))
}

// lastCommit returns the number of the last commit, if all up to it are there and it is no less than tally.
func (m moment) lastCommit(tally uint64) (last uint64, err error) {
	keys := 0
	err = m.scan(&pebble.IterOptions{LowerBound: countKey(0), UpperBound: []byte{countKind + 1}}, func(k, _ []byte) error {
		keys, last = keys+1, binary.BigEndian.Uint64(k[1:])
		return nil
	})
	if err != nil {
		return 0, err
	}
	_, err = m.get([]byte{birthKind})
	switch {
	case errors.Is(err, pebble.ErrNotFound) || err == nil && keys != 1:
		return 0, fmt.Errorf("%w: a log or the manifest has lost some of the %d commits", errLost, tally)
	case err == nil && last < tally:
		return 0, fmt.Errorf("%w: only %d of %d commits are there", errLost, last, tally)
	}
	return last, err
}
