package statefile

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func increment(n *int) error {
	*n++
	return nil
}

func TestUpdatesAtOnceLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "count.json")
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			_, err := Update(t.Context(), path, increment)
			assert.NoError(t, err)
		})
	}
	runs.Wait()
	count, err := Load[int](path)
	require.NoError(t, err)
	require.Equal(t, 8, count)
}

func TestAFileThatCannotBeReadIsLeftAsItIs(t *testing.T) {
	for text, want := range map[string]string{`{"format": 2, "state": []}`: "newer", `{"format": 1, "sta`: "damaged", "": "damaged"} {
		path := filepath.Join(t.TempDir(), "count.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Update(t.Context(), path, increment)
		require.ErrorContains(t, err, want)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, text, string(after))
	}
}
