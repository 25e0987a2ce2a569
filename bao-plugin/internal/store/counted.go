package store

import (
	"context"
	"sync/atomic"
)

// Counted is a Storage that counts the writes made through it.
type Counted struct {
	Storage
	writes atomic.Uint64
}

// Writes returns how many writes have ended. One that failed counts, because it may have happened.
func (c *Counted) Writes() uint64 { return c.writes.Load() }

// Put stores a value, and counts that.
func (c *Counted) Put(ctx context.Context, key string, value []byte) error {
	defer c.writes.Add(1)
	return c.Storage.Put(ctx, key, value)
}

// Delete removes a value, and counts that.
func (c *Counted) Delete(ctx context.Context, key string) error {
	defer c.writes.Add(1)
	return c.Storage.Delete(ctx, key)
}
