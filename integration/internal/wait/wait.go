// Package wait polls for a condition.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// patience is far beyond any healthy wait, so that a loaded machine fails nothing.
	patience = 90 * time.Second
	interval = 20 * time.Millisecond
)

// ErrHopeless ends a wait at once when a check's error wraps it.
var ErrHopeless = errors.New("cannot go on")

// For calls check until it returns nil. When it gives up, the error names what was awaited and the last failure.
func For(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if errors.Is(err, ErrHopeless) {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last: %w", what, ctx.Err(), err)
		case <-time.After(interval):
		}
	}
}
