package site

import (
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

const (
	maxSiteZones = 256
	// siteOwnerPrefix keeps the names of the pools' site owners apart from those of tenants, which have no underscore.
	siteOwnerPrefix = "_"
)

// SiteOwnerName returns the name under which a pool's site zones and their keys are kept, as a tenant's are under its name.
func SiteOwnerName(pool string) string { return siteOwnerPrefix + pool }

// PoolOfSiteOwner is the reverse of SiteOwnerName. It reports false for a tenant's name.
func PoolOfSiteOwner(name string) (pool string, isSiteOwner bool) {
	return strings.CutPrefix(name, siteOwnerPrefix)
}

// SiteOwner returns the holder of the pool's site zones in the form of a tenant, so that its keys follow the rules of
// tenants' keys. It has no limits, and no administrators. A pool with no site zones has none.
func (p Pool) SiteOwner() *Tenant {
	if len(p.SiteZones) == 0 {
		return nil
	}
	owner := &Tenant{ID: p.SiteID, Name: SiteOwnerName(p.Name), Pools: []string{p.Name}, Zone: p.SiteZones[0]}
	for _, name := range p.SiteZones[1:] {
		owner.FurtherZones = append(owner.FurtherZones, Zone{Name: name})
	}
	slices.SortFunc(owner.FurtherZones, func(a, b Zone) int { return strings.Compare(a.Name.String(), b.Name.String()) })
	return owner
}

// ResolveSiteZones checks the site zones, and gives their owner an ID. Taking one away needs force. Tenants' zones are
// tenancy's to check.
func (p *Pool) ResolveSiteZones(old Pool, config Config, force bool) error {
	if err := checkCount("site_zones", len(p.SiteZones), 0, maxSiteZones); err != nil {
		return err
	}
	for _, name := range p.SiteZones {
		if err := checkSiteZone(name, config); err != nil {
			return err
		}
	}
	for _, name := range old.SiteZones {
		if !force && !slices.Contains(p.SiteZones, name) {
			return refusal.Invalid("site_zones: this takes zone %s out of pool %s, and deletes its records: "+
				"keep it in the list, or add force=true if that is meant", name, p.Name)
		}
	}
	switch {
	case len(p.SiteZones) == 0:
		p.SiteID = TenantID{} // The keys end with the last zone, as a tenant's do with the tenant.
	case len(old.SiteZones) == 0:
		p.SiteID = NewTenantID()
	}
	return nil
}

func checkSiteZone(name hostname.Name, config Config) error {
	_, classless := reverse.Classless(dnsname.MustParse(name.Absolute()))
	_, noRoom := config.Domain.Child("site0") // As long as the label of the feed's site owner.
	switch {
	case classless:
		return refusal.Invalid("site_zones: %s is the zone of one small network: give the zone above it, which gets the CNAMEs", name)
	case name.Within(hostname.Must("invalid")), name.Within(hostname.Must("localhost")):
		return refusal.Invalid("site_zones: %s is under a name that RFC 6761 reserves: choose another", name)
	case noRoom != nil:
		return refusal.Invalid("site_zones: the domain is too long for a site to have zones of its own: use one of at most 247 bytes")
	}
	return nil
}

// DescribeOwner names the holder of a key for a message: "tenant tdemo", or "pool default" for the owner of site zones.
func DescribeOwner(name string) string {
	if pool, ofSite := PoolOfSiteOwner(name); ofSite {
		return "pool " + pool
	}
	return "tenant " + name
}
