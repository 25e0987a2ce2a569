package site

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLeasesAreHeldForAsLongAsTheyCouldNotBeRenewed(t *testing.T) {
	var s Suspension
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	holdAfter := func(lasting time.Duration) time.Duration {
		s.Suspended = true
		s.DateSuspension(now)
		now = now.Add(lasting)
		s.DateSuspension(now) // Another write to the tenant does not move the start.
		s.Suspended = false
		s.DateSuspension(now)
		require.Zero(t, s.SuspendedAt)
		return s.LeasesHeldUntil.Sub(now)
	}
	require.Equal(t, time.Hour, holdAfter(time.Hour))
	require.Equal(t, time.Hour, holdAfter(time.Minute), "a second suspension does not cut the first one's time short")
	require.Equal(t, longestLeaseHold, holdAfter(1000*time.Hour))
}
