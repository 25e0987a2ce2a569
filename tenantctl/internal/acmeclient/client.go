// Package acmeclient talks to an ACME CA (RFC 8555), and sorts what goes wrong.
package acmeclient

import (
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/textfile"
)

const (
	maxReply = 4 << 20
	// pollTimeout bounds the wait for one validation, and for the signature.
	pollTimeout = 2 * time.Minute
)

// Client is one CA.
type Client struct {
	acme     *acme.Client
	patience time.Duration
	notice   func(string)
}

// New calls nothing. trust is a file with the roots of the CA's own TLS, or empty for the system's.
// A CA that is away is tried again for patience, and notice hears of that.
func New(directory, trust string, patience time.Duration, notice func(string)) (*Client, error) {
	// The text may hold a password, so it is not repeated.
	u, err := url.Parse(directory)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(u.Hostname())) {
		return nil, fault.Usage("--directory is not an https URL with no user: write it like https://ca.example.net/acme/directory")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{}, IdleConnTimeout: time.Minute}
	if trust != "" {
		text, err := textfile.Read(trust, maxReply)
		if err != nil {
			return nil, err
		}
		roots, err := keypair.ParseCertificates(text)
		if err != nil {
			return nil, fault.Usage("%s: %w: give the CA that signed the ACME server's certificate", trust, err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		for _, root := range roots {
			transport.TLSClientConfig.RootCAs.AddCert(root)
		}
	}
	return &Client{patience: patience, notice: notice, acme: &acme.Client{
		Directory: directory, UserAgent: "tenantctl", PollTimeout: pollTimeout,
		HTTPClient: &http.Client{Transport: bounded{transport}, Timeout: max(patience, 10*time.Second)},
	}}, nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// errBusy is what a proxy says in place of a CA that is away.
var errBusy = errors.New("it is out of service")

// bounded limits replies, which the library reads whole, and marks those of a proxy.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= 500 && !strings.Contains(response.Header.Get("Content-Type"), "problem+json") {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%w (HTTP %d)", errBusy, response.StatusCode)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
	return response, nil
}

// call runs a step that is harmless to repeat.
func (c *Client) call(ctx context.Context, step func() error) error {
	return fault.Retry(ctx, c.patience, func(err error) {
		c.notice(fmt.Sprintf("%v; trying again for %s", err, c.patience))
	}, func() error { return c.sort(ctx, step()) })
}

// refusal is a problem document (RFC 8555 §6.7).
type refusal struct{ acme.Problem }

func (r refusal) Error() string {
	text := fmt.Sprintf("%s (%s)", r.Detail, strings.TrimPrefix(r.Type, acme.ProblemTypeNamespace))
	for _, sub := range r.Subproblems {
		text += fmt.Sprintf("; %s: %s", sub.Identifier.Value, sub.Detail)
	}
	return strings.TrimSpace(text + " " + r.Instance)
}

// refusedAs returns the type of the CA's problem, or nothing.
func refusedAs(err error) string {
	r, _ := errors.AsType[refusal](err)
	return r.Type
}

func (c *Client) sort(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ca := "the CA at " + c.acme.Directory
	problem, refused := errors.AsType[acme.Problem](err)
	if ofOrder, ok := errors.AsType[*acme.Problem](err); ok && ofOrder != nil {
		problem, refused = *ofOrder, true
	}
	switch {
	case refused && problem.Status >= 500:
		return fault.Unavailable("%s failed: %w", ca, refusal{problem})
	case refused:
		return fault.Refused("%s refused: %w", ca, refusal{problem})
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.Usage("%s does not speak TLS: check --directory", ca)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Usage("%s is not trusted: give its root in --directory-ca: %w", ca, untrusted)
	}
	if away, ok := errors.AsType[*url.Error](err); ok {
		return fault.Unavailable("%s cannot be reached: %w", ca, away.Err)
	}
	if strings.HasSuffix(err.Error(), "took too long") { // The library has no value for it.
		return fault.Unavailable("%s did not finish within %s", ca, pollTimeout)
	}
	return fmt.Errorf("%s does not answer as ACME requires: check --directory: %.300s", ca, strings.Join(strings.Fields(err.Error()), " "))
}

func (c *Client) directory(ctx context.Context) (directory acme.Directory, err error) {
	err = c.call(ctx, func() (err error) {
		directory, err = c.acme.GetDirectory(ctx)
		return err
	})
	return directory, err
}

// RenewAt returns when the CA wants a certificate renewed (RFC 9773), or zero if it does not offer to say.
func (c *Client) RenewAt(ctx context.Context, leaf *x509.Certificate) (time.Time, error) {
	directory, err := c.directory(ctx)
	if err != nil || directory.RenewalInfo == "" {
		return time.Time{}, err
	}
	info, err := c.acme.GetRenewalInfo(ctx, leaf)
	if err != nil {
		return time.Time{}, fmt.Errorf("the CA at %s gave no renewal information: %.300s", c.acme.Directory, err.Error())
	}
	return momentIn(&info, leaf), nil
}

// momentIn spreads certificates over the window, and gives each the same moment every time.
func momentIn(info *acme.RenewalInfo, leaf *x509.Certificate) time.Time {
	if info == nil || !info.HasWindow() {
		return time.Time{}
	}
	sum := sha256.Sum256(leaf.Raw)
	share := float64(binary.BigEndian.Uint16(sum[:])) / (1 << 16)
	start, end := info.SuggestedWindow.Start, info.SuggestedWindow.End
	return start.Add(time.Duration(share * float64(end.Sub(start)))).Truncate(time.Second)
}

// Revoke reports whether the certificate was not revoked before. It signs with the certificate's key if given, which
// needs no account, and proves a compromise. Otherwise it signs with accountKey.
func (c *Client) Revoke(ctx context.Context, leaf *x509.Certificate, leafKey, accountKey crypto.Signer, reason int) (changed bool, err error) {
	var account acme.Account
	if leafKey == nil {
		if account, err = c.find(ctx, accountKey); err != nil {
			return false, err
		}
	}
	err = c.call(ctx, func() error { return c.acme.RevokeCertificate(ctx, account, leaf, leafKey, reason) })
	if refusedAs(err) == acme.ProblemTypeAlreadyRevoked {
		return false, nil
	}
	return err == nil, err
}
