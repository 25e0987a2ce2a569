package certificates

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/dns01"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// acmeSettings is what a renewal must know of the present settings, in order to answer DNS challenges in the same way.
func acmeSettings(ctx context.Context, s *session.Session, tenant, trust string) (saved certstore.ACME, err error) {
	if err := cmp.Or(s.Wait.Check(), s.Settings.CheckProvider()); err != nil {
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
	if s.Settings.Provider.IsService() {
		saved.Service, err = serviceSettings(ctx, s)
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

// serviceSettings is the part of acmeSettings that names a service. It finds bad settings before an order is placed.
func serviceSettings(ctx context.Context, s *session.Session) (saved certstore.Service, err error) {
	saved = certstore.Service{
		Provider: string(s.Settings.Provider),
		ZoneIDs:  append([]string(nil), s.Settings.ZoneIDs...),
	}
	if s.Settings.Provider == settings.FreeIPA {
		saved.IPAServer = s.Settings.FreeIPA.Server
		saved.IPACACert, err = lastingPath("--ipa-ca-cert", s.Settings.FreeIPA.CACert)
		if err != nil {
			return saved, err
		}
	}
	if len(s.Wait.Addresses) == 0 {
		saved.Resolver = s.Settings.Resolver
	}
	if err := s.Wait.CheckResolver(saved.Resolver); err != nil {
		return saved, err
	}
	_, err = s.Access(ctx)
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
	with.Provider = cmp.Or(settings.Provider(saved.Service.Provider), settings.RFC2136)
	with.ZoneIDs = saved.Service.ZoneIDs
	with.FreeIPA.Server = saved.Service.IPAServer
	with.FreeIPA.CACert = saved.Service.IPACACert
	with.Resolver = saved.Service.Resolver
	if !with.Provider.IsService() && saved.KeyFile == "" && with.Origin() != saved.Engine.Address {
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
		wait := session.WaitOptions{Timeout: time.Duration(saved.WaitSeconds) * time.Second, Addresses: saved.Addresses}
		zones, err := challengeZones(ctx, s, wait)
		if err != nil {
			return err
		}
		solver := dns01.Solver{Zones: zones, Timeout: wait.Timeout, Notice: notice}
		return solver.Publish(ctx, answers, validate)
	}
	return certissuer.ACME{Authority: authority, Client: client, Store: m.store, Signup: signup, Publish: publish}, nil
}

// challengeZones returns the zones in which a session answers challenges.
func challengeZones(ctx context.Context, s *session.Session, wait session.WaitOptions) (dns01.Zones, error) {
	access, err := s.Access(ctx)
	if err != nil {
		return nil, err
	}
	if access.Service != nil {
		newPublisher := func() *records.Publisher { return s.PublisherFor(access) }
		newChecker := func(ctx context.Context, zone string, nameServers []string) (propagation.ValueChecker, error) {
			return s.ValueChecker(ctx, zone, nameServers, wait)
		}
		return dns01.NewService(newPublisher, newChecker), nil
	}
	checker, err := s.Checker(access, wait)
	if err != nil {
		return nil, err
	}
	if len(checker.Addresses) == 0 {
		s.Progressf("only %s is known to have the challenge: name the zone's other servers with --addresses", access.Server)
	}
	return dns01.Server{Checker: checker, FindZone: s.PublisherFor(access).FindZone}, nil
}
