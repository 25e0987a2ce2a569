package backend

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

func (b *backend) revokeRoutes() []route {
	takes := fields{
		"serial_number": serialField,
		"certificate":   field(framework.TypeString, "In place of serial_number: the certificate, in PEM."),
		"reason":        field(framework.TypeString, "unspecified (the default), key_compromise, affiliation_changed, superseded, cessation_of_operation or privilege_withdrawn. key_compromise also revokes the tenant's other certificates for the key, and bars the key for the tenant."),
	}
	returns := revocationFields.with(fields{
		"also_revoked": field(framework.TypeStringSlice, "The serial numbers of the other certificates that this request revoked, since they have the compromised key."),
	})
	revokeAt := func(pattern, name string, segments fields, synopsis string, takes, returns fields, handle handler) route {
		return route{
			pattern:  pattern,
			name:     name,
			segments: segments,
			synopsis: synopsis,
			help:     "The issuer's CRL holds the revocation when this returns. A repeat is harmless, and keeps the first time.",
			operations: map[logical.Operation]operation{
				logical.UpdateOperation: {summary: synopsis, takes: takes, returns: returns, handle: handle},
			},
		}
	}
	routes := []route{revokeAt("revoke", "revocation", nil, "Revoke any certificate, as the operator. With certificate, it need not be on record.", takes, returns, b.revokeAny)}
	takes = takes.with(fields{
		"name": field(framework.TypeString, "In place of serial_number: a full DNS name. Each valid certificate that has it as its first name is revoked."),
	})
	returns = returns.with(fields{
		"revoked": field(framework.TypeStringSlice, "With name, the only field: the serial numbers that this request revoked."),
	})
	for _, d := range doors {
		routes = append(routes, revokeAt(d.pattern+"/revoke", d.name+"-revocation", d.segments, "Revoke one of a tenant's certificates.", takes, returns, b.withinShare(d, b.revokeOwn)))
	}
	return routes
}

// revokeInput is the fields of a revocation.
type revokeInput struct {
	serial revocation.Serial
	leaf   *x509.Certificate // Nil if only the serial number was sent.
	reason revocation.Reason
}

func readRevokeInput(c *call) (revokeInput, error) {
	var in revokeInput
	set(c, "serial_number", &in.serial, revocation.ParseSerial)
	set(c, "certificate", &in.leaf, parseLeaf)
	set(c, "reason", &in.reason, revocation.ParseReason)
	switch {
	case c.err != nil:
		return in, c.err
	case (in.serial == "") == (in.leaf == nil):
		return in, refusal.Invalid("send either serial_number or certificate, to say which certificate to revoke")
	case in.leaf != nil:
		in.serial = revocation.SerialOf(in.leaf.SerialNumber)
	}
	return in, nil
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
		return nil, refusal.Invalid("this is a CA's certificate, which only the CA above it can revoke: send a server's certificate")
	case len(leaves) > 1:
		return nil, refusal.Invalid("this holds %d server certificates: send one at a time", len(leaves))
	}
	return leaves[0], nil
}

func (b *backend) revokeOwn(ctx context.Context, c *call, scope *tenancy.Scope) (*logical.Response, error) {
	if get[string](c, "name") != "" {
		return b.revokeByName(ctx, c, scope)
	}
	in, err := readRevokeInput(c)
	if err != nil {
		return nil, err
	}
	// The stored certificate decides. Of one that was sent, only the serial number counts.
	status, err := b.inventory.Get(ctx, scope.Tenant.ID, in.serial)
	if err != nil {
		return nil, err
	}
	if err := scope.CheckRevoke(status.Leaf); err != nil {
		return nil, err
	}
	order := certificates.Order{Leaf: status.Leaf, Issuer: status.Issuer, Reason: in.reason, Tenant: &scope.Tenant.ID}
	if scope.Workload != nil {
		order.Reaches = scope.Workload.Owns
	}
	return b.revoke(ctx, order)
}

