// Package acmeclient talks to an ACME CA (RFC 8555), at the pace that it asks for, and turns its errors into the user's terms.
package acmeclient

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/internal/credential"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
)

const maxReply = 4 << 20

// Client is one CA.
type Client struct {
	acme    *acme.Client
	timeout time.Duration
	notice  func(string)
	pauses  certstore.Pauses
}

// New sends no request. trust is a file with the roots of the CA's own TLS, or empty for the system's.
// While the CA is unavailable it is tried again until timeout has passed, and notice gets a line about that.
func New(directory, trust string, timeout time.Duration, pauses certstore.Pauses, notice func(string)) (*Client, error) {
	// The text may hold a password, so it is not repeated.
	u, err := url.Parse(directory)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(u.Hostname())) {
		return nil, fault.Usage("--directory is not an https URL with no user: write it like https://ca.example.net/acme/directory")
	}
	direct := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{}, IdleConnTimeout: time.Minute}
	if trust != "" {
		direct.TLSClientConfig.RootCAs, err = credential.Roots(trust)
		if err != nil {
			return nil, fault.Usage("%w", err)
		}
	}
	return &Client{timeout: timeout, pauses: pauses, notice: notice, acme: &acme.Client{
		Directory: directory, UserAgent: "tenantctl",
		PollTimeout: -1, // The library does not poll, since it would not heed every Retry-After. See Client.poll.
		HTTPClient:  &http.Client{Transport: transport{direct}, Timeout: max(timeout, 10*time.Second)},
	}}, nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

func (c *Client) directory(ctx context.Context) (acme.Directory, error) {
	return call(ctx, c, aboutEverything, c.acme.GetDirectory)
}
