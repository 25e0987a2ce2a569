package certificates

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// ownEngine is the engine that a session's settings name, as the session's tenant reaches it.
type ownEngine struct {
	api.TenantClient
	tenant    api.Tenant
	authority certstore.Authority
	client    *api.Client
	issuer    *certissuer.Engine
}

func findEngine(ctx context.Context, s *session.Session) (own ownEngine, err error) {
	own.client, err = s.Client()
	if err == nil {
		own.tenant, err = s.Tenant(ctx)
	}
	if err == nil {
		own.TenantClient, err = s.Engine(ctx)
	}
	own.authority = engineAuthority(s.Settings, own.tenant.Name)
	own.issuer = certissuer.NewEngine(own.client, s.Engine)
	return own, err
}

func engineAuthority(s settings.Settings, tenant string) certstore.Authority {
	return certstore.Authority{Kind: certstore.KindEngine, Address: s.Origin(), Namespace: s.Namespace, Mount: s.Mount, Tenant: tenant}
}

// issuerOf returns the CA that a record names. The record chooses the mount and the tenant, but never where the login is sent.
func (m *manager) issuerOf(record *certstore.Record) (certissuer.Issuer, error) {
	authority := record.Authority
	if authority.Kind == certstore.KindACME {
		return m.acmeIssuer(record, acmeclient.Signup{}, m.dnsSession)
	}
	return m.mountIssuer(m.sessionAt(m.session.Settings, authority), authority)
}

// mountIssuer returns a CA that is a mount in the session's OpenBao. It sends no request.
func (m *manager) mountIssuer(s *session.Session, authority certstore.Authority) (certissuer.Issuer, error) {
	client, err := s.Client()
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(certstore.Kinds, authority.Kind):
		return nil, fault.Attention("its certificate is from a CA of kind %q, which this tenantctl does not know: upgrade it",
			authority.Kind)
	case authority.Address != s.Settings.Origin():
		return nil, fault.Attention("its certificate is from %s, not %s: set BAO_ADDR to that, or request it again from here",
			authority.Address, s.Settings.Origin())
	case authority.Kind == certstore.KindPKI:
		return certissuer.PKI{Client: client, Mount: authority.Mount, Role: authority.Role}, nil
	case m.engines[authority] == nil:
		m.engines[authority] = certissuer.NewEngine(client, s.Engine)
	}
	return m.engines[authority], nil
}

// sessionAt returns a session for an authority's mount and tenant. Records with the same settings share a login and a leased key.
func (m *manager) sessionAt(with settings.Settings, authority certstore.Authority) *session.Session {
	with.Namespace = authority.Namespace
	with.Mount = authority.Mount
	with.Tenant = authority.Tenant
	key := fmt.Sprintf("%#v", with)
	if m.sessions[key] == nil {
		m.sessions[key] = m.session.With(with)
	}
	return m.sessions[key]
}
