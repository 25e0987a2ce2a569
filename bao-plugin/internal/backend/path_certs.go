package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

var (
	serialField = field(framework.TypeString, "The serial number in hex. "+
		"It is returned with colons, and read with colons, with hyphens or bare.")

	uriSANsField = field(framework.TypeStringSlice, "The one URI of a client's certificate. Empty for a server's.")

	revocationFields = fields{
		"serial_number":   serialField,
		"state":           field(framework.TypeString, "valid, expired or revoked."),
		"revocation_time": field(framework.TypeInt64, "When the certificate was first revoked, in Unix seconds, or 0."),
		"reason":          field(framework.TypeString, "Why the certificate was revoked, or empty."),
		"issuer_id":       field(framework.TypeString, "The issuer that signed the certificate, and whose CRL covers it."),
	}
	statusFields = revocationFields.with(fields{
		"names":      field(framework.TypeStringSlice, "The DNS names in the certificate."),
		"ip_sans":    field(framework.TypeStringSlice, "The IP addresses in the certificate."),
		"usage":      usageField,
		"uri_sans":   uriSANsField,
		"not_before": field(framework.TypeInt64, "When the certificate starts, in Unix seconds."),
		"expiration": field(framework.TypeInt64, "When the certificate ends, in Unix seconds."),
		"requested_by": field(framework.TypeString, "Who asked for it: the entity's name at the time, or token: and the display name "+
			"of a token that has no entity. By ACME, who got the account's credentials."),
		"entity_id":    field(framework.TypeString, "The ID of that entity, or empty."),
		"acme_account": field(framework.TypeString, "The ACME account that ordered it, or empty."),
		"replaced_by": field(framework.TypeString,
			"The serial number of a later certificate for the same names that is not revoked, or empty."),
	})
)

// certPaths serves a tenant's certs/ and expiring.
type certPaths struct {
	sessions  sessions
	inventory *certificates.Inventory
	issuers   *issuers.Store
}

func (p certPaths) routes() []route {
	paging := fields{
		"after": field(framework.TypeString, "The last serial number of the page before."),
		"limit": field(framework.TypeInt, "The most certificates to return. The default, 0, returns all."),
	}
	page := fields{
		"keys":     field(framework.TypeStringSlice, "The serial numbers, in order."),
		"key_info": field(framework.TypeMap, "For each serial number, what certs/<serial> returns, without the certificate."),
	}
	var routes []route
	for _, prefix := range tenantPrefixes {
		routes = append(routes, p.holdRoute(prefix), route{
			pattern:  prefix.pattern + "/certs/?",
			name:     prefix.name + "-certs",
			segments: prefix.segments,
			synopsis: "A tenant's certificates.",
			help:     "Lists them in pages, in the order of their serial numbers. An expired one is kept for seven days at most.",
			operations: operations{
				logical.ListOperation: {
					summary: "List a tenant's certificates.", takes: paging, returns: page,
					handle: p.sessions.forAdministrators(prefix, p.listCerts),
				},
			},
		}, route{
			pattern:  prefix.pattern + "/certs/" + segment("serial"),
			name:     prefix.name + "-cert",
			segments: prefix.segments.with(fields{"serial": serialField}),
			synopsis: "One of a tenant's certificates.",
			help:     "Returns the certificate, its state, and its successor if it has one.",
			operations: operations{logical.ReadOperation: {
				summary: "Read a certificate.",
				returns: statusFields.with(fields{
					"certificate": field(framework.TypeString, "The certificate, in PEM."),
					"ca_chain":    chainField,
					"renew_at":    field(framework.TypeInt64, "From when the certificate is due for renewal, in Unix seconds."),
				}),
				handle: p.sessions.forMembers(prefix, p.readCert),
			}},
		}, route{
			pattern:  prefix.pattern + "/expiring",
			name:     prefix.name + "-expiring",
			segments: prefix.segments,
			synopsis: "The certificates that need renewing.",
			help: "Those that end within a time and are neither replaced nor revoked, the soonest first. " +
				"One that has already ended is shown for seven days.",
			operations: operations{logical.ReadOperation: {
				summary: "Read which certificates need renewing.",
				takes: paging.with(fields{
					"within": field(framework.TypeDurationSecond, "How far to look ahead, such as 60d. The default is renew_before."),
				}),
				returns: page,
				handle:  p.sessions.forAdministrators(prefix, p.readExpiring),
			}},
		})
	}
	return routes
}

func (p certPaths) listCerts(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	page := certPage(c)
	if c.err != nil {
		return nil, c.err
	}
	return pageResponse(p.inventory.List(ctx, session.Tenant.ID, page))
}

func (p certPaths) readExpiring(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	page, within := certPage(c), session.Config.RenewBefore
	setDuration(c, "within", &within)
	if c.err != nil {
		return nil, c.err
	}
	return pageResponse(p.inventory.Expiring(ctx, session.Tenant.ID, within, page))
}

func (p certPaths) readCert(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	serial, err := revocation.ParseSerial(get[string](c, "serial"))
	if err != nil {
		return nil, err
	}
	status, err := p.inventory.GetWithin(ctx, session, serial)
	if err != nil {
		return nil, err
	}
	issuer, err := p.issuers.Issuer(ctx, status.Issuer)
	if err != nil && !refusal.Is(err) { // A certificate stays readable even if its issuer is gone.
		return nil, err
	}
	data := statusData(status)
	data["renew_at"] = profile.RenewAt(session.Config, status.IssuedAt, status.Leaf.NotAfter).Unix()
	data["certificate"], data["ca_chain"] = pemfile.EncodeCertificate(status.Leaf.Raw), []string{}
	if err == nil {
		data["ca_chain"] = issuer.PEM
	}
	return &logical.Response{Data: data}, nil
}

func certPage(c *call) certificates.Page {
	var page certificates.Page
	set(c, "after", &page.After, revocation.ParseSerial)
	setNumber(c, "limit", &page.Limit)
	return page
}

func pageResponse(statuses []certificates.Status, err error) (*logical.Response, error) {
	if err != nil {
		return nil, err
	}
	keys, info := make([]string, len(statuses)), make(map[string]any, len(statuses))
	for i, status := range statuses {
		keys[i] = profile.Serial(status.Leaf.SerialNumber)
		info[keys[i]] = statusData(status)
	}
	return &logical.Response{Data: map[string]any{"keys": keys, "key_info": info}}, nil
}

func statusData(status certificates.Status) map[string]any {
	var reason string
	if status.State == certificates.Revoked {
		reason = status.Revocation.Reason.String()
	}
	return map[string]any{
		"serial_number":   profile.Serial(status.Leaf.SerialNumber),
		"state":           string(status.State),
		"revocation_time": status.Revocation.At,
		"reason":          reason,
		"issuer_id":       status.Issuer,
		"names":           orEmpty(status.Leaf.DNSNames),
		"ip_sans":         texts(status.Leaf.IPAddresses),
		"usage":           string(site.UsageOf(status.Leaf)),
		"uri_sans":        texts(status.Leaf.URIs),
		"not_before":      status.Leaf.NotBefore.Unix(),
		"expiration":      status.Leaf.NotAfter.Unix(),
		"replaced_by":     status.ReplacedBy.String(),
		"requested_by":    requesterName(status.RequestedBy),
		"entity_id":       status.RequestedBy.EntityID,
		"acme_account":    status.RequestedBy.ACMEAccount,
	}
}
