package reconcile

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

// draft is the part of a records.Draft that carries out a plan.
type draft interface {
	Get(name string, rrtype uint16) ([]dns.RR, error)
	InUse(name string) (bool, error)
	Add(dns.RR) error
	Remove(dns.RR) error
}

// entry is one name in a draft, with its plan.
type entry struct {
	Policy
	d    draft
	name string
	found
	plan
	// reverse holds the name of each address's PTR.
	reverse map[netip.Addr]string
	// marked says that the name has our marker once a step is taken.
	marked bool
}

// look reads a name and makes its plan. What it reads guards the writes.
func (p Policy) look(d draft, name string, w wish) (*entry, error) {
	e := &entry{Policy: p, d: d, name: name, reverse: map[netip.Addr]string{}}
	var err error
	if e.ours, e.other, err = p.markerAt(d, name); err != nil {
		return nil, err
	}
	addrs := w.addrs
	if e.ours != nil {
		addrs = slices.Concat(addrs, e.ours.addrs, e.ours.pointers)
	}
	if len(addrs) > 0 {
		if err := e.readAddresses(sorted(addrs)); err != nil {
			return nil, err
		}
	}
	e.plan = makePlan(p.Owner, w, e.found)
	return e, nil
}

func (p Policy) markerAt(d draft, name string) (ours *marker, other string, err error) {
	set, err := d.Get(name, dns.TypeTXT)
	for _, rr := range set {
		if m, ok := markerIn(rr); ok && m.owner == p.Owner {
			ours = &m
		} else if ok {
			other = m.owner
		}
	}
	return ours, other, err
}

func markerIn(rr dns.RR) (marker, bool) {
	if txt, ok := rr.(*dns.TXT); ok {
		return parseMarker(txt.Txt)
	}
	return marker{}, false
}

func (e *entry) readAddresses(addrs []netip.Addr) error {
	for _, rrtype := range []uint16{dns.TypeA, dns.TypeAAAA} {
		set, err := e.d.Get(e.name, rrtype)
		if err != nil {
			return err
		}
		for _, rr := range set {
			addr, _ := records.AddressOf(rr)
			e.addrs = append(e.addrs, addr)
		}
	}
	if e.ours == nil {
		var err error
		if e.inUse, err = e.d.InUse(e.name); err != nil {
			return err
		}
	}
	e.pointers = map[netip.Addr]pointer{}
	for _, addr := range addrs {
		if (e.NoPTR || e.AutoPTR) && (e.ours == nil || !slices.Contains(e.ours.pointers, addr)) {
			continue
		}
		if err := e.readPointer(addr); err != nil && !errors.Is(err, records.ErrNoZone) {
			return err
		}
	}
	return nil
}

func (e *entry) readPointer(addr netip.Addr) error {
	at := records.ReverseName(addr)
	alias, err := e.d.Get(at, dns.TypeCNAME) // RFC 2317
	if err != nil {
		return err
	}
	if len(alias) > 0 {
		at = dns.CanonicalName(records.Show(alias[0]).Data)
	}
	set, err := e.d.Get(at, dns.TypePTR)
	if err != nil {
		return err
	}
	ptr := pointer{wanted: !e.NoPTR && !e.AutoPTR}
	for _, rr := range set {
		target := dns.CanonicalName(records.Show(rr).Data)
		if target == e.name {
			ptr.toName = true
			continue
		}
		ours, _, err := e.markerAt(e.d, target)
		if err != nil && !errors.Is(err, records.ErrNoZone) {
			return err
		}
		ptr.toOthers = ptr.toOthers || ours == nil || !slices.Contains(ours.pointers, addr)
	}
	e.pointers[addr], e.reverse[addr] = ptr, at
	return nil
}

// steady reports that nothing is to be added or removed.
func (e *entry) steady() bool {
	if e.ours == nil {
		return e.marker.empty()
	}
	missing := func(addr netip.Addr) bool { return !slices.Contains(e.addrs, addr) }
	return len(e.unpoint)+len(e.point) == 0 && slices.Equal(e.ours.text(), e.marker.text()) && !slices.ContainsFunc(e.marker.addrs, missing)
}

// The three steps of a plan, each on a fresh look. A run may stop between any two.

func (e *entry) removePointers() (err error) {
	for _, addr := range e.unpoint {
		err = errors.Join(err, e.d.Remove(e.pointerRecord(addr, 0)))
	}
	return err
}

// writeName adds also what is there already, which renews a lease.
func (e *entry) writeName() error {
	if !e.marker.empty() {
		texts, err := e.d.Get(e.name, dns.TypeTXT)
		if err != nil {
			return err
		}
		if err := e.d.Add(e.markerRecord(e.marker, e.ttl(len(texts) > 1))); err != nil {
			return err
		}
	}
	var err error
	if e.ours != nil && !slices.Equal(e.ours.text(), e.marker.text()) {
		err = e.d.Remove(e.markerRecord(*e.ours, 0))
	}
	for _, addr := range e.remove {
		err = errors.Join(err, e.d.Remove(records.Address(e.name, addr, 0)))
	}
	for _, addr := range e.marker.addrs {
		shared := slices.ContainsFunc(e.addrs, func(there netip.Addr) bool {
			return there.Is4() == addr.Is4() && !slices.Contains(e.ours.addrs, there)
		})
		err = errors.Join(err, e.d.Add(records.Address(e.name, addr, e.ttl(shared))))
	}
	return err
}

func (e *entry) addPointers() (err error) {
	for _, addr := range e.marker.pointers {
		if e.ours != nil && slices.Contains(e.ours.pointers, addr) && !slices.Contains(e.unpoint, addr) {
			err = errors.Join(err, e.d.Add(e.pointerRecord(addr, e.ttl(e.pointers[addr].toOthers))))
		}
	}
	return err
}

// ttl leaves the TTL of a set alone that holds someone else's record too.
func (e *entry) ttl(shared bool) uint32 {
	if shared {
		return records.KeepTTL
	}
	return e.TTL
}

func (e *entry) markerRecord(m marker, ttl uint32) dns.RR {
	return &dns.TXT{Hdr: records.Header(e.name, dns.TypeTXT, ttl), Txt: m.text()}
}

func (e *entry) pointerRecord(addr netip.Addr, ttl uint32) dns.RR {
	return &dns.PTR{Hdr: records.Header(e.reverse[addr], dns.TypePTR, ttl), Ptr: e.name}
}
