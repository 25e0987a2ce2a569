package pebblestore

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

const (
	// While the disk fails, one commit in each retryEvery tries it, and the others fail at once.
	retryEvery = time.Second
	// probeBytes must fit on the disk before the database is opened again, which costs far more.
	probeBytes = 1 << 20
	probeFile  = "TENANTZONE-PROBE"
)

// rollBack hides a failed commit from readers. The commit may have reached the disk, so the batch that reverses it is kept
// until the disk takes writes again. No other commit is made before then, so after a crash the failed commit is either
// absent, or whole and the last. The caller holds s.writing.
func (s *Store) rollBack(failed []byte, before *pebble.Iterator) {
	undo, err := inverse(failed, before)
	if err == nil {
		s.undo = undo
		err = s.current.applyCopy(undo)
	}
	if err != nil {
		s.unusable = fmt.Errorf("a failed write to the records in %s could not be undone: mend the disk and restart the server: %w", s.dir,
			err)
	}
}

// inverse puts back all that a batch touches. It gives the same result whether that batch was applied or not.
func inverse(batch []byte, before *pebble.Iterator) (*pebble.Batch, error) {
	undo := new(pebble.Batch)
	for r := batchrepr.Read(batch); ; {
		kind, from, to, more, err := r.Next()
		if !more {
			return undo, err
		}
		if kind != pebble.InternalKeyKindRangeDelete {
			to = append(bytes.Clone(from), 0) // The range is then this one key.
			err = undo.Delete(from, nil)
		}
		for before.SeekGE(from); before.Valid() && bytes.Compare(before.Key(), to) < 0; before.Next() {
			err = errors.Join(err, undo.Set(before.Key(), before.Value(), nil))
		}
		if err := errors.Join(err, before.Error()); err != nil {
			return nil, err
		}
	}
}

// applyCopy commits a copy of b, so that b can be applied again. Only the fuse says whether it reached the disk.
func (s *session) applyCopy(b *pebble.Batch) error {
	c := s.db.NewBatch()
	if err := c.Apply(b, nil); err != nil {
		return err
	}
	return errors.Join(c.Commit(pebble.Sync), c.Close())
}

// resume returns nil if the current session can write, and replaces it first if it must. The caller holds s.writing.
func (s *Store) resume() error {
	if s.current.fuse.blown() == nil {
		return nil
	}
	if time.Now().After(s.retryAt) {
		s.failure = s.reopen()
		s.retryAt = time.Now().Add(s.retryEvery)
		if s.failure == nil {
			s.retryAt = time.Time{}
		}
	}
	return s.failure
}

func (s *Store) reopen() error {
	old := s.current
	old.fuse.settle()
	err := writeSynced(s.fs, s.path(probeFile), strings.Repeat("p", probeBytes))
	_ = s.fs.Remove(s.path(probeFile)) // the next probe replaces one that stays
	if err != nil {
		return err
	}
	next, err := s.open(false)
	if err != nil {
		return err
	}
	if s.undo != nil {
		if err := next.applyCopy(s.undo); err != nil {
			return errors.Join(err, next.close())
		}
	}
	next.commits, err = reader{next.db}.lastCommit(0)
	if err != nil {
		return errors.Join(err, next.close())
	}

	// The new session takes over even if its fuse has blown too, because it may have removed tables that the old one reads.
	s.current = next
	s.retiring.Go(func() {
		if err := old.close(); err != nil {
			s.logf("closing the records after a failed write: %v", err)
		}
	})
	err = next.fuse.blown()
	if err == nil {
		s.undo = nil
	}
	return err
}
