package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

const (
	serverPath = "/api/v1/servers/localhost"
	zonesPath  = serverPath + "/zones"

	// powerDNSVersion is the release whose API this is a part of. Clients choose their calls by it.
	powerDNSVersion = "4.7.0"
)

// apiError is an answer in the form of PowerDNS's errors. Where PowerDNS has words for a fault, Text starts with them.
type apiError struct {
	status int
	Text   string `json:"error"`
}

// unprocessable is PowerDNS's answer to JSON that asks for something wrong.
func unprocessable(format string, args ...any) *apiError {
	return &apiError{http.StatusUnprocessableEntity, fmt.Sprintf(format, args...)}
}

// errorFor returns nil for no refusal.
func errorFor(refused *refusal.Refusal) *apiError {
	if refused == nil {
		return nil
	}
	switch refused.Rule {
	case refusal.BadKey:
		return &apiError{http.StatusUnauthorized, "Unauthorized: " + refused.Text + ", and send its api_key as X-API-Key"}
	case refusal.ForeignZone:
		return &apiError{http.StatusNotFound, "Not Found: " + refused.Text}
	case refusal.Peer, refusal.Suspended, refusal.Source, refusal.Scope, refusal.SiteName:
		return &apiError{http.StatusForbidden, refused.Text}
	case refusal.Rate, refusal.Busy:
		return &apiError{http.StatusTooManyRequests, refused.Text}
	}
	if refused.Rule.Rcode == dns.RcodeServerFailure {
		return &apiError{http.StatusServiceUnavailable, refused.Text}
	}
	return &apiError{http.StatusUnprocessableEntity, refused.Text}
}

func sendError(w http.ResponseWriter, fault *apiError) {
	if fault.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	sendJSON(w, fault.status, fault)
}

func sendJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has gone.
}

// call answers one request of a client who has logged in, or else returns what to answer.
type call func(c *caller, w http.ResponseWriter, r *http.Request) *apiError

type versionJSON struct {
	URL     string `json:"url"`
	Version int    `json:"version"`
}

type serverJSON struct {
	Type       string `json:"type"`
	ID         string `json:"id"`
	DaemonType string `json:"daemon_type"`
	Version    string `json:"version"`
	URL        string `json:"url"`
	ZonesURL   string `json:"zones_url"`
}

func (a *api) powerDNSRoutes() http.Handler {
	server := serverJSON{"Server", "localhost", "authoritative", powerDNSVersion, serverPath, zonesPath + "{/zone}"}
	const zonePath = zonesPath + "/{zone}"
	mux := http.NewServeMux()
	for pattern, answer := range map[string]call{
		"GET /api":            always([]versionJSON{{"/api/v1", 1}}),
		"GET /api/v1/servers": always([]serverJSON{server}),
		"GET " + serverPath:   always(server),

		"GET " + zonesPath:            listZones,
		"GET " + zonePath:             readZone,
		"PATCH " + zonePath:           patchZone,
		"GET " + zonePath + "/export": exportZone,
		"PUT " + zonePath + "/notify": a.notifyZone,

		zonesPath:            notAllowed("GET", "zones are made in OpenBao"),
		zonePath:             notAllowed("GET, PATCH", "zones are made, set up and deleted in OpenBao"),
		zonePath + "/export": notAllowed("GET", "use GET"),
		zonePath + "/notify": notAllowed("PUT", "use PUT"),
		"/":                  notFound,
	} {
		mux.Handle(pattern, a.withAPIKey(answer))
	}
	return mux
}

func (a *api) withAPIKey(answer call) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		keyName, secret := splitAPIKey(r.Header.Get("X-API-Key"))
		c, refused := a.login(w, r, keyName, secret)
		fault := errorFor(refused)
		if fault == nil {
			fault = answer(c, w, r)
		}
		if fault != nil {
			sendError(w, fault)
		}
	}
}

// splitAPIKey cuts at the last colon, since a name can hold one and base64 cannot.
func splitAPIKey(text string) (keyName, secret string) {
	colon := strings.LastIndexByte(text, ':')
	return text[:max(colon, 0)], text[colon+1:]
}

func always[T any](body T) call {
	return func(_ *caller, w http.ResponseWriter, _ *http.Request) *apiError {
		sendJSON(w, http.StatusOK, body)
		return nil
	}
}

func notAllowed(methods, mend string) call {
	return func(_ *caller, w http.ResponseWriter, _ *http.Request) *apiError {
		w.Header().Set("Allow", methods)
		return &apiError{http.StatusMethodNotAllowed, "Method Not Allowed: " + mend}
	}
}

func notFound(*caller, http.ResponseWriter, *http.Request) *apiError {
	return &apiError{http.StatusNotFound, "Not Found: of PowerDNS's API, this server has the zones at " + zonesPath}
}

func (a *api) notifyZone(c *caller, w http.ResponseWriter, r *http.Request) *apiError {
	t, fault := c.target(r)
	if fault != nil {
		return fault
	}
	if c.key.IsPeer() {
		return errorFor(refusal.Peer.Because("key %s is a secondary's, and only reads: use a key of the zone's tenant", c.key.Name()))
	}
	if refused := c.key.CheckUpdateSource(c.source); refused != nil {
		return errorFor(refused)
	}
	for _, z := range t.zones {
		a.peers.CheckZone(z)
	}
	sendJSON(w, http.StatusOK, map[string]string{"result": "Notification queued"})
	return nil
}