// revokeByName serves a workload too, which cannot list certificates to learn their serial numbers.
func (b *backend) revokeByName(ctx context.Context, c *call, scope *tenancy.Scope) (*logical.Response, error) {
	var (
		host  hostname.Host
		order = certificates.Order{Tenant: &scope.Tenant.ID}
	)
	set(c, "name", &host, hostname.ParseHost)
	set(c, "reason", &order.Reason, revocation.ParseReason)
	switch {
	case c.err != nil:
		return nil, c.err
	case get[string](c, "serial_number")+get[string](c, "certificate") != "":
		return nil, refusal.Invalid("send only one of name, serial_number and certificate")
	case !scope.Tenant.Owns(&x509.Certificate{DNSNames: []string{host.String()}}):
		return nil, refusal.Invalid("name: %s is in none of the tenant's zones: give the full name", host)
	}
	if err := scope.CheckRevoke(&x509.Certificate{DNSNames: []string{host.String()}}); err != nil {
		return nil, err
	}
	if scope.Workload != nil {
		order.Reaches = scope.Workload.Owns
	}
	found, err := b.inventory.Named(ctx, scope.Tenant.ID, host.String())
	if err != nil {
		return nil, err
	}
	var (
		revoked []revocation.Serial
		refused error
	)
	response := &logical.Response{}
	for _, status := range found {
		serial := revocation.SerialOf(status.Leaf.SerialNumber)
		if status.Leaf.DNSNames[0] != host.String() {
			if scope.CheckRevoke(status.Leaf) == nil {
				response.AddWarning(fmt.Sprintf("certificate %s for %s also holds %s, and is not revoked for that", serial, status.Leaf.DNSNames[0], host))
			}
			continue
		}
		if err := scope.CheckRevoke(status.Leaf); err != nil {
			refused = err
			continue
		}
		order.Leaf, order.Issuer = status.Leaf, status.Issuer
		outcome, err := b.inventory.Revoke(ctx, order)
		if err != nil {
			return nil, err
		}
		revoked = append(append(revoked, serial), outcome.Others...)
		warnOfKey(response, order, outcome)
	}
	if refused != nil {
		return nil, refused
	}
	slices.Sort(revoked)
	response.Data = map[string]any{"revoked": texts(slices.Compact(revoked))}
	return response, nil
}

func (b *backend) revokeAny(ctx context.Context, c *call) (*logical.Response, error) {
	in, err := readRevokeInput(c)
	if err != nil {
		return nil, err
	}
	order, err := b.locate(ctx, in)
	if err != nil {
		return nil, err
	}
	return b.revoke(ctx, order)
}

// locate finds the issuer and the tenant of any certificate. If it is on record, the order has the stored one.
func (b *backend) locate(ctx context.Context, in revokeInput) (order certificates.Order, err error) {
	order = certificates.Order{Leaf: in.leaf, Reason: in.reason}
	if in.leaf != nil {
		if order.Issuer, err = b.signerOf(ctx, in.leaf); err != nil {
			return order, err
		}
	}
	tenant, onRecord, err := b.inventory.Owner(ctx, in.serial)
	switch {
	case err != nil:
		return order, err
	case onRecord:
		status, err := b.inventory.Get(ctx, tenant, in.serial)
		if err != nil {
			return order, err
		}
		order.Leaf, order.Issuer, order.Tenant = status.Leaf, status.Issuer, &tenant
	case in.leaf == nil:
		return order, refusal.NotFound("there is no record of certificate %s: check the serial number, or send the certificate itself in certificate", in.serial)
	default:
		// After a rebuild its tenant has another ID, and is known by the names alone.
		tenants, err := b.registry.Living(ctx)
		if err != nil {
			return order, err
		}
		for _, tenant := range tenants {
			if tenant.Owns(in.leaf) {
				order.Tenant = &tenant.ID
			}
		}
	}
	return order, nil
}

// signerOf returns the ID of the issuer that signed a certificate.
func (b *backend) signerOf(ctx context.Context, leaf *x509.Certificate) (string, error) {
	issuers, err := b.authority.Issuers(ctx)
	if err != nil {
		return "", err
	}
	for _, issuer := range issuers {
		if leaf.CheckSignatureFrom(issuer.Chain[0]) == nil {
			return issuer.ID, nil
		}
	}
	return "", refusal.Invalid("certificate: none of the engine's issuers signed it: revoke it where it was issued, or import that CA at config/ca")
}

func (b *backend) revoke(ctx context.Context, order certificates.Order) (*logical.Response, error) {
	outcome, err := b.inventory.Revoke(ctx, order)
	if err != nil {
		return nil, err
	}
	response := &logical.Response{Data: map[string]any{
		"serial_number":   outcome.Serial.String(),
		"state":           string(certificates.Revoked),
		"revocation_time": outcome.At,
		"reason":          outcome.Reason.String(),
		"issuer_id":       order.Issuer,
		"also_revoked":    texts(outcome.Others),
	}}
	warnOfKey(response, order, outcome)
	return response, nil
}

func warnOfKey(response *logical.Response, order certificates.Order, outcome certificates.Outcome) {
	if outcome.Spared > 0 {
		response.AddWarning(fmt.Sprintf("the key is also in certificates outside the caller's roles (%d), so it is not barred and those stay valid: have one of the tenant's administrators repeat this request", outcome.Spared))
	}
	if order.Reason == revocation.KeyCompromise && order.Tenant == nil {
		response.AddWarning("no tenant has the certificate's names, so its key is not barred: onboard the tenant, and repeat this request")
	}
}
