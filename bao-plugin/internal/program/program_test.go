package program

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
)

func TestOnlyOtherBytesCountAsOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plugin")
	require.NoError(t, os.WriteFile(path, []byte("one"), 0o700))
	file, err := Open(path)
	require.NoError(t, err)
	for text, want := range map[string]api.FileState{"one": api.FileIntact, "two": api.FileOverwritten, "": api.FileMissing} {
		require.NoError(t, os.RemoveAll(path))
		if text != "" {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o700))
		}
		state, err := file.State()
		require.NoError(t, err)
		require.Equal(t, want, state)
	}
}
