package openbao

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
)

func TestEachFaultHasOneCauseOfItsOwnAndNamesItsMend(t *testing.T) {
	token := file(t, "s.token")
	serve := func(start func(http.Handler) *httptest.Server, handler http.HandlerFunc) string {
		server := start(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	failing := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
	}
	plain := func(handler http.HandlerFunc) string { return serve(httptest.NewServer, handler) }
	sealed := failing(http.StatusServiceUnavailable)
	silent := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // Until then the server does not notice that the client has left.
		<-r.Context().Done()
	}
	hangsUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

	seen := map[Cause]string{}
	for mend, config := range map[string]Config{
		"is sealed":                    {Addresses: plain(hangsUp) + " " + plain(sealed), TokenFile: token},
		"ca_cert":                      {Addresses: serve(httptest.NewTLSServer, sealed), TokenFile: token},
		"no answer in time":            {Addresses: plain(silent), TokenFile: token},
		"OpenBao cannot be reached":    {Addresses: plain(hangsUp), TokenFile: token},
		"no such file":                 {Addresses: plain(sealed), TokenFile: token + ".missing"},
		"is empty":                     {Addresses: plain(sealed), TokenFile: file(t, "")},
		"the token has expired":        {Addresses: plain(failing(http.StatusForbidden)), TokenFile: token},
		"check mount and namespace":    {Addresses: plain(failing(http.StatusNotFound)), RoleIDFile: token, SecretIDFile: token},
		"AppRole login refused; check": {Addresses: plain(failing(http.StatusBadRequest)), RoleIDFile: token, SecretIDFile: token},
	} {
		forAPI := config.forAPI("mount")
		if mend == "no answer in time" {
			forAPI.Timeout = 20 * time.Millisecond
		}
		c, err := api.New(forAPI)
		require.NoError(t, err)
		first, second := poll(t, c), poll(t, c)
		require.ErrorContains(t, first, mend)
		require.Equal(t, CauseOf(first), CauseOf(second), mend)
		require.NotContains(t, seen, CauseOf(first), mend)
		seen[CauseOf(first)] = mend
	}
}
