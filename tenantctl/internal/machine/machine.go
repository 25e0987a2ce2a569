// Package machine brings one machine up or down: its addresses, the PTRs that lead back to it, and its certificate.
package machine

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// machine is a name and all of its addresses, and where they are published. With no address, it has no records.
type machine struct {
	name, zone string
	addrs      []netip.Addr
	ttl        uint32

	access    session.Access
	publisher *records.Publisher
}

// ParseAddresses reads addresses, with or without the prefix length that ip(8) prints.
func ParseAddresses(words []string) ([]netip.Addr, error) {
	var addrs []netip.Addr
	for _, word := range words {
		for _, text := range strings.Fields(strings.ReplaceAll(word, ",", " ")) {
			addr, err := netip.ParseAddr(text)
			if prefix, prefixErr := netip.ParsePrefix(text); prefixErr == nil {
				addr = prefix.Addr()
				err = nil
			}
			if err != nil {
				return nil, fault.Usage("%.80q is not an IP address", text)
			}
			addr = addr.Unmap()
			if addr.Zone() != "" || addr.IsUnspecified() || addr.IsMulticast() {
				return nil, fault.Usage("%s is not an address that others can reach a machine at: leave it out", addr)
			}
			addrs = append(addrs, addr)
		}
	}
	if len(addrs) == 0 {
		return nil, fault.Usage("no address was given: a machine needs at least one")
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs), nil
}

// plan makes the draft hold the machine's addresses and no others, and says which of them get no PTR.
func (m machine) plan(d *records.Draft) (notes []string, err error) {
	for _, rrtype := range []uint16{dns.TypeA, dns.TypeAAAA} {
		old, err := d.Get(m.name, rrtype)
		if err != nil {
			return nil, err
		}
		var wanted []dns.RR
		for _, addr := range m.addrs {
			if addr.Is4() == (rrtype == dns.TypeA) {
				wanted = append(wanted, records.Address(m.name, addr, m.ttl))
			}
		}
		if err := d.Replace(m.name, rrtype, wanted); err != nil {
			return nil, err
		}
		for _, rr := range old {
			if addr, _ := records.AddressOf(rr); !slices.Contains(m.addrs, addr) && m.mayPoint(addr) {
				if err := d.RemovePTR(m.name, addr); err != nil {
					return nil, err
				}
			}
		}
	}
	for _, addr := range m.addrs {
		if !m.access.AutoPTR && !m.mayPoint(addr) {
			notes = append(notes,
				fmt.Sprintf("%s gets no PTR: the key's names and types do not cover %s PTR", addr, m.publisher.ReverseName(addr)))
			continue
		}
		err := d.AddPTR(m.name, addr)
		if errors.Is(err, records.ErrNoZone) {
			notes = append(notes, fmt.Sprintf("%s gets no PTR: it is outside the %s's reverse zones", addr, m.zonesHolder()))
		} else if err != nil {
			return nil, err
		}
	}
	return notes, nil
}

func (m machine) zonesHolder() string {
	if m.access.Service != nil {
		return "provider"
	}
	return "tenant"
}

// mayPoint reports whether the key may change the PTRs of an address. Only an absolute pattern reaches a reverse zone.
func (m machine) mayPoint(addr netip.Addr) bool {
	key := m.access.Issued
	if key == nil { // A key file does not say what its key may do.
		return true
	}
	if len(key.Types) > 0 && !slices.Contains(key.Types, "PTR") {
		return false
	}
	owner := scope.OfName(dnsname.MustParse(m.publisher.ReverseName(addr)))
	return len(key.Names) == 0 || slices.ContainsFunc(key.Names, func(text string) bool {
		pattern, err := scope.ParsePattern(text)
		return err == nil && pattern.Covers(owner)
	})
}
