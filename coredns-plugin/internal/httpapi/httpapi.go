// Package httpapi serves the protocols of clients that speak no RFC 2136. A client logs in with a TSIG key's name and secret,
// and each of its writes becomes one ordinary update, which intake decides. So the package has no rules about who may change
// what. It owns the HTTP listener, and the count of failed logins.
package httpapi

import (
	"net/http"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/peers"
)

// api is the handlers, with what they share.
type api struct {
	core     *intake.Intake
	peers    *peers.Peers
	failures *failures
}

// routes is where each protocol is mounted.
func (a *api) routes() http.Handler {
	mux := http.NewServeMux()
	powerDNS := metrics.CountHTTP("powerdns", a.powerDNSRoutes())
	mux.Handle("/api", powerDNS)
	mux.Handle("/api/", powerDNS)
	mux.Handle("/nic/update", metrics.CountHTTP("dyndns2", http.HandlerFunc(a.dynUpdate)))
	mux.Handle("/", metrics.CountHTTP("none", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		sendError(w, &apiError{http.StatusNotFound, "Not Found: PowerDNS's API is at /api/v1/servers/localhost"})
	})))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Answers hold tenants' text, which no browser may take for a page, and no cache may keep.
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}
