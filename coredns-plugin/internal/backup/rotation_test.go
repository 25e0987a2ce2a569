package backup

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARotationDeletesOnlyItsOwnOldestBackups(t *testing.T) {
	r := Rotation{Dir: t.TempDir(), Keep: 2}
	day := func(n int) time.Time { return time.Date(2030, 1, n, 3, 0, 0, 0, time.UTC) }
	for n := 5; n <= 8; n++ {
		require.NoError(t, Write(r.Path(day(n)), day(n), nil, nil))
	}
	require.NoError(t, Write(filepath.Join(r.Dir, "2030-01-01-0300"), day(1), nil, nil))
	others := []string{"2030-01-02T030000Z", ".2030-01-03T030000Z.partial-1", ".2030-01-08T025959Z.partial-2", ".mine.partial-3"}
	for _, name := range others {
		require.NoError(t, os.Mkdir(filepath.Join(r.Dir, name), 0o700))
	}

	deleted, err := r.Prune(day(8))
	require.NoError(t, err)
	require.Equal(t, []string{r.Path(day(5)), r.Path(day(6))}, deleted)
	left, err := filepath.Glob(filepath.Join(r.Dir, "*"))
	require.NoError(t, err)
	for i := range left {
		left[i] = filepath.Base(left[i])
	}
	require.Equal(t, []string{
		".2030-01-08T025959Z.partial-2", ".mine.partial-3", "2030-01-01-0300", "2030-01-02T030000Z",
		"2030-01-07T030000Z", "2030-01-08T030000Z",
	}, left)
}

func TestARotationKeepsTheLatestBackupAfterTheClockWasSetBack(t *testing.T) {
	r := Rotation{Dir: t.TempDir(), Keep: 1}
	right, wrong := time.Unix(1_900_000_000, 0), time.Unix(2_000_000_000, 0)
	require.NoError(t, Write(r.Path(wrong), wrong, nil, nil))
	require.NoError(t, Write(r.Path(right), right, nil, nil))
	deleted, err := r.Prune(right)
	require.NoError(t, err)
	require.Equal(t, []string{r.Path(wrong)}, deleted)
	require.DirExists(t, r.Path(right))
}
