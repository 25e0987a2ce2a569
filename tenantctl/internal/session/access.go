package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

// Access says where to send DNS updates, with which key, and for which zones.
type Access struct {
	// Service, if it is set, keeps the zones in place of a DNS server. Of the other fields, only Zones is then set.
	Service backend.Backend
	// Server is host:port.
	Server string
	Key    rfc2136.Key
	// Zones are in lower case and end in a dot. The first is that of relative names. With a key file there may be none.
	Zones []string
	// Addresses are the name servers that the public asks, as ip:port. With a key file there are none.
	Addresses []string
	AutoPTR   bool
	// Issued is the key as OpenBao describes it, or nil with a key file.
	Issued *api.Key
	// keyless is the tenant of a workload's dry run, which has no Key. Issued then has only the scope that a key would get.
	keyless *api.Tenant
	// resolver is the setting by which the name servers of Service are found.
	resolver string
}

// leaseTTL is short, so that a run which is killed leaves little behind.
const leaseTTL = 10 * time.Minute

// lease is a workload's short-lived key.
type lease struct {
	api.Creds
	replaceAt time.Time
}

// Access opens the provider, reads the key file, or asks OpenBao.
// A long run calls it for each round, and so follows rotations and leases.
func (s *Session) Access(ctx context.Context) (Access, error) {
	if err := s.Settings.CheckProvider(); err != nil {
		return Access{}, err
	}
	if s.Settings.Provider.IsService() {
		return s.serviceAccess(ctx)
	}
	access, err := s.findAccess(ctx)
	if err != nil || access.keyless == nil {
		return access, err
	}
	ownView, err := s.unsignedQueriesReachOwnView(ctx, access)
	if err != nil || ownView {
		return access, err
	}
	s.useKeyInDryRun("unsigned queries cannot be shown to reach the view of pool " + access.keyless.Pools[0])
	return s.findAccess(ctx)
}

// ForgetAccess makes the next call of Access ask OpenBao for everything again. A long run calls it after a refusal.
func (s *Session) ForgetAccess() {
	s.tenant, s.service = nil, nil
	if s.lease != nil {
		s.lease.replaceAt = time.Time{}
	}
}

// findAccess gets the key, and then lets the settings override its server and the order of its zones.
func (s *Session) findAccess(ctx context.Context) (Access, error) {
	var access Access
	var err error
	if s.Settings.KeyFile != "" {
		access.Key, err = readKeyFile(s.Settings.KeyFile)
	} else {
		access, err = s.accessFromEngine(ctx)
	}
	if err != nil {
		return access, err
	}
	server := cmp.Or(s.Settings.Server, access.Server)
	if server == "" {
		return access, fault.Usage("no DNS server is known for this key: give --server")
	}
	access.Server = rfc2136.HostPort(server)
	err = access.putZonesFirst(s.Settings.Zones)
	return access, err
}

func readKeyFile(path string) (rfc2136.Key, error) {
	text, err := textfile.Read(path, 64<<10)
	if err != nil {
		return rfc2136.Key{}, err
	}
	key, err := rfc2136.ParseKeyFile(text)
	// The parser takes any Unicode space for a space, and skips comments. Another invisible character matters only where
	// it has spoilt the key, or got into its name.
	if err != nil || textfile.CheckInvisible(key.Name, 1) != nil {
		err = errors.Join(err, textfile.CheckInvisible(strings.ReplaceAll(text, "\u00a0", " "), 1))
	}
	if err != nil {
		return rfc2136.Key{}, fault.Usage("%s: %w", path, err)
	}
	return key, nil
}

// accessFromEngine gives a member of the tenant one of its long-lived keys, and a workload a leased one.
func (s *Session) accessFromEngine(ctx context.Context) (Access, error) {
	tenant, err := s.findTenant(ctx)
	if err != nil {
		return Access{}, err
	}
	isWorkload := len(tenant.Roles) > 0
	if isWorkload && s.DryRun && !s.dryRunNeedsKey {
		if len(tenant.View.Zones) > 0 {
			return keylessAccess(tenant.Tenant, s.Settings.Role)
		}
		s.useKeyInDryRun("the engine does not say where the zones are served")
	}
	var key api.Key
	if isWorkload {
		key, err = s.leasedKey(ctx, tenant.client)
	} else {
		key, err = s.lastingKey(ctx, tenant.client)
	}
	return Access{
		Server:    key.Server,
		Key:       rfc2136.Key{Name: key.KeyName, Algorithm: key.Algorithm, Secret: key.Secret},
		Zones:     key.Zones,
		Addresses: key.Addresses,
		AutoPTR:   tenant.AutoPTR,
		Issued:    &key,
	}, err
}

func (s *Session) lastingKey(ctx context.Context, tenant api.TenantClient) (api.Key, error) {
	key, err := tenant.KeyWithVoucher(ctx, s.Settings.Key)
	if knowsNoVouchers(err) {
		return tenant.Keys().Get(ctx, s.Settings.Key)
	}
	return key, err
}

// knowsNoVouchers recognises the engine of v0.1.0. Records must still be changeable while a site is being upgraded, or goes back.
func knowsNoVouchers(err error) bool {
	return api.CodeOf(err) == api.CodeInvalid && strings.Contains(err.Error(), "with_voucher")
}

// leasedKey keeps a key for half of its lifetime, so that the work that follows has the other half to finish in.
func (s *Session) leasedKey(ctx context.Context, tenant api.TenantClient) (api.Key, error) {
	if s.lease != nil && time.Now().Before(s.lease.replaceAt) {
		return s.lease.Key, nil
	}
	s.revokeLease(ctx)
	request := api.CredsRequest{TTL: api.SecondsOf(leaseTTL), Role: s.Settings.Role, WithVoucher: true}
	creds, err := tenant.Creds(ctx, request)
	if knowsNoVouchers(err) {
		request.WithVoucher = false
		creds, err = tenant.Creds(ctx, request)
	}
	if err != nil {
		return api.Key{}, err
	}
	lifetime := leaseTTL
	if !creds.ExpiresAt.IsZero() {
		lifetime = min(lifetime, time.Until(creds.ExpiresAt.Time))
	}
	s.lease = &lease{Creds: creds, replaceAt: time.Now().Add(lifetime / 2)}
	return creds.Key, nil
}

// revokeLease tries once, since a lease that is left ends by itself.
func (s *Session) revokeLease(ctx context.Context) {
	if s.lease != nil {
		_ = s.client.WithoutRetry().RevokeLease(ctx, s.lease.LeaseID)
		s.lease = nil
	}
}

// putZonesFirst puts the zones that the user named first. If OpenBao has said which the key has, they must be among those.
func (a *Access) putZonesFirst(named []string) error {
	var zones []string
	for i, zone := range slices.Concat(named, a.Zones) {
		if _, ok := dns.IsDomainName(zone); !ok {
			return fault.Usage("zone %q is not a DNS name", zone)
		}
		zone = dns.CanonicalName(zone)
		isZone := func(own string) bool { return dns.CanonicalName(own) == zone }
		if i < len(named) && a.Issued != nil && !slices.ContainsFunc(a.Zones, isZone) {
			return fault.Usage("%s is not a zone of this key: use %s", zone, abridged(a.Zones))
		}
		if !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	a.Zones = zones
	return nil
}

func abridged(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s, or one of %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
