package syncer

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// flaky cannot listen at first, and then passes its events on.
type flaky struct {
	Source
	failures int
	events   chan struct{}
}

func (f *flaky) Watch(ctx context.Context, wake func()) error {
	f.failures--
	if f.failures >= 0 {
		return errors.New("away")
	}
	for {
		select {
		case <-f.events:
			wake()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestALoopListensAgainAndAnswersABurstWithOneRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, rounds, losses := &flaky{failures: 3, events: make(chan struct{})}, make(chan struct{}, 9), make(chan error, 9)
		go loop{
			source: source, interval: time.Hour, lost: func(err error) { losses <- err },
			round: func(context.Context) time.Duration { rounds <- struct{}{}; return 0 },
		}.run(t.Context())
		for range 5 {
			source.events <- struct{}{}
		}
		time.Sleep(time.Minute)
		require.Len(t, rounds, 2)
		require.Len(t, losses, 1)
		time.Sleep(time.Hour)
		require.Len(t, rounds, 3)
	})
}
