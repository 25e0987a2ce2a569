// Package network parses prefixes and server addresses, numbers subnets, and names reverse zones.
package network

import (
	"encoding/binary"
	"net/netip"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// The prefix lengths that reverse zones can be cut for.
const (
	ShortestIPv4 = 8
	longestIPv4  = 32
	shortestIPv6 = 8
	longestIPv6  = 124
)

// ParsePrefix reads a prefix, or one address as the prefix that holds only it.
func ParsePrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil && addr.Zone() == "" {
		prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	switch {
	case err != nil:
		return netip.Prefix{}, refusal.Invalid("%s is not a prefix: write it like 10.20.0.0/24 or 2001:db8::/48", refusal.Quote(text))
	case prefix.Addr().Is4In6():
		return netip.Prefix{}, refusal.Invalid("%s is IPv4 in IPv6 form: write it as IPv4", prefix)
	case prefix != prefix.Masked():
		return netip.Prefix{}, refusal.Invalid("%s has host bits set: "+
			"write %s for the network, or %s for the one address", prefix, prefix.Masked(), prefix.Addr())
	}
	return prefix, nil
}

// ParseDelegable reads a prefix that can have reverse zones of its own.
func ParseDelegable(text string) (netip.Prefix, error) {
	prefix, err := ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, err
	}
	shortest, longest := shortestIPv6, longestIPv6
	if prefix.Addr().Is4() {
		shortest, longest = ShortestIPv4, longestIPv4
	}
	if prefix.Bits() < shortest || prefix.Bits() > longest {
		return netip.Prefix{}, refusal.Invalid("%s cannot have reverse zones of its own: "+
			"use a prefix length from /%d to /%d", prefix, shortest, longest)
	}
	return prefix, nil
}

// Subnet returns subnet number index, counted from 0, among those of the given length in an IPv4 network.
func Subnet(network netip.Prefix, length, index int) (netip.Prefix, error) {
	if count := 1 << (length - network.Bits()); index < 0 || index >= count {
		return netip.Prefix{}, refusal.Invalid("%d is out of range: "+
			"%s has %d subnets of /%d, so use 0 to %d", index, network, count, length, count-1)
	}
	octets := network.Addr().As4()
	offset := uint32(index) << (32 - length)
	binary.BigEndian.PutUint32(octets[:], binary.BigEndian.Uint32(octets[:])+offset)
	return netip.PrefixFrom(netip.AddrFrom4(octets), length), nil
}

func looksLikeAddress(text string) bool {
	return strings.Count(text, ":") > 1 || strings.Trim(text, "0123456789.:") == ""
}
