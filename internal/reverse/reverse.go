// Package reverse names the reverse zones of a network, and the PTR records of its addresses.
//
// An IPv4 network smaller than a /24 has a classless zone (RFC 2317), named for its first and last address:
// 10.20.99.32/27 has 32-63.99.20.10.in-addr.arpa. The PTR of 10.20.99.40 is then at 40.32-63.99.20.10.in-addr.arpa, and
// the zone above leads there with a CNAME at the ordinary name, 40.99.20.10.in-addr.arpa.
package reverse

import (
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// longestClassful is the longest IPv4 prefix whose zone has an ordinary name.
const longestClassful = 24

var (
	tree4 = dnsname.MustParse("in-addr.arpa")
	tree6 = dnsname.MustParse("ip6.arpa")
)

// InTree reports whether a name lies in in-addr.arpa or ip6.arpa.
func InTree(name dnsname.Name) bool { return name.Within(tree4) || name.Within(tree6) }

// Name returns the ordinary reverse name of a valid address: the one that a resolver is asked for.
func Name(addr netip.Addr) dnsname.Name {
	addr = addr.Unmap()
	return notationOf(addr).name(addr, addr.BitLen())
}

// Zones returns the zones that cover exactly a network, which has no host bits set and is not /0. They are cut at the next
// octet (RFC 1035 section 3.5) or nibble (RFC 3596 section 2.5), or else there is one classless zone.
func Zones(network netip.Prefix) []dnsname.Name {
	addr := network.Addr()
	n := notationOf(addr)
	if addr.Is4() && network.Bits() > longestClassful {
		first := int(addr.As4()[3])
		last := first + 1<<(addr.BitLen()-network.Bits()) - 1
		return []dnsname.Name{child(n.name(addr, longestClassful), strconv.Itoa(first)+"-"+strconv.Itoa(last))}
	}
	above := (network.Bits() - 1) / n.width * n.width
	parent, first := n.name(addr, above), n.digit(addr, above)
	zones := make([]dnsname.Name, 1<<(above+n.width-network.Bits()))
	for i := range zones {
		zones[i] = child(parent, strconv.FormatInt(first+int64(i), n.base))
	}
	return zones
}

// Classless returns the network of a classless zone. It reports false for every name that Zones would not give one.
func Classless(zone dnsname.Name) (netip.Prefix, bool) {
	if !zone.Within(tree4) {
		return netip.Prefix{}, false
	}
	labels := slices.Collect(zone[len(tree4):].Labels())
	if len(labels) != 4 {
		return netip.Prefix{}, false
	}
	firstText, lastText, _ := strings.Cut(labels[3], "-")
	labels[3] = firstText
	first, firstErr := netip.ParseAddr(strings.Join(labels, "."))
	last, lastErr := strconv.ParseUint(lastText, 10, 8)
	if firstErr != nil || lastErr != nil || !first.Is4() {
		return netip.Prefix{}, false
	}
	network := netip.PrefixFrom(first, first.BitLen()-bits.Len8(first.As4()[3]^uint8(last))).Masked()
	if network.Bits() == longestClassful || Zones(network)[0] != zone {
		return netip.Prefix{}, false
	}
	return network, true
}

// Enclosing returns every classless zone that has all of a network's addresses, from its own zone to that of its /25.
// Their names are siblings, so the DNS does not show that they overlap.
func Enclosing(network netip.Prefix) []dnsname.Name {
	var zones []dnsname.Name
	for length := network.Bits(); network.Addr().Is4() && length > longestClassful; length-- {
		zones = append(zones, Zones(netip.PrefixFrom(network.Addr(), length).Masked())...)
	}
	return zones
}

// Owner returns the name of a valid address's PTR for the holder of these zones: its name in the classless zone that has
// the address, or else its ordinary name, which need not lie in any of them.
func Owner(addr netip.Addr, zones []dnsname.Name) dnsname.Name {
	addr = addr.Unmap()
	ordinary := Name(addr)
	parent := ordinary.Parent()
	for _, zone := range zones {
		if len(zone) == len(parent) || !zone.Within(parent) {
			continue
		}
		network, ok := Classless(zone)
		if ok && network.Contains(addr) {
			return zone + ordinary[len(parent):]
		}
	}
	return ordinary
}

// Address returns the address whose PTR belongs at a name, which is an ordinary one or lies in a classless zone.
func Address(owner dnsname.Name) (netip.Addr, bool) {
	zone := owner.Parent()
	network, classless := Classless(zone)
	if classless {
		owner = zone.Parent() + owner[len(zone):]
	}
	n := notation4
	if owner.Within(tree6) {
		n = notation6
	}
	addr, ok := n.address(owner)
	if !ok || classless && !network.Contains(addr) {
		return netip.Addr{}, false
	}
	return addr, true
}

// Alias is a CNAME that leads from an address's ordinary name into a classless zone.
type Alias struct{ Name, Target dnsname.Name }

// Aliases returns what the zone above a classless zone needs beside the delegation: a CNAME for each address, in order.
// Any other zone needs none.
func Aliases(zone dnsname.Name) []Alias {
	network, ok := Classless(zone)
	if !ok {
		return nil
	}
	var aliases []Alias
	for addr := network.Addr(); network.Contains(addr); addr = addr.Next() {
		label := strconv.Itoa(int(addr.As4()[3]))
		aliases = append(aliases, Alias{Name: child(zone.Parent(), label), Target: child(zone, label)})
	}
	return aliases
}
