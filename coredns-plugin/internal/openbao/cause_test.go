package openbao

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEachFaultHasOneCauseOfItsOwnAndNamesItsMend(t *testing.T) {
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("s.token"), 0o600))
	serve := func(start func(http.Handler) *httptest.Server, handler http.HandlerFunc) string {
		server := start(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	sealed := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	hangsUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

	seen := map[Cause]string{}
	for mend, config := range map[string]Config{
		"is sealed":         {Addresses: serve(httptest.NewServer, sealed), TokenFile: token},
		"ca_cert":           {Addresses: serve(httptest.NewTLSServer, sealed), TokenFile: token},
		"no answer in time": {Addresses: serve(httptest.NewServer, silent), TokenFile: token},
		"cannot be reached": {Addresses: serve(httptest.NewServer, hangsUp), TokenFile: token},
		"no such file":      {Addresses: serve(httptest.NewServer, sealed), TokenFile: token + ".missing"},
	} {
		c, err := New(config)
		require.NoError(t, err)
		if mend == "no answer in time" {
			c.http.Timeout = 20 * time.Millisecond
		}
		_, first := Read[struct{}](context.Background(), c, "feed", nil)
		_, second := Read[struct{}](context.Background(), c, "feed", nil)
		require.ErrorContains(t, first, mend)
		require.Equal(t, CauseOf(first), CauseOf(second), mend)
		require.NotContains(t, seen, CauseOf(first), mend)
		seen[CauseOf(first)] = mend
	}
}
