package bytesize_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/bytesize"
)

func TestASizeHasAnOptionalUnit(t *testing.T) {
	sizes := map[string]int{"0": 0, "1000": 1000, "7B": 7, "500kB": 500_000, "64MiB": 64 << 20, "2 gib": 2 << 30, "1TiB": 1 << 40}
	for text, want := range sizes {
		size, err := bytesize.Parse(text)
		require.NoError(t, err, text)
		require.Equal(t, want, size, text)
	}
}

func TestWhatCouldBeMisreadIsRefused(t *testing.T) {
	for _, text := range []string{"", "-1", "010", "1,5GB", "1.5GB", "64M", "MiB", "2TiB", "9999999999999TiB", "true"} {
		_, err := bytesize.Parse(text)
		require.ErrorIs(t, err, bytesize.ErrNotASize, text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("64MiB")
	f.Fuzz(func(t *testing.T, text string) {
		size, err := bytesize.Parse(text)
		if err != nil {
			return
		}
		again, err := bytesize.Parse(strconv.Itoa(size))
		require.NoError(t, err)
		require.Equal(t, size, again)
	})
}
