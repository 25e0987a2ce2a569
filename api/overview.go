package api

import (
	"context"
	"net/url"
	"strconv"

	"github.com/tenantzone/tenantzone/api/feed"
)

// SiteUsage is which tenants stand out. Each list has up to 100 entries, and its count says how many there are.
type SiteUsage struct {
	TenantCount int `json:"tenant_count"`
	// CertificateCount counts the valid ones.
	CertificateCount int      `json:"certificate_count"`
	Suspended        []string `json:"suspended"`
	SuspendedCount   int      `json:"suspended_count"`
	// NearLimit covers keys, zones and certificates, the fullest first. The Health of a [Server] covers records.
	NearLimit      []feed.Usage `json:"near_limit"`
	NearLimitCount int          `json:"near_limit_count"`
}

// Usage reads which tenants are suspended or near a limit. It is for the operator.
func (c *Client) Usage(ctx context.Context) (SiteUsage, error) {
	return get[SiteUsage](ctx, c.at("usage"), nil)
}

// CertificateQuery asks for a page of all tenants' certificates. No field is required.
type CertificateQuery struct {
	// Name keeps to those for a full DNS name, or for a wildcard that covers it, or for a client's URI.
	Name string
	// Within keeps to those that end within this time, or have ended.
	Within Seconds
	// ByEnd makes [Client.Certificates] return the soonest to end first.
	ByEnd bool
	// After is the Next of the page before. Limit is 1,000 by default, and at most.
	After string
	Limit int
}

// TenantCertificate is a certificate, and whose it is.
type TenantCertificate struct {
	Tenant string `json:"tenant"`
	Certificate
}

// CertificatePage is the answer to a [CertificateQuery]. Next is empty on the last page.
type CertificatePage struct {
	Certificates []TenantCertificate
	Next         string
}

// Certificates returns a page of all tenants' certificates, in the order of their serial numbers. It is for the operator.
func (c *Client) Certificates(ctx context.Context, query CertificateQuery) (CertificatePage, error) {
	return certificatePage(ctx, c.at("certs"), query)
}

// Expiring is Certificates for those that are neither replaced nor revoked, the soonest to end first. Without Within, it
// returns those that are due.
func (c *Client) Expiring(ctx context.Context, query CertificateQuery) (CertificatePage, error) {
	query.ByEnd = false // This path has no other order, and so no such field.
	return certificatePage(ctx, c.at("expiring"), query)
}

func certificatePage(ctx context.Context, at endpoint, query CertificateQuery) (CertificatePage, error) {
	type answer struct {
		listing[TenantCertificate]
		Next string `json:"next"`
	}
	values := url.Values{"name": {query.Name}, "after": {query.After}, "limit": {strconv.Itoa(query.Limit)}}
	if query.Within != 0 {
		values.Set("within", strconv.FormatInt(int64(query.Within), 10))
	}
	if query.ByEnd {
		values.Set("by_end", "true")
	}
	page, err := get[answer](ctx, at, values)
	return CertificatePage{page.entries(), page.Next}, err
}
