package site

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// networksOf returns the subnet that a tenant's index stands for, and its further networks.
func networksOf(tenant api.Tenant, config api.Site) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for _, text := range tenant.Networks {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return networks, err
		}
		networks = append(networks, network)
	}
	if tenant.Index == api.NoIndex {
		return networks, nil
	}
	whole, err := netip.ParsePrefix(config.TenantNetwork)
	length := config.TenantPrefixLength
	if err != nil || !whole.Addr().Is4() || whole.Bits() > length {
		return networks, errors.New("index has no subnets to count: " +
			"give config an IPv4 tenant_network that is at least as large as tenant_prefix_length")
	}
	if count := api.Index(1) << (length - whole.Bits()); tenant.Index >= count {
		return networks, fmt.Errorf("index %d is outside %s: use 0 to %d", tenant.Index, whole, count-1)
	}
	first := binary.BigEndian.Uint32(whole.Addr().AsSlice()) + uint32(tenant.Index)<<(32-length)
	addr, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, first))
	return append(networks, netip.PrefixFrom(addr, length)), nil
}

// keepsZones reports whether networks give every reverse zone that old gave.
func keepsZones(old netip.Prefix, networks []netip.Prefix) bool {
	var kept []dnsname.Name
	for _, network := range networks {
		if network.Overlaps(old) {
			kept = append(kept, reverse.Zones(network)...)
		}
	}
	return !slices.ContainsFunc(reverse.Zones(old), func(zone dnsname.Name) bool { return !slices.Contains(kept, zone) })
}

// overlap returns one of these networks that overlaps one of those.
func overlap(these, those []netip.Prefix) (netip.Prefix, bool) {
	for _, this := range these {
		for _, that := range those {
			if this.Overlaps(that) {
				return this, true
			}
		}
	}
	return netip.Prefix{}, false
}
