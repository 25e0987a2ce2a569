package profile

import (
	"crypto/x509"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Share is the part of a tenant that a caller is limited to. The zero Share is all of it.
type Share struct {
	// Workload is nil unless the caller is limited to its roles.
	Workload *site.Workload
	// Only is the names that an ACME account was bound to, if any.
	Only []scope.Entry
}

// Owns reports whether the share covers every name and address of one of the tenant's certificates.
func (s Share) Owns(leaf *x509.Certificate) bool {
	bound := site.Workload{Roles: []site.Role{{Names: s.Only}}}
	return (s.Workload == nil || s.Workload.Owns(leaf)) && (len(s.Only) == 0 || bound.Owns(leaf))
}

// Screen applies Validate's rules for names and addresses, before there is a CSR.
type Screen struct{ request Request }

// NewScreen returns the screen for a caller.
func NewScreen(share Share, config site.Config, tenant site.Tenant, issuer *ca.Issuer) *Screen {
	return &Screen{Request{config: config, tenant: tenant, issuer: issuer, workload: share.Workload, only: share.Only}}
}

// Name refuses a full name that Validate would.
func (s *Screen) Name(text string) error {
	host, err := hostname.ParseHost(text)
	if err != nil {
		return err
	}
	return s.request.checkHost(host)
}

// Address refuses an address that Validate would.
func (s *Screen) Address(text string) error {
	addr, err := parseAddress(text)
	if err != nil {
		return err
	}
	return s.request.checkAddress(addr)
}
