package certificates

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// Revoker finds the certificates that a caller means, and checks that the caller may revoke them.
type Revoker struct {
	Issuers   *issuers.Store
	Inventory *Inventory
	Tenants   tenancy.Tenants
}

// Target is a certificate as a caller names it.
type Target struct {
	Serial revocation.Serial
	// Leaf is nil if only the serial number was sent.
	Leaf *x509.Certificate
}

// FindAny returns the request that revokes any certificate of the engine's issuers. If that certificate is on record,
// the request has the stored one.
func (r Revoker) FindAny(ctx context.Context, target Target, reason revocation.Reason) (RevokeRequest, error) {
	request := RevokeRequest{Leaf: target.Leaf, Reason: reason}
	if target.Leaf != nil {
		issuer, err := r.Issuers.SignerOf(ctx, target.Leaf)
		if err != nil {
			return request, err
		}
		request.Issuer = issuer.ID
	}
	tenant, onRecord, err := r.Inventory.Owner(ctx, target.Serial)
	switch {
	case err != nil:
		return request, err
	case onRecord:
		status, err := r.Inventory.Get(ctx, tenant, target.Serial)
		return RevokeRequest{Leaf: status.Leaf, Issuer: status.Issuer, Reason: reason, Tenant: &tenant}, err
	case target.Leaf == nil:
		return request, refusal.NotFound("there is no record of certificate %s: "+
			"check the serial number, or send the certificate itself in certificate", target.Serial)
	case reason != revocation.KeyCompromise: // Only a bar needs a tenant.
		return request, nil
	}
	// After a rebuild its tenant has another ID, and is known by the names alone.
	tenants, err := r.Tenants.All(ctx)
	for _, tenant := range tenants {
		if tenant.Owns(target.Leaf) {
			request.Tenant = &tenant.ID
		}
	}
	return request, err
}

// FindOwn returns the request that revokes a certificate of the session's tenant. The stored certificate decides: of one
// that was sent, only the serial number counts.
func (r Revoker) FindOwn(ctx context.Context, session *tenancy.Session, target Target, reason revocation.Reason) (RevokeRequest, error) {
	status, err := r.Inventory.Get(ctx, session.Tenant.ID, target.Serial)
	if err != nil {
		return RevokeRequest{}, err
	}
	return requestWithin(session, status, reason), checkRoles(session, status.Leaf)
}

// NameResult is what RevokeByName has done.
type NameResult struct {
	// Revoked is in order, and includes the other certificates for a compromised key.
	Revoked  []revocation.Serial
	Warnings []string
}

// RevokeByName revokes the tenant's valid certificates whose first name is name, or whose URI is. That serves a workload,
// which cannot list certificates to learn their serial numbers. If one is outside its roles, the rest are revoked before it is refused.
func (r Revoker) RevokeByName(
	ctx context.Context, session *tenancy.Session, name string, reason revocation.Reason,
) (NameResult, error) {
	var result NameResult
	onlyName := leafFor(name)
	if site.IsURI(name) && !isClientOf(session, name) {
		return result, refusal.Invalid("name: %s is not one of the tenant's clients: give the URI that its certificate has", name)
	}
	if !session.Tenant.Owns(onlyName) {
		return result, refusal.Invalid("name: %s is in none of the tenant's zones: give the full name", name)
	}
	if err := checkRoles(session, onlyName); err != nil {
		return result, err
	}
	found, err := r.Inventory.WithName(ctx, session.Tenant, name)
	if err != nil {
		return result, err
	}
	var refused error
	for _, status := range found {
		first, outside := site.NamesOf(status.Leaf)[0], checkRoles(session, status.Leaf)
		switch {
		case first != name && outside != nil: // The caller must learn nothing of it.
		case first != name:
			const warning = "certificate %s for %s also holds %s, and is not revoked for that"
			result.Warnings = append(result.Warnings, fmt.Sprintf(warning, revocation.SerialOf(status.Leaf.SerialNumber), first, name))
		case outside != nil:
			refused = outside
		default:
			one, err := r.Inventory.Revoke(ctx, requestWithin(session, status, reason))
			if err != nil {
				return result, err
			}
			result.Revoked = slices.Concat(result.Revoked, []revocation.Serial{one.Serial}, one.Others)
			result.Warnings = append(result.Warnings, one.Warnings...)
		}
	}
	warnings, err := r.warnOfClient(ctx, session, name)
	if err != nil {
		return result, err
	}
	result.Warnings = append(result.Warnings, warnings...)
	slices.Sort(result.Revoked)
	result.Revoked = slices.Compact(result.Revoked)
	return result, refused
}

// warnOfClient tells a caller who revokes a server's name that the client of the same label is still valid.
func (r Revoker) warnOfClient(ctx context.Context, session *tenancy.Session, name string) ([]string, error) {
	label, _ := strings.CutSuffix(name, "."+session.Tenant.Zone.String())
	id, err := site.NewClientID(session.Config.Domain, session.Tenant.Name, label)
	if err != nil {
		return nil, nil //nolint:nilerr // No client goes with such a name.
	}
	found, err := r.Inventory.WithName(ctx, session.Tenant, id.String())
	if len(found) == 0 {
		return nil, err
	}
	return []string{fmt.Sprintf("the client %s still has a valid certificate: to revoke that too, send this URI as name", id)}, err
}

// isClientOf reports whether a URI has the site's domain and the session's tenant.
func isClientOf(session *tenancy.Session, uri string) bool {
	id, err := site.NewClientID(session.Config.Domain, session.Tenant.Name, path.Base(uri))
	return err == nil && id.String() == uri
}

// leafFor returns a certificate with nothing but a DNS name or a client's URI, by which to ask who owns that.
func leafFor(name string) *x509.Certificate {
	id, err := site.ParseClientID(name)
	if err != nil {
		return &x509.Certificate{DNSNames: []string{name}}
	}
	return &x509.Certificate{URIs: []*url.URL{id.URL()}}
}

func requestWithin(session *tenancy.Session, status Status, reason revocation.Reason) RevokeRequest {
	request := RevokeRequest{Leaf: status.Leaf, Issuer: status.Issuer, Reason: reason, Tenant: &session.Tenant.ID}
	if session.Workload != nil {
		request.MayRevoke = func(leaf *x509.Certificate) bool { return session.Workload.Owns(session.Tenant, leaf) }
	}
	return request
}

// checkRoles refuses a workload whose roles do not cover all of one of the tenant's certificates.
func checkRoles(session *tenancy.Session, leaf *x509.Certificate) error {
	if session.Workload != nil && !session.Workload.Owns(session.Tenant, leaf) {
		return refusal.Forbidden("the certificate has a name or address outside the roles of entity %s: "+
			"leave it to one of the tenant's administrators", session.Workload.EntityID)
	}
	return nil
}
