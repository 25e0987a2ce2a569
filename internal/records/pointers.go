package records

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// ErrAutoPTR is in the error for a PTR that was removed, and that the server has kept as its own.
var ErrAutoPTR = errors.New("for an address record (auto_ptr)")

// pointer is the PTR that leads from an address to a name.
type pointer struct {
	name string
	addr netip.Addr
}

func (d *Draft) pointerRecord(p pointer, ttl uint32) (dns.RR, error) {
	owner, err := d.FindPTRName(p.addr)
	if err != nil {
		return nil, err
	}
	return &dns.PTR{Hdr: Header(owner, dns.TypePTR, ttl), Ptr: dns.CanonicalName(p.name)}, nil
}

// AddPTR points an address at a name, beside any other names that it has. A new PTR gets the TTL of the name's address
// record, so add that first. An address outside the reverse zones is ErrNoZone. With AutoPTR it is left to the server.
func (d *Draft) AddPTR(name string, addr netip.Addr) error {
	if strings.HasPrefix(name, "*.") {
		return fault.Usage("%s is a wildcard, and a PTR must point at one name", name)
	}
	if _, err := d.findReverseName(addr); err != nil {
		return fmt.Errorf("%s can have no PTR: %w", addr, err)
	}
	if d.p.AutoPTR {
		return nil
	}
	ptr, err := d.pointerRecord(pointer{name, addr}, KeepTTL)
	if err != nil {
		return err
	}
	there, err := d.Get(ptr.Header().Name, dns.TypePTR)
	if err != nil {
		return err
	}
	forward, err := d.Get(name, Address(name, addr, 0).Header().Rrtype)
	if err != nil {
		return err
	}
	if len(there) == 0 && len(forward) > 0 {
		ptr.Header().Ttl = forward[0].Header().Ttl
	}
	return d.Add(ptr)
}

// HasPTR reports whether an address points at a name. One outside the reverse zones does not.
func (d *Draft) HasPTR(name string, addr netip.Addr) (bool, error) {
	ptr, err := d.pointerRecord(pointer{name, addr}, 0)
	if errors.Is(err, ErrNoZone) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	there, err := d.Get(ptr.Header().Name, dns.TypePTR)
	return index(there, ptr) >= 0, err
}

// RemovePTR removes the PTR that leads from an address to this name, and no other. An address outside the reverse
// zones has none to remove.
func (d *Draft) RemovePTR(name string, addr netip.Addr) error {
	p := pointer{name, addr}
	d.stalePTRs = append(d.stalePTRs, p)
	if d.p.AutoPTR {
		return nil
	}
	return d.removePTRRecord(p)
}

func (d *Draft) removePTRRecord(p pointer) error {
	ptr, err := d.pointerRecord(p, 0)
	if err == nil {
		err = d.Remove(ptr)
	}
	if conflict, foreign := errors.AsType[*ConflictError](err); foreign {
		d.p.Service.notef("%s", conflict.Reason) // It is not known to point at the name, and must not hold up the address.
		return nil
	}
	if errors.Is(err, ErrNoZone) {
		return nil
	}
	return err
}

// removeLeftovers is the plan that follows the removal of addresses: it takes the PTRs that the server did not take
// along with them.
func removeLeftovers(pointers []pointer) func(*Draft) error {
	return func(d *Draft) error {
		for _, p := range pointers {
			address := Address(dns.CanonicalName(p.name), p.addr, 0)
			set, err := d.Get(p.name, address.Header().Rrtype)
			if err == nil && index(set, address) < 0 {
				err = d.removePTRRecord(p)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// IsAutoPTR reports whether rr is a PTR that the server keeps for an address record.
func (d *Draft) IsAutoPTR(rr dns.RR) (bool, error) {
	ptr, ok := rr.(*dns.PTR)
	if !ok || !d.p.AutoPTR {
		return false, nil
	}
	own, rrtype := addressAt(ptr.Hdr.Name), dns.TypeA
	if own.Is6() {
		rrtype = dns.TypeAAAA
	}
	set, err := d.Get(ptr.Ptr, rrtype)
	if errors.Is(err, ErrNoZone) {
		return false, nil
	}
	return slices.ContainsFunc(set, func(rr dns.RR) bool {
		addr, _ := AddressOf(rr)
		return addr == own
	}), err
}
