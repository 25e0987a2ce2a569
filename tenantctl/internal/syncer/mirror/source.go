package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// source is the zone that is mirrored. Its client only ever asks and transfers.
type source struct {
	// session has none of the settings that name the target.
	session *session.Session
	options Options
	// zone is empty until the tenant has been read, unless the options name it.
	zone   string
	client rfc2136.Client
	// fresh says that the client's key need not be fetched again.
	fresh bool
}

// openSource contacts no server. The caller closes the source's session.
func openSource(target *session.Session, options Options) *source {
	given := target.Settings
	given.Provider, given.ZoneIDs, given.Zones = settings.RFC2136, nil, nil
	given.Server, given.KeyFile = options.From, options.FromKeyFile
	if options.Zone != "" {
		given.Zones = []string{options.Zone}
	}
	return &source{session: target.With(given), options: options, zone: options.Zone}
}

// connect fetches the key unless it is fresh. While OpenBao is away the last key is used, since DNS goes on without OpenBao.
func (s *source) connect(ctx context.Context) error {
	if s.fresh {
		return nil
	}
	s.session.ForgetAccess()
	access, err := s.session.Access(ctx)
	if fault.Is(err, fault.KindUnavailable) && s.client.Server != "" {
		return nil
	}
	zoneMayBeGone := fault.Is(err, fault.KindUsage) && s.options.Zone != "" && s.options.FromKeyFile == ""
	if zoneMayBeGone || fault.Is(err, fault.KindRefused) {
		err = s.withWayOut(err)
	}
	if err == nil && access.Issued != nil {
		err = s.checkKey(ctx, access)
	}
	if err == nil {
		err = s.findZone(ctx)
	}
	if err != nil {
		s.client = rfc2136.Client{}
		return err
	}
	s.client, s.fresh = s.session.PublisherFor(access).Client, true
	return nil
}

// checkKey makes sure of the view, since the tenant can move a key to another of its pools.
func (s *source) checkKey(ctx context.Context, access session.Access) error {
	tenant, err := s.session.Tenant(ctx)
	if err != nil {
		return err
	}
	key, name := access.Issued, s.session.Settings.Key
	switch {
	case !key.Transfer:
		return fault.Usage("the key %s of %s may not transfer: give it transfer=true, or name another with --key", name, tenant.Name)
	case s.options.Pool == "" && len(tenant.Pools) > 1:
		return fault.Usage("%s has other records in each of the pools %s: say with --pool which are for the outside",
			tenant.Name, strings.Join(tenant.Pools, ", "))
	case s.options.Pool != "" && key.Pool != s.options.Pool:
		return fault.Usage("the key %s of %s reads the pool %s: name a key of the pool %s with --key",
			name, tenant.Name, key.Pool, s.options.Pool)
	}
	return nil
}

// findZone takes the tenant's own zone, unless one is named.
func (s *source) findZone(ctx context.Context) error {
	if s.zone != "" {
		return nil
	}
	tenant, err := s.session.Tenant(ctx)
	if err != nil {
		return err
	}
	s.zone, err = parseZone(tenant.Zone)
	return err
}

// serial costs one query.
func (s *source) serial(ctx context.Context) (uint32, error) {
	soa, err := s.client.SOA(ctx, s.zone)
	if err != nil {
		return 0, s.failed(err)
	}
	return soa.Serial, nil
}

// transfer returns the zone without its SOA, the NS records of its apex, the records of signing, and any that lie outside it.
func (s *source) transfer(ctx context.Context) (*zonefile.File, error) {
	all, err := s.client.Transfer(ctx, s.zone)
	if err != nil {
		return nil, s.failed(err)
	}
	file, err := zonefile.FromTransfer(s.zone, all)
	if err != nil {
		return nil, s.failed(err)
	}
	return file, nil
}

// serves reports whether a delegation is one that the server keeps for a child zone of its own.
func (s *source) serves(ctx context.Context, child string) (bool, error) {
	_, err := s.client.SOA(ctx, child)
	switch {
	case errors.Is(err, rfc2136.ErrNoZone):
		return false, nil
	case err != nil:
		return false, s.failed(err)
	}
	return true, nil
}

func (s *source) failed(err error) error {
	if fault.Is(err, fault.KindRefused) {
		s.fresh = false // The key may have been rotated.
	}
	if fault.Is(err, fault.KindRefused) || errors.Is(err, rfc2136.ErrNoZone) {
		err = s.withWayOut(err)
	}
	return fmt.Errorf("the source %s cannot be read, so nothing was changed: %w", s.zone, err)
}

// withWayOut is for an error that may mean a suspended or deleted tenant. A wrong key looks the same, so a person must decide.
func (s *source) withWayOut(err error) error {
	return fmt.Errorf("%w. What was mirrored stays published: if the tenant or the zone is suspended or gone, "+
		"run `tenantctl sync zone %s --withdraw --owner %s` with the same target", err, cmp.Or(s.zone, "ZONE"), s.options.Owner)
}

// maxNameLength counts the final dot (RFC 1035 §2.3.4).
const maxNameLength = 254

func parseZone(text string) (string, error) {
	zone := dns.CanonicalName(text)
	_, isName := dns.IsDomainName(zone)
	switch {
	case !isName || !plainName.MatchString(zone) || zone[0] == '*' || isReserved(zone):
		return "", fault.Usage("%.80q is not the name of a zone: write it like tdemo.example.net", text)
	case len(zone)+markerRoom > maxNameLength:
		return "", fault.Usage("%s leaves no room for markers: a zone's name can have %d characters", zone, maxNameLength-markerRoom-1)
	}
	return zone, nil
}
