package openbao

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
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
	_, _ = fmt.Fprintf(w, `{"data": %q, "auth": {"client_token": "token"}}`, r.Header.Get("X-Vault-Token"))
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

// clientOf logs in by AppRole.
func clientOf(t *testing.T, nodes ...*node) *Client {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.URL)
	}
	c, err := New(Config{Addresses: strings.Join(addresses, " "), AppRoleMount: "approle", RoleIDFile: file(t, "role"), SecretIDFile: file(t, "secret")})
	require.NoError(t, err)
	return c
}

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
		"is something else":          func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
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
	c := clientOf(t, hung, serve(t, active))
	transport := c.http.Transport.(*http.Transport)
	require.Equal(t, nodeTimeout, transport.ResponseHeaderTimeout)
	transport.ResponseHeaderTimeout = 2 * time.Second
	requireRead(t, c)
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
	assert.Equal(t, http.StatusServiceUnavailable, Status(err))
	for _, n := range nodes {
		require.ErrorContains(t, err, n.URL)
	}
	assert.NotContains(t, err.Error(), "\n")
}

func TestARefusedLoginIsNotRepeatedOnOtherNodes(t *testing.T) {
	other := serve(t, active)
	_, err := Read[string](t.Context(), clientOf(t, serve(t, failing(http.StatusBadRequest)), other), "path", nil)
	require.ErrorContains(t, err, "AppRole login refused")
	assert.Zero(t, other.requests.Load())
}

func TestAStandbyThatDoesNotKnowTheTokenIsLeftAndTheTokenStillRenewed(t *testing.T) {
	behind := serve(t, failing(http.StatusForbidden))
	c, err := New(Config{Addresses: behind.URL + " " + serve(t, active).URL, TokenFile: file(t, "token")})
	require.NoError(t, err)
	requireRead(t, c)
	assert.EqualValues(t, 1, behind.requests.Load())
	assert.NotZero(t, c.session.renewAt)
}

func TestARedirectDoesNotTakeSecretsOffTheMachineInTheClear(t *testing.T) {
	from, to := httptest.NewRequest(http.MethodGet, "http://127.0.0.1:8200/", nil), httptest.NewRequest(http.MethodGet, "http://192.0.2.1/", nil)
	cluster := &nodes{addresses: []string{"http://127.0.0.1:8200"}}
	require.ErrorContains(t, cluster.checkRedirect(to, []*http.Request{from}), "in the clear")
	cluster.allowPlain = true
	require.NoError(t, cluster.checkRedirect(to, []*http.Request{from}))
}

func TestOnlyAConfiguredNodeCanSendTheTokenOn(t *testing.T) {
	last := serve(t, active)
	middle := serve(t, redirecting(last))
	first := serve(t, redirecting(middle))

	_, err := Read[string](t.Context(), clientOf(t, first), "path", nil)
	require.ErrorContains(t, err, "is not in the Corefile")
	assert.Zero(t, last.requests.Load())

	requireRead(t, clientOf(t, middle))
	before := first.requests.Load()
	requireRead(t, clientOf(t, first, middle))
	assert.Equal(t, before+2, first.requests.Load(), "the login and the read both went through the first node")
}
