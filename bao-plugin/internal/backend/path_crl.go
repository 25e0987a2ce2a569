package backend

import (
	"context"
	"fmt"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/internal/pemtext"
)

// crlPaths serves the CRLs as files, and crl/merge.
type crlPaths struct {
	issuers   *issuers.Store
	inventory *certificates.Inventory
}

func (p crlPaths) routes() []route {
	file := func(pattern, name, synopsis string, segments fields, asPEM bool) route {
		read := func(ctx context.Context, c *call) (*logical.Response, error) {
			issuer, err := fileIssuer(ctx, c, p.issuers)
			if err != nil {
				return nil, err
			}
			der, err := p.inventory.Revocations().CRL(ctx, issuer)
			switch {
			case err != nil:
				return nil, err
			case asPEM:
				return rawResponse("application/x-pem-file", []byte(pemtext.Encode("X509 CRL", der))), nil
			}
			return rawResponse("application/pkix-crl", der), nil
		}
		return route{
			pattern:  pattern,
			name:     name,
			segments: segments,
			synopsis: synopsis,
			help: "The answer is a file, not JSON. No token is needed. " +
				"It holds every revocation that has returned, and is good for more than six days.",
			public:     true,
			operations: operations{logical.ReadOperation: {summary: synopsis, takes: fileTakes(segments), returns: fields{}, handle: read}},
		}
	}
	named := "issuer/" + segment("issuer_id") + "/crl"
	id := fields{"issuer_id": field(framework.TypeString, "The issuer's ID, as issuers lists it.")}
	return []route{
		file("crl", "crl", "The CRL of the CA that signs, in DER.", nil, false),
		file("crl/pem", "crl-pem", "The CRL of the CA that signs, in PEM.", nil, true),
		file(named, "issuer-crl", "The CRL of any issuer, in DER.", id, false),
		file(named+"/pem", "issuer-crl-pem", "The CRL of any issuer, in PEM.", id, true),
		p.mergeRoute(),
	}
}

func (p crlPaths) mergeRoute() route {
	return route{
		pattern:  "crl/merge",
		name:     "merged-crl",
		synopsis: "Merge in a CRL that an issuer published earlier.",
		help: "This brings back the revocations that a restored snapshot lacks. The CRL's entries stay revoked, and every " +
			"later CRL of that issuer has a higher number. It can be repeated, and never takes a revocation back.",
		operations: operations{logical.UpdateOperation: {
			summary: "Merge in an issuer's last CRL.",
			takes: fields{
				"crl": field(framework.TypeString, "A full CRL of one of the mount's issuers, in PEM. It may be out of date."),
			},
			returns: fields{
				"issuer_id": issuerIDField,
				"added":     field(framework.TypeInt, "How many of the CRL's entries the engine did not have."),
			},
			handle: p.mergeCRL,
		}},
	}
}

func (p crlPaths) mergeCRL(ctx context.Context, c *call) (*logical.Response, error) {
	crl, err := pemfile.CRL(get[string](c, "crl"))
	if err != nil {
		return nil, fmt.Errorf("crl: %w", err)
	}
	issuer, err := p.issuers.IssuerOf(ctx, crl)
	if err != nil {
		return nil, fmt.Errorf("crl: %w", err)
	}
	added, err := p.inventory.MergeCRL(ctx, issuer.Issuer, crl)
	if err != nil {
		return nil, err
	}
	return &logical.Response{Data: map[string]any{"issuer_id": issuer.ID, "added": added}}, nil
}
