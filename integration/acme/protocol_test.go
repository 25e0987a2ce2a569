package acme

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestACMEIsOffUntilTheOperatorTurnsItOn(t *testing.T) {
	t.Parallel()
	w := worldWithoutACME(t, stacktest.SharedHost(t))
	requireOff := func() {
		t.Helper()
		directory := w.send(http.MethodGet, w.directoryURL(), "")
		require.Equal(t, http.StatusNotFound, directory.status)
		require.Contains(t, w.refused(directory, "malformed"), "acme=true")
		_, err := w.demo.Write(t.Context(), "self/acme-eab", nil)
		require.ErrorContains(t, err, "acme=true")
	}
	requireOff()
	_, err := w.site.Operator.Write(t.Context(), "config", fields{"acme": true})
	require.ErrorContains(t, err, "base_url")
	_, err = w.demo.Write(t.Context(), "config", fields{"acme": true, "base_url": w.baseURL()})
	require.Equal(t, http.StatusForbidden, stack.Status(err))

	w.turnOn()
	require.True(t, w.directory().Meta.ExternalAccountRequired)
	a := w.account(w.demo.Login, nil)
	order := a.order(www)

	w.configure(fields{"acme": false})
	requireOff()
	_, err = a.tryFinalize(order, newKey(t))
	require.ErrorContains(t, err, "ACME is off")
	require.Empty(t, w.list(w.demo.Client, "self/certs"))

	w.configure(fields{"acme": true})
	a.finalize(order, newKey(t))
}

func TestANonceWorksOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for method, status := range map[string]int{http.MethodHead: http.StatusOK, http.MethodGet: http.StatusNoContent} {
		r := w.send(method, w.directory().NewNonce, "")
		require.Equal(t, status, r.status, method)
		require.Regexp(t, `^[A-Za-z0-9_-]{16,}$`, r.header.Get("Replay-Nonce"))
		require.Contains(t, r.header.Get("Cache-Control"), "no-store")
	}

	a := w.account(w.demo.Login, nil)
	m := a.orderMessage(www)
	signed := w.sign(m)
	first := w.send(http.MethodPost, m.url, signed)
	require.Equal(t, http.StatusCreated, first.status, "%s", first.body)
	require.Contains(t, first.header.Get("Link"), "<"+w.directoryURL()+">")
	again := w.send(http.MethodPost, m.url, signed)
	w.refused(again, "badNonce")
	for _, wrong := range []string{m.nonce, "", strings.Repeat("A", len(m.nonce)), newWorld(t).nonce()} {
		m.nonce = wrong
		w.refused(w.post(m), "badNonce")
	}
	for _, r := range []reply{first, again} {
		m.nonce = r.header.Get("Replay-Nonce")
		w.succeeded(w.post(m))
	}
}

func TestResourcesAreReadByPostAsGetAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.account(w.demo.Login, nil)
	order := a.issue(www).order
	for url, part := range map[string]string{
		a.Location: `"valid"`, a.Orders: order.Location, order.Location: order.Certificate, order.Authorizations[0]: www,
		order.Certificate: "BEGIN CERTIFICATE",
	} {
		require.Contains(t, string(w.succeeded(a.fetch(url)).body), part)
		require.Equal(t, http.StatusMethodNotAllowed, w.send(http.MethodGet, url, "").status, url)
	}
	require.Equal(t, "application/pem-certificate-chain", a.fetch(order.Certificate).header.Get("Content-Type"))
}

