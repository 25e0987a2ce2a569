package site

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const (
	maxAllowedZones = 64
	maxDescription  = 512
)

// Zone is a forward zone that a tenant has besides its own.
type Zone struct {
	Name hostname.Name `json:"name"`
	// Pools is empty for a zone that is wherever its tenant is.
	Pools       []string          `json:"pools,omitempty"`
	Description string            `json:"description,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`
}

// In reports whether one of the tenant's pools serves the zone.
func (z Zone) In(pool string) bool { return len(z.Pools) == 0 || slices.Contains(z.Pools, pool) }

// ParseZoneName reads a zone's name in a path. It takes one spelling, so that an ACL rule cannot be passed by another.
func ParseZoneName(text string) (hostname.Name, error) {
	name, err := hostname.Parse(text)
	if err == nil && name.String() != text {
		err = refusal.Invalid("zone name %s has upper case or a final dot, and ACL paths match one spelling: write %s", refusal.Quote(text),
			name)
	}
	return name, err
}

// CheckGrant reports why a name cannot be an entry of allowed_zones.
func (c Config) CheckGrant(entry hostname.Name) error {
	switch {
	case entry.Within(c.Domain):
		return refusal.Invalid("%s is in the domain %s, whose names are the site's and its tenants' own zones: "+
			"give a name outside it; a zone below the tenant's own needs no entry", entry, c.Domain)
	case c.Domain.Within(entry):
		return refusal.Invalid("%s holds the site's domain %s: give each name beside the domain that the tenant may have", entry, c.Domain)
	case network.IsReverse(entry):
		return refusal.Invalid("%s belongs to reverse zones: give the tenant the prefix in networks", entry)
	case entry.Within(hostname.Must("invalid")), entry.Within(hostname.Must("localhost")): // Catalog zones are under invalid.
		return refusal.Invalid("%s is under a name that RFC 6761 reserves: choose another", entry)
	}
	return nil
}

// OutsideHosts returns the hosts of the site's URLs that are outside the domain, where a further zone could hold them.
func (c Config) OutsideHosts() []hostname.Name {
	var hosts []hostname.Name
	for _, text := range []string{c.BaseURL, c.CRLURL("id"), c.IssuerURL("id")} {
		if parsed, err := url.Parse(text); err == nil {
			if host, err := hostname.Parse(parsed.Hostname()); err == nil && !host.Within(c.Domain) {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// Zones returns the tenant's own zone, then its further zones, then its reverse zones.
func (t Tenant) Zones() []hostname.Name { return append(t.ForwardZones(), t.ReverseZones...) }

// ForwardZones returns the tenant's own zone, then its further zones.
func (t Tenant) ForwardZones() []hostname.Name {
	names := []hostname.Name{t.Zone}
	for _, zone := range t.FurtherZones {
		names = append(names, zone.Name)
	}
	return names
}

// ZonesIn returns those of Zones that a pool serves.
func (t Tenant) ZonesIn(pool string) []hostname.Name {
	return slices.DeleteFunc(t.Zones(), func(name hostname.Name) bool { return !t.Serves(pool, name) })
}

// Serves reports whether a pool serves one of the tenant's zones.
func (t Tenant) Serves(pool string, name hostname.Name) bool {
	zone, _ := t.FurtherZone(name)
	return slices.Contains(t.Pools, pool) && zone.In(pool)
}

// PoolsOf returns the pools that serve one of the tenant's zones, in the tenant's order.
func (t Tenant) PoolsOf(name hostname.Name) []string {
	return slices.DeleteFunc(slices.Clone(t.Pools), func(pool string) bool { return !t.Serves(pool, name) })
}

// FurtherZone returns the further zone of a name, or else a new one, and whether the tenant has it.
func (t Tenant) FurtherZone(name hostname.Name) (Zone, bool) {
	if i, found := t.findZone(name); found {
		return t.FurtherZones[i], true
	}
	return Zone{Name: name}, false
}

func (t Tenant) findZone(name hostname.Name) (int, bool) {
	return slices.BinarySearchFunc(t.FurtherZones, name.String(), func(zone Zone, text string) int {
		return strings.Compare(zone.Name.String(), text)
	})
}

func (t Tenant) allowsZone(name hostname.Name) bool {
	return name.Below(t.Zone) > 0 || slices.ContainsFunc(t.AllowedZones, name.Within)
}

func (t Tenant) checkFurther(name hostname.Name) error {
	if name == t.Zone || slices.Contains(t.ReverseZones, name) {
		return refusal.Invalid("%s comes with the tenant, and is not a further zone: the operator changes it at tenants/%s", name, t.Name)
	}
	return nil
}

// PutZone adds or replaces a further zone, if the tenant may have it. Other tenants are tenancy's to check.
func (t *Tenant) PutZone(zone Zone) error {
	err := cmp.Or(
		t.checkFurther(zone.Name),
		checkText("description", zone.Description, maxDescription),
		checkMetadata("metadata", zone.Metadata),
	)
	if err != nil {
		return err
	}
	if !t.allowsZone(zone.Name) {
		return refusal.Invalid("zone %s is neither below %s nor at or below an entry of allowed_zones %v: "+
			"choose a name that is, or ask the operator for an entry", zone.Name, t.Zone, t.AllowedZones)
	}
	for _, pool := range zone.Pools {
		if !slices.Contains(t.Pools, pool) {
			return refusal.Invalid("pools: tenant %s is not in pool %s: choose among %v", t.Name, refusal.Quote(pool), t.Pools)
		}
	}
	zones := slices.Clone(t.FurtherZones)
	i, found := t.findZone(zone.Name)
	switch {
	case found:
		zones[i] = zone
	case t.MaxZones > 0 && len(zones) >= t.MaxZones:
		return refusal.Limit("tenant %s has %d further zones, and max_zones is %d: "+
			"delete one, or ask the operator to raise max_zones", t.Name, len(zones), t.MaxZones)
	default:
		zones = slices.Insert(zones, i, zone)
	}
	t.FurtherZones = zones
	return nil
}

// DropZone takes a further zone away, if the tenant has it. The zones below it stay.
func (t *Tenant) DropZone(name hostname.Name) error {
	t.FurtherZones = slices.DeleteFunc(slices.Clone(t.FurtherZones), func(zone Zone) bool { return zone.Name == name })
	return t.checkFurther(name)
}

// resolveZones checks allowed_zones, and drops the further zones that have no entry or no pool left.
func (t *Tenant) resolveZones(config Config) error {
	if err := checkCount("allowed_zones", len(t.AllowedZones), 0, maxAllowedZones); err != nil {
		return err
	}
	for _, entry := range t.AllowedZones {
		if err := config.CheckGrant(entry); err != nil {
			return refusal.Invalid("allowed_zones: %v", err)
		}
	}
	var kept []Zone
	for _, zone := range t.FurtherZones {
		if t.allowsZone(zone.Name) && slices.ContainsFunc(t.Pools, zone.In) {
			zone.Pools = slices.DeleteFunc(slices.Clone(zone.Pools), func(pool string) bool { return !slices.Contains(t.Pools, pool) })
			kept = append(kept, zone)
		}
	}
	t.FurtherZones = kept
	return nil
}
