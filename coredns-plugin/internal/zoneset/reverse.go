package zoneset

import (
	"net/netip"
	"slices"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// PTRName returns where the tenant keeps an address's PTR. That name need not lie in any of its zones.
func (t *Tenant) PTRName(address netip.Addr) dnsname.Name {
	return reverse.Owner(address, t.NamesWithin(reverse.Name(address).Parent()))
}

// NamesWithin returns the names of the tenant's zones at or below a name, in order.
func (t *Tenant) NamesWithin(name dnsname.Name) (names []dnsname.Name) {
	zones := t.Zones()
	first, _ := slices.BinarySearchFunc(zones, name, compareName)
	for _, z := range zones[first:] {
		if !z.Name.Within(name) {
			break
		}
		names = append(names, z.Name)
	}
	return names
}
