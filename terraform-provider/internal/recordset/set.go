package recordset

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backoff"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// conflictPatience lets another resource of the same apply remove what is in the way, as when a CNAME gives way to
// addresses. OpenTofu knows of no order between the two.
const conflictPatience = 3 * time.Second

var errExists = errors.New("the record set exists")

// set is a record set as a configuration or the state has it.
type set struct {
	// zones are the tenant's, with its own first.
	zones []string
	// name is full, with its final dot.
	name   string
	rrtype uint16
	ttl    uint32
	lines  []string
	ptr    bool
}

func (s set) String() string { return s.name + " " + dns.Type(s.rrtype).String() }

func (s set) isAddresses() bool { return s.rrtype == dns.TypeA || s.rrtype == dns.TypeAAAA }

// check finds what is wrong with a set whatever its zone holds.
func (s set) check() error {
	zone, _ := s.origin().ZoneOf(s.name)
	if zonefile.ServersOwn(zone, s.name, s.rrtype) {
		return fmt.Errorf("%s is the server's own: the operator sets it in the pool", s)
	}
	if s.ptr && !s.isAddresses() {
		return fmt.Errorf("ptr is for A and AAAA, and this is %s: leave it out", dns.Type(s.rrtype))
	}
	_, err := s.parse(s.lines, nil)
	return err
}

// contents returns what the zone has of the set. It leaves out the PTRs that the server keeps for address records (auto_ptr),
// unless the set lists them.
func (s set) contents(d *records.Draft) ([]dns.RR, error) {
	there, err := d.Get(s.name, s.rrtype)
	if err != nil || s.rrtype != dns.TypePTR {
		return there, err
	}
	listed, _ := s.parse(s.lines, nil) // Lines that no longer parse list nothing.
	var automatic []dns.RR
	for _, rr := range records.Without(there, listed) {
		isAutomatic, err := d.IsAutoPTR(rr)
		if err != nil {
			return nil, err
		}
		if isAutomatic {
			automatic = append(automatic, rr)
		}
	}
	return records.Without(there, automatic), nil
}

// read returns the set's records, and with s.ptr whether each address points back at it.
func (s set) read(ctx context.Context, p *records.Publisher) (there []dns.RR, hasPTRs bool, err error) {
	d := p.Read(ctx)
	there, err = s.contents(d)
	if err != nil || !s.ptr || !s.isAddresses() {
		return there, false, err
	}
	for _, addr := range addresses(there) {
		has, err := d.HasPTR(s.name, addr)
		if err != nil || !has {
			return there, false, err
		}
	}
	return there, true, nil
}

// create fails with errExists if the set is there. The update has that as its prerequisite, so of two writers one wins.
// With an error, changed says that the set was made nevertheless.
func (s set) create(ctx context.Context, p *records.Publisher) (changed bool, err error) {
	asWanted := false
	changed, err = edit(ctx, p, func(d *records.Draft) error {
		// With no lines, every automatic PTR counts as the server's.
		there, err := set{zones: s.zones, name: s.name, rrtype: s.rrtype}.contents(d)
		if err != nil {
			return err
		}
		if len(there) == 0 {
			return s.put(d, pointers{})
		}
		wanted, err := s.parse(s.lines, nil)
		asWanted = err == nil && sameRecords(there, wanted)
		return errExists
	})
	if !errors.Is(err, errExists) {
		return changed, err
	}
	if !changed || !asWanted {
		return false, err
	}
	// The edit started over, for a lost reply or a PTR that another name has just changed, and met its own work.
	return true, s.write(ctx, p, pointers{})
}

// pointers says which of the PTRs that lead to a set are its own to remove.
type pointers struct {
	// published is the addresses that it gave a PTR. Others may since have taken them out of the set.
	published []netip.Addr
	// present adds the addresses that the set has now.
	present bool
}

// write makes the zone hold the set. With no lines it removes the set.
func (s set) write(ctx context.Context, p *records.Publisher, own pointers) error {
	_, err := edit(ctx, p, func(d *records.Draft) error { return s.put(d, own) })
	return err
}

func (s set) put(d *records.Draft, own pointers) error {
	there, err := d.Get(s.name, s.rrtype)
	if err != nil {
		return err
	}
	wanted, err := s.parse(s.lines, there)
	if err != nil {
		return err
	}
	if err := d.Replace(s.name, s.rrtype, wanted); err != nil {
		return err
	}
	var pointing []netip.Addr
	if s.ptr {
		pointing = addresses(wanted)
	}
	stale := own.published
	if own.present {
		stale = slices.Concat(stale, addresses(there))
	}
	for _, addr := range stale {
		if slices.Contains(pointing, addr) {
			continue
		}
		if err := d.RemovePTR(s.name, addr); err != nil {
			return err
		}
	}
	for _, addr := range pointing {
		if err := d.AddPTR(s.name, addr); err != nil {
			return fmt.Errorf("ptr: %w", err)
		}
	}
	return nil
}

// edit carries out a plan, and reports whether it changed anything, also with an error.
func edit(ctx context.Context, p *records.Publisher, plan func(*records.Draft) error) (changed bool, err error) {
	isConflict := func(err error) bool { return errors.As(err, new(*records.ConflictError)) }
	err = backoff.Retry(ctx, conflictPatience, isConflict, nil, func() error {
		changes, err := p.Edit(ctx, false, plan)
		changed = changed || len(changes) > 0
		return err
	})
	if errors.Is(err, records.ErrAutoPTR) {
		return changed, nil // The PTR that stays is the server's, and goes with its address.
	}
	return changed, err
}

func addresses(rrs []dns.RR) []netip.Addr {
	var all []netip.Addr
	for _, rr := range rrs {
		if addr, ok := records.AddressOf(rr); ok {
			all = append(all, addr)
		}
	}
	return all
}
