package reconcile

import (
	"context"
	"os"
	"sync"
	"time"
)

const (
	// Events come in bursts, which one round can answer.
	gather     = 50 * time.Millisecond
	firstRetry = time.Second
)

// Loop runs rounds until its context ends.
type Loop struct {
	Source   Source
	Interval time.Duration
	// Signals start a round, as the source's events do.
	Signals <-chan os.Signal
	// Round returns how soon it wants to run again, or 0 to leave that to Interval.
	Round func(context.Context) time.Duration
	// Lost is told why events have stopped, when the reason is new.
	Lost func(error)
}

// Run starts with a round. A wake-up during a round causes one more.
func (l Loop) Run(ctx context.Context) {
	woken := make(chan struct{}, 1)
	var listening sync.WaitGroup
	defer listening.Wait()
	if watcher, ok := l.Source.(Watcher); ok {
		listening.Go(func() { l.listen(ctx, watcher, woken) })
	}
	for ctx.Err() == nil {
		next := l.Interval
		if sooner := l.Round(ctx); sooner > 0 {
			next = min(next, sooner)
		}
		select {
		case <-ctx.Done():
		case <-time.After(next):
		case <-l.Signals:
		case <-woken:
			pause(ctx, gather)
		}
		select {
		case <-woken:
		default:
		}
	}
}

func (l Loop) listen(ctx context.Context, watcher Watcher, woken chan<- struct{}) {
	said := ""
	for retry := firstRetry; ; retry *= 2 {
		began := time.Now()
		err := watcher.Watch(ctx, func() {
			select {
			case woken <- struct{}{}:
			default:
			}
		})
		if time.Since(began) > l.Interval {
			retry, said = firstRetry, ""
		}
		if err != nil && ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			l.Lost(err)
		}
		if retry = min(retry, l.Interval); !pause(ctx, retry) {
			return
		}
	}
}

// pause reports whether ctx has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
