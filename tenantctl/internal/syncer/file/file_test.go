package file

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFileThatIsBeingWrittenIsReadWhenItIsWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(path, []byte("a\n"), 0o600))
	synctest.Test(t, func(t *testing.T) {
		time.AfterFunc(time.Millisecond, func() { assert.NoError(t, os.WriteFile(path, []byte("a\nb\n"), 0o600)) })
		text, err := Read(t.Context(), path, 100)
		require.NoError(t, err)
		require.Equal(t, "a\nb\n", text)
	})
}
