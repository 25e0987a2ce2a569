package certstore

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyPausesInForceAreKept(t *testing.T) {
	s, _ := storeWith(t, fixture(t))
	ca := Authority{Kind: KindACME, Address: "https://ca.example.net/directory"}
	pauses := s.Pauses(ca)
	require.NoError(t, os.WriteFile(pauses.path, []byte("damaged"), 0o600))
	timeLeft := map[string]time.Duration{"ended": -time.Second, "current": time.Hour, "by a wrong clock": 2 * LongestPause}
	for subject, left := range timeLeft {
		require.NoError(t, pauses.Put(t.Context(), subject, Pause{Until: time.Now().Add(left)}))
	}
	s.DryRun = true
	require.NoError(t, s.Pauses(ca).Put(t.Context(), "of a dry run", Pause{Until: time.Now().Add(time.Hour)}))

	require.Len(t, pauses.read(), 1)
	_, found := s.Pauses(ca).Get("current")
	require.True(t, found)
}
