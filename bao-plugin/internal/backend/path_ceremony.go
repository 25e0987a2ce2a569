package backend

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

var newIssuerFields = fields{"issuer_id": issuerIDField, "usage": usageField, "ca_chain": chainField, "expiration": chainEndField}

// ceremonyPaths serves the ways to give the engine a CA: intermediate/ and config/ca.
type ceremonyPaths struct {
	settings  tenancy.Settings
	issuers   *issuers.Store
	inventory *certificates.Inventory
}

func (p ceremonyPaths) routes() []route {
	return []route{{
		pattern:  "intermediate/generate/internal",
		name:     "intermediate-request",
		synopsis: "Start the CA ceremony.",
		help: "Makes the CA's key, which never leaves the engine, and returns a CSR for the site's CA to sign. " +
			"While a CSR is out, asking again returns it. A CA that already signs goes on until set-signed.",
		operations: operations{logical.UpdateOperation: {
			summary: "Make the CA's key and get its CSR.",
			takes: takesUsage.with(fields{
				"key_type": field(framework.TypeString, "rsa, which is the default, or ec."),
				"key_bits": field(framework.TypeInt, "For rsa: 2048, 3072 (the default) or 4096. For ec: 256 or 384."),
				"force":    field(framework.TypeBool, "Discard the CSR that is out, and its key."),
			}),
			returns: fields{"csr": field(framework.TypeString, "The request, in PEM.")},
			handle:  p.generateIntermediate,
		}},
	}, {
		pattern:  "intermediate/set-signed",
		name:     "intermediate-certificate",
		synopsis: "End the CA ceremony.",
		help: "Takes the signed certificate with the CAs above it, and signs with it from then on. " +
			"The CA that signed before keeps its CRL. A refused chain changes nothing, and the CSR stays out.",
		operations: operations{logical.UpdateOperation: {
			summary: "Give the CA its certificate.",
			takes: takesUsage.with(fields{
				"certificate": field(framework.TypeString,
					"The CA's certificate and its chain, in PEM, in any order, with or without the root."),
			}),
			returns: newIssuerFields,
			handle:  p.setSigned,
		}},
	}, p.importRoute()}
}

func (p ceremonyPaths) generateIntermediate(ctx context.Context, c *call) (*logical.Response, error) {
	usage := usageOf(c)
	spec := ca.KeySpec{Type: get[string](c, "key_type")}
	setNumber(c, "key_bits", &spec.Bits)
	if c.err != nil {
		return nil, c.err
	}
	config, err := p.settings.Require(ctx)
	if err != nil {
		return nil, err
	}
	csr, err := p.issuers.Request(ctx, usage, config, spec, get[bool](c, "force"))
	if err != nil {
		return nil, err
	}
	return &logical.Response{Data: map[string]any{"csr": pemfile.EncodeRequest(csr)}}, nil
}

func (p ceremonyPaths) setSigned(ctx context.Context, c *call) (*logical.Response, error) {
	usage := usageOf(c)
	if c.err != nil {
		return nil, c.err
	}
	certs, err := pemfile.Certificates(get[string](c, "certificate"))
	if err != nil {
		return nil, fmt.Errorf("certificate: %w", err)
	}
	config, err := p.settings.Require(ctx)
	if err != nil {
		return nil, err
	}
	issuer, err := p.issuers.SetSigned(ctx, usage, config, certs, time.Now())
	if err != nil {
		return nil, err
	}
	return newIssuerResponse(issuers.Issuer{Issuer: issuer, Active: true}, config), nil
}

func newIssuerResponse(issuer issuers.Issuer, config site.Config) *logical.Response {
	response := &logical.Response{
		Data: map[string]any{
			"issuer_id": issuer.ID, "usage": string(issuer.Usage), "ca_chain": issuer.PEM, "expiration": issuer.NotAfter.Unix(),
		},
		Warnings: config.URLWarnings(),
	}
	if issuer.Active && time.Until(issuer.NotAfter) < config.CertTTL {
		response.AddWarning(fmt.Sprintf("the chain ends at %s, sooner than cert_ttl from now, "+
			"so certificates will be capped to that", issuer.NotAfter.Format(time.RFC3339)))
	}
	if issuer.Usage == api.UsageClient && issuer.ChainAllows(api.UsageServer) {
		response.AddWarning("the engine signs only clients with this CA, but its certificate would allow servers too: " +
			"have it signed with extendedKeyUsage=clientAuth, so that TLS peers hold it to that")
	}
	return response
}

func (p ceremonyPaths) importRoute() route {
	return route{
		pattern:  "config/ca",
		name:     "imported-ca",
		synopsis: "Import a CA whose key is held elsewhere.",
		help: "This is how a lost mount is rebuilt: " +
			"the issuer keeps its ID, so the URLs in its certificates work again. No path returns the key. " +
			"A refused import changes nothing.",
		operations: operations{logical.UpdateOperation: {
			summary: "Import a CA's key and chain.",
			takes: takesUsage.with(fields{
				"pem_bundle": field(framework.TypeString,
					"The CA's unencrypted key, its certificate and its chain, in PEM, in any order. Required."),
				"crl": field(framework.TypeString,
					"The CA's last CRL, in PEM. Its entries stay revoked, and the next CRL has a higher number."),
				"active": field(framework.TypeBool, "Whether this CA signs from now on. "+
					"By default it does, unless the certificate of the CA that signs starts later."),
			}),
			returns: newIssuerFields.with(fields{"active": activeField}),
			handle:  p.importCA,
		}},
	}
}

func (p ceremonyPaths) importCA(ctx context.Context, c *call) (*logical.Response, error) {
	in := issuers.Import{Usage: usageOf(c)}
	if c.err != nil {
		return nil, c.err
	}
	var err error
	in.Key, in.Certs, err = pemfile.Bundle(get[string](c, "pem_bundle"))
	if err != nil {
		return nil, fmt.Errorf("pem_bundle: %w", err)
	}
	// An empty crl is refused: it is what a failed download leaves, and would undo every revocation.
	if text, sent := lookup[string](c, "crl"); sent {
		in.CRL, err = pemfile.CRL(text)
		if err != nil {
			return nil, fmt.Errorf("crl: %w", err)
		}
	}
	if active, sent := lookup[bool](c, "active"); sent {
		in.Active = &active
	}
	config, err := p.settings.Require(ctx)
	if err != nil {
		return nil, err
	}
	keepCRL := func(ctx context.Context, issuer *ca.Issuer, crl *x509.RevocationList) error {
		_, err := p.inventory.MergeCRL(ctx, issuer, crl)
		return err
	}
	issuer, err := p.issuers.Import(ctx, config, in, keepCRL, time.Now())
	if err != nil {
		return nil, err
	}
	response := newIssuerResponse(issuer, config)
	response.Data["active"] = issuer.Active
	if in.Active == nil && !issuer.Active {
		response.AddWarning("a newer CA goes on signing, and this one only serves its CRL: add active=true to sign with it")
	}
	if in.CRL == nil {
		response.AddWarning("no crl was given: if this CA revoked certificates elsewhere, " +
			"they are valid again until you repeat this with its last CRL")
	}
	return response, nil
}
