package api_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"

	"github.com/tenantzone/tenantzone/api"
)

// exchanges stands in for OpenBao, so that the examples run with nothing installed. An answer is given only to the
// request that the engine would need for it. integration/goclient runs the client against the real engine.
var exchanges = []struct {
	route, body string // body is a regular expression.
	status      int
	answer      string
}{
	{
		"POST /v1/auth/approle/login", `^{"role_id":"role-id","secret_id":"secret-id"}`,
		http.StatusOK, `{"auth": {"client_token": "token", "lease_duration": 3600}}`,
	}, {
		"GET /v1/tenant-pki/self/keys/default", `^$`,
		http.StatusOK, `{"data": {"zones": ["tdemo.example.net"], "server": "192.0.2.53:53", "expires_at": ""}}`,
	}, {
		"POST /v1/tenant-pki/tenants/tdemo", `^{"index":1,"allow_wildcards":true}`,
		http.StatusOK, `{"data": {"zone": "tdemo.example.net", "subnet": "10.20.129.0/24"}}`,
	}, {
		"POST /v1/tenant-pki/self/creds", `^{"ttl":600,"names":\["web"\]}`,
		http.StatusOK, `{"lease_id": "lease", "data": {"names": ["web"], "expires_at": "2026-01-01T12:10:00Z"}}`,
	}, {
		"POST /v1/sys/leases/revoke", `^{"lease_id":"lease"}`,
		http.StatusNoContent, ``,
	}, {
		"POST /v1/tenant-pki/sign", `^{"csr":"-----BEGIN CERTIFICATE REQUEST.*","labels":\["web"\]}`,
		http.StatusOK, `{"data": {"names": ["web.tdemo.example.net"], "renew_at": 1772323200}}`,
	}, {
		"POST /v1/tenant-pki/self/keys/ci", `^{}`,
		http.StatusBadRequest, `{"errors": ["the tenant has too many keys: delete one [limit_reached]"]}`,
	},
}

func startOpenBao() (address string, stop func()) {
	mux := http.NewServeMux()
	for _, exchange := range exchanges {
		mux.HandleFunc(exchange.route, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil || !regexp.MustCompile(exchange.body).Match(body) {
				http.Error(w, "unexpected request: "+string(body), http.StatusBadRequest)
				return
			}
			w.WriteHeader(exchange.status)
			_, _ = io.WriteString(w, exchange.answer)
		})
	}
	server := httptest.NewServer(mux)
	return server.URL, server.Close
}

func newClient() (client *api.Client, stop func()) {
	address, stop := startOpenBao()
	client, err := api.New(api.Config{Addresses: []string{address}, Token: api.Secret{Text: "token"}})
	if err != nil {
		log.Panic(err)
	}
	return client, stop
}
