package publicca_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// likeDogtag refuses keys as the source of FreeIPA's CA does: a certificate's with an error page, and, if the version is
// too old for ES256, an account's with a problem document.
func likeDogtag(takesES256 bool) quirk {
	return func(response http.ResponseWriter, request *http.Request, pebble http.Handler) {
		message := peek(request)
		var finalize struct{ CSR string }
		_ = json.Unmarshal(message.payload, &finalize)
		der, _ := base64.RawURLEncoding.DecodeString(finalize.CSR)
		csr, err := x509.ParseCertificateRequest(der)
		switch {
		case message.Algorithm == "ES256" && !takesES256:
			writeProblem(response, http.StatusBadRequest, "badSignatureAlgorithm", "Signature of type ES256 not supported")
		case err == nil && csr.PublicKeyAlgorithm != x509.RSA:
			http.Error(response, "Unable to generate certificate: Key Type RSA Not Matched", http.StatusInternalServerError)
		default:
			pebble.ServeHTTP(retryAfter{response, ""}, request)
		}
	}
}

func TestACAThatTakesOnlyRSAGetsItWithNoFlag(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	ca.behave(likeDogtag(false))
	request := "cert request api --install tls --agree-tos" + ca.flags()
	w.ctl(0, request)
	first := w.installed("tls", ca.root, "api")
	require.Equal(t, x509.RSA, first.PublicKeyAlgorithm)
	require.False(t, w.ctl(0, request).Changed)

	ca.suggest(first, time.Now().Add(-2*time.Hour))
	require.Equal(t, []string{"renewed"}, w.renewed(""))
	require.Len(t, w.ctl(0, "cert revoke ./tls").Revoked, 2)
	require.Equal(t, 1, ca.logged("accounts in memory"))
}

func TestAKeyThatWasChosenIsNotReplacedForACA(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	ca.behave(likeDogtag(true))
	request := "cert request api --install tls --agree-tos" + ca.flags()
	w.fails(3, request+"--key-type ec", "give --key-type rsa")

	w.ctl(0, "cert request api --install tls")
	key := w.read("tls/key.pem")
	w.fails(3, request, "give --key-type rsa")
	require.Equal(t, key, w.read("tls/key.pem"))

	w.ctl(0, request+"--key-type rsa")
	w.installed("tls", ca.root, "api")
}
