package servers

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
)

func FuzzParseTags(f *testing.F) {
	for _, seed := range []string{"", "0,65535", "65536,-1,x,,7", strings.Repeat("1,", 100)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		tags := parseTags(list)
		require.LessOrEqual(t, len(tags), maxTags)
		require.Equal(t, slices.Compact(slices.Sorted(slices.Values(tags))), parseTags(string(feed.NewKeyTags(tags))))
	})
}
