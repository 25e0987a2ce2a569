package syncer

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/sethvargo/go-retry"
)

const (
	// debounce lets one round answer a burst of events.
	debounce   = 50 * time.Millisecond
	firstRetry = time.Second
)

// loop decides when rounds run.
type loop struct {
	source   Source
	interval time.Duration
	signals  <-chan os.Signal
	// onSignal, if set, is called before the round that a signal starts.
	onSignal func()
	// round returns how soon it wants to run again, or 0 to leave that to interval.
	round func(context.Context) time.Duration
	// lost gets the reason why events have stopped, if the reason is new.
	lost func(error)
}

// run starts with a round, and goes on until ctx ends. An event during a round causes one more.
func (l loop) run(ctx context.Context) {
	woken := make(chan struct{}, 1)
	wake := func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
	var listening sync.WaitGroup
	defer listening.Wait()
	if watcher, ok := l.source.(Watcher); ok {
		listening.Go(func() { l.listen(ctx, watcher, wake) })
	}
	for ctx.Err() == nil {
		next := l.interval
		if sooner := l.round(ctx); sooner > 0 {
			next = min(next, sooner)
		}
		select {
		case <-ctx.Done():
		case <-time.After(next):
		case <-l.signals:
			if l.onSignal != nil {
				l.onSignal()
			}
		case <-woken:
			time.Sleep(debounce)
		}
		// The coming round also answers the events that have come meanwhile.
		select {
		case <-woken:
		default:
		}
	}
}

// listen follows the source's events until ctx ends, and connects again whenever they stop.
func (l loop) listen(ctx context.Context, watcher Watcher, wake func()) {
	var backoff retry.Backoff
	var reported string
	next := retry.BackoffFunc(func() (time.Duration, bool) { return backoff.Next() })
	_ = retry.Do(ctx, next, func(ctx context.Context) error { // Only the end of ctx ends it.
		began := time.Now()
		err := watcher.Watch(ctx, wake)
		// After a connection that lasted, a failure is a new one.
		if backoff == nil || time.Since(began) > l.interval {
			backoff = retry.WithCappedDuration(l.interval, retry.NewExponential(firstRetry))
			reported = ""
		}
		if ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			l.lost(err)
		}
		return retry.RetryableError(err)
	})
}
