package site

import (
	"crypto/x509"
	"net/netip"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
)

// Footprint is some of a tenant's forward zones and networks.
type Footprint struct {
	zones    []hostname.Name
	networks []netip.Prefix
}

// Footprint returns all of the tenant's forward zones and networks.
func (t Tenant) Footprint() Footprint { return Footprint{t.ForwardZones(), t.Prefixes()} }

// UsedBy returns the part that a certificate needs: for each name the widest zone that holds it, and for each address its
// network. It returns false if the certificate names anything else.
func (f Footprint) UsedBy(leaf *x509.Certificate) (Footprint, bool) {
	var used Footprint
	useZone := func(host hostname.Host) bool {
		widest := slices.MaxFunc(f.zones, func(a, b hostname.Name) int { return host.Below(a) - host.Below(b) })
		if !slices.Contains(used.zones, widest) {
			used.zones = append(used.zones, widest)
		}
		return host.Below(widest) >= 0
	}
	useNetwork := func(addr netip.Addr) bool {
		i := slices.IndexFunc(f.networks, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
		if i >= 0 && !slices.Contains(used.networks, f.networks[i]) {
			used.networks = append(used.networks, f.networks[i])
		}
		return i >= 0 && !addr.Is4In6()
	}
	inside := allNames(leaf, useZone, useNetwork)
	return used, inside
}

// Covers reports whether every name and address in other is in f too.
func (f Footprint) Covers(other Footprint) bool {
	for _, zone := range other.zones {
		if !slices.ContainsFunc(f.zones, zone.Within) {
			return false
		}
	}
	for _, network := range other.networks {
		holds := func(prefix netip.Prefix) bool {
			return prefix.Bits() <= network.Bits() && prefix.Contains(network.Addr())
		}
		if !slices.ContainsFunc(f.networks, holds) {
			return false
		}
	}
	return true
}
