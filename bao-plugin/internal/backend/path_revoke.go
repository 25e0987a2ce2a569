package backend

import (
	"context"
	"crypto/x509"
	"slices"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// revokePaths serves revoke, for the operator and under each prefix.
type revokePaths struct {
	sessions  sessions
	revoker   certificates.Revoker
	inventory *certificates.Inventory
}

func (p revokePaths) routes() []route {
	takes := fields{
		"serial_number": serialField,
		"holder":        holderField,
		"certificate":   field(framework.TypeString, "In place of serial_number: the certificate, in PEM."),
		"reason": field(framework.TypeString, "unspecified (the default), key_compromise, affiliation_changed, superseded, "+
			"cessation_of_operation or privilege_withdrawn. key_compromise also revokes the tenant's other certificates for the key, "+
			"and bars the key for the tenant."),
	}
	returns := revocationFields.with(fields{
		"holders": field(framework.TypeInt, "How many other holders are left. Unless it is 0, the certificate was not revoked."),
		"also_revoked": field(framework.TypeStringSlice, "The serial numbers of the other certificates that this request revoked, "+
			"since they have the compromised key."),
	})
	revokeAt := func(pattern, name string, segments fields, synopsis string, takes, returns fields, handle handler) route {
		return route{
			pattern:  pattern,
			name:     name,
			segments: segments,
			synopsis: synopsis,
			help:     "The issuer's CRL holds the revocation when this returns. A repeat is harmless, and keeps the first time.",
			operations: operations{
				logical.UpdateOperation: {summary: synopsis, takes: takes, returns: returns, handle: handle},
			},
		}
	}
	const anyone = "Revoke any certificate, as the operator. With certificate, it need not be on record."
	routes := []route{revokeAt("revoke", "revocation", nil, anyone, takes, returns, p.revokeAny)}
	takes = takes.with(fields{
		"name": field(framework.TypeString, "In place of serial_number: "+
			"a full DNS name, or a client's URI. Each valid certificate that has it as its first name is revoked."),
	})
	returns = returns.with(fields{
		"revoked": field(framework.TypeStringSlice, "With name, the only field: the serial numbers that this request revoked."),
	})
	for _, prefix := range tenantPrefixes {
		routes = append(routes, revokeAt(prefix.pattern+"/revoke", prefix.name+"-revocation", prefix.segments,
			"Revoke one of a tenant's certificates.", takes, returns, p.sessions.forMembers(prefix, p.revokeOwn)))
	}
	return routes
}

func (p revokePaths) revokeAny(ctx context.Context, c *call) (*logical.Response, error) {
	target, reason, err := revokeInput(c)
	if err != nil {
		return nil, err
	}
	request, err := p.revoker.FindAny(ctx, target, reason)
	if err != nil {
		return nil, err
	}
	return p.revoke(ctx, c, request)
}

func (p revokePaths) revokeOwn(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	if get[string](c, "name") != "" {
		return p.revokeByName(ctx, c, session)
	}
	target, reason, err := revokeInput(c)
	if err != nil {
		return nil, err
	}
	request, err := p.revoker.FindOwn(ctx, session, target, reason)
	if err != nil {
		return nil, err
	}
	return p.revoke(ctx, c, request)
}

func (p revokePaths) revoke(ctx context.Context, c *call, request certificates.RevokeRequest) (*logical.Response, error) {
	holder, err := holderOf(c)
	if err != nil {
		return nil, err
	}
	request.Holder = holder
	result, err := p.inventory.Revoke(ctx, request)
	if err != nil {
		return nil, err
	}
	var reason string
	if result.State == certificates.Revoked {
		reason = result.Reason.String()
	}
	return &logical.Response{Warnings: result.Warnings, Data: map[string]any{
		"serial_number":   result.Serial.String(),
		"state":           string(result.State),
		"holders":         result.Holders,
		"revocation_time": result.At,
		"reason":          reason,
		"issuer_id":       request.Issuer,
		"also_revoked":    texts(result.Others),
	}}, nil
}

func (p revokePaths) revokeByName(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	var name string
	var reason revocation.Reason
	set(c, "name", &name, parseRevokedName)
	set(c, "reason", &reason, revocation.ParseReason)
	switch {
	case c.err != nil:
		return nil, c.err
	case get[string](c, "serial_number")+get[string](c, "certificate") != "":
		return nil, refusal.Invalid("send only one of name, serial_number and certificate")
	case get[string](c, "holder") != "":
		return nil, refusal.Invalid("a holder lets go of one certificate: send serial_number in place of name")
	}
	result, err := p.revoker.RevokeByName(ctx, session, name, reason)
	if err != nil {
		return nil, err
	}
	return &logical.Response{Warnings: result.Warnings, Data: map[string]any{"revoked": texts(result.Revoked)}}, nil
}

func parseRevokedName(text string) (string, error) {
	if site.IsURI(text) {
		id, err := site.ParseClientID(text)
		return id.String(), err
	}
	host, err := hostname.ParseHost(text)
	return host.String(), err
}

func revokeInput(c *call) (target certificates.Target, reason revocation.Reason, err error) {
	set(c, "serial_number", &target.Serial, revocation.ParseSerial)
	set(c, "certificate", &target.Leaf, parseLeaf)
	set(c, "reason", &reason, revocation.ParseReason)
	switch {
	case c.err != nil:
		err = c.err
	case (target.Serial == "") == (target.Leaf == nil):
		err = refusal.Invalid("send either serial_number or certificate, to say which certificate to revoke")
	case target.Leaf != nil:
		target.Serial = revocation.SerialOf(target.Leaf.SerialNumber)
	}
	return target, reason, err
}

// parseLeaf takes a certificate alone, or with its chain.
func parseLeaf(text string) (*x509.Certificate, error) {
	certs, err := pemfile.Certificates(text)
	if err != nil {
		return nil, err
	}
	leaves := slices.DeleteFunc(certs, func(cert *x509.Certificate) bool { return cert.IsCA })
	switch {
	case len(leaves) == 0:
		return nil, refusal.Invalid("this is a CA's certificate, which only the CA above it can revoke: send a tenant's certificate")
	case len(leaves) > 1:
		return nil, refusal.Invalid("this holds %d certificates of servers or clients: send one at a time", len(leaves))
	}
	return leaves[0], nil
}
