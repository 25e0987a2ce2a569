package pebblestore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/cockroachdb/pebble/v2"
)

// tallyFile helps to detect lost commits. If Pebble finds its log or manifest cut short, or a log missing, it assumes a
// crash and opens without that data. Three checks show such a loss:
//
//   - Each commit writes a key with its own number, and deletes the key of the commit before it. So commits that are lost
//     from the middle leave two such keys.
//   - The first commit writes the birth key. So commits that are lost from the start take that key with them.
//   - tallyFile has the number of the last commit, which shows a loss at the end. It is written after the commit's sync,
//     and is not synced itself. So after a loss of power it can be behind, but never ahead.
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

// numberCommit makes b the commit after number n.
func numberCommit(b *pebble.Batch, n uint64) error {
	return errors.Join(b.Delete(countKey(n), nil), b.Set(countKey(n+1), nil, nil))
}

// startCount makes b commit number 0 of a database that has no tally, whatever it holds.
func startCount(b *pebble.Batch) error {
	return errors.Join(b.DeleteRange([]byte{countKind}, []byte{countKind + 1}, nil),
		b.Set([]byte{birthKind}, nil, nil), b.Set(countKey(0), nil, nil))
}

// lastCommit returns the number of the last commit, if all up to it are there and it is no less than tally.
func (r reader) lastCommit(tally uint64) (last uint64, err error) {
	keys := 0
	err = r.scan(&pebble.IterOptions{LowerBound: countKey(0), UpperBound: []byte{countKind + 1}}, func(k, _ []byte) error {
		keys++
		last = binary.BigEndian.Uint64(k[1:])
		return nil
	})
	if err != nil {
		return 0, err
	}
	_, err = r.get([]byte{birthKind})
	switch {
	case errors.Is(err, pebble.ErrNotFound) || err == nil && keys != 1:
		return 0, fmt.Errorf("%w: a log or the manifest has lost some of the %d commits", errLost, tally)
	case err == nil && last < tally:
		return 0, fmt.Errorf("%w: only %d of %d commits are there", errLost, last, tally)
	}
	return last, err
}
