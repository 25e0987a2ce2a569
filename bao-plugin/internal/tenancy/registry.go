// Package tenancy keeps the settings, pools, tenants, roles, keys and peers: in storage, and in memory with the indexes
// that make onboarding, signing and polling cost the same at any number of tenants. It enforces the rules that span them.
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

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// parallelReads hides the round trip to the host while loading.
const parallelReads = 16

// Registry is safe for concurrent use. Only one Registry may write to a storage at a time, which the host ensures by
// sending writes to the active node.
//
// The locks are taken in the order that they are declared.
type Registry struct {
	storage store.Storage
	now     func() time.Time
	revoker Revoker // Nil revokes nothing.

	// A tenant's gate is held shared while something is done in its name, and exclusively while it is changed. So no
	// certificate is signed for a tenant after its deletion has returned. Tenants share gates by hash.
	gates    [256]sync.RWMutex
	gateSeed maphash.Seed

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

// New returns a registry that loads itself on first use.
func New(storage store.Storage, now func() time.Time) *Registry {
	return &Registry{storage: storage, now: now, gateSeed: maphash.MakeSeed(), stale: map[string]struct{}{}}
}

// Load reads the storage now, so that the first request need not.
func (r *Registry) Load(ctx context.Context) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	return r.settle(ctx)
}

// Invalidate notes that a key under Prefix has changed in storage.
func (r *Registry) Invalidate(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale[key] = struct{}{}
}

func (r *Registry) gate(tenant string) *sync.RWMutex {
	return &r.gates[maphash.String(r.gateSeed, tenant)%uint64(len(r.gates))]
}

// view calls read with a state that agrees with storage. It does not wait for a change that is under way.
func view[T any](ctx context.Context, r *Registry, read func(*state) (T, error)) (T, error) {
	r.mu.RLock()
	if r.state == nil || len(r.stale) > 0 || r.rereading {
		r.mu.RUnlock()
		// Loading outlasts an impatient caller, or a large site might never finish it.
		if err := r.Load(context.WithoutCancel(ctx)); err != nil {
			var none T
			return none, err
		}
		r.mu.RLock()
	}
	defer r.mu.RUnlock()
	return read(r.state)
}

// change calls plan with a state that nothing else can change, and with the time of the change. It stores the writes
// in order, and plan must order them so that it is safe to stop after any.
func (r *Registry) change(ctx context.Context, plan func(s *state, now time.Time) ([]write, error)) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	if err := r.settle(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	now := r.state.history.After(r.now())
	writes, err := plan(r.state, now)
	if err != nil || len(writes) == 0 {
		return err
	}
	return r.commit(ctx, now, writes)
}

// commit needs changing. Readers see all of the writes or none. After a failure, what reached storage is read back
// before anything else is read or changed, so the feed never gets ahead of a record.
func (r *Registry) commit(ctx context.Context, now time.Time, writes []write) error {
	if !r.inEpoch {
		writes = append([]write{{epochsPrefix + rand.Text(), &record{}}}, writes...)
	}
	// Numbers follow the head with no gap. A gap before an epoch would count as part of the epoch before it.
	seq := r.state.history.Head()
	for i, w := range writes {
		if w.record != nil && w.record.Role == nil {
			seq++
			w.record.Seq, w.record.At = seq, now
		}
		if err := r.store(ctx, w); err != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			for _, tried := range writes[:i+1] {
				r.stale[tried.key] = struct{}{}
			}
			return err
		}
		r.inEpoch = true
	}
	r.publish(r.state, writes)
	return nil
}

func (r *Registry) store(ctx context.Context, w write) error {
	if w.record == nil {
		return store.Delete(ctx, r.storage, w.key)
	}
	return store.Put(ctx, r.storage, w.key, w.record)
}

func (r *Registry) publish(s *state, writes []write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range writes {
		s.apply(w)
	}
	r.state = s
}

// settle needs changing. It reads what the state lacks: everything the first time, and then the stale keys.
func (r *Registry) settle(ctx context.Context) error {
	r.mu.Lock()
	stale := r.stale
	if r.state != nil && len(stale) == 0 {
		r.mu.Unlock()
		return nil
	}
	// A key that is invalidated from here on may be read too early, so it goes into a new set and is read again.
	r.stale = map[string]struct{}{}
	r.rereading = true
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.rereading = false
	}()

	s := r.state
	var keys []string
	var err error
	if s == nil {
		s = newState()
		keys, err = r.allKeys(ctx)
	} else {
		keys = slices.Collect(maps.Keys(stale))
	}
	var writes []write
	if err == nil {
		writes, err = r.read(ctx, keys)
	}
	if err != nil {
		for key := range stale {
			r.Invalidate(key)
		}
		return err
	}
	r.publish(s, writes)
	return nil
}

func (r *Registry) allKeys(ctx context.Context) ([]string, error) {
	keys := []string{configKey}
	for _, prefix := range []string{epochsPrefix, poolsPrefix, tenantPrefix, KeysPrefix, PeersPrefix, rolesPrefix} {
		names, err := r.storage.List(ctx, prefix)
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
func (r *Registry) read(ctx context.Context, keys []string) ([]write, error) {
	writes := make([]write, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, key := range keys {
		group.Go(func() (err error) {
			writes[i].key = key
			writes[i].record, err = store.Get[record](ctx, r.storage, key)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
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
