package credential

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestACredentialReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, content := range []string{
		"s.Ab", "s.Ab\n", "\ufeffs.Ab\r\n", "\r\n  s.Ab\t\n\n", "# the token\rs.Ab", "\xff\xfes\x00.\x00A\x00b\x00",
	} {
		value, err := Token(file(t, content))
		require.NoError(t, err, "%q", content)
		assert.Equal(t, "s.Ab", value)
	}
	for content, cause := range map[string]string{
		"\n": "is empty", "s.Ab\ns.Cd": "more than one line", "token s.Ab": "spaces", `"s.Ab"`: "quotes",
		"s\x00.\x00": "is binary", strings.Repeat("s.Ab", 20000): "is over 65536 bytes",
	} {
		_, err := Token(file(t, content))
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "s.Ab")
	}
}

func TestAPasswordMayHoldAnyCharacter(t *testing.T) {
	for content, want := range map[string]string{"\ufeffa \"b\" é\r\n": `a "b" é`, "# for etcd\npw\n": "pw", "#pw\n": "#pw"} {
		got, err := Password(file(t, content))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func FuzzATokenIsFitForAHeader(f *testing.F) {
	f.Add("\ufeff# note\r\ns.Ab\r\n")
	f.Fuzz(func(t *testing.T, content string) {
		if value, err := Token(file(t, content)); err == nil {
			require.Regexp(t, `^\P{Cc}+$`, value)
		}
	})
}
