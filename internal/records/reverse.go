package records

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/reverse"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// ReverseName returns the name of an address's PTR as far as the known zones tell: in a classless zone (RFC 2317) that has
// the address, or else the ordinary one. It does not ask the server, as FindPTRName may.
func (p *Publisher) ReverseName(addr netip.Addr) string {
	if p.classless == nil {
		p.classless = ClasslessZones(p.Zones)
	}
	return reverse.Owner(addr, p.classless).String()
}

// ClasslessZones returns those of the zones that belong to a network smaller than a /24. The list is never nil.
func ClasslessZones(zones []string) []dnsname.Name {
	found := []dnsname.Name{}
	for _, zone := range zones {
		name, _ := dnsname.Parse(zone) // What is no name gives the root.
		if _, ok := reverse.Classless(name); ok {
			found = append(found, name)
		}
	}
	return found
}

// FindPTRName returns the name that holds an address's PTRs, or ErrNoZone. It follows a CNAME there, since that is how any
// server hands on a part of a /24.
func (d *Draft) FindPTRName(addr netip.Addr) (string, error) {
	name, err := d.findReverseName(addr)
	if err != nil {
		return "", err
	}
	alias, err := d.Get(name, dns.TypeCNAME)
	if err != nil {
		return "", err
	}
	if len(alias) > 0 {
		name = dns.CanonicalName(RecordOf(alias[0]).Data)
	}
	zone, err := d.p.FindZone(d.ctx, name)
	if err != nil {
		return "", err
	}
	// With a key file, the zone that was found may be a site zone, or another tenant's.
	if d.p.ownership(d.ctx, zone) == rfc2136.Foreign {
		return "", fault.Usage("%w of yours holds the PTR of %s: it lies in %s", ErrNoZone, addr, zone)
	}
	return name, nil
}

// findReverseName is ReverseName, or ErrNoZone. A key file names no zones, and the server may have a classless zone without
// the zone above it, so then the server is asked for each zone that could have the address.
func (d *Draft) findReverseName(addr netip.Addr) (string, error) {
	name := d.p.ReverseName(addr)
	_, outside := d.p.FindZone(d.ctx, name)
	if !errors.Is(outside, ErrNoZone) || !d.p.Discover {
		return name, outside
	}
	addr = addr.Unmap()
	for _, zone := range slices.Backward(reverse.Enclosing(netip.PrefixFrom(addr, addr.BitLen()))) {
		served, err := d.serves(zone)
		if err != nil || served {
			return reverse.Owner(addr, []dnsname.Name{zone}).String(), err
		}
	}
	return name, outside
}

// serves reports whether the server has a zone. It asks once for each draft.
func (d *Draft) serves(zone dnsname.Name) (bool, error) {
	if served, asked := d.served[zone]; asked {
		return served, nil
	}
	err := d.p.checkZone(d.ctx, zone.String())
	if err != nil && !errors.Is(err, ErrNoZone) && rfc2136.Rcode(err) != dns.RcodeRefused {
		return false, err
	}
	if d.served == nil {
		d.served = map[dnsname.Name]bool{}
	}
	d.served[zone] = err == nil
	return err == nil, nil
}

// addressAt returns the address whose PTR belongs at a name, or the zero Addr.
func addressAt(owner string) netip.Addr {
	name, _ := dnsname.Parse(owner) // What is no name gives the root.
	if addr, ok := reverse.Address(name); ok {
		return addr
	}
	return netip.Addr{}
}
