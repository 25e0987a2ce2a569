package profile

import (
	"crypto/x509"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Restriction is the part of a tenant that a caller is limited to. The zero Restriction is all of it.
type Restriction struct {
	// Workload is nil unless the caller is limited to its roles.
	Workload *site.Workload
	// BoundNames is the names that an ACME account was bound to, if any.
	BoundNames []scope.Entry
}

// Owns reports whether the restriction allows every name and address of one of the tenant's certificates.
func (s Restriction) Owns(tenant site.Tenant, leaf *x509.Certificate) bool {
	bound := site.Workload{Roles: []site.Role{{Names: s.BoundNames}}}
	return (s.Workload == nil || s.Workload.Owns(tenant, leaf)) && (len(s.BoundNames) == 0 || bound.Owns(tenant, leaf))
}

// NameChecker applies Validate's rules for names and addresses, before there is a CSR.
type NameChecker struct{ request Request }

// NewNameChecker returns the checker for a caller.
func NewNameChecker(restriction Restriction, config site.Config, tenant site.Tenant, issuer *ca.Issuer) *NameChecker {
	return &NameChecker{Request{
		config: config, tenant: tenant, issuer: issuer, workload: restriction.Workload, boundNames: restriction.BoundNames,
	}}
}

// Name refuses a full name that Validate would.
func (s *NameChecker) Name(text string) error {
	host, err := hostname.ParseHost(text)
	if err != nil {
		return err
	}
	return s.request.checkHost(host)
}

// Address refuses an address that Validate would.
func (s *NameChecker) Address(text string) error {
	addr, err := parseAddress(text)
	if err != nil {
		return err
	}
	return s.request.checkAddress(addr)
}
