package network

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// ReverseZones returns the zones that cover exactly a prefix from ParseDelegable or Subnet.
func ReverseZones(prefix netip.Prefix) []hostname.Name { return hostNames(reverse.Zones(prefix)) }

// IsReverse reports whether a name lies in, or holds, one of the reverse trees.
func IsReverse(name hostname.Name) bool {
	return name.String() == "arpa" || name.Within(hostname.Must("in-addr.arpa")) || name.Within(hostname.Must("ip6.arpa"))
}

// Lineage yields a zone and then each name whose zone would cover all of it. Those are the names above it, and before them,
// for a classless zone, the classless zones of the wider networks. Two zones overlap if one is in the other's lineage.
func Lineage(zone hostname.Name) iter.Seq[hostname.Name] {
	prefix, classless := reverse.Classless(dnsname.MustParse(zone.Absolute()))
	if !classless {
		return zone.Lineage()
	}
	above := slices.Collect(zone.Lineage())[1:]
	return slices.Values(append(hostNames(reverse.Enclosing(prefix)), above...))
}

func hostNames(zones []dnsname.Name) []hostname.Name {
	names := make([]hostname.Name, len(zones))
	for i, zone := range zones {
		names[i] = hostname.Must(zone.String())
	}
	return names
}
