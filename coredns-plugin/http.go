package tenantzone

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/authority"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/httpapi"
	"github.com/tenantzone/tenantzone/internal/tlsfiles"
)

// httpSettings are the properties of the HTTP API.
type httpSettings struct{ address, certFile, keyFile string }

func (h *httpSettings) properties(file func(path string, to *string) error) map[string]property {
	return map[string]property{
		"http": {"ADDRESS", 1, 1, func(a []string) error {
			h.address = a[0]
			return checkListenAddress(a[0])
		}},
		"http_tls": {"CERT_FILE KEY_FILE", 2, 2, func(a []string) error {
			return errors.Join(file(a[0], &h.certFile), file(a[1], &h.keyFile))
		}},
	}
}

// checkListenAddress takes no name but localhost, since this server may be the one that would have to resolve it.
func checkListenAddress(address string) error {
	host, port, splitErr := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	_, hostErr := netip.ParseAddr(host)
	if splitErr != nil || portErr != nil || number == 0 || hostErr != nil && host != "" && host != "localhost" {
		return fmt.Errorf("%q is not an IP address with a port, such as 127.0.0.1:8081, [2001:db8::53]:8081 or :8081", address)
	}
	return nil
}

func (h httpSettings) check(allowPlain bool) error {
	switch {
	case h.address == "" && h.certFile != "":
		return errors.New("http is missing, so http_tls does nothing: add a line such as http :8081")
	case h.address != "" && h.certFile == "" && !allowPlain && api.InTheClear(&url.URL{Scheme: "http", Host: h.address}):
		return fmt.Errorf("http: clients of %s would send their secrets in the clear: add http_tls, "+
			"or allow_plain_http if the network is already encrypted", h.address)
	}
	return nil
}

// httpListener passes from one backend to the next, so that a reload drops no connection.
type httpListener struct {
	*httpapi.Server
	users int
}

// openListeners is by address, and is guarded as openDirs is.
var openListeners = map[string]*httpListener{}

// httpUse is one backend's use of a listener. Its methods do nothing on nil, which stands for no HTTP API.
type httpUse struct {
	address     string
	listener    *httpListener
	certificate *tlsfiles.Pair // nil without TLS
}

// open does all that can fail, and leaves a listener that is already serving as it is.
func (h httpSettings) open() (use *httpUse, err error) {
	if h.address == "" {
		return nil, nil
	}
	use = &httpUse{address: h.address, listener: openListeners[h.address]}
	if h.certFile != "" {
		use.certificate, err = tlsfiles.Load(h.certFile, h.keyFile, func(err error) {
			log.Warningf("http_tls: the earlier certificate stays in use: %v", err)
		})
		if err != nil {
			return nil, fmt.Errorf("http_tls: %w", err)
		}
	}
	if use.listener == nil {
		server, err := httpapi.Listen(h.address, log)
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("%w: stop what holds the address, or choose another; if it is this server, restart instead of reloading", err)
		}
		if err != nil {
			return nil, fmt.Errorf("http: %w", err)
		}
		use.listener = &httpListener{Server: server}
		openListeners[h.address] = use.listener
	}
	use.listener.users++
	return use, nil
}

func (u *httpUse) serve(core *authority.Authority) {
	if u != nil {
		u.listener.Serve(httpapi.Route{Core: core.Intake, Peers: core.Peers, Certificate: u.certificate})
	}
}

func (u *httpUse) release() {
	if u == nil {
		return
	}
	u.listener.users--
	if u.listener.users == 0 {
		delete(openListeners, u.address)
		u.listener.Close()
	}
}
