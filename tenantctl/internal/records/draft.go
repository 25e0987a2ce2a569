package records

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// Draft is the zones as a plan has left them so far. Names are full. A method that fails leaves its records as they were.
type Draft struct {
	ctx     context.Context
	p       *Publisher
	nodes   map[place]*node
	loaded  map[string][]dns.RR
	touched []*node // They are in the order of their first change.
	// stalePTRs are the PTRs that are to go along with their addresses.
	stalePTRs []pointer
	// resend has the plan's records sent even if they are there already. That makes a record permanent which another key
	// added with a lease. Without it, they are sent again only by a key whose own records expire.
	resend bool
	// dryRun says that no update may be sent, not even one that only tests.
	dryRun bool
}

// Get returns the records of a name and type, never a wildcard's. They must not be modified.
func (d *Draft) Get(name string, rrtype uint16) ([]dns.RR, error) {
	n, err := d.find(name)
	if err != nil {
		return nil, err
	}
	s, err := d.set(n, rrtype)
	if err != nil {
		return nil, err
	}
	return slices.Clone(s.now), nil
}

// All returns the records of a name. For a key that may not transfer the zone, those of a rare type may be missing.
func (d *Draft) All(name string) ([]dns.RR, error) {
	n, err := d.find(name)
	if err != nil {
		return nil, err
	}
	if err := d.readAllTypes(n); err != nil {
		return nil, err
	}
	if !n.whole && !n.alias {
		if _, err := d.Load(n.zone); err != nil && !errors.Is(err, ErrNoTransfer) {
			return nil, err
		}
	}
	var all []dns.RR
	for _, rrtype := range n.types() {
		all = append(all, n.sets[rrtype].now...)
	}
	return all, nil
}

// InUse reports whether a name has any record. If it has none, its changes apply only while that is so.
func (d *Draft) InUse(name string) (bool, error) {
	n, err := d.find(name)
	if err != nil {
		return false, err
	}
	if err := d.readAllTypes(n); err != nil {
		return false, err
	}
	n.requireUnused()
	return slices.ContainsFunc(n.types(), n.has), nil
}

// Add puts a record in its set, and gives the whole set its TTL, which may be KeepTTL. A record that cannot be at its
// name is a *ConflictError, so remove what is in the way first.
func (d *Draft) Add(rr dns.RR) error {
	n, err := d.find(rr.Header().Name)
	if err != nil {
		return err
	}
	return d.put(n, rr.Header().Rrtype, []dns.RR{rr}, true)
}

// Replace makes rrs the whole set of a name and type. With none, the set goes.
func (d *Draft) Replace(name string, rrtype uint16, rrs []dns.RR) error {
	n, err := d.find(name)
	if err != nil {
		return err
	}
	return d.put(n, rrtype, rrs, false)
}

// put makes rrs the set, or with keep adds them to it.
func (d *Draft) put(n *node, rrtype uint16, rrs []dns.RR, keep bool) error {
	s, err := d.set(n, rrtype)
	if err != nil {
		return err
	}
	var now, added []dns.RR
	if keep {
		now, added = slices.Clone(s.now), slices.Clone(s.added)
	}
	ttl := uint32(DefaultTTL)
	if old := slices.Concat(s.now, s.was); len(old) > 0 {
		ttl = old[0].Header().Ttl
	}
	for _, rr := range rrs {
		rr, err := normal(rr)
		if err != nil {
			return err
		}
		h := rr.Header()
		if h.Name != n.name || h.Rrtype != rrtype {
			return fault.Usage("%s does not belong to the set %s %s", RecordOf(rr), n.name, dns.Type(rrtype))
		}
		if h.Ttl != KeepTTL {
			ttl = h.Ttl
		}
		if index(now, rr) < 0 {
			secondTarget := len(now) > 0 && (rrtype == dns.TypeCNAME || rrtype == dns.TypeDNAME)
			if index(s.now, rr) < 0 || secondTarget {
				if err := d.checkNew(n, rr, now); err != nil {
					return err
				}
			}
			now = append(now, rr)
		}
		if index(added, rr) < 0 {
			added = append(added, rr)
		}
	}
	for i, rr := range now {
		now[i] = withTTL(rr, ttl)
	}
	return d.store(n, rrtype, now, added)
}

func (d *Draft) store(n *node, rrtype uint16, now, added []dns.RR) error {
	if len(now) == 0 && n.has(rrtype) && zonefile.ServersOwn(n.zone, n.name, rrtype) {
		return fault.Refused("%s %s is the server's own, and cannot be removed", n.name, dns.Type(rrtype))
	}
	n.sets[rrtype].now, n.sets[rrtype].added = now, added
	if !n.touched {
		n.touched = true
		d.touched = append(d.touched, n)
	}
	return nil
}

// Remove takes a record out of its set, if it is there. Its TTL does not matter.
func (d *Draft) Remove(rr dns.RR) error {
	rr, err := normal(rr)
	if err != nil {
		return err
	}
	n, err := d.find(rr.Header().Name)
	if err != nil {
		return err
	}
	return d.remove(n, rr)
}

func (d *Draft) remove(n *node, rr dns.RR) error {
	s, err := d.set(n, rr.Header().Rrtype)
	if err != nil {
		return err
	}
	without := func(rrs []dns.RR) []dns.RR {
		return slices.DeleteFunc(slices.Clone(rrs), func(other dns.RR) bool { return dns.IsDuplicate(other, rr) })
	}
	return d.store(n, rr.Header().Rrtype, without(s.now), without(s.added))
}

// Clear removes all of a name's records but the server's own, and returns them.
func (d *Draft) Clear(name string) ([]dns.RR, error) {
	all, err := d.All(name)
	if err != nil {
		return nil, err
	}
	n, err := d.find(name)
	if err != nil {
		return nil, err
	}
	if n.hiddenBy != "" && len(all) == 0 {
		return nil, fault.Refused("%s is hidden by %s: only a key that may transfer the zone can see what is there", n.name, n.hiddenBy)
	}
	all = slices.DeleteFunc(all, func(rr dns.RR) bool { return zonefile.ServersOwn(n.zone, n.name, rr.Header().Rrtype) })
	for _, rr := range all {
		if err := d.put(n, rr.Header().Rrtype, nil, false); err != nil {
			return nil, err
		}
	}
	n.wipe = !n.whole && !n.alias && len(all) > 0
	return all, nil
}

// zones returns the zones that the plan has read or changed so far, and those whose PTRs the server changes along.
func (d *Draft) zones() []string {
	zones := map[string]bool{}
	for _, n := range d.nodes {
		zones[n.zone] = true
		for _, s := range n.sets {
			for _, rr := range slices.Concat(s.was, s.now) {
				if addr, ok := AddressOf(rr); ok && n.touched && d.p.AutoPTR {
					zone, _ := d.p.ZoneOf(ReverseName(addr))
					zones[zone] = true
				}
			}
		}
	}
	delete(zones, "")
	return slices.Sorted(maps.Keys(zones))
}
