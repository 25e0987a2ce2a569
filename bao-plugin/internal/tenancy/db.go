package tenancy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

// db is the records under Prefix, in storage and in memory. Everything in this package reads through view, and writes
// through commit.go.
//
// The locks are taken in the order that they are declared.
type db struct {
	storage  store.Storage
	now      func() time.Time
	reporter Reporter

	// A tenant's lock in sessions is shared by each Session, and held exclusively while the tenant or a role is changed.
	// So no certificate is signed for a tenant after its deletion has returned.
	sessions turns.Locks[string]
	// A tenant's lock in records is held from the checks of a change to its last write. This makes max_keys exact.
	records turns.Locks[string]
	// A claim in zones is held from finding that a zone is free to storing its owner.
	zones zoneClaims
	// layout is shared from the last check to the write of a change that may give a tenant a zone or a pool. A change to
	// the site holds it exclusively, since the two are checked against each other.
	layout sync.RWMutex
	// keyNames is to TSIG names what zones is to zones.
	keyNames turns.Locks[string]
	// outnumbering is held while headKey is written.
	outnumbering sync.Mutex
	// writing is shared by each commit. A change to the site, and the first commit of a run, hold it exclusively.
	writing sync.RWMutex
	inEpoch atomic.Bool // Whether this run has stored its epoch.
	// loading is held while storage is read into the state: at the start, and after a write has failed.
	loading sync.Mutex

	// mu is never held across a call to storage.
	mu    sync.RWMutex
	state *state              // Nil until loaded.
	stale map[string]struct{} // Keys whose stored record may differ from the state.
	// rereading is set while keys that were taken out of stale are read, so that readers wait for them.
	rereading bool
	// lastNumber is the last sequence number that was given out, and overlapped whether a lower one was being stored then.
	lastNumber uint64
	overlapped bool
	// latestCommit is closed when the commit that has lastNumber ends. It is nil from then on.
	latestCommit chan struct{}
}

func (d *db) invalidate(key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stale[key] = struct{}{}
}

// view calls read with a state that agrees with storage. It does not wait for a change that is under way.
func view[T any](ctx context.Context, d *db, read func(*state) (T, error)) (T, error) {
	d.mu.RLock()
	for d.state == nil || len(d.stale) > 0 || d.rereading {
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

// inspect is view for a reader that has only an error to return.
func (d *db) inspect(ctx context.Context, read func(*state) error) error {
	_, err := view(ctx, d, func(s *state) (struct{}, error) { return struct{}{}, read(s) })
	return err
}

func (d *db) publish(s *state, writes []write) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range writes {
		s.apply(w)
	}
	if d.state == nil {
		s.history.MarkLoaded()
	}
	d.state = s
}

// load reads what the state lacks: everything the first time, and then the stale keys.
func (d *db) load(ctx context.Context) error {
	d.loading.Lock()
	defer d.loading.Unlock()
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
	keys := []string{configKey, headKey}
	for _, prefix := range []string{epochsPrefix, PoolsPrefix, tenantPrefix, KeysPrefix, PeersPrefix, rolesPrefix} {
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
	absent := record{Seq: math.MaxUint64} // A key is erased after the tombstone that puts its deletion in the feed.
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
