package api

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const dnsClaims = `{"sub": "system:serviceaccount:edge:dns", "aud": ["openbao"]}`

func tokenWith(claims string) string {
	return "header." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".signature"
}

func TestEachKubernetesLoginReadsTheTokenAnew(t *testing.T) {
	token := secretFile(t, "one")
	l := newLoginTest(t, Config{Kubernetes: Kubernetes{Role: "dns", TokenFile: token.File}})
	l.read("", "login", "read")
	assert.Equal(t, credentials{Role: "dns", JWT: "one"}, l.lastLogin)

	rewrite(t, token, "two")
	l.read("", "read")
	l.valid["token1"] = false
	l.read("", "read", "login", "read")
	assert.Equal(t, credentials{Role: "dns", JWT: "two"}, l.lastLogin)
}

func TestARefusedKubernetesLoginNamesTheAccountAndNotItsToken(t *testing.T) {
	for token, want := range map[string]string{
		tokenWith(dnsClaims): `service account "dns" in namespace "edge", for audience "openbao": check that auth/kubernetes/role/dns`,
		"a-secret-id":        "holds no token of a service account",
	} {
		l := newLoginTest(t, Config{Kubernetes: Kubernetes{Role: "dns", TokenFile: secretFile(t, token).File}})
		l.failures["login"] = http.StatusForbidden
		_, err := Read[struct{}](t.Context(), l.client, "read", nil)
		require.Equal(t, CodeLoginRefused, CodeOf(err))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), token)
		l.read(CodeLoginRefused) // The pause holds for this login too.
	}
}

func FuzzServiceAccountOf(f *testing.F) {
	f.Add(dnsClaims)
	f.Add(`{"sub": "system:serviceaccount:a\nb", "aud": ["\u001b"]}`)
	f.Add(`{"sub": 1}`)
	f.Fuzz(func(t *testing.T, claims string) {
		description, ok := serviceAccountOf(tokenWith(claims))
		assert.Equal(t, ok, description != "")
		assert.False(t, strings.ContainsFunc(description, unicode.IsControl))
	})
}
