package backend

import (
	"context"
	"fmt"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

var newIssuerFields = fields{"issuer_id": issuerIDField, "ca_chain": chainField, "expiration": chainEndField}

func (b *backend) intermediateRoutes() []route {
	return []route{{
		pattern:  "intermediate/generate/internal",
		name:     "intermediate-request",
		synopsis: "Start the CA ceremony.",
		help:     "Makes the CA's key, which never leaves the engine, and returns a CSR for the site's CA to sign. While a CSR is out, asking again returns it. A CA that already signs goes on until set-signed.",
		operations: map[logical.Operation]operation{logical.UpdateOperation: {
			summary: "Make the CA's key and get its CSR.",
			takes: fields{
				"key_type": field(framework.TypeString, "rsa, which is the default, or ec."),
				"key_bits": field(framework.TypeInt, "For rsa: 2048, 3072 (the default) or 4096. For ec: 256 or 384."),
				"force":    field(framework.TypeBool, "Discard the CSR that is out, and its key."),
			},
			returns: fields{"csr": field(framework.TypeString, "The request, in PEM.")},
			handle:  b.generateIntermediate,
		}},
	}, {
		pattern:  "intermediate/set-signed",
		name:     "intermediate-certificate",
		synopsis: "End the CA ceremony.",
		help:     "Takes the signed certificate with the CAs above it, and signs with it from then on. The CA that signed before keeps its CRL. A refused chain changes nothing, and the CSR stays out.",
		operations: map[logical.Operation]operation{logical.UpdateOperation: {
			summary: "Give the CA its certificate.",
			takes:   fields{"certificate": field(framework.TypeString, "The CA's certificate and its chain, in PEM, in any order, with or without the root.")},
			returns: newIssuerFields,
			handle:  b.setSigned,
		}},
	}}
}

func (b *backend) generateIntermediate(ctx context.Context, c *call) (*logical.Response, error) {
	spec := ca.KeySpec{Type: get[string](c, "key_type")}
	if setNumber(c, "key_bits", &spec.Bits); c.err != nil {
		return nil, c.err
	}
	config, err := b.registry.RequireConfig(ctx)
	if err != nil {
		return nil, err
	}
	csr, err := b.authority.Request(ctx, config, spec, get[bool](c, "force"))
	if err != nil {
		return nil, err
	}
	return &logical.Response{Data: map[string]any{"csr": pemfile.EncodeRequest(csr)}}, nil
}

func (b *backend) setSigned(ctx context.Context, c *call) (*logical.Response, error) {
	certs, err := pemfile.Certificates(get[string](c, "certificate"))
	if err != nil {
		return nil, fmt.Errorf("certificate: %w", err)
	}
	config, err := b.registry.RequireConfig(ctx)
	if err != nil {
		return nil, err
	}
	issuer, err := b.authority.SetSigned(ctx, config, certs, time.Now())
	if err != nil {
		return nil, err
	}
	return newIssuerResponse(issuers.Issuer{Issuer: issuer, Active: true}, config), nil
}

func newIssuerResponse(issuer issuers.Issuer, config site.Config) *logical.Response {
	response := &logical.Response{
		Data:     map[string]any{"issuer_id": issuer.ID, "ca_chain": issuer.PEM, "expiration": issuer.NotAfter.Unix()},
		Warnings: config.URLWarnings(),
	}
	if issuer.Active && time.Until(issuer.NotAfter) < config.CertTTL {
		response.AddWarning(fmt.Sprintf("the chain ends at %s, sooner than cert_ttl from now, so certificates will be capped to that", issuer.NotAfter.Format(time.RFC3339)))
	}
	return response
}
