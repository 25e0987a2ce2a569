package certificates

import "sync"

// locks is one mutex for each key that is in use. Its zero value is ready.
type locks[K comparable] struct {
	mu   sync.Mutex
	used map[K]*countedLock
}

type countedLock struct {
	sync.Mutex
	users int
}

func (l *locks[K]) lock(key K) (unlock func()) {
	l.mu.Lock()
	if l.used == nil {
		l.used = map[K]*countedLock{}
	}
	if l.used[key] == nil {
		l.used[key] = &countedLock{}
	}
	lock := l.used[key]
	lock.users++
	l.mu.Unlock()

	lock.Lock()
	return func() {
		lock.Unlock()
		l.mu.Lock()
		defer l.mu.Unlock()
		lock.users--
		if lock.users == 0 {
			delete(l.used, key)
		}
	}
}

// inUse reports whether anyone holds a key's lock, or waits for it.
func (l *locks[K]) inUse(key K) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.used[key] != nil
}
