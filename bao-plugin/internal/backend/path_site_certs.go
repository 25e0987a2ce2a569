package backend

import (
	"context"
	"strings"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// maxSitePage bounds the reads of storage that one request makes.
const maxSitePage = 1000

// siteCertPaths serves the operator's certs and expiring, which cover all tenants.
type siteCertPaths struct {
	settings  tenancy.Settings
	tenants   tenancy.Tenants
	inventory *certificates.Inventory
}

func (p siteCertPaths) routes() []route {
	takes := fields{
		"name":  field(framework.TypeString, "Only those for this full DNS name or a wildcard that covers it, or for this client's URI."),
		"after": field(framework.TypeString, "What the page before gave as next."),
		"limit": field(framework.TypeInt, "The most certificates to return. The default, and the most, is 1000."),
	}
	returns := fields{
		"keys":     field(framework.TypeStringSlice, "The serial numbers, in order."),
		"key_info": field(framework.TypeMap, "For each serial number, its tenant, and what the tenant's own listing gives."),
		"next":     field(framework.TypeString, "What to send as after. Empty on the last page."),
	}
	all := operation{
		summary: "List all tenants' certificates.", returns: returns, handle: p.listAll,
		takes: takes.with(fields{
			"within": field(framework.TypeDurationSecond, "Only those that end within this time, such as 30d, or have ended."),
			"by_end": field(framework.TypeBool, "List the soonest to end first."),
		}),
	}
	expiring := operation{
		summary: "List the certificates of all tenants that need renewing.", returns: returns, handle: p.listExpiring,
		takes: takes.with(fields{
			"within": field(framework.TypeDurationSecond, "How far to look ahead, such as 30d. Without it, those that are due."),
		}),
	}
	// Each can be read too, because bao list sends no fields of its own.
	return []route{{
		pattern:    "certs/?",
		name:       "certs",
		synopsis:   "The certificates of all tenants.",
		help:       "Lists them in pages, in the order of their serial numbers, which keeps each tenant's together.",
		operations: operations{logical.ListOperation: all, logical.ReadOperation: all},
	}, {
		pattern:    "expiring/?",
		name:       "expiring",
		synopsis:   "The certificates of all tenants that need renewing.",
		help:       "Those that are neither replaced nor revoked, in pages, the soonest to end first.",
		operations: operations{logical.ListOperation: expiring, logical.ReadOperation: expiring},
	}}
}

func (p siteCertPaths) listAll(ctx context.Context, c *call) (*logical.Response, error) {
	query, err := p.query(ctx, c)
	if err != nil {
		return nil, err
	}
	if get[bool](c, "by_end") {
		return sitePageResponse(p.inventory.ListSiteByEnd(ctx, query))
	}
	return sitePageResponse(p.inventory.ListSite(ctx, query))
}

func (p siteCertPaths) listExpiring(ctx context.Context, c *call) (*logical.Response, error) {
	query, err := p.query(ctx, c)
	if err != nil {
		return nil, err
	}
	config, err := p.settings.Require(ctx)
	if err != nil {
		return nil, err
	}
	return sitePageResponse(p.inventory.ExpiringInSite(ctx, query, config))
}

func (p siteCertPaths) query(ctx context.Context, c *call) (certificates.SiteQuery, error) {
	query := certificates.SiteQuery{Page: certPage(c)}
	if query.Limit == 0 || query.Limit > maxSitePage {
		query.Limit = maxSitePage
	}
	set(c, "name", &query.Name, parseCertName)
	if raw := c.data.Raw["within"]; raw != nil && raw != "" {
		query.Bounded = true
		setDuration(c, "within", &query.Within)
	}
	if c.err != nil {
		return query, c.err
	}
	var err error
	query.Tenants, err = p.tenants.All(ctx)
	return query, err
}

// parseCertName returns a DNS name, which may be a wildcard, or a client's URI, as a certificate has it.
func parseCertName(text string) (string, error) {
	if site.IsURI(text) {
		id, err := site.ParseClientID(text)
		return id.String(), err
	}
	rest, isWildcard := strings.CutPrefix(text, "*.")
	name, err := hostname.Parse(rest)
	switch {
	case err != nil:
		return "", err
	case !strings.Contains(name.String(), "."):
		return "", refusal.Invalid("%s is only a label: give the full name, with its zone", refusal.Quote(text))
	case isWildcard:
		return "*." + name.String(), nil
	}
	return name.String(), nil
}

func sitePageResponse(page certificates.SitePage, err error) (*logical.Response, error) {
	if err != nil {
		return nil, err
	}
	keys, info := make([]string, len(page.Certificates)), make(map[string]any, len(page.Certificates))
	for i, cert := range page.Certificates {
		data := statusData(cert.Status)
		data["tenant"] = cert.Tenant
		keys[i] = profile.Serial(cert.Leaf.SerialNumber)
		info[keys[i]] = data
	}
	return &logical.Response{Data: map[string]any{"keys": keys, "key_info": info, "next": page.Next.String()}}, nil
}
