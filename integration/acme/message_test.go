package acme

import (
	"crypto"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"
)

// reply is an answer as it came, for what a client library would hide or try again.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (w *world) send(method, url, body string) reply {
	w.t.Helper()
	require.True(w.t, strings.HasPrefix(url, w.front.URL+"/"), "%q is not this test's server", url)
	request, err := http.NewRequestWithContext(w.t.Context(), method, url, strings.NewReader(body))
	require.NoError(w.t, err)
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/jose+json")
	}
	response, err := w.front.Client().Do(request)
	require.NoError(w.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return reply{response.StatusCode, response.Header, text}
}

func (w *world) directory() (directory acme.Directory) {
	w.t.Helper()
	require.NoError(w.t, json.Unmarshal(w.succeeded(w.send(http.MethodGet, w.directoryURL(), "")).body, &directory))
	return directory
}

func (w *world) nonce() string {
	w.t.Helper()
	nonce := w.send(http.MethodHead, w.directory().NewNonce, "").header.Get("Replay-Nonce")
	require.NotEmpty(w.t, nonce)
	return nonce
}

// message is a request of RFC 8555 section 6.2. With no kid, it carries its key.
type message struct {
	key                      crypto.Signer
	kid, nonce, url, payload string
}

func (w *world) sign(m message) string {
	w.t.Helper()
	options := (&jose.SignerOptions{EmbedJWK: m.kid == ""}).WithHeader("url", m.url)
	if m.kid != "" {
		options.WithHeader("kid", m.kid)
	}
	if m.nonce != "" {
		options.WithHeader("nonce", m.nonce)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: m.key}, options)
	require.NoError(w.t, err)
	signed, err := signer.Sign([]byte(m.payload))
	require.NoError(w.t, err)
	compact, err := signed.CompactSerialize()
	require.NoError(w.t, err)
	parts := strings.Split(compact, ".")
	return w.encode(map[string]string{"protected": parts[0], "payload": parts[1], "signature": parts[2]})
}

func (w *world) encode(value any) string {
	w.t.Helper()
	text, err := json.Marshal(value)
	require.NoError(w.t, err)
	return string(text)
}

func (w *world) post(m message) reply {
	w.t.Helper()
	return w.send(http.MethodPost, m.url, w.sign(m))
}

// message has a new nonce. With no payload, it is a POST-as-GET.
func (a *account) message(url, payload string) message {
	a.t.Helper()
	return message{key: a.PrivateKey, kid: a.Location, nonce: a.nonce(), url: url, payload: payload}
}

func (a *account) orderMessage(names ...string) message {
	a.t.Helper()
	return a.message(a.directory().NewOrder, a.encode(fields{"identifiers": identifiers(names...)}))
}

func (a *account) fetch(url string) reply {
	a.t.Helper()
	return a.post(a.message(url, ""))
}

func (w *world) succeeded(r reply) reply {
	w.t.Helper()
	require.Contains(w.t, []int{http.StatusOK, http.StatusCreated, http.StatusNoContent}, r.status, "%s", r.body)
	return r
}

// refused requires a problem document of one of these kinds.
func (w *world) refused(r reply, kinds ...string) string {
	w.t.Helper()
	require.Equal(w.t, "application/problem+json", r.header.Get("Content-Type"), "%d %s", r.status, r.body)
	require.GreaterOrEqual(w.t, r.status, http.StatusBadRequest)
	problem := acme.Problem{Status: r.status}
	require.NoError(w.t, json.Unmarshal(r.body, &problem))
	require.Equal(w.t, r.status, problem.Status)
	return requireProblem(w.t, problem, kinds...)
}
