package httpapi

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// target is what a URL calls a zone. Mostly that is one of the key's zones.
//
// But Proxmox does not look for a reverse zone: it computes a name from the address. Such a name is a stand-in, which has
// no records of its own, and leads to the part of the key's reverse zones that lies under it.
type target struct {
	name  dnsname.Name
	zones []*zoneset.Zone // at least one
	// subtrees is what a stand-in covers. It is nil for a real zone.
	subtrees []dnsname.Name
}

// privateZones is the names that Proxmox uses for any subnet of RFC 1918, and what each covers.
var privateZones = map[dnsname.Name][]dnsname.Name{
	dnsname.MustParse("10.in-addr.arpa"):        reverse.Zones(netip.MustParsePrefix("10.0.0.0/8")),
	dnsname.MustParse("16-31.172.in-addr.arpa"): reverse.Zones(netip.MustParsePrefix("172.16.0.0/12")),
	dnsname.MustParse("168.192.in-addr.arpa"):   reverse.Zones(netip.MustParsePrefix("192.168.0.0/16")),
}

// target finds what a request's URL names. The answer is the same whether or not another tenant has such a zone.
func (c *caller) target(r *http.Request) (t target, fault *apiError) {
	name, err := parseZoneID(r.PathValue("zone"))
	if err != nil {
		return t, unprocessable("Unable to parse DNS Name: %v", err)
	}
	var refused *refusal.Refusal
	c.core.AwaitZone(c.key, c.source, func() bool {
		t, refused = c.findTarget(name)
		return refused == nil
	})
	if refused != nil && r.Method == http.MethodPatch {
		c.core.RecordRefused(c.key, c.source, name, refused)
	}
	return t, errorFor(refused)
}

func (c *caller) findTarget(name dnsname.Name) (target, *refusal.Refusal) {
	z, refused := c.key.Zone(name)
	if refused == nil {
		return target{name: name, zones: []*zoneset.Zone{z}}, nil
	}
	if !reverse.InTree(name) || c.key.IsPeer() {
		return target{}, refused
	}

	subtrees, private := privateZones[name]
	if !private {
		subtrees = []dnsname.Name{name}
	}
	t := target{name: name, subtrees: subtrees}
	isProxmoxName := private
	for _, own := range c.key.Zones() {
		inOwn := subtrees[0].Within(own.Name)
		if inOwn || t.covers(own.Name) {
			t.zones = append(t.zones, own)
		}
		// For other addresses Proxmox names the /24 or the IPv6 subnet, which can lie in a wider zone or hold a classless one.
		_, classless := reverse.Classless(own.Name)
		isProxmoxName = isProxmoxName || inOwn || classless && own.Name.Parent() == name
	}
	if len(t.zones) == 0 || !isProxmoxName {
		return target{}, refused
	}
	return t, nil
}

func (t target) isStandIn() bool { return t.subtrees != nil }

func (t target) covers(name dnsname.Name) bool {
	if !t.isStandIn() {
		return name.Within(t.name)
	}
	return slices.ContainsFunc(t.subtrees, name.Within)
}

// place returns where the records are kept that a client has under a name. z is nil if that is in none of the target's zones.
func (t target) place(name dnsname.Name) (z *zoneset.Zone, stored dnsname.Name) {
	if !t.covers(name) {
		return nil, name
	}
	if address, ok := reverse.Address(name); ok && t.isStandIn() {
		name = t.zones[0].Tenant.PTRName(address)
	}
	for _, own := range t.zones { // They are sorted, so the deepest comes last.
		if name.Within(own.Name) {
			z = own
		}
	}
	return z, name
}

// shown reverses place: a stand-in has an address of a classless zone under its ordinary name.
func (t target) shown(stored dnsname.Name) dnsname.Name {
	if !t.isStandIn() {
		return stored
	}
	if address, ok := reverse.Address(stored); ok {
		return reverse.Name(address)
	}
	return stored
}

// A zone's ID is its name, in which PowerDNS writes each unusual byte as = and two hex digits.
var (
	unusualByte = regexp.MustCompile(`[^a-zA-Z0-9.-]`)
	escapedByte = regexp.MustCompile(`=[0-9A-F]{2}`)
)

func zoneID(name dnsname.Name) string {
	return unusualByte.ReplaceAllStringFunc(name.String(), func(b string) string { return fmt.Sprintf("=%X", b) })
}

func parseZoneID(id string) (dnsname.Name, error) {
	return dnsname.Parse(escapedByte.ReplaceAllStringFunc(id, func(escape string) string {
		b, _ := hex.DecodeString(escape[1:])
		return string(b)
	}))
}
