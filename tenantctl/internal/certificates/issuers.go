package certificates

import (
	"context"
	"fmt"

	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// ownEngine returns the CA of the session's tenant, and that tenant.
func ownEngine(ctx context.Context, s *session.Session) (*certissuer.Engine, engine.Tenant, error) {
	client, err := s.Client()
	if err != nil {
		return nil, engine.Tenant{}, err
	}
	over := engine.Over(client, s.Settings)
	tenant, err := over.Tenant(ctx)
	return certissuer.NewEngine(over, s.Settings, tenant.Name), tenant, err
}

// issuerOf returns the CA that a record names. The record chooses the mount and the tenant, but never where the login is sent.
func (m *manager) issuerOf(record *certstore.Record) (certissuer.Issuer, error) {
	authority := record.Authority
	if issuer, ok := m.issuers[authority]; ok {
		return issuer, nil
	}
	if authority.Kind == certstore.KindACME { // It is not kept, since each record has its own DNS settings.
		saved := record.Request.ACME
		return m.acmeIssuer(authority, saved, acmeclient.Signup{}, func() (*session.Session, error) { return m.dnsSession(saved) })
	}
	s, err := m.sessionAt(m.session.Settings, authority)
	if err != nil {
		return nil, err
	}
	client, err := s.Client()
	if err != nil {
		return nil, err
	}
	if authority.Kind == certstore.KindPKI {
		m.issuers[authority] = certissuer.NewPKI(engine.Over(client, s.Settings), authority, s.Settings.Timeout)
	} else {
		m.issuers[authority] = certissuer.NewEngine(engine.Over(client, s.Settings), s.Settings, authority.Tenant)
	}
	return m.issuers[authority], nil
}

// sessionAt returns a session for a mount, if that is in the OpenBao that the settings name.
func (m *manager) sessionAt(with settings.Settings, authority certstore.Authority) (*session.Session, error) {
	with.Namespace = authority.Namespace
	with.Mount = authority.Mount
	with.Tenant = authority.Tenant
	s := m.sessionWith(with)
	if _, err := s.Client(); err != nil {
		return nil, err
	}
	if authority.Kind != certstore.KindEngine && authority.Kind != certstore.KindPKI {
		return nil, fault.Attention("its certificate is from a CA of kind %q, which this tenantctl does not know: upgrade it", authority.Kind)
	}
	if authority.Address != with.Origin() {
		return nil, fault.Attention("its certificate is from %s, not %s: set BAO_ADDR to that, or request it again from here",
			authority.Address, with.Origin())
	}
	return s, nil
}

// sessionWith lets records with the same settings share a login and a leased key.
func (m *manager) sessionWith(with settings.Settings) *session.Session {
	key := fmt.Sprintf("%#v", with)
	if m.sessions[key] == nil {
		m.sessions[key] = m.session.With(with)
	}
	return m.sessions[key]
}
