package rfc2136

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	secret  = "//8vc2VjcmV0IG9mIGEgdGVzdA=="
	keyFile = "key \"tdemo.\" {\n\talgorithm hmac-sha256;\n\tsecret \"" + secret + "\";\n};\n"
)

var testKey = Key{Name: "tdemo.", Algorithm: "hmac-sha256", Secret: secret}

func TestAKeyReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{
		keyFile, keyFile + keyFile, strings.ReplaceAll(keyFile, "\n", "\r\n"),
		"Here is your key:\n\n" + keyFile + "\nRegards",
		"# key \"old\" {\n/* key x { */ KEY TDemo{ // note\nSecret “" + secret + "”;ALGORITHM \"HMAC-SHA256.\";}",
		strings.ReplaceAll(strings.Replace(keyFile, "IG9m", "IG\n9m", 1), " ", "\u00a0"),
	} {
		key, err := ParseKeyFile(text)
		require.NoError(t, err, text)
		assert.Equal(t, testKey, key)
	}
}

func TestABadKeyFileNamesTheCauseAndNotTheSecret(t *testing.T) {
	for text, cause := range map[string]string{
		secret:                   "no key found",
		keyFile[:len(keyFile)-5]: "cut short",
		strings.Replace(keyFile, "sha256", "md5", 1):               "hmac-md5 is not supported",
		strings.Replace(keyFile, "hmac-sha256", `"`+secret+`"`, 1): "algorithm is unknown",
		strings.Replace(keyFile, "algorithm hmac-sha256;", "", 1):  "no algorithm",
		strings.Replace(keyFile, "==", "=", 1):                     "not base64",
		strings.Replace(keyFile, "secret ", "secrte ", 1):          "unknown or repeated field",
		keyFile + strings.Replace(keyFile, "tdemo.", "tother.", 1): "more than one key",
	} {
		_, err := ParseKeyFile(text)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, strings.ToLower(err.Error()), strings.ToLower(secret[4:12]))
	}
	assert.NotContains(t, fmt.Sprintf("%v", Client{Key: testKey}), secret)
}

func FuzzAKeyThatIsReadCanSign(f *testing.F) {
	f.Add(keyFile)
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := ParseKeyFile(text); err == nil {
			assert.NoError(t, key.Check())
		}
	})
}
