// Package statefile keeps a value between runs, in a JSON file that is
// replaced whole.
package statefile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
)

const format = 1

type envelope[T any] struct {
	Format int `json:"format"`
	State  T   `json:"state"`
}

// Lock waits until no other run has the file, or until ctx ends.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("%w: give a state directory that this user may write", err)
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		if ctx.Err() != nil {
			return nil, fault.Unavailable("another run still holds %s: try again when it is done", lock.Path())
		}
		return nil, fmt.Errorf("%w: give a state directory that this user may write", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// TryLock is Lock without the wait. unlock is nil if another run has the file. The file's directory must exist.
func TryLock(path string) (unlock func(), err error) {
	lock := flock.New(path + ".lock")
	locked, err := lock.TryLock()
	if !locked {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// Load returns the zero value if there is no file.
func Load[T any](path string) (state T, err error) {
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	if err != nil {
		return state, err
	}
	var stored envelope[T]
	err = json.Unmarshal(raw, &stored)
	if stored.Format > format {
		return state, fmt.Errorf("a newer tenantctl wrote %s: use that one", path)
	}
	if err != nil || stored.Format != format {
		return state, fmt.Errorf("%s is damaged: restore it, or remove it to start afresh", path)
	}
	return stored.State, nil
}

// Save is durable when it returns, and writes nothing if the file is as it should be.
func Save[T any](path string, state T) error {
	raw, err := json.Marshal(envelope[T]{format, state})
	if err != nil {
		return err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, raw) {
		return nil
	}
	return Replace(path, raw)
}

// Replace writes any file of the state directory whole, and durably. A new one is for its owner alone.
func Replace(path string, raw []byte) error {
	if err := platform.Replace(path, raw, platform.PrivateMode); err != nil {
		return err
	}
	return platform.SyncDir(filepath.Dir(path))
}

// Update changes the value under the file's lock, and returns the new one.
func Update[T any](ctx context.Context, path string, change func(*T) error) (state T, err error) {
	unlock, err := Lock(ctx, path)
	if err != nil {
		return state, err
	}
	defer unlock()
	state, err = Load[T](path)
	if err != nil {
		return state, err
	}
	if err := change(&state); err != nil {
		return state, err
	}
	return state, Save(path, state)
}
