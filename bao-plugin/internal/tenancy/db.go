package tenancy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// db is the records under Prefix, in storage and in memory. Everything in this package reads through view, and writes
// through change.
//
// The locks are taken in the order that they are declared.
type db struct {
	storage store.Storage
	now     func() time.Time

	// A tenant's lock is held shared by each Session, and exclusively while the tenant is changed. So no certificate is
	// signed for a tenant after its deletion has returned. Tenants share locks by hash.
	tenantLocks [256]sync.RWMutex
	lockSeed    maphash.Seed

	// changing is held from the checks of a change to its last write, and while reading storage into the state. Its
	// holder may read the state without mu.
	changing sync.Mutex
	inEpoch  bool // Whether this run has stored its epoch.

	// mu is never held across a call to storage.
	mu    sync.RWMutex
	state *state              // Nil until loaded.
	stale map[string]struct{} // Keys whose stored record may differ from the state.
	// rereading is set while keys that were taken out of stale are read, so that readers wait for them.
	rereading bool
}

func (d *db) load(ctx context.Context) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	return d.refresh(ctx)
}

func (d *db) invalidate(key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stale[key] = struct{}{}
}

func (d *db) tenantLock(tenant string) *sync.RWMutex {
	return &d.tenantLocks[maphash.String(d.lockSeed, tenant)%uint64(len(d.tenantLocks))]
}

// view calls read with a state that agrees with storage. It does not wait for a change that is under way.
func view[T any](ctx context.Context, d *db, read func(*state) (T, error)) (T, error) {
	d.mu.RLock()
	if d.state == nil || len(d.stale) > 0 || d.rereading {
		d.mu.RUnlock()
		// The load goes on if the caller gives up. Otherwise a large site might never finish loading.
		if err := d.load(context.WithoutCancel(ctx)); err != nil {
			var none T
			return none, err
		}
		d.mu.RLock()
	}
	defer d.mu.RUnlock()
	return read(d.state)
}

// change calls plan with a state that nothing else can change, and with the time of the change. It stores the writes
// in order, and plan must order them so that it is safe to stop after any.
func (d *db) change(ctx context.Context, plan func(s *state, now time.Time) ([]write, error)) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	if err := d.refresh(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	now := d.state.history.After(d.now())
	writes, err := plan(d.state, now)
	if err != nil || len(writes) == 0 {
		return err
	}
	return d.commit(ctx, now, writes)
}

// commit stores writes, of which readers see all or none. After a failure, what reached storage is read back before
// anything else is read or changed, so the feed never gets ahead of a record. The caller must hold changing.
func (d *db) commit(ctx context.Context, now time.Time, writes []write) error {
	if !d.inEpoch {
		writes = append([]write{{epochsPrefix + rand.Text(), &record{}}}, writes...)
	}
	// Numbers follow the head with no gap. A gap before an epoch would count as part of the epoch before it.
	seq := d.state.history.Head()
	for i, w := range writes {
		if w.record != nil && w.record.Role == nil {
			seq++
			w.record.Seq, w.record.At = seq, now
		}
		if err := d.store(ctx, w); err != nil {
			d.mu.Lock()
			defer d.mu.Unlock()
			for _, tried := range writes[:i+1] {
				d.stale[tried.key] = struct{}{}
			}
			return err
		}
		d.inEpoch = true
	}
	d.publish(d.state, writes)
	return nil
}

func (d *db) store(ctx context.Context, w write) error {
	if w.record == nil {
		return store.Delete(ctx, d.storage, w.key)
	}
	return store.Put(ctx, d.storage, w.key, w.record)
}

func (d *db) publish(s *state, writes []write) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range writes {
		s.apply(w)
	}
	d.state = s
}

// refresh reads what the state lacks: everything the first time, and then the stale keys. The caller must hold changing.
func (d *db) refresh(ctx context.Context) error {
	d.mu.Lock()
	stale := d.stale
	if d.state != nil && len(stale) == 0 {
		d.mu.Unlock()
		return nil
	}
	// A key that is invalidated from here on may be read too early, so it goes into a new set and is read again.
	d.stale = map[string]struct{}{}
	d.rereading = true
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.rereading = false
	}()

	s := d.state
	var keys []string
	var err error
	if s == nil {
		s = newState()
		keys, err = d.allKeys(ctx)
	} else {
		keys = slices.Collect(maps.Keys(stale))
	}
	var writes []write
	if err == nil {
		writes, err = d.read(ctx, keys)
	}
	if err != nil {
		for key := range stale {
			d.invalidate(key)
		}
		return err
	}
	d.publish(s, writes)
	return nil
}

func (d *db) allKeys(ctx context.Context) ([]string, error) {
	keys := []string{configKey}
	for _, prefix := range []string{epochsPrefix, poolsPrefix, tenantPrefix, KeysPrefix, PeersPrefix, rolesPrefix} {
		names, err := d.storage.List(ctx, prefix)
		if err != nil {
			return nil, fmt.Errorf("listing %s in storage: %w", prefix, err)
		}
		for _, name := range names {
			keys = append(keys, prefix+name)
		}
	}
	return keys, nil
}

// read returns the records in the order that they were written.
func (d *db) read(ctx context.Context, keys []string) ([]write, error) {
	records, err := store.GetAll[record](ctx, d.storage, "", keys)
	if err != nil {
		return nil, err
	}
	writes := make([]write, len(keys))
	for i, key := range keys {
		writes[i] = write{key, records[i]}
	}
	var absent record
	slices.SortFunc(writes, func(a, b write) int {
		return cmp.Compare(cmp.Or(a.record, &absent).Seq, cmp.Or(b.record, &absent).Seq)
	})
	return writes, nil
}

// same reports whether two values would be stored alike, so that writing one over the other would change nothing.
func same[T any](a, b *T) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
