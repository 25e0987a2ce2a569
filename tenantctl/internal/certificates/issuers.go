package certificates

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/dns01"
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

// acmeSettings is what a renewal must know of the present settings, in order to answer DNS challenges in the same way.
func acmeSettings(ctx context.Context, s *session.Session, tenant, trust string) (saved certstore.ACME, err error) {
	if err := s.Wait.Check(); err != nil {
		return saved, err
	}
	// An empty list becomes nil, as it does in a stored record, with which this is compared.
	saved = certstore.ACME{
		Server:      s.Settings.Server,
		Zones:       append([]string(nil), s.Settings.Zones...),
		Addresses:   append([]string(nil), s.Wait.Addresses...),
		WaitSeconds: int64((s.Wait.Timeout + time.Second - 1) / time.Second),
	}
	saved.Trust, err = lastingPath("--directory-ca", trust)
	if err != nil {
		return saved, err
	}
	if s.Settings.KeyFile == "" {
		saved.Engine = engineAuthority(s.Settings, tenant)
		saved.Key = s.Settings.Key
		saved.Role = s.Settings.Role
		return saved, nil
	}
	saved.KeyFile, err = lastingPath("--key-file", s.Settings.KeyFile)
	if err != nil {
		return saved, err
	}
	_, err = s.Access(ctx) // This finds a bad key file before an order is placed.
	return saved, err
}

// lastingPath returns a path that a later run can read from any working directory.
func lastingPath(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	dir := filepath.Dir(path)
	if path == "-" || path == "/dev/stdin" || dir == "/dev/fd" || dir == "/proc/self/fd" {
		return "", fault.Usage("%s: each renewal reads this again, so give a file that stays", flag)
	}
	return filepath.Abs(path)
}

// dnsSession returns a session with the DNS settings that acmeSettings saved.
func (m *manager) dnsSession(saved certstore.ACME) (*session.Session, error) {
	with := m.session.Settings
	with.KeyFile = saved.KeyFile
	with.Server = saved.Server
	with.Zones = saved.Zones
	with.Key = saved.Key
	with.Role = saved.Role
	if saved.KeyFile == "" && with.Origin() != saved.Engine.Address {
		return nil, fault.Attention("its challenges need a key from %s: set BAO_ADDR to that, or request it again from here",
			saved.Engine.Address)
	}
	return m.sessionAt(with, saved.Engine), nil
}

// acmeIssuer sends no request. It calls dnsSession only once there is a challenge to answer, so other work needs no DNS key.
func (m *manager) acmeIssuer(
	record *certstore.Record, signup acmeclient.Signup, dnsSession func(certstore.ACME) (*session.Session, error),
) (certissuer.Outside, error) {
	authority, saved := record.Authority, record.Request.ACME
	notice := func(text string) { m.session.Progressf("%s", text) }
	client, err := acmeclient.New(authority.Address, saved.Trust, m.session.Settings.Timeout, m.store.Pauses(authority), notice)
	if err != nil {
		return nil, err
	}
	publish := func(ctx context.Context, answers []dns01.Answer, validate func() error) error {
		s, err := dnsSession(saved)
		if err != nil {
			return err
		}
		access, err := s.Access(ctx)
		if err != nil {
			return err
		}
		wait := session.WaitOptions{Timeout: time.Duration(saved.WaitSeconds) * time.Second, Addresses: saved.Addresses}
		checker, err := s.Checker(access, wait)
		if err != nil {
			return err
		}
		if len(checker.Addresses) == 0 {
			s.Progressf("only %s is known to have the challenge: name the zone's other servers with --addresses", access.Server)
		}
		solver := dns01.Solver{Checker: checker, FindZone: s.PublisherFor(access).FindZone, Timeout: wait.Timeout, Notice: notice}
		return solver.Publish(ctx, answers, validate)
	}
	return certissuer.ACME{Authority: authority, Client: client, Store: m.store, Signup: signup, Publish: publish}, nil
}
