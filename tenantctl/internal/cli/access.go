package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rfc2136"
)

// dnsAccess is all that the DNS commands need.
type dnsAccess struct {
	// Server is host:port.
	Server string
	Key    rfc2136.Key
	// Zones are in lower case and end in a dot. The first is that of relative names. With a key file there may be none.
	Zones []string
	// Addresses is where the public asks, as ip:port. With a key file there are none.
	Addresses []string
	AutoPTR   bool
	// Issued is the key as OpenBao describes it, or nil with a key file.
	Issued *engine.Key
	// keyless is the tenant of a workload's dry run, which has no Key. Issued then has only the scope that a key would get.
	keyless *engine.Tenant
}

// leasedAccess is a workload's key, and when to take a new one.
type leasedAccess struct {
	key   engine.Key
	stale time.Time
}

// dnsAccess reads the key file, or asks OpenBao. A long run calls it for each round, and so follows rotations and leases.
func (a *app) dnsAccess(ctx context.Context) (dnsAccess, error) {
	access, err := a.findAccess(ctx)
	if err != nil || access.keyless == nil {
		return access, err
	}
	shown, err := a.getsOwnView(ctx, access)
	if err != nil || shown {
		return access, err
	}
	a.useKeyInDryRun("unsigned queries cannot be shown to reach the view of pool " + access.keyless.Pools[0])
	return a.findAccess(ctx)
}

func (a *app) findAccess(ctx context.Context) (dnsAccess, error) {
	var access dnsAccess
	var err error
	if a.settings.KeyFile != "" {
		access, err = a.accessByFile()
	} else {
		access, err = a.accessByEngine(ctx)
	}
	if err != nil {
		return access, err
	}
	if access.Server = cmp.Or(a.settings.Server, access.Server); access.Server == "" {
		return access, fault.Usage("no DNS server is known for this key: give --server")
	}
	if _, _, err := net.SplitHostPort(access.Server); err != nil {
		access.Server = net.JoinHostPort(strings.Trim(access.Server, "[]"), "53")
	}
	err = access.arrangeZones(a.settings.Zones)
	return access, err
}

func (a *app) accessByFile() (dnsAccess, error) {
	text, err := textfile.Read(a.settings.KeyFile, 64<<10)
	if err != nil {
		return dnsAccess{}, err
	}
	key, err := rfc2136.ParseKeyFile(text)
	// The parser takes any Unicode space for a space, and skips comments. Another invisible character matters only where
	// it has spoilt the key, or got into its name.
	if err != nil || textfile.CheckInvisible(key.Name, 1) != nil {
		err = errors.Join(err, textfile.CheckInvisible(strings.ReplaceAll(text, "\u00a0", " "), 1))
	}
	if err != nil {
		return dnsAccess{}, fault.Usage("%s: %w", a.settings.KeyFile, err)
	}
	return dnsAccess{Key: key}, nil
}

func (a *app) accessByEngine(ctx context.Context) (dnsAccess, error) {
	c, err := a.engine(ctx)
	if err != nil {
		return dnsAccess{}, err
	}
	tenant, err := c.Tenant(ctx)
	if err != nil {
		return dnsAccess{}, err
	}
	if a.dryRun && len(tenant.Roles) > 0 && !a.dryRunNeedsKey {
		if len(tenant.View.Zones) > 0 {
			return a.accessWithoutKey(tenant)
		}
		a.useKeyInDryRun("the engine does not say where the zones are served")
	}
	var key engine.Key
	if len(tenant.Roles) == 0 {
		key, err = c.Key(ctx, a.settings.Key)
	} else {
		key, err = a.leasedKey(ctx, c)
	}
	return dnsAccess{
		Server: key.Server, Key: rfc2136.Key{Name: key.Name, Algorithm: key.Algorithm, Secret: key.Secret},
		Zones: key.Zones, Addresses: key.Addresses, AutoPTR: tenant.AutoPTR, Issued: &key,
	}, err
}

func (a *app) leasedKey(ctx context.Context, c *engine.Client) (engine.Key, error) {
	if a.leased != nil && time.Now().Before(a.leased.stale) {
		return a.leased.key, nil
	}
	a.leased = nil
	c.Release(ctx)
	key, err := c.Creds(ctx, a.settings.Role)
	if err != nil {
		return key, err
	}
	life := engine.CredsTTL
	if end, err := time.Parse(time.RFC3339Nano, key.ExpiresAt); err == nil {
		life = min(life, time.Until(end))
	}
	a.leased = &leasedAccess{key, time.Now().Add(life / 2)}
	return key, nil
}

// forgetAccess makes the next call of dnsAccess ask OpenBao for all of it. A long run calls it after a refusal.
func (a *app) forgetAccess() {
	if a.leased = nil; a.client != nil {
		a.client.Forget()
	}
}

// arrangeZones puts the zones that the user named first. Where OpenBao has said which the key has, they must be among those.
func (d *dnsAccess) arrangeZones(named []string) error {
	var zones []string
	for i, zone := range slices.Concat(named, d.Zones) {
		if _, ok := dns.IsDomainName(zone); !ok {
			return fault.Usage("zone %q is not a DNS name", zone)
		}
		zone = dns.CanonicalName(zone)
		if i < len(named) && d.Issued != nil && !slices.ContainsFunc(d.Zones, func(own string) bool { return dns.CanonicalName(own) == zone }) {
			return fault.Usage("%s is not a zone of this key: use %s", zone, abridged(d.Zones))
		}
		if !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	d.Zones = zones
	return nil
}

func abridged(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s, or one of %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
