package console

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/tlsfiles"
)

// sharedAddress is how browsers reach a shared console.
type sharedAddress struct {
	// certificate is nil without TLS, which is only on loopback.
	certificate *tlsfiles.Pair
	// public is --url, or nil.
	public *url.URL
}

func newSharedAddress(options Options) (sharedAddress, error) {
	var address sharedAddress
	host, _, err := net.SplitHostPort(options.Listen)
	if err != nil {
		return address, fault.Usage("--listen: %q is not an address: write it like :8443 or 10.20.99.1:8443", options.Listen)
	}
	if options.URL != "" {
		if address.public, err = parsePublicURL(options.URL); err != nil {
			return address, err
		}
	}
	switch {
	case options.TLSCert != "" && options.TLSKey != "":
		onFault := func(err error) { options.Log("the earlier certificate stays in use: %v", err) }
		if address.certificate, err = tlsfiles.Load(options.TLSCert, options.TLSKey, onFault); err != nil {
			err = fault.Usage("%w", err)
		}
	case options.TLSCert != "" || options.TLSKey != "":
		err = fault.Usage("--tls-cert and --tls-key go together: give both")
	case !isLoopback(host):
		err = fault.Usage("%s is beyond loopback, where passwords need TLS: give --tls-cert and --tls-key", options.Listen)
	}
	return address, err
}

func parsePublicURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || parsed.Hostname() == "" || parsed.String() != "https://"+parsed.Host {
		return nil, fault.Usage("--url: %q is not an HTTPS address without a path: write it like https://console.example.net", text)
	}
	return parsed, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}

func (a sharedAddress) scheme() string {
	if a.certificate == nil && a.public == nil {
		return "http"
	}
	return "https"
}

// isOwnHost reports whether the console goes by a name. A stranger's name that leads to its address is DNS rebinding.
func (a sharedAddress) isOwnHost(host string) bool {
	switch {
	case a.public != nil:
		return host == a.public.Hostname()
	case a.certificate != nil:
		return a.certificate.Current().Leaf.VerifyHostname(host) == nil
	}
	return isLoopback(host)
}

func (a sharedAddress) origin(r *http.Request) string {
	if a.public != nil {
		return a.public.String()
	}
	return a.scheme() + "://" + r.Host
}

// peer returns the browser's address. With --url and no TLS, a proxy on this machine stands between, and has put it last
// in X-Forwarded-For.
func (a sharedAddress) peer(r *http.Request) netip.Addr {
	if a.public != nil && a.certificate == nil {
		chain := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
		if forwarded, err := netip.ParseAddr(strings.TrimSpace(chain[len(chain)-1])); err == nil {
			return forwarded.WithZone("")
		}
	}
	return addressOf(r.RemoteAddr).Addr()
}
