package feed

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSizesAreCutToWhatFitsAPoll(t *testing.T) {
	sizes := slices.Repeat([]Size{{"tenant-1", 10_000, 1 << 20}}, 1000)
	text, count := FormatSizes(sizes)
	require.LessOrEqual(t, len(text), maxSizesText)
	require.Greater(t, count, 50)
	require.Equal(t, sizes[:count], ParseSizes(text))
	require.Equal(t, []Size{{"d", 1, 2}}, ParseSizes("a.1~b.-1.2~c.x.2~.1.2~~d.1.2"))
}

func FuzzParseSizes(f *testing.F) {
	f.Add("tdemo.3.120~other.0.0")
	f.Add("a.+1.007~..")
	f.Fuzz(func(t *testing.T, text string) {
		sizes := ParseSizes(text)
		again, count := FormatSizes(sizes)
		require.True(t, slices.Equal(sizes[:count], ParseSizes(again)))
	})
}
