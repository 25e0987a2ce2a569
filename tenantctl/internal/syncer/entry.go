package syncer

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/records"
)

// draft is the part of a records.Draft that carries out a plan.
type draft interface {
	Get(name string, rrtype uint16) ([]dns.RR, error)
	InUse(name string) (bool, error)
	FindPTRName(netip.Addr) (string, error)
	Add(...dns.RR) error
	Remove(...dns.RR) error
}

// policy is how one owner writes.
type policy struct {
	Options
	// autoPTR says that the server makes the PTRs.
	autoPTR bool
}

func (p policy) addsPTRs() bool { return !p.NoPTR && !p.autoPTR }

// entry is one name in a draft, with its plan.
type entry struct {
	policy
	d    draft
	name string
	// markers counts our markers at the name.
	markers int
	actual
	plan
}

// readEntry reads a name and makes its plan. What it reads becomes the prerequisites of the update.
func (p policy) readEntry(d draft, name string, want desired) (*entry, error) {
	markers, otherOwner, err := p.markersAt(d, name)
	if err != nil {
		return nil, err
	}
	ours := joined(markers)
	e := &entry{policy: p, d: d, name: name, markers: len(markers), actual: actual{ours: ours, otherOwner: otherOwner}}
	addrs := want.addrs
	if ours != nil {
		addrs = slices.Concat(addrs, ours.addrs, ours.ptrs)
	}
	if len(addrs) > 0 {
		if err := e.readAddresses(sorted(addrs)); err != nil {
			return nil, err
		}
	}
	e.plan = makePlan(p.Owner, want, e.actual)
	return e, nil
}

func (p policy) markersAt(d draft, name string) (ours []marker, otherOwner string, err error) {
	set, err := d.Get(name, dns.TypeTXT)
	for _, rr := range set {
		if m, ok := markerIn(rr); ok && m.owner == p.Owner {
			ours = append(ours, m)
		} else if ok {
			otherOwner = m.owner
		}
	}
	return ours, otherOwner, err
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
		inUse, err := e.d.InUse(e.name)
		if err != nil {
			return err
		}
		e.inUse = inUse
	}
	e.ptrs = map[netip.Addr]ptrState{}
	for _, addr := range addrs {
		if !e.addsPTRs() && (e.ours == nil || !slices.Contains(e.ours.ptrs, addr)) {
			continue
		}
		if err := e.readPTR(addr); err != nil && !errors.Is(err, records.ErrNoZone) {
			return err
		}
	}
	return nil
}

func (e *entry) readPTR(addr netip.Addr) error {
	at, err := e.d.FindPTRName(addr)
	if err != nil {
		return err
	}
	set, err := e.d.Get(at, dns.TypePTR)
	if err != nil {
		return err
	}
	ptr := ptrState{name: at, managed: e.addsPTRs()}
	for _, rr := range set {
		target := dns.CanonicalName(records.RecordOf(rr).Data)
		if target == e.name {
			ptr.toName = true
			continue
		}
		if ptr.toOthers {
			continue
		}
		markers, _, err := e.markersAt(e.d, target)
		if err != nil && !errors.Is(err, records.ErrNoZone) {
			return err
		}
		ours := joined(markers)
		ptr.toOthers = ours == nil || !slices.Contains(ours.ptrs, addr)
	}
	e.ptrs[addr] = ptr
	return nil
}

// upToDate reports whether nothing is to be added or removed.
func (e *entry) upToDate() bool {
	if e.ours == nil {
		return e.marker.empty()
	}
	missing := func(addr netip.Addr) bool { return !slices.Contains(e.addrs, addr) }
	sameMarker := e.markers == 1 && slices.Equal(e.ours.text(), e.marker.text())
	return sameMarker && len(e.removePTRs)+len(e.addPTRs) == 0 && !slices.ContainsFunc(e.marker.addrs, missing)
}

// step writes one part of an entry's plan to its draft.
type step func(*entry) error

// steps carry out a plan. Each gets a freshly read entry, so a run may stop between any two, and the next run finishes it.
var steps = []step{(*entry).deletePTRs, (*entry).writeName, (*entry).writePTRs}

// renew sends a name that needs no change again, for its TTL and its lease.
func (e *entry) renew() error {
	if !e.upToDate() {
		return nil
	}
	return errors.Join(e.writeName(), e.writePTRs())
}

func (e *entry) deletePTRs() (err error) {
	for _, addr := range e.removePTRs {
		err = errors.Join(err, e.d.Remove(e.ptrRecord(addr, 0)))
	}
	return err
}

// writeName writes the marker and the addresses. It also adds those that are there already, which renews their leases.
func (e *entry) writeName() error {
	if err := e.writeMarker(); err != nil {
		return err
	}
	var err error
	for _, addr := range e.removeAddrs {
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

// writeMarker makes the plan's marker our only one at the name.
func (e *entry) writeMarker() error {
	texts, err := e.d.Get(e.name, dns.TypeTXT)
	if err != nil {
		return err
	}
	var outdated []dns.RR
	shared := false
	for _, rr := range texts {
		m, ok := markerIn(rr)
		if !ok || m.owner != e.Owner {
			shared = true
		} else if e.marker.empty() || !slices.Equal(m.text(), e.marker.text()) {
			outdated = append(outdated, rr)
		}
	}
	if !e.marker.empty() {
		if err := e.d.Add(e.markerRecord(e.marker, e.ttl(shared))); err != nil {
			return err
		}
	}
	for _, rr := range outdated {
		err = errors.Join(err, e.d.Remove(rr))
	}
	return err
}

// writePTRs adds only the PTRs that the marker in DNS lists already.
func (e *entry) writePTRs() (err error) {
	for _, addr := range e.marker.ptrs {
		if e.ours != nil && slices.Contains(e.ours.ptrs, addr) && !slices.Contains(e.removePTRs, addr) {
			err = errors.Join(err, e.d.Add(e.ptrRecord(addr, e.ttl(e.ptrs[addr].toOthers))))
		}
	}
	return err
}

// ttl keeps the TTL of a set that also holds someone else's record.
func (e *entry) ttl(shared bool) uint32 {
	if shared {
		return records.KeepTTL
	}
	return e.TTL
}

func (e *entry) markerRecord(m marker, ttl uint32) dns.RR {
	return &dns.TXT{Hdr: records.Header(e.name, dns.TypeTXT, ttl), Txt: m.text()}
}

func (e *entry) ptrRecord(addr netip.Addr, ttl uint32) dns.RR {
	return &dns.PTR{Hdr: records.Header(e.ptrs[addr].name, dns.TypePTR, ttl), Ptr: e.name}
}
