// Package servers keeps what the DNS servers report when they poll the feed (docs/internals/feed.md): each pool's mark and its
// servers' last reports, and the stamps by which the engine notices that it was restored from a snapshot.
package servers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Where the tracker's records are.
const (
	Prefix      = "servers/"
	timelineKey = Prefix + "timeline"
	poolsPrefix = Prefix + "pools/" // <pool>
)

// Logger takes a message, and then pairs of a name and a value.
type Logger interface {
	Warn(message string, args ...any)
}

// Tracker is safe for concurrent use. Only one Tracker may write to a storage at a time.
type Tracker struct {
	storage store.Storage
	// otherWrites counts the writes of every other package to the mount's storage.
	otherWrites func() uint64
	now         func() time.Time
	log         Logger

	// mu is held across storage, so that nobody is sent a mark or a stamp before it is stored. No other lock is taken under it.
	mu    sync.Mutex
	state *state // Nil until loaded.
}

// state is one run's view of the records.
type state struct {
	pools map[string]*poolState
	sizes map[string]sizeMemory // By pool.
	// timeline's stamp is always one that has been stored. Its notice is ahead of storage while noticeUnsaved is set.
	timeline      timeline
	noticeUnsaved bool

	loadedAt    time.Time
	loadedStamp time.Time
	// stampedWrites is the count of other writes that the stamp covers.
	stampedWrites uint64
	// failing is set from a poll whose write failed to the next whose writes did not, so that the log says so once.
	failing bool
}

// New returns a tracker that loads itself on first use.
func New(storage store.Storage, otherWrites func() uint64, now func() time.Time, log Logger) *Tracker {
	return &Tracker{storage: storage, otherWrites: otherWrites, now: now, log: log}
}

// Invalidate notes that a key under Prefix has changed in storage.
func (t *Tracker) Invalidate() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state = nil
}

// locked calls do with the loaded state, under mu.
func (t *Tracker) locked(ctx context.Context, do func(*state) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state == nil {
		loaded, err := load(context.WithoutCancel(ctx), t.storage)
		if err != nil {
			return err
		}
		loaded.loadedAt = t.now()
		t.state = loaded
	}
	return do(t.state)
}

func load(ctx context.Context, storage store.Storage) (*state, error) {
	names, err := storage.List(ctx, poolsPrefix)
	if err != nil {
		return nil, fmt.Errorf("listing %s in storage: %w", poolsPrefix, err)
	}
	pools, err := store.GetAll[Pool](ctx, storage, poolsPrefix, names)
	if err != nil {
		return nil, err
	}
	stored, err := store.Get[timeline](ctx, storage, timelineKey)
	if err != nil {
		return nil, err
	}
	s := &state{pools: map[string]*poolState{}, sizes: map[string]sizeMemory{}}
	for i, pool := range pools {
		if pool != nil {
			s.pools[names[i]] = &poolState{Pool: *pool}
		}
	}
	if stored != nil {
		s.timeline, s.loadedStamp = *stored, stored.Stamp
	}
	return s, nil
}

// Poll takes note of a report, and gives the page that answers it a mark and a stamp.
//
// A write that fails is no error: the page may revoke a key, so it goes out with the mark and the stamp as they were,
// and the next poll tries again. A failure to load is one, because a page that wrongly lacks the mark would let an
// empty store answer for the pool.
func (t *Tracker) Poll(ctx context.Context, page *feedlog.Page, report Report) error {
	if page.Pool == nil {
		// The server keeps its stamp, and so can show what was lost once the pool has been written again.
		page.Stamp = report.Stamp
		return nil
	}
	return t.locked(ctx, func(s *state) error {
		pool := s.pool(page.Pool.Name, page.PoolLife)
		if report.Server != "" && report.isOfSite(page.Domain.String()) {
			err := errors.Join(t.updateStamp(ctx, s, *page, report), t.saveReport(ctx, pool, *page, report))
			if err != nil && !s.failing {
				t.log.Warn("could not store a DNS server's report; the feed goes on, and the next poll tries again", "error", err)
			}
			s.failing = err != nil
			if report.HeldBack == "" {
				page.SizesMemory = s.noteSizes(page.Pool.Name, report.Sizes)
			}
		}
		t.noteOldServer(ctx, pool, *page, report)
		page.Mark, page.Stamp = pool.Mark, s.timeline.Stamp
		if s.noticeUnsaved && !report.Stamp.IsZero() {
			page.Stamp = report.Stamp // The server must be able to show the loss again, should this run end first.
		}
		if pool.Mark.At.After(page.Time) {
			page.Time = pool.Mark.At
		}
		return nil
	})
}

