package api

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// node is a server that counts its requests.
type node struct {
	*httptest.Server
	requests atomic.Int32
}

func serve(t *testing.T, handle http.HandlerFunc) *node {
	n := &node{}
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.requests.Add(1)
		handle(w, r)
	}))
	t.Cleanup(n.Close)
	return n
}

func active(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		_, _ = io.WriteString(w, `{"auth": {"client_token": "token"}}`)
		return
	}
	_, _ = fmt.Fprintf(w, `{"data": %q}`, r.Header.Get("X-Vault-Token"))
}

func failing(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func redirecting(to *node) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, to.URL+r.URL.Path, http.StatusTemporaryRedirect)
	}
}

func dying(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func newClient(t *testing.T, config Config, nodes ...*node) *Client {
	for _, n := range nodes {
		config.Addresses = append(config.Addresses, n.URL)
	}
	c, err := New(config)
	require.NoError(t, err)
	return c
}

// clientOf logs in by AppRole.
func clientOf(t *testing.T, nodes ...*node) *Client { return newClient(t, byAppRole, nodes...) }

func requireRead(t *testing.T, c *Client) {
	t.Helper()
	token, err := Read[string](t.Context(), c, "path", nil)
	require.NoError(t, err)
	require.Equal(t, "token", token)
}

func TestANodeThatCannotAnswerIsPassedOverAndNotAskedAgain(t *testing.T) {
	for name, handle := range map[string]http.HandlerFunc{
		"dies": dying, "is sealed": failing(http.StatusServiceUnavailable), "has no leader": failing(http.StatusInternalServerError),
		"redirects to a dead leader": redirecting(serve(t, dying)),
		"is something else":          answering(http.StatusOK, "<html>"),
		"says nothing":               answering(http.StatusOK, ""),
	} {
		t.Run(name, func(t *testing.T) {
			bad := serve(t, handle)
			c := clientOf(t, bad, serve(t, active))
			requireRead(t, c)
			requireRead(t, c)
			assert.EqualValues(t, 1, bad.requests.Load())
		})
	}
}

func TestANodeThatHangsIsPassedOver(t *testing.T) {
	hung := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	config := byAppRole
	config.Timeout, config.NodeTimeout = time.Hour, time.Second
	requireRead(t, newClient(t, config, hung, serve(t, active)))
}

func TestTheListWrapsAroundAndAnOutageNamesEveryNode(t *testing.T) {
	var up atomic.Int32
	nodes := make([]*node, 3)
	for i := range nodes {
		nodes[i] = serve(t, func(w http.ResponseWriter, r *http.Request) {
			if int(up.Load()) != i {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			active(w, r)
		})
	}
	c := clientOf(t, nodes...)
	for _, i := range []int32{2, 1, 0} {
		up.Store(i)
		requireRead(t, c)
	}
	up.Store(-1)
	_, err := Read[string](t.Context(), c, "path", nil)
	assert.Equal(t, http.StatusServiceUnavailable, StatusOf(err))
	for _, n := range nodes {
		require.ErrorContains(t, err, n.URL)
	}
	assert.NotContains(t, err.Error(), "\n")
}

func TestARefusedLoginIsNotRepeatedOnOtherNodes(t *testing.T) {
	other := serve(t, active)
	_, err := Read[string](t.Context(), clientOf(t, serve(t, failing(http.StatusBadRequest)), other), "path", nil)
	require.Equal(t, CodeLoginRefused, CodeOf(err))
	assert.Zero(t, other.requests.Load())
}

func TestAStandbyThatDoesNotKnowTheTokenIsLeftAndTheTokenStillRenewed(t *testing.T) {
	behind := serve(t, failing(http.StatusForbidden))
	c := newClient(t, Config{Token: byToken.Token, RenewToken: true}, behind, serve(t, active))
	requireRead(t, c)
	assert.EqualValues(t, 1, behind.requests.Load())
	assert.NotZero(t, c.login.state.renewAt)
}

func TestARedirectDoesNotTakeSecretsOffTheMachineInTheClear(t *testing.T) {
	from := httptest.NewRequest(http.MethodGet, "http://127.0.0.1:8200/", nil)
	to := httptest.NewRequest(http.MethodGet, "http://192.0.2.1/", nil)
	config := Config{Addresses: []string{"http://127.0.0.1:8200"}}
	require.ErrorContains(t, newClient(t, config).cluster.checkRedirect(to, []*http.Request{from}), "in the clear")
	config.AllowPlainHTTP = true
	require.NoError(t, newClient(t, config).cluster.checkRedirect(to, []*http.Request{from}))
}

func TestARedirectNeverLeavesTLS(t *testing.T) {
	plain := serve(t, active)
	standby := httptest.NewTLSServer(redirecting(plain))
	defer standby.Close()
	config := byAppRole
	config.Addresses, config.AllowPlainHTTP = []string{standby.URL}, true
	config.CACert = secretFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: standby.Certificate().Raw}))).File
	_, err := Read[string](t.Context(), newClient(t, config), "path", nil)
	require.ErrorContains(t, err, "from https to http")
	assert.Zero(t, plain.requests.Load())
}

func TestABadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for mend, addresses := range map[string][]string{
		"is not set":       nil,
		"write it like":    {"bao.example.net:8200"},
		"with no user":     {"https://user:hunter2@bao.example.net"},
		"in the clear":     {"http://bao.example.net"},
		"the only address": {"unix:///bao.sock", "https://bao.example.net"},
	} {
		_, err := New(Config{Addresses: addresses})
		require.ErrorContains(t, err, mend)
		assert.Equal(t, CodeBadConfig, CodeOf(err), mend)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOnlyAConfiguredNodeCanSendTheTokenOn(t *testing.T) {
	last := serve(t, active)
	middle := serve(t, redirecting(last))
	first := serve(t, redirecting(middle))

	_, err := Read[string](t.Context(), clientOf(t, first), "path", nil)
	require.ErrorContains(t, err, "redirects once more")
	assert.Zero(t, last.requests.Load())

	requireRead(t, clientOf(t, middle))
	before := first.requests.Load()
	requireRead(t, clientOf(t, first, middle))
	assert.Equal(t, before+2, first.requests.Load(), "the login and the read both went through the first node")
}
