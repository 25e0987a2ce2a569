package faultproxy

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
)

// API is what the proxy must know of a service.
type API struct {
	// Classify gets each request, and its body.
	Classify func(r *http.Request, body []byte) Kind
	// Throttle writes the service's answer to a client that sends too many requests.
	Throttle http.HandlerFunc
}

// Handler puts the proxy before a service, which is a fake or an httputil.ReverseProxy. Serve it over HTTP/1.
func (p *Proxy) Handler(service http.Handler, api API) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The client has gone.
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch p.admit(api.Classify(r, body)) {
		case None:
			service.ServeHTTP(w, r)
		case Throttled:
			api.Throttle(w, r)
		case Lost:
			panic(http.ErrAbortHandler)
		case Applied:
			service.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case Cut:
			sendHalf(w, r, service)
		}
	})
}

// sendHalf sends a reply that HTTP takes for whole, so that only its content shows the loss.
func sendHalf(w http.ResponseWriter, r *http.Request, service http.Handler) {
	whole := httptest.NewRecorder()
	service.ServeHTTP(whole, r)
	maps.Copy(w.Header(), whole.Header())
	w.Header().Del("Content-Length")
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
}
