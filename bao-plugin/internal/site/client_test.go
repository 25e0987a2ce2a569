package site

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAClientIDHasOneSpellingAndOneName(f *testing.F) {
	for _, seed := range []string{
		"spiffe://example.net/tdemo/worker", "SPIFFE://Example.NET./TDemo/Worker", "spiffe://example.net/tdemo/a.b",
		"spiffe://example.net/../worker", "spiffe://example.net:1/a/b", "spiffe://u@example.net/a/b?c", "spiffe:////", "https://a/b/c",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := ParseClientID(text)
		if err != nil {
			return
		}
		require.Regexp(t, `^spiffe://[a-z0-9.-]+/[a-z0-9-]+/[a-z0-9-]+$`, id.String())
		require.Equal(t, strings.Replace(strings.ToLower(text), "./", "/", 1), id.String())
		parts := strings.Split(id.String(), "/")
		require.Equal(t, parts[4]+"."+parts[3]+"."+parts[2], id.Host().String())
	})
}
