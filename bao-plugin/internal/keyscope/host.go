package keyscope

import (
	"net/netip"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
)

// OfHost returns the pattern of all the names that a certificate for host is good for.
func OfHost(host dnsname.Host) Pattern {
	return Pattern{host.String(), host.String() + "."}
}

// OfAddress returns the pattern of the name that holds an address's PTR.
func OfAddress(addr netip.Addr) Pattern {
	name := network.ReverseZones(netip.PrefixFrom(addr, addr.BitLen()))[0].Absolute()
	return Pattern{name, name}
}
