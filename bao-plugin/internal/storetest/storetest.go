// Package storetest is a storage in memory that counts its calls and fails on request.
package storetest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
)

// ErrInjected is the error of a write that was made to fail.
var ErrInjected = errors.New("injected fault")

// Calls counts the calls to a storage.
type Calls struct{ Reads, Writes, Lists int }

// Storage is a store.Storage. The zero Storage is empty.
type Storage struct {
	mu      sync.Mutex
	values  map[string][]byte
	calls   Calls
	failIn  int // Which of the coming writes fails; 0 for none.
	applied bool
}

// From returns a storage that holds a copy of values.
func From(values map[string][]byte) *Storage { return &Storage{values: maps.Clone(values)} }

// Snapshot returns a copy of what is stored.
func (s *Storage) Snapshot() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.values)
}

// FailWrite makes the nth write from now fail, either lost or applied all the same. 0 makes none fail.
func (s *Storage) FailWrite(n int, applied bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failIn, s.applied = n, applied
}

// TakeCalls returns the calls since it was last called.
func (s *Storage) TakeCalls() Calls {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := s.calls
	s.calls = Calls{}
	return calls
}

// Get returns a value, or nil.
func (s *Storage) Get(_ context.Context, key string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls.Reads++
	return s.values[key], nil
}

// Put stores a value.
func (s *Storage) Put(_ context.Context, key string, value []byte) error {
	return s.write(func() { s.values[key] = value })
}

// Delete removes a value.
func (s *Storage) Delete(_ context.Context, key string) error {
	return s.write(func() { delete(s.values, key) })
}

func (s *Storage) write(apply func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string][]byte{}
	}
	s.calls.Writes++
	fails := s.failIn == 1
	s.failIn = max(s.failIn-1, 0)
	if !fails || s.applied {
		apply()
	}
	if fails {
		return ErrInjected
	}
	return nil
}

// List returns the names directly under a prefix.
func (s *Storage) List(_ context.Context, prefix string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls.Lists++
	var names []string
	for key := range s.values {
		if rest, under := strings.CutPrefix(key, prefix); under {
			names = append(names, strings.SplitAfter(rest, "/")[0])
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
