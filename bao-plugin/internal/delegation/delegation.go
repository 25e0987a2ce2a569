// Package delegation writes the parent's side of the tenants' zones: what a site's resolver, or the zone above, needs to
// reach them. It writes only parsed names and addresses, which need no escaping.
package delegation

import (
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

const banner = "Tenant zones, from the engine's delegations path. Read it again when tenants, zones or pools change.\n"

// Zone is a zone and the pool that serves it.
type Zone struct {
	Name hostname.Name
	Pool site.Pool
	// Inside is the tenant's nearest zone above this one, if there is any.
	Inside hostname.Name
	// Automatic is whether the DNS servers delegate the zone from Inside by themselves.
	Automatic bool
}

// Below returns the zones below parent, or all of them if it is no name.
func Below(zones []Zone, parent hostname.Name) []Zone {
	return slices.DeleteFunc(slices.Clone(zones), func(zone Zone) bool { return !parent.IsZero() && zone.Name.Below(parent) < 1 })
}

func onOtherPort(address network.Endpoint) bool { return address.PortOrDefault() != 53 }
