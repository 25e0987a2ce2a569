package fault

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

func TestRetryGoesOnOnlyWhileTheServerIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outcomes := []error{Unavailable("a"), fmt.Errorf("wrapped: %w", Unavailable("b")), Refused("no"), nil}
		var notices []error
		err := Retry(t.Context(), time.Minute, func(err error) { notices = append(notices, err) }, func() (err error) {
			err, outcomes = outcomes[0], outcomes[1:]
			return err
		})
		assert.Equal(t, KindRefused, KindOf(err))
		assert.Len(t, notices, 1)
	})
}

func TestRetryEndsWithItsPatienceOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		away := func() error { return Unavailable("away") }
		start := time.Now()
		assert.Equal(t, KindUnavailable, KindOf(Retry(t.Context(), time.Minute, nil, away)))
		assert.Equal(t, time.Minute, time.Since(start))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.Error(t, Retry(ctx, time.Hour, nil, away))
		assert.Equal(t, time.Minute+time.Second, time.Since(start))
	})
}

func TestAFileThatCannotBeReadIsAUsageError(t *testing.T) {
	_, err := textfile.Read(t.TempDir(), 1)
	assert.Equal(t, KindUsage, KindOf(err))
}
