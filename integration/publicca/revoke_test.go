package publicca_test

import (
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// countRevocationsByKey counts the revocations that a certificate's key signs, which Let's Encrypt takes for compromises.
func (p *pebble) countRevocationsByKey() *atomic.Int64 {
	count := new(atomic.Int64)
	p.behave(func(response http.ResponseWriter, request *http.Request, pebble http.Handler) {
		if request.URL.Path == "/revoke-cert" && peek(request).KeyID == "" {
			count.Add(1)
		}
		pebble.ServeHTTP(retryAfter{response, ""}, request)
	})
	return count
}

func TestOnlyACompromiseIsSignedWithTheCertificatesKey(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	byKey := ca.countRevocationsByKey()
	first := w.ctl(0, "cert request api --install tls --agree-tos"+ca.flags())
	renew := func() string {
		ca.suggest(w.installed("tls", ca.root, "api"), time.Now().Add(-2*time.Hour))
		return w.ctl(0, "cert renew").Certificates[0].Serial
	}
	second, third := renew(), renew()

	require.Equal(t, []string{first.Serial}, w.ctl(0, "cert revoke "+first.Serial+" --reason superseded").Revoked)
	require.Zero(t, byKey.Load())
	require.Equal(t, []string{"unchanged"}, w.renewed(""))

	done := w.ctl(0, "cert revoke "+second+" --reason key_compromise")
	require.Subset(t, done.Revoked, []string{second, third}, "they share the key")
	require.Len(t, done.Retired, 1)
	require.Positive(t, byKey.Load())
}

func TestWithoutItsAccountACertificateIsRevokedOnlyAsCompromised(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	byKey := ca.countRevocationsByKey()
	w.ctl(0, "cert request api --install tls --agree-tos"+ca.flags())
	leaf := w.installed("tls", ca.root, "api")
	keys, err := filepath.Glob(w.path("state/certs/*.account.key"))
	require.NoError(t, err)

	require.NoError(t, os.Remove(keys[0]))
	w.fails(5, "cert revoke ./tls", "restore the key of the account")
	w.ctl(0, "cert request www --install other --agree-tos"+ca.flags()) // This makes another account.
	w.fails(3, "cert revoke ./tls", "restore the key of the account")
	require.Zero(t, byKey.Load())
	require.Equal(t, -1, ca.reason(leaf))

	w.ctl(0, "cert revoke ./tls --reason key_compromise")
	require.Equal(t, 1, ca.reason(leaf))
}

func TestTheAccountThatOrderedRevokesAfterTheRequestHasChangedItsLogin(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	w.write("acme.key", w.scopedKey("_acme-challenge.*").File)
	request := "cert request api." + zone + " --install tls --agree-tos" + ca.flags()
	w.ctl(0, request)
	require.Equal(t, "updated", w.ctl(0, request+"--key-file acme.key --server "+w.server.Addr().String()).Action)
	w.ctl(0, "cert revoke ./tls --reason superseded")
	require.Equal(t, 4, ca.reason(w.installed("tls", ca.root, "api")))
}
