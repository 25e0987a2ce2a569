package turns

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Locks is one reader/writer lock for each key, kept only while it is in use. Those who wait get it in order, or give up
// when their context ends. The zero Locks is ready.
type Locks[K comparable] struct {
	mu   sync.Mutex
	used map[K]*lock
}

// exclusive is the weight of a writer. A reader weighs 1.
const exclusive = math.MaxInt32

type lock struct {
	*semaphore.Weighted
	users int // Those who hold it or wait for it.
}

// Lock takes a key's lock exclusively.
func (l *Locks[K]) Lock(ctx context.Context, key K) (unlock func(), err error) {
	return l.acquire(ctx, key, exclusive)
}

// Share takes a key's lock along with other readers.
func (l *Locks[K]) Share(ctx context.Context, key K) (unlock func(), err error) {
	return l.acquire(ctx, key, 1)
}

// InUse reports whether anyone holds a key's lock, or waits for it.
func (l *Locks[K]) InUse(key K) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.used[key] != nil
}

func (l *Locks[K]) acquire(ctx context.Context, key K, weight int64) (func(), error) {
	own := l.join(key)
	if err := own.Acquire(ctx, weight); err != nil {
		l.leave(key)
		return nil, err
	}
	return func() {
		own.Release(weight)
		l.leave(key)
	}, nil
}

func (l *Locks[K]) join(key K) *lock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.used == nil {
		l.used = map[K]*lock{}
	}
	if l.used[key] == nil {
		l.used[key] = &lock{Weighted: semaphore.NewWeighted(exclusive)}
	}
	l.used[key].users++
	return l.used[key]
}

func (l *Locks[K]) leave(key K) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used[key].users--
	if l.used[key].users == 0 {
		delete(l.used, key)
	}
}
