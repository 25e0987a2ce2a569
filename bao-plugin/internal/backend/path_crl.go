package backend

import (
	"context"
	"encoding/pem"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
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
	}
}

// crlIssuer returns the issuer that signs if id is empty.
func (b *backend) crlIssuer(ctx context.Context, id string) (*ca.Issuer, error) {
	if id == "" {
		return b.authority.Active(ctx)
	}
	issuer, err := b.authority.Issuer(ctx, id)
	return issuer.Issuer, err
}