// pool returns the latest life of a pool. A later life than the one that is known starts with no mark and no servers.
func (s *state) pool(name string, life uint64) *poolState {
	known := s.pools[name]
	if known == nil || known.Life < life {
		known = &poolState{Pool: Pool{Life: life}}
		s.pools[name] = known
	}
	return known
}

func (t *Tracker) saveReport(ctx context.Context, pool *poolState, page feedlog.Page, report Report) error {
	if pool.Life != page.PoolLife {
		return nil // The pool was deleted and made again after this page was.
	}
	mark := pool.nextMark(report, page.Time)
	pool.note(report, mark, t.now().UTC())
	if mark == pool.Mark && !pool.unsaved {
		return nil
	}
	return t.savePool(ctx, page.Pool.Name, pool, mark)
}

// savePool stores a pool with a mark, and only then gives it that mark in memory.
func (t *Tracker) savePool(ctx context.Context, name string, pool *poolState, mark feed.Mark) error {
	next := pool.Pool
	next.Mark = mark
	err := store.Put(ctx, t.storage, poolsPrefix+name, &next)
	if err != nil {
		pool.unsaved = true
		return err
	}
	*pool = poolState{Pool: next}
	return nil
}

// updateStamp looks for signs of a restore in a poll, and stores a new stamp if one is due.
func (t *Tracker) updateStamp(ctx context.Context, s *state, page feedlog.Page, report Report) error {
	t.lookForRestore(s, page, report)

	// The count is read first, so that a write which ends meanwhile gets a stamp of its own.
	writes := t.otherWrites()
	firstOfRun := s.timeline.Stamp.Equal(s.loadedStamp)
	if !firstOfRun && writes == s.stampedWrites && !s.noticeUnsaved {
		return nil
	}
	err := t.saveTimeline(ctx, s, s.timeline.stamped(page.Time, firstOfRun))
	if err != nil {
		return err
	}
	s.stampedWrites = writes
	return nil
}

func (t *Tracker) lookForRestore(s *state, page feedlog.Page, report Report) {
	seen := Restore{NoticedAt: page.Time, RestoredTo: s.loadedStamp, Server: report.Server}
	gapStart, inGap := s.timeline.gapOf(report.Stamp)
	switch {
	case inGap:
		seen.RestoredTo, seen.LostUntil = gapStart, report.Stamp
	case report.Stamp.After(s.timeline.Stamp):
		seen.LostUntil = report.Stamp
	case page.Reset != feed.UnknownHistory:
		return
	}
	old := s.timeline.Restore
	notice := old.withLoss(seen)
	if notice == old {
		return
	}
	s.timeline.Restore, s.noticeUnsaved = notice, true
	if !notice.NoticedAt.Equal(old.NoticedAt) {
		t.log.Warn("a DNS server has seen changes that this mount lacks, so OpenBao was restored from a snapshot or rebuilt: "+
			"run tenantctl doctor to see what to mend", "server", report.Server, "pool", page.Pool.Name)
	}
}

func (t *Tracker) saveTimeline(ctx context.Context, s *state, next timeline) error {
	err := store.Put(ctx, t.storage, timelineKey, &next)
	if err != nil {
		return err
	}
	s.timeline, s.noticeUnsaved = next, false
	return nil
}

// Pool returns what is known of one life of a pool.
func (t *Tracker) Pool(ctx context.Context, name string, life uint64) (Pool, error) {
	var pool Pool
	err := t.locked(ctx, func(s *state) error {
		pool = s.pool(name, life).Pool
		pool.Servers = slices.Clone(pool.Servers)
		return nil
	})
	return pool, err
}

// LastRestore returns the last notice, even if it was dismissed. It is zero if there never was one.
func (t *Tracker) LastRestore(ctx context.Context) (Restore, error) {
	var notice Restore
	err := t.locked(ctx, func(s *state) error {
		notice = s.timeline.Restore
		return nil
	})
	return notice, err
}

// Dismiss closes the notice of a restore, if one is open.
func (t *Tracker) Dismiss(ctx context.Context) error {
	return t.locked(ctx, func(s *state) error {
		if !s.timeline.Restore.IsOpen() {
			return nil
		}
		next := s.timeline
		next.Restore.Dismissed = true
		return t.saveTimeline(ctx, s, next)
	})
}

// Tidy drops the servers that have long been silent, and stores the times of the last polls once an hour.
func (t *Tracker) Tidy(ctx context.Context) error {
	return t.locked(ctx, func(s *state) error {
		var failures []error
		for name, pool := range s.pools {
			pool.age(t.now())
			if !pool.OldServerPoll.IsZero() && !s.isLately(pool.OldServerPoll, t.now()) {
				pool.OldServerPoll, pool.unsaved = time.Time{}, true
			}
			if pool.unsaved {
				failures = append(failures, t.savePool(ctx, name, pool, pool.Mark))
			}
		}
		return errors.Join(failures...)
	})
}
