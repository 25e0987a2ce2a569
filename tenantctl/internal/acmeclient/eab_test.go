package acmeclient

import (
	"encoding/base64"
	"testing"

	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"
)

var eabFiles = []string{
	"id=k-1\nkey=-_-_c2VjcmV0IQ\n",
	"# from the CA\n\nexport EAB_KID='k-1'\nexport EAB_HMAC_KEY=\"+/+/c2VjcmV0IQ==\" # padded",
	"keyId: k-1\nb64MacKey: -_-_c2VjcmV0IQ",
	"eab-kid = k-1\neab-hmac-key = -_-_c2VjcmV0IQ",
	"Key    Value\n---    -----\nid     k-1\nkey    -_-_c2VjcmV0IQ\nkey_type    hs\n",
	`{"success": true, "eab_kid": "k-1", "eab_hmac_key": "-_-_c2VjcmV0IQ"}`,
	`{"request_id": "r", "data": {"id": "k-1", "key": "-_-_c2VjcmV0IQ"}}`,
}

func TestEABIsReadAsCAsHandItOut(t *testing.T) {
	for _, text := range eabFiles {
		eab, err := ParseEAB(text)
		require.NoError(t, err, text)
		require.Equal(t, &acme.EAB{KeyID: "k-1", MACKey: "-_-_c2VjcmV0IQ"}, eab, text)
	}
}

func TestBadEABSaysWhyAndKeepsItsSecret(t *testing.T) {
	for text, cause := range map[string]string{
		"":                         "one id and one key",
		"key=c2VjcmV0":             "one id and one key",
		"id=a\nid=b\nkey=c2VjcmV0": "one id and one key",
		"id=a\nkey=c2VjcmV0!":      "not in base64",
		`{"key": "c2VjcmV0`:        "not valid JSON",
	} {
		_, err := ParseEAB(text)
		require.ErrorContains(t, err, cause, text)
		require.NotContains(t, err.Error(), "c2VjcmV0")
	}
}

func FuzzParseEAB(f *testing.F) {
	for _, text := range eabFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if eab, err := ParseEAB(text); err == nil {
			key, err := base64.RawURLEncoding.DecodeString(eab.MACKey)
			require.NoError(t, err)
			require.NotEmpty(t, key)
			require.NotEmpty(t, eab.KeyID)
		}
	})
}
