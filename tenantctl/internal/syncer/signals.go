package syncer

import (
	"context"
	"os"
	"sync/atomic"
)

// NoteSignals passes signals on until ctx ends, and sets a flag before each.
func NoteSignals(ctx context.Context, signals <-chan os.Signal, flag *atomic.Bool) <-chan os.Signal {
	passed := make(chan os.Signal, 1)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case signal := <-signals:
				flag.Store(true)
				select {
				case passed <- signal:
				default: // The one that is waiting starts the round.
				}
			}
		}
	}()
	return passed
}
