package privatefile

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCreateNeverReplacesAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	require.NoError(t, Create(path, "first"))
	require.ErrorIs(t, Create(path, "second"), fs.ErrExist)
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "first", string(saved))
}
