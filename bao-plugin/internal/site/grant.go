package site

import (
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// OptIns is how far the operator has widened the signing profile for a tenant.
type OptIns struct {
	AllowSubdomains  bool `json:"allow_subdomains,omitempty"`
	AllowWildcards   bool `json:"allow_wildcards,omitempty"`
	AllowApex        bool `json:"allow_apex,omitempty"`
	AllowIPSANs      bool `json:"allow_ip_sans,omitempty"`
	AllowClientCerts bool `json:"allow_client_certs,omitempty"`
}

// Depth returns how many labels a host lies below the name that the operator granted, which is the tenant's own zone or
// the nearest entry of allowed_zones above it. So no zone that the tenant makes changes a depth. It returns 0 for a
// granted name with no other above it, and -1 for a host in none of the tenant's forward zones.
func (t Tenant) Depth(host hostname.Host) int {
	depth := host.Below(t.Zone)
	if depth >= 0 || !slices.ContainsFunc(t.FurtherZones, func(zone Zone) bool { return host.Below(zone.Name) >= 0 }) {
		return depth
	}
	for _, entry := range t.AllowedZones {
		if below := host.Below(entry); below > 0 && below < depth || depth <= 0 && below > depth {
			depth = below
		}
	}
	return depth
}

// NeedsSubdomains reports whether a host is too deep for a plain label. An entry of allowed_zones that lies deep below
// another one is still an apex, for a tenant with allow_apex.
func (t Tenant) NeedsSubdomains(host hostname.Host) bool {
	isApex := t.AllowApex && !host.Wildcard && slices.Contains(t.AllowedZones, host.Base)
	return t.Depth(host) > 1 && !isApex
}

// Prefixes returns the tenant's subnet, if it has one, and then its networks.
func (t Tenant) Prefixes() []netip.Prefix {
	if !t.Subnet.IsValid() {
		return t.Networks
	}
	return append([]netip.Prefix{t.Subnet}, t.Networks...)
}

// HasAddress reports whether an address is in the tenant's subnet or networks. IPv4 in IPv6 form never is: TLS clients
// take it for the IPv4 address, which an IPv6 prefix does not grant.
func (t Tenant) HasAddress(addr netip.Addr) bool {
	return !addr.Is4In6() && slices.ContainsFunc(t.Prefixes(), func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// PTRPattern returns the pattern that stands for an address in a role: the name of its PTR in the tenant's zones.
func (t Tenant) PTRPattern(addr netip.Addr) scope.Pattern {
	var zones []dnsname.Name
	for _, prefix := range t.Prefixes() {
		if prefix.Contains(addr) {
			zones = reverse.Zones(prefix)
		}
	}
	return scope.OfName(reverse.Owner(addr, zones))
}

// Owns reports whether every name and address of a certificate is in the tenant's zones and networks.
func (t Tenant) Owns(leaf *x509.Certificate) bool {
	return allNames(leaf, func(host hostname.Host) bool { return t.Depth(host) >= 0 }, t.HasAddress)
}

// allNames takes a client's identity for the name that it goes with.
func allNames(leaf *x509.Certificate, hasHost func(hostname.Host) bool, hasAddress func(netip.Addr) bool) bool {
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 {
		return len(leaf.URIs) > 0 && !slices.ContainsFunc(leaf.URIs, func(uri *url.URL) bool {
			id, err := ParseClientID(uri.String())
			return err != nil || !hasHost(id.Host())
		})
	}
	return !slices.ContainsFunc(leaf.DNSNames, func(text string) bool {
		host, err := hostname.ParseHost(text)
		return err != nil || !hasHost(host)
	}) && !slices.ContainsFunc(leaf.IPAddresses, func(ip net.IP) bool {
		addr, ok := netip.AddrFromSlice(ip)
		return !ok || !hasAddress(addr)
	})
}
