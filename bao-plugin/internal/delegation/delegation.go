// Package delegation writes the parent's side of the tenants' zones: what a site's resolver, or the zone above, needs to
// reach them. It writes only parsed names and addresses, which need no escaping.
package delegation

import (
	"cmp"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/internal/dnskey"
)

const banner = "Tenant zones, from the engine's delegations path. Read it again when tenants, zones, pools or DNSSEC keys change.\n"

// Zone is a zone and the pool that serves it.
type Zone struct {
	Name hostname.Name
	Pool *site.Pool
	// Site is whether it is a site zone of the pool, and not a tenant's.
	Site bool
	// Inside is the nearest zone above this one that is its tenant's or the site's, if there is any.
	Inside hostname.Name
	// Automatic is whether the DNS servers delegate the zone from Inside by themselves.
	Automatic bool
	// Anchors is the pool's keys, if parents and resolvers are to name them.
	Anchors []dnskey.Public
	// Unconfirmed is whether the DNS servers have yet to bear out Anchors, or that there are none.
	Unconfirmed bool
}

// Outermost leaves out the zones that a resolver finds through a site zone of their own pool.
func Outermost(zones []Zone) []Zone {
	sitePools := map[hostname.Name]string{}
	for _, zone := range zones {
		if zone.Site {
			sitePools[zone.Name] = zone.Pool.Name
		}
	}
	outermost := make([]Zone, 0, len(zones))
	for _, zone := range zones {
		var siteZone hostname.Name
		for above := range zone.Name.Lineage() {
			if above != zone.Name && sitePools[above] != "" {
				siteZone = above
				break
			}
		}
		if sitePools[siteZone] == zone.Pool.Name && (zone.Automatic || zone.Inside.IsZero()) {
			continue
		}
		zone.Inside = cmp.Or(zone.Inside, siteZone)
		outermost = append(outermost, zone)
	}
	return outermost
}

// Below returns the zones below parent, or all of them if it is no name.
func Below(zones []Zone, parent hostname.Name) []Zone {
	if parent.IsZero() {
		return zones
	}
	return slices.DeleteFunc(slices.Clone(zones), func(zone Zone) bool { return zone.Name.Below(parent) < 1 })
}

func onOtherPort(address network.Endpoint) bool { return address.PortOrDefault() != 53 }
