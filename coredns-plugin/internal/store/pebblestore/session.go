package pebblestore

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/durable"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// session is one opening of the database. Once its fuse is blown, it can only be read.
type session struct {
	signed  bool // whether formatFile has signedFormat
	db      *pebble.DB
	fuse    *fuse
	readers sync.WaitGroup

	// Guarded by Store.writing.
	commits uint64
	tally   vfs.File // nil if the fuse blew before it was opened
}

func newOptions(f *fuse, logf func(string, ...any)) *pebble.Options {
	seldom := &rate.Sometimes{Interval: time.Minute}
	options := &pebble.Options{
		FS: f,
		// The format is fixed, so that a new Pebble does not upgrade the files beyond what our previous release can open.
		FormatMajorVersion: pebble.FormatValueSeparation,
		Logger:             logger{logf},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				if f.blown() == nil {
					seldom.Do(func() { logf("the records cannot be compacted, and updates go on: %v", err) })
				}
			},
			// The read or the compaction fails with the error. By default the process would end as well.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
		},
		// A small memtable is quicker to write to, since more of it is in the processor's cache. Queries never read the store, so
		// the block cache is small too.
		MemTableSize: 2 << 20, CacheSize: 1 << 20,
		// Every memtable spans all zones, so a compaction is dear and should be rare: this is one in 32 memtables. A commit never
		// waits for a compaction, which may have no room to run.
		L0CompactionThreshold: 64, L0StopWritesThreshold: math.MaxInt32,
		// With the default of 64 MiB, a store up to that size has one level, and each compaction rewrites all of it.
		LBaseMaxBytes: 8 << 20,
		// Each new reader sorts the range deletions that are in memory, and they free no disk until they are flushed.
		FlushDelayDeleteRange: 10 * time.Second,
	}
	// Compactions read and write these tables whole, and little else reads them. The levels below take the size over.
	options.Levels[1].BlockSize = 32 << 10
	return options
}

// open inspects the database and then opens it. A disk that takes no writes is no error: it blows the fuse.
func (p directory) open(mayCreate bool) (*session, error) {
	found, err := p.inspect()
	if err != nil {
		return nil, err
	}
	if found.fresh && !mayCreate {
		return nil, errors.New("they are gone")
	}
	s := &session{fuse: newFuse(p.fs), commits: found.commits, signed: found.signed}
	options := newOptions(s.fuse, p.logf)
	options.ErrorIfNotExists = !found.fresh
	s.db, err = pebble.Open(p.dir, options)
	if err != nil {
		return nil, err
	}
	if found.fresh {
		s.fuse.try(func() error {
			return errors.Join(durable.SyncDir(p.fs, p.fs.PathDir(p.dir)), writeFile(p.fs, p.dir, p.path(formatFile), format))
		})
		if err := s.fuse.blown(); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	if !found.tallied {
		b := s.db.NewBatch()
		if err := errors.Join(startCount(b), b.Commit(pebble.Sync), b.Close()); err != nil {
			return nil, errors.Join(err, s.close())
		}
		s.fuse.try(func() error { return writeFile(p.fs, p.dir, p.path(tallyFile), string(tallyText(0))) })
	}
	s.fuse.try(func() error {
		tally, err := p.fs.OpenReadWrite(p.path(tallyFile), vfs.WriteCategoryUnspecified)
		if err == nil {
			s.tally = tally
		}
		return err
	})
	return s, nil
}

// write stores b as one record of Pebble's log, which a crash keeps whole or drops. After an error it may be on the disk
// or not, and readers may see it.
func (s *session) write(b *pebble.Batch) error {
	if err := s.db.Apply(b, pebble.Sync); err != nil {
		s.fuse.blow(err)
	}
	return s.fuse.blown()
}

// raiseFormat must come before the first commit that has a zone's proofs.
func (s *session) raiseFormat(p directory, changes []store.Change) error {
	if s.signed || !slices.ContainsFunc(changes, store.Change.HasProofs) {
		return nil
	}
	s.fuse.try(func() error { return writeFile(p.fs, p.dir, p.path(formatFile), signedFormat) })
	s.signed = s.fuse.blown() == nil
	return s.fuse.blown()
}

// recordCommit notes that one more commit is durable.
func (s *session) recordCommit() {
	s.commits++
	s.fuse.try(func() error {
		_, err := s.tally.WriteAt(tallyText(s.commits), 0)
		return err
	})
}

func (s *session) close() error {
	s.readers.Wait()
	err := s.db.Close()
	if s.tally != nil {
		s.fuse.try(s.tally.Sync)
		err = errors.Join(err, s.tally.Close())
	}
	return err
}

// writeFile makes path whole or not at all, and durable.
func writeFile(fsys vfs.FS, dir, path, content string) error {
	if err := writeSynced(fsys, path+".new", content); err != nil {
		return err
	}
	if err := fsys.Rename(path+".new", path); err != nil {
		return err
	}
	return durable.SyncDir(fsys, dir)
}

func writeSynced(fsys vfs.FS, path, content string) error {
	f, err := fsys.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.WriteString(f, content)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// logger passes on Pebble's errors, and drops its notes on compactions.
type logger struct{ logf func(string, ...any) }

func (logger) Infof(string, ...any)                {}
func (l logger) Errorf(format string, args ...any) { l.logf(format, args...) }
func (l logger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
