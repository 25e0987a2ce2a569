package hostname

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseHost(f *testing.F) {
	for _, seed := range []string{
		"*.Apps.example.net.", "*", "*.", "*.*.net", "a*.net", "a.*.net", "*." + strings.Repeat("a.", 125) + "ab",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		host, err := ParseHost(text)
		if err != nil {
			return
		}
		require.Regexp(t, `^(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*$`, host.String())
		require.LessOrEqual(t, len(host.String()), maxName)
		require.Equal(t, strings.ToLower(strings.TrimSuffix(text, ".")), host.String())
	})
}
