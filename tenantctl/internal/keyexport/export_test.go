package keyexport

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/session/sessiontest"
)

func TestAFileIsWrittenOnlyWhenItsTextOrItsModeIsWrong(t *testing.T) {
	s, _ := sessiontest.New(t)
	printed, err := Export(t.Context(), s, Options{Tool: "nsupdate"})
	require.NoError(t, err)
	require.Contains(t, printed.Config, sessiontest.Secret)

	path := filepath.Join(t.TempDir(), "key")
	written := func() bool {
		result, err := Export(t.Context(), s, Options{Tool: "nsupdate", File: path})
		require.NoError(t, err)
		require.Empty(t, result.Config)
		return result.Written
	}
	s.DryRun = true
	require.True(t, written())
	require.NoFileExists(t, path)

	s.DryRun = false
	require.True(t, written())
	require.False(t, written())
	require.NoError(t, os.Chmod(path, 0o644))
	require.True(t, written())
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, printed.Config, string(saved))
}
