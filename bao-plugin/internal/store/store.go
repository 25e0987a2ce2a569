// Package store keeps records in the host's storage, each with a format version.
package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// format is the version of the records that this release writes. Raise it when an older release would do harm by
// reading a record without understanding all of it.
const format = 1

// maxRecord keeps a record well inside one Raft entry.
const maxRecord = 768 << 10

// Storage is the host's storage. All methods may run at once. There are no transactions.
type Storage interface {
	// Get returns nil for a key that is not there.
	Get(ctx context.Context, key string) ([]byte, error)
	// Put is atomic, and durable when it returns nil. After an error the value may or may not have been written.
	Put(ctx context.Context, key string, value []byte) error
	// Delete is like Put. Deleting a key that is not there succeeds.
	Delete(ctx context.Context, key string) error
	// List returns the names directly under a prefix that ends in a slash.
	List(ctx context.Context, prefix string) ([]string, error)
}

type envelope[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// Get reads a record. It returns nil if there is none, and an error for one from a newer release.
func Get[T any](ctx context.Context, storage Storage, key string) (*T, error) {
	value, err := storage.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("reading %s from storage: %w", key, err)
	}
	if value == nil {
		return nil, nil
	}
	var stored envelope[json.RawMessage]
	if err := json.Unmarshal(value, &stored); err != nil || stored.Format < 1 {
		return nil, damaged(key)
	}
	if stored.Format > format {
		return nil, fmt.Errorf("%s is stored in format %d, and this release reads up to %d: "+
			"run the newer plugin that wrote it", key, stored.Format, format)
	}
	record := new(T)
	if err := json.Unmarshal(stored.Data, record); err != nil {
		return nil, damaged(key)
	}
	return record, nil
}

// damaged leaves out the decoder's message, which could quote a secret.
func damaged(key string) error {
	return fmt.Errorf("%s in storage is damaged: restore the mount from a snapshot", key)
}

// Put writes a record. A caller that hangs up does not cancel the write, which could otherwise land after a later one.
func Put[T any](ctx context.Context, storage Storage, key string, record *T) error {
	value, err := json.Marshal(envelope[*T]{format, record})
	if err != nil {
		return fmt.Errorf("encoding %s: %w", key, err)
	}
	if len(value) > maxRecord {
		return refusal.Invalid("this would take %d bytes in storage, and one record holds %d: use shorter lists", len(value), maxRecord)
	}
	if err := storage.Put(context.WithoutCancel(ctx), key, value); err != nil {
		return fmt.Errorf("writing %s to storage failed, and the request can be sent again: %w", key, err)
	}
	return nil
}

// Delete removes a record. Like Put, it is not cancelled.
func Delete(ctx context.Context, storage Storage, key string) error {
	if err := storage.Delete(context.WithoutCancel(ctx), key); err != nil {
		return fmt.Errorf("deleting %s from storage failed, and the request can be sent again: %w", key, err)
	}
	return nil
}
