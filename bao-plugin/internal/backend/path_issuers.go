package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

var (
	issuerPattern = "issuer/" + segment("issuer_id")
	issuerIDField = field(framework.TypeString, "The issuer's ID, which derives from its key.")
	issuerSegment = fields{"issuer_id": issuerIDField}

	chainEndField = field(framework.TypeInt64, "When the first certificate of the chain ends, in Unix seconds.")
	activeField   = field(framework.TypeBool, "Whether this is the issuer that signs for its usage.")
)

// issuerPaths serves issuers and issuer/<id>.
type issuerPaths struct {
	settings tenancy.Settings
	issuers  *issuers.Store
}

func (p issuerPaths) routes() []route {
	return []route{{
		pattern:    "issuers/?",
		name:       "issuers",
		synopsis:   "The CAs that the engine holds.",
		help:       "One of each usage signs certificates. The others stay, each with its CRL, for the certificates that they signed.",
		operations: issuerColumns.listing("List the issuers.", p.listIssuers),
	}, {
		pattern:  issuerPattern,
		name:     "issuer",
		segments: issuerSegment,
		synopsis: "One CA that the engine holds.",
		help:     "Its key is never returned.",
		operations: operations{logical.ReadOperation: {
			summary: "Read an issuer.",
			returns: fields{
				"issuer_id":     issuerIDField,
				"usage":         usageField,
				"active":        activeField,
				"subject":       field(framework.TypeString, "The subject of its certificate."),
				"serial_number": field(framework.TypeString, "The serial number of its certificate, in hex with colons."),
				"not_before":    field(framework.TypeInt64, "When its certificate starts, in Unix seconds."),
				"expiration":    chainEndField,
				"certificate":   field(framework.TypeString, "Its certificate, in PEM."),
				"ca_chain":      chainField,
				"crl_url":       field(framework.TypeString, "The URL of its CRL under the present config, or empty."),
				"issuer_url":    field(framework.TypeString, "The URL of its certificate under the present config, or empty."),
			},
			handle: p.readIssuer,
		}},
	}}
}

var issuerColumns = columns{"issuer_id", "usage", "active", "subject", "serial_number", "not_before", "expiration"}

func (p issuerPaths) listIssuers(ctx context.Context, c *call) (*logical.Response, error) {
	all, err := p.issuers.Issuers(ctx)
	if err != nil {
		return nil, err
	}
	ids, summaries := make([]string, len(all)), map[string]map[string]any{}
	for i, issuer := range all {
		ids[i], summaries[issuer.ID] = issuer.ID, issuerSummary(issuer)
	}
	return issuerColumns.page(c, ids, func(id string) (map[string]any, error) { return summaries[id], nil })
}

func (p issuerPaths) readIssuer(ctx context.Context, c *call) (*logical.Response, error) {
	issuer, err := p.issuers.Issuer(ctx, get[string](c, "issuer_id"))
	if err != nil {
		return nil, err
	}
	config, err := p.settings.Require(ctx)
	if err != nil {
		return nil, err
	}
	config = config.ForUsage(issuer.Usage)
	data := issuerSummary(issuer)
	data["certificate"], data["ca_chain"] = issuer.PEM[0], issuer.PEM
	data["crl_url"], data["issuer_url"] = config.CRLURL(issuer.ID), config.IssuerURL(issuer.ID)
	return &logical.Response{Data: data}, nil
}

func issuerSummary(issuer issuers.Issuer) map[string]any {
	own := issuer.Chain[0]
	return map[string]any{
		"issuer_id":     issuer.ID,
		"usage":         string(issuer.Usage),
		"active":        issuer.Active,
		"subject":       own.Subject.String(),
		"serial_number": profile.Serial(own.SerialNumber),
		"not_before":    own.NotBefore.Unix(),
		"expiration":    issuer.NotAfter.Unix(),
	}
}
