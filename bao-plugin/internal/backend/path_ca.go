package backend

import (
	"context"
	"net/http"
	"strings"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"
)

var chainField = field(framework.TypeStringSlice, "The issuing CA and those above it, in PEM, never the root.")

func (b *backend) caRoutes() []route {
	file := func(pattern, name, synopsis string, part func(chain []string) []string) route {
		read := func(ctx context.Context, _ *call) (*logical.Response, error) {
			issuer, err := b.authority.Active(ctx)
			if err != nil {
				return nil, err
			}
			return &logical.Response{Data: map[string]any{
				logical.HTTPStatusCode:  http.StatusOK,
				logical.HTTPContentType: "application/pem-certificate-chain",
				logical.HTTPRawBody:     []byte(strings.Join(part(issuer.PEM), "\n") + "\n"),
			}}, nil
		}
		return route{
			pattern:    pattern,
			name:       name,
			synopsis:   synopsis,
			help:       "The answer is a PEM file, not JSON. No token is needed.",
			public:     true,
			operations: map[logical.Operation]operation{logical.ReadOperation: {summary: synopsis, returns: fields{}, handle: read}},
		}
	}
	return []route{
		file("ca/pem", "ca-pem", "The certificate of the CA that signs.", func(chain []string) []string { return chain[:1] }),
		file("ca_chain", "ca-chain", "The CA that signs and those above it, without the root.", func(chain []string) []string { return chain }),
	}
}
