package site

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASecretIsReadAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{"c2VjcmV0cw==", "c2VjcmV0cw", "\ufeffc2VjcmV0cw==\r\n", "\n c2Vj\tcmV0\r\ncw =\u00a0=\n\n"} {
		secret, err := ParseSecret(text)
		require.NoError(t, err)
		require.Equal(t, "secrets", string(secret))
	}
	for text, cause := range map[string]string{
		`"c2VjcmV0cw==";`: "between the quotes", "cw==cw==": "not base64", "\r\n\t\n": "is empty",
		strings.Repeat("A", 1368): "at most 1024",
	} {
		_, err := ParseSecret(text)
		require.ErrorContains(t, err, cause)
	}
}

func TestAWeakAlgorithmIsToldFromAnUnknownOne(t *testing.T) {
	algorithm, err := ParseAlgorithm("HMAC-SHA384.")
	require.NoError(t, err)
	require.Equal(t, Algorithm("hmac-sha384"), algorithm)
	for text, cause := range map[string]string{
		"HMAC-MD5.SIG-ALG.REG.INT.": "too weak", "hmac-sha1": "too weak", "hmac-sha224": "too weak", "gss-tsig": "not supported",
		"hmac-sha256-128": "not supported",
	} {
		_, err := ParseAlgorithm(text)
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, "hmac-sha256")
	}
}

func FuzzAnImportStaysTextInAKeyFileAndIsNeverRepeated(f *testing.F) {
	for _, seed := range []string{"DHCP_UPDATER", "host1-host2.", "c2VjcmV0cw==", `a"; };`, "\u212a", "a..b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const marker = "\x00hidden"
		_, nameErr := ParseKeyName(text + marker)
		_, secretErr := ParseSecret(text + marker)
		require.NotContains(t, nameErr.Error()+secretErr.Error(), "hidden")

		if name, err := ParseKeyName(text); err == nil {
			require.Regexp(t, `^[a-z0-9_+=/.-]{1,253}\.$`, name)
			require.Contains(t, strings.ToLower(text), strings.TrimSuffix(name, "."))
		}
		if text != "" && len(text) <= maxSecret {
			secret, err := ParseSecret(base64.StdEncoding.EncodeToString([]byte(text)))
			require.NoError(t, err)
			require.Equal(t, text, string(secret))
		}
	})
}
