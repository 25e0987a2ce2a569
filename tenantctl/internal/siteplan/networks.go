package siteplan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/tenantzone/tenantzone/tenantctl/internal/declaration"
)

// networksOf returns the subnet that a tenant's index stands for, and its further networks.
func networksOf(tenant, config declaration.Fields) ([]netip.Prefix, error) {
	networks := declaration.As[[]netip.Prefix](tenant["networks"])
	index := declaration.As[*int64](tenant["index"])
	if index == nil {
		return networks, nil
	}
	whole, length := declaration.As[netip.Prefix](config["tenant_network"]), declaration.As[int](config["tenant_prefix_length"])
	if !whole.Addr().Is4() || whole.Bits() > length {
		return networks, errors.New("index has no subnets to count: give config an IPv4 tenant_network that is at least as large as tenant_prefix_length")
	}
	if count := int64(1) << (length - whole.Bits()); *index >= count {
		return networks, fmt.Errorf("index %d is outside %s: use 0 to %d", *index, whole, count-1)
	}
	first := binary.BigEndian.Uint32(whole.Addr().AsSlice()) + uint32(*index)<<(32-length)
	addr, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, first))
	return append(networks, netip.PrefixFrom(addr, length)), nil
}

// zoneLength is the prefix length of a network's reverse zones, which are cut at the next octet or nibble.
func zoneLength(network netip.Prefix) int {
	step := 4
	if network.Addr().Is4() {
		step = 8
	}
	return (network.Bits() + step - 1) / step * step
}

// keepsZones reports whether networks, which do not overlap, give every reverse zone that old gave.
func keepsZones(old netip.Prefix, networks []netip.Prefix) bool {
	length := zoneLength(old)
	missing := 1 << (length - old.Bits())
	for _, network := range networks {
		if network.Overlaps(old) && zoneLength(network) == length {
			missing -= 1 << (length - network.Bits())
		}
	}
	return missing <= 0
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
