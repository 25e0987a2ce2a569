package tenantbench

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

func TestAStepThatFailsOrHangsDoesNotStopTheNext(t *testing.T) {
	ran := false
	err := runSteps(t.Context(), report.New(io.Discard), []step{
		{"A backup", func(context.Context, string) error { return errors.New("no room") }},
		{"A restore", func(ctx context.Context, _ string) error {
			<-ctx.Done()
			return ctx.Err()
		}},
		{"A start", func(context.Context, string) error {
			ran = true
			return nil
		}},
	}, time.Millisecond)
	require.True(t, ran)
	require.EqualError(t, err, "tenants: A backup: no room\ntenants: A restore: context deadline exceeded")
}
