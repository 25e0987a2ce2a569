package site

import (
	"crypto/x509"
	"net/url"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const clientScheme = "spiffe"

// ClientID is the identity in a client certificate, spiffe://<domain>/<tenant>/<label>. It belongs to whoever has the name
// <label>.<tenant>.<domain>, so the rules of tenants and roles for names are also their rules for clients.
type ClientID struct {
	domain, name  hostname.Name
	tenant, label string
}

// NewClientID checks both labels, and folds them to lower case.
func NewClientID(domain hostname.Name, tenant, label string) (ClientID, error) {
	zone, err := domain.Child(tenant)
	if err != nil {
		return ClientID{}, err
	}
	name, err := zone.Child(label)
	if err != nil {
		return ClientID{}, err
	}
	return ClientID{domain: domain, name: name, tenant: strings.ToLower(tenant), label: strings.ToLower(label)}, nil
}

// IsURI reports whether a text is meant as a ClientID, and not as a DNS name.
func IsURI(text string) bool { return strings.Contains(text, "://") }

// ParseClientID reads the URI.
func ParseClientID(text string) (ClientID, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	parts := strings.Split(rest, "/")
	if !strings.EqualFold(scheme, clientScheme) || len(parts) != 3 {
		return ClientID{}, refusal.Invalid("%s is not a client's URI: write it as spiffe://<domain>/<tenant>/<label>", refusal.Quote(text))
	}
	domain, err := hostname.Parse(parts[0])
	if err != nil {
		return ClientID{}, err
	}
	return NewClientID(domain, parts[1], parts[2])
}

// Host returns the name whose owner has the identity.
func (id ClientID) Host() hostname.Host { return hostname.Host{Base: id.name} }

// URL returns the identity as a certificate holds it.
func (id ClientID) URL() *url.URL {
	return &url.URL{Scheme: clientScheme, Host: id.domain.String(), Path: "/" + id.tenant + "/" + id.label}
}

func (id ClientID) String() string { return id.URL().String() }

// ParseUsage reads a usage.
func ParseUsage(text string) (api.Usage, error) {
	usage := api.Usage(strings.ToLower(text))
	if usage != api.UsageServer && usage != api.UsageClient {
		return "", refusal.Invalid("%s is not a usage: use server, which is the default, or client", refusal.Quote(text))
	}
	return usage, nil
}

// UsageOf returns the usage of a certificate that the engine has signed.
func UsageOf(leaf *x509.Certificate) api.Usage {
	if slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageClientAuth) {
		return api.UsageClient
	}
	return api.UsageServer
}

// NamesOf returns what a certificate is found by: a server's DNS names, or a client's URI.
func NamesOf(leaf *x509.Certificate) []string {
	names := slices.Clone(leaf.DNSNames)
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	return names
}

// CheckUsage refuses a usage that the operator has not allowed.
func (t Tenant) CheckUsage(usage api.Usage) error {
	if usage == api.UsageClient && !t.AllowClientCerts {
		return refusal.Invalid("usage: tenant %s has server certificates only: ask the operator to set allow_client_certs", t.Name)
	}
	return nil
}
