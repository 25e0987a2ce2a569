package textfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachWayOfSavingGivesTheSameText(t *testing.T) {
	for _, saved := range []string{
		"é\nb\n", "é\r\nb\r\n", "é\rb\r", "\uFEFFé\r\nb\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\n\x00", "\xfe\xff\x00\xe9\x00\n\x00b\x00\n",
	} {
		assert.Equal(t, "é\nb\n", Decode([]byte(saved)), "%q", saved)
	}
}

func TestAFilePastItsLimitIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte("12345"), 0o600))
	_, err := Read(path, 5)
	require.NoError(t, err)
	_, err = Read(path, 4)
	assert.ErrorContains(t, err, "is over 4 bytes")
	assert.ErrorAs(t, err, new(ReadError))
}

func FuzzDecodedTextHasNoCarriageReturn(f *testing.F) {
	f.Add([]byte("\xff\xfe\r\x00\x00"))
	f.Fuzz(func(t *testing.T, raw []byte) { require.NotContains(t, Decode(raw), "\r") })
}
