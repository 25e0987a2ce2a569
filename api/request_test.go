package api

import (
	"cmp"
	"context"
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

var byToken = Config{Token: Secret{Text: "token"}}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestEachAnswerHasItsCodeAndAPlainMessage(t *testing.T) {
	for _, c := range []struct {
		status  int
		body    string
		code    Code
		message string
	}{
		{400, `{"errors": ["too many keys [limit_reached]"]}`, CodeLimitReached, "too many keys"},
		{400, `{"errors": ["not yet known [from_a_later_engine]"]}`, "from_a_later_engine", "not yet known"},
		{400, `{"errors": ["the name \"a [no_ca]\" is wrong"]}`, CodeInvalid, `the name "a [no_ca]" is wrong`},
		{403, `{"errors": ["1 error occurred:\n\t* not yours [forbidden]\n\n"]}`, CodeForbidden, "not yours"},
		{403, `{"errors": ["1 error occurred:\n\t* permission denied\n\n"]}`, CodePermissionDenied, "permission denied"},
		{404, `{"errors": []}`, CodeNotFound, "nothing is there"},
		{404, `{"errors": ["no handler for route \"x\""]}`, CodeNotMounted, `no handler for route "x"`},
		{412, `{"errors": ["index not present"]}`, CodeUnavailable, "index not present"},
		{429, ``, CodeUnavailable, "Too Many Requests"},
		{502, "<h1>\nno upstream [no_ca]", CodeUnavailable, `Bad Gateway "<h1> no upstream [no_ca]"`},
		{503, `{"errors": ["Vault is sealed"]}`, CodeUnavailable, "Vault is sealed"},
	} {
		_, err := newClient(t, byToken, serve(t, answering(c.status, c.body))).Site(t.Context())
		require.EqualError(t, err, "tenant-pki/config: "+c.message)
		assert.Equal(t, c.code, CodeOf(err), c.body)
		assert.Equal(t, c.status, StatusOf(err), c.body)
		assert.Equal(t, c.code == CodeUnavailable, IsTemporary(err), c.body)
	}
}

func TestEachFaultOnTheWayHasItsCode(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.HandlerFunc(active))
	defer untrusted.Close()
	for code, address := range map[Code]string{
		CodeUnreachable: serve(t, dying).URL,
		CodeUntrusted:   untrusted.URL,
		CodeNotTLS:      strings.Replace(serve(t, active).URL, "http:", "https:", 1),
		CodeBadAnswer:   serve(t, answering(http.StatusOK, "<html>")).URL,
	} {
		client, err := New(Config{Addresses: []string{address}, Token: byToken.Token})
		require.NoError(t, err)
		_, err = client.Site(t.Context())
		assert.Equal(t, code, CodeOf(err), "%v", err)
		assert.Zero(t, StatusOf(err), code)
		assert.Equal(t, code == CodeUnreachable, IsTemporary(err), code)
	}
}

func FuzzACodeSurvivesAnyMessage(f *testing.F) {
	for _, message := range []string{"plain", "ends like a code [no_ca]", "two\nlines", ""} {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		for _, code := range []Code{CodeInvalid, CodeLimitReached} {
			gotMessage, gotCode := unmark(code.Mark(message))
			assert.Equal(t, message, gotMessage)
			assert.Equal(t, code, cmp.Or(gotCode, CodeInvalid))
		}
	})
}

func TestOnlyATemporaryErrorIsRetriedAndOnlyTheFirstIsReported(t *testing.T) {
	var sealedFor atomic.Int32
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if sealedFor.Add(-1) >= 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
	})
	var reported []Code
	config := byToken
	config.RetryFor = time.Minute
	config.OnRetry = func(err error) { reported = append(reported, CodeOf(err)) }
	client := newClient(t, config, server)

	sealedFor.Store(2)
	_, err := client.Site(t.Context())
	assert.Equal(t, CodeInvalid, CodeOf(err))
	assert.EqualValues(t, 3, server.requests.Load())

	sealedFor.Store(2)
	_, err = client.WithoutRetry().Site(t.Context())
	assert.Equal(t, CodeUnavailable, CodeOf(err))
	assert.EqualValues(t, 4, server.requests.Load())
	assert.Equal(t, []Code{CodeUnavailable}, reported)
}

