package backend

import (
	"context"
	"encoding/pem"
	"fmt"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
)

func (b *backend) crlRoutes() []route {
	file := func(pattern, name, synopsis string, segments fields, asPEM bool) route {
		read := func(ctx context.Context, c *call) (*logical.Response, error) {
			issuer, err := b.crlIssuer(ctx, get[string](c, "issuer_id"))
			if err != nil {
				return nil, err
			}
			der, err := b.inventory.Revocations().CRL(ctx, issuer)
			switch {
			case err != nil:
				return nil, err
			case asPEM:
				return rawResponse("application/x-pem-file", pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der})), nil
			}
			return rawResponse("application/pkix-crl", der), nil
		}
		return route{
			pattern:    pattern,
			name:       name,
			segments:   segments,
			synopsis:   synopsis,
			help:       "The answer is a file, not JSON. No token is needed. It holds every revocation that has returned, and is good for more than six days.",
			public:     true,
			operations: map[logical.Operation]operation{logical.ReadOperation: {summary: synopsis, returns: fields{}, handle: read}},
		}
	}
	named := "issuer/" + segment("issuer_id") + "/crl"
	id := fields{"issuer_id": field(framework.TypeString, "The issuer's ID, as issuers lists it.")}
	return []route{
		file("crl", "crl", "The CRL of the CA that signs, in DER.", nil, false),
		file("crl/pem", "crl-pem", "The CRL of the CA that signs, in PEM.", nil, true),
		file(named, "issuer-crl", "The CRL of any issuer, in DER.", id, false),
		file(named+"/pem", "issuer-crl-pem", "The CRL of any issuer, in PEM.", id, true),
		b.mergeRoute(),
	}
}

func (b *backend) mergeRoute() route {
	return route{
		pattern:  "crl/merge",
		name:     "merged-crl",
		synopsis: "Merge in a CRL that an issuer published earlier.",
		help: "This brings back the revocations that a restored snapshot lacks. The CRL's entries stay revoked, and every " +
			"later CRL of that issuer has a higher number. It can be repeated, and never takes a revocation back.",
		operations: map[logical.Operation]operation{logical.UpdateOperation: {
			summary: "Merge in an issuer's last CRL.",
			takes: fields{
				"crl": field(framework.TypeString, "A full CRL of one of the mount's issuers, in PEM. It may be out of date."),
			},
			returns: fields{
				"issuer_id": issuerIDField,
				"added":     field(framework.TypeInt, "How many of the CRL's entries the engine did not have."),
			},
			handle: b.mergeCRL,
		}},
	}
}

func (b *backend) mergeCRL(ctx context.Context, c *call) (*logical.Response, error) {
	crl, err := pemfile.CRL(get[string](c, "crl"))
	if err != nil {
		return nil, fmt.Errorf("crl: %w", err)
	}
	issuer, err := b.authority.IssuerOf(ctx, crl)
	if err != nil {
		return nil, fmt.Errorf("crl: %w", err)
	}
	added, err := b.inventory.MergeCRL(ctx, issuer.Issuer, crl)
	if err != nil {
		return nil, err
	}
	return &logical.Response{Data: map[string]any{"issuer_id": issuer.ID, "added": added}}, nil
}

// crlIssuer returns the issuer that signs if id is empty.
func (b *backend) crlIssuer(ctx context.Context, id string) (*ca.Issuer, error) {
	if id == "" {
		return b.authority.Active(ctx)
	}
	issuer, err := b.authority.Issuer(ctx, id)
	return issuer.Issuer, err
}
