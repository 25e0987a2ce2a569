package tenancy

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// removalsPerCommit keeps a commit short, since those with higher numbers are published only after it.
const removalsPerCommit = 4

// lockTenant waits for a tenant's sessions and changes to end, and keeps new ones out.
func (d *db) lockTenant(ctx context.Context, tenant string) (unlock func(), err error) {
	unlockSessions, err := d.sessions.Lock(ctx, tenant)
	if err != nil {
		return nil, err
	}
	unlockRecords, err := d.records.Lock(ctx, tenant)
	if err != nil {
		unlockSessions()
		return nil, err
	}
	return func() {
		unlockRecords()
		unlockSessions()
	}, nil
}

// change makes a short change to one tenant's records, which takes no zone and no TSIG name. It stores the writes in
// order, and plan must order them so that it is safe to stop after any.
func (d *db) change(ctx context.Context, tenant string, plan func(*state) ([]write, error)) error {
	unlock, err := d.records.Lock(ctx, tenant)
	if err != nil {
		return err
	}
	defer unlock()
	writes, err := view(ctx, d, plan)
	if err != nil {
		return err
	}
	return d.commit(ctx, writes...)
}

// changeSite is change for the settings, the pools and their peers. Nothing else is written meanwhile.
func (d *db) changeSite(ctx context.Context, plan func(s *state, now time.Time) ([]write, error)) error {
	d.layout.Lock()
	defer d.layout.Unlock()
	d.writing.Lock()
	defer d.writing.Unlock()
	var now time.Time
	writes, err := view(ctx, d, func(s *state) ([]write, error) {
		now = s.history.After(d.now())
		return plan(s, now)
	})
	if err != nil || len(writes) == 0 {
		return err
	}
	return d.commitAlone(ctx, now, writes)
}

// removeKeys deletes any number of a tenant's keys and peers. The caller holds the lock on the tenant's records.
func (d *db) removeKeys(ctx context.Context, tenant string, names []string) error {
	for some := range slices.Chunk(names, removalsPerCommit) {
		writes, err := view(ctx, d, func(s *state) ([]write, error) { return s.keys.remove(tenant, some), nil })
		if err != nil {
			return err
		}
		if err := d.commit(ctx, writes...); err != nil {
			return err
		}
	}
	return nil
}

// eraseAll removes any number of records that have no effect any more. The caller holds the lock on their tenant's records.
func (d *db) eraseAll(ctx context.Context, erasures []write) error {
	for some := range slices.Chunk(erasures, removalsPerCommit) {
		if err := d.commit(ctx, some...); err != nil {
			return err
		}
	}
	return nil
}

// commit stores writes, of which readers see all or none. Different tenants' commits are stored side by side.
func (d *db) commit(ctx context.Context, writes ...write) error {
	return d.commitAt(ctx, d.now(), writes)
}

// commitAt is commit for writes that hold the time of their change.
func (d *db) commitAt(ctx context.Context, now time.Time, writes []write) error {
	if len(writes) == 0 {
		return nil
	}
	if !d.inEpoch.Load() {
		d.writing.Lock()
		defer d.writing.Unlock()
		return d.commitAlone(ctx, now, writes)
	}
	d.writing.RLock()
	defer d.writing.RUnlock()
	return d.store(ctx, now, writes)
}

// commitAlone starts the run's epoch first, if there is none yet. The caller holds writing exclusively.
func (d *db) commitAlone(ctx context.Context, now time.Time, writes []write) error {
	if d.inEpoch.Load() {
		return d.store(ctx, now, writes)
	}
	// An epoch must follow the head with no gap, which would count as part of the epoch before it. So an earlier
	// attempt that failed is read back, and its numbers are used again if it was lost.
	if err := d.load(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	d.mu.Lock()
	d.lastNumber = 0
	d.mu.Unlock()
	err := d.store(ctx, now, append([]write{{epochsPrefix + rand.Text(), &record{}}}, writes...))
	d.inEpoch.Store(err == nil)
	return err
}

// store numbers writes, stores them in order, and publishes them. After a failure, what reached storage is read back
// before anything else is read, so the feed never gets ahead of a record.
func (d *db) store(ctx context.Context, now time.Time, writes []write) error {
	ended := make(chan struct{})
	defer close(ended)
	previous := d.number(now, writes, ended)

	var err error
	tried := 0
	for tried < len(writes) && err == nil {
		err = d.storeOne(ctx, writes[tried])
		tried++
	}
	// A reader of the feed that has been sent a number never asks for a lower one, so commits are published in order.
	if previous != nil {
		<-previous
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range writes[:tried] {
		if err == nil {
			d.state.apply(w)
		} else {
			d.stale[w.key] = struct{}{}
		}
	}
	if d.latestCommit == ended {
		d.latestCommit = nil
	}
	return err
}

// number gives each write that is in the feed its sequence number and its time. If there is such a write, it returns the
// channel of the commit with the numbers before, unless that has ended.
func (d *db) number(now time.Time, writes []write, ended chan struct{}) (previous chan struct{}) {
	numbered := slices.DeleteFunc(slices.Clone(writes), func(w write) bool { return w.record == nil || w.record.Role != nil })
	if len(numbered) == 0 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	history := &d.state.history
	for _, w := range numbered {
		d.lastNumber = max(d.lastNumber, history.Head()) + 1
		w.record.Seq, w.record.At = d.lastNumber, history.After(now)
	}
	previous, d.latestCommit = d.latestCommit, ended
	d.overlapped = previous != nil
	return previous
}

func (d *db) storeOne(ctx context.Context, w write) error {
	if w.record == nil {
		return store.Delete(ctx, d.storage, w.key)
	}
	return store.Put(ctx, d.storage, w.key, w.record)
}

// prepareVersions makes the head of the history fit to be named in a version of the feed.
func (d *db) prepareVersions(ctx context.Context) error {
	begun, err := view(ctx, d, func(s *state) (bool, error) { return s.history.Begun(), nil })
	if err != nil {
		return err
	}
	if begun {
		d.outnumberOverlap(ctx)
		return nil
	}
	// An empty engine gets an epoch, so that even its versions differ from those of every other engine.
	d.writing.Lock()
	defer d.writing.Unlock()
	return d.commitAlone(ctx, d.now(), nil)
}

// outnumberOverlap stores one more number if the latest was written side by side with lower ones. A snapshot may hold such
// a number and lack a lower one, and a version that ended there would not show that restoring it had lost a change.
func (d *db) outnumberOverlap(ctx context.Context) {
	if !d.outnumbering.TryLock() {
		return
	}
	defer d.outnumbering.Unlock()
	// A commit that is under way brings a higher number by itself, and the poll must not wait for it.
	due, _ := view(ctx, d, func(*state) (bool, error) { return d.overlapped && d.latestCommit == nil, nil })
	if due && d.commit(ctx, write{headKey, &record{}}) != nil {
		// The poll goes on, since its page may revoke a key. The next one tries again.
		d.mu.Lock()
		defer d.mu.Unlock()
		d.overlapped = true
	}
}