func TestAFaultyRequestGetsAProblemDocumentAndANonce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.account(w.demo.Login, nil)
	directory := w.directory()
	for name, c := range map[string]struct {
		edit  func(*message)
		kinds []string
	}{
		"another key":      {func(m *message) { m.key = newKey(t) }, []string{"malformed", "unauthorized"}},
		"a key and no kid": {func(m *message) { m.kid = "" }, []string{"malformed"}},
		"an unknown account": {
			func(m *message) { m.kid = strings.TrimSuffix(m.kid, a.id()) + strings.Repeat("a", len(a.id())) },
			[]string{"accountDoesNotExist"},
		},
		"another URL":    {func(m *message) { m.url = directory.RevokeCert }, []string{"unauthorized"}},
		"no JSON":        {func(m *message) { m.payload = "www" }, []string{"malformed"}},
		"no identifiers": {func(m *message) { m.payload = "{}" }, []string{"malformed"}},
		"an e-mail address": {
			func(m *message) { m.payload = `{"identifiers": [{"type": "email", "value": "a@example.net"}]}` },
			[]string{"unsupportedIdentifier"},
		},
	} {
		t.Log(name)
		m := a.orderMessage(www)
		c.edit(&m)
		r := w.send(http.MethodPost, directory.NewOrder, w.sign(m))
		w.refused(r, c.kinds...)
		require.NotEmpty(t, r.header.Get("Replay-Nonce"))
	}
	w.refused(w.send(http.MethodPost, directory.NewOrder, "{}"), "malformed")

	header := w.encode(fields{"alg": "none", "kid": a.Location, "nonce": w.nonce(), "url": a.Location})
	unsigned := w.encode(fields{"protected": base64.RawURLEncoding.EncodeToString([]byte(header)), "payload": "", "signature": ""})
	r := w.send(http.MethodPost, a.Location, unsigned)
	w.refused(r, "badSignatureAlgorithm")
	require.Contains(t, string(r.body), "ES256", "RFC 8555 section 6.2 wants the algorithms listed")
}

func TestAnAccountChangesItsKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, other := w.account(w.demo.Login, nil), w.account(w.demo.Login, nil)
	order, old, url := a.order(www), a.PrivateKey, w.directory().KeyChange
	change := func(next crypto.Signer, account string) reply {
		inner := message{key: next, url: url, payload: w.encode(fields{"account": account, "oldKey": jose.JSONWebKey{Key: old.Public()}})}
		return w.post(a.message(url, w.sign(inner)))
	}
	taken := change(other.PrivateKey, a.Location)
	require.Equal(t, http.StatusConflict, taken.status, "%s", taken.body)
	require.Equal(t, other.Location, taken.header.Get("Location"))
	w.refused(change(newKey(t), other.Location), "malformed", "unauthorized")

	next := newKey(t)
	w.succeeded(change(next, a.Location))
	w.refused(a.fetch(a.Location), "malformed", "unauthorized")
	_, err := a.client.GetAccount(t.Context(), acme.Account{PrivateKey: old})
	requireProblem(t, err, "accountDoesNotExist")

	found, err := a.client.GetAccount(t.Context(), acme.Account{PrivateKey: next})
	require.NoError(t, err)
	require.Equal(t, a.Location, found.Location)
	a.PrivateKey = next
	a.finalize(order, newKey(t))
}

func TestAccountKeysOfEachUsualKindWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p384, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	require.NoError(t, err)
	rsa2048, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	for _, key := range []crypto.Signer{p384, rsa2048} {
		a, err := w.register(key, w.binding(w.demo.Login, nil))
		require.NoError(t, err)
		a.issue(www)
	}
}

// It is not parallel, so that the host has no other work. Each write to storage is an entry in the Raft log.
func TestRequestsWithNoAccountWriteNothing(t *testing.T) {
	const rounds = 25
	w := newWorld(t)
	a := w.account(w.demo.Login, nil)
	entries := func() uint64 {
		leader, err := w.site.Host.Root.API.Sys().LeaderWithContext(t.Context())
		require.NoError(t, err)
		return leader.RaftCommittedIndex
	}
	before := entries()
	for range rounds {
		a.order(www)
	}
	require.GreaterOrEqual(t, entries()-before, uint64(rounds), "the log does not show writes")

	directory, unused := w.directory(), w.binding(w.demo.Login, nil)
	before = entries()
	for range rounds {
		key := newKey(t)
		w.succeeded(w.send(http.MethodGet, directory.NewNonce, ""))
		w.refused(w.post(message{key: key, nonce: w.nonce(), url: directory.NewAccount, payload: "{}"}), "externalAccountRequired")
		for _, wrong := range []binding{{ID: rand.Text(), Key: unused.Key}, {ID: unused.ID, Key: strings.Repeat("A", len(unused.Key))}} {
			_, err := w.register(key, wrong)
			requireProblem(t, err, "unauthorized")
		}
		m := a.orderMessage(www)
		m.key = key
		w.refused(w.post(m), "malformed", "unauthorized")
		require.Equal(t, http.StatusNotFound, w.send(http.MethodGet, directory.RenewalInfo+"/AAAA.AQID", "").status)
	}
	require.Less(t, entries()-before, uint64(rounds), "only the host's own upkeep may have written")
}