func TestRetriesEndWithTheirTimeOrTheirContext(t *testing.T) {
	sealed := serve(t, failing(http.StatusServiceUnavailable))
	config := byToken
	config.RetryFor = 50 * time.Millisecond
	_, err := newClient(t, config, sealed).Site(t.Context())
	assert.Equal(t, CodeUnavailable, CodeOf(err))

	ctx, cancel := context.WithCancel(t.Context())
	config.RetryFor = time.Hour
	config.OnRetry = func(error) { cancel() }
	_, err = newClient(t, config, sealed).Site(ctx)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestANameCannotLeadToAnotherPath(t *testing.T) {
	server := serve(t, active)
	client := newClient(t, byToken, server)
	for _, name := range []string{"", ".", "..", "a/keys"} {
		assert.Equal(t, CodeInvalid, CodeOf(client.Tenants().Delete(t.Context(), name)), name)
		assert.Equal(t, CodeInvalid, CodeOf(client.Tenant(name).Keys().Delete(t.Context(), "default")), name)
	}
	assert.Zero(t, server.requests.Load())
}

func TestOnlyA404WithNoMessageIsAnEmptyListing(t *testing.T) {
	empty := serve(t, answering(http.StatusNotFound, `{"errors": []}`))
	tenants, err := newClient(t, byToken, empty).Tenants().List(t.Context())
	require.NoError(t, err)
	assert.Empty(t, tenants)

	unmounted := serve(t, answering(http.StatusNotFound, `{"errors": ["no handler for route"]}`))
	_, err = newClient(t, byToken, unmounted).Tenants().List(t.Context())
	assert.Equal(t, CodeNotMounted, CodeOf(err))
}

func TestTheEnvironmentChangesNoRequest(t *testing.T) {
	for _, prefix := range []string{"BAO_", "VAULT_"} {
		t.Setenv(prefix+"ADDR", serve(t, dying).URL)
		t.Setenv(prefix+"NAMESPACE", "stray")
		t.Setenv(prefix+"WRAP_TTL", "1m")
		t.Setenv(prefix+"MAX_RETRIES", "many")
		t.Setenv(prefix+"CACERT", t.TempDir()+"/missing")
	}
	requireRead(t, newClient(t, byToken, serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("X-Vault-Namespace"))
		assert.Empty(t, r.Header.Get("X-Vault-Wrap-TTL"))
		active(w, r)
	})))
}

func TestAFullQueueIsWaitedOutUntilTheContextEnds(t *testing.T) {
	var busyFor atomic.Int32
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if busyFor.Add(-1) < 0 {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = w.Write([]byte(`{"errors": ["the queue is full [busy]"]}`))
	})
	busyFor.Store(2)
	require.NoError(t, newClient(t, byToken, server).DismissRestoreNotice(t.Context()))
	assert.EqualValues(t, 3, server.requests.Load())

	busyFor.Store(1000)
	err := newClient(t, byToken, server).WithoutRetry().DismissRestoreNotice(t.Context())
	assert.Equal(t, CodeBusy, CodeOf(err))
	assert.True(t, IsTemporary(err))

	ctx, cancel := context.WithCancel(t.Context())
	config := byToken
	config.OnRetry = func(error) { cancel() }
	assert.ErrorIs(t, newClient(t, config, server).DismissRestoreNotice(ctx), context.Canceled)
}

func TestOnlyDelegationsMayBeOver64MiB(t *testing.T) {
	body := `{"data": {"config": "whole"}}` + strings.Repeat(" ", maxAnswerBytes)
	client := newClient(t, byToken, serve(t, answering(http.StatusOK, body)))
	delegations, err := client.Delegations(t.Context(), DelegationsRequest{})
	require.NoError(t, err)
	assert.Equal(t, "whole", delegations.Config)

	_, err = Fetch(t.Context(), client, "tenant-pki/crl")
	require.ErrorContains(t, err, "the answer is over 64 MiB")
	assert.Equal(t, CodeBadAnswer, CodeOf(err))
}
