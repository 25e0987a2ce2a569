package reconcile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// flaky cannot listen at first, and then passes its events on.
type flaky struct {
	Source
	failures int
	events   chan struct{}
}

func (f *flaky) Watch(ctx context.Context, wake func()) error {
	if f.failures--; f.failures >= 0 {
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
		go Loop{
			Source: source, Interval: time.Hour, Lost: func(err error) { losses <- err },
			Round: func(context.Context) time.Duration { rounds <- struct{}{}; return 0 },
		}.Run(t.Context())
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

func TestAFileThatIsBeingWrittenIsReadWhenItIsWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(path, []byte("a\n"), 0o600))
	synctest.Test(t, func(t *testing.T) {
		time.AfterFunc(time.Millisecond, func() { assert.NoError(t, os.WriteFile(path, []byte("a\nb\n"), 0o600)) })
		text, err := ReadFile(t.Context(), path, 100)
		require.NoError(t, err)
		require.Equal(t, "a\nb\n", text)
	})
}
