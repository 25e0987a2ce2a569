package backend

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
)

func (b *backend) importRoute() route {
	return route{
		pattern:  "config/ca",
		name:     "imported-ca",
		synopsis: "Import a CA whose key is held elsewhere.",
		help:     "This is how a lost mount is rebuilt: the issuer keeps its ID, so the URLs in its certificates work again. No path returns the key. A refused import changes nothing.",
		operations: map[logical.Operation]operation{logical.UpdateOperation: {
			summary: "Import a CA's key and chain.",
			takes: fields{
				"pem_bundle": field(framework.TypeString, "The CA's unencrypted key, its certificate and its chain, in PEM, in any order. Required."),
				"crl":        field(framework.TypeString, "The CA's last CRL, in PEM. Its entries stay revoked, and the next CRL has a higher number."),
				"active":     field(framework.TypeBool, "Whether this CA signs from now on. By default it does, unless the certificate of the CA that signs starts later."),
			},
			returns: newIssuerFields.with(fields{"active": activeField}),
			handle:  b.importCA,
		}},
	}
}

func (b *backend) importCA(ctx context.Context, c *call) (*logical.Response, error) {
	var in issuers.Import
	var err error
	if in.Key, in.Certs, err = pemfile.Bundle(get[string](c, "pem_bundle")); err != nil {
		return nil, fmt.Errorf("pem_bundle: %w", err)
	}
	// An empty crl is refused: it is what a failed download leaves, and would undo every revocation.
	if text, sent := lookup[string](c, "crl"); sent {
		if in.CRL, err = pemfile.CRL(text); err != nil {
			return nil, fmt.Errorf("crl: %w", err)
		}
	}
	if active, sent := lookup[bool](c, "active"); sent {
		in.Active = &active
	}
	config, err := b.registry.RequireConfig(ctx)
	if err != nil {
		return nil, err
	}
	keepCRL := func(ctx context.Context, issuer *ca.Issuer, crl *x509.RevocationList) error {
		_, err := b.inventory.MergeCRL(ctx, issuer, crl)
		return err
	}
	issuer, err := b.authority.Import(ctx, config, in, keepCRL, time.Now())
	if err != nil {
		return nil, err
	}
	response := newIssuerResponse(issuer, config)
	response.Data["active"] = issuer.Active
	if in.Active == nil && !issuer.Active {
		response.AddWarning("a newer CA goes on signing, and this one only serves its CRL: add active=true to sign with it")
	}
	if in.CRL == nil {
		response.AddWarning("no crl was given: if this CA revoked certificates elsewhere, they are valid again until you repeat this with its last CRL")
	}
	return response, nil
}
