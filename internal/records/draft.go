package records

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// Draft is the zones as a plan has left them so far. Names are full. A method that fails leaves its records as they were.
type Draft struct {
	ctx    context.Context
	p      *Publisher
	nodes  map[string]map[string]*node // They are by zone, and then by name.
	loaded map[string]*loadedZone
	// nameServers counts the NS records of a zone that point at a name.
	nameServers map[place]int
	touched     []*node // They are in the order of their first change.
	// foundEmpty are the names at which Clear had nothing to remove.
	foundEmpty []*node
	// ties has the family of each name that Tie or Detach was given.
	ties map[place]place
	// served says which of the classless zones that were asked for the server has.
	served map[dnsname.Name]bool
	// stalePTRs are the PTRs that are to go along with their addresses.
	stalePTRs []pointer
	// checkedLater says that the edit has them among its leftovers.
	checkedLater bool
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
	return slices.Clip(s.now), nil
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
	for _, s := range n.sets {
		all = append(all, s.now...)
	}
	return all, nil
}

// InUse reports whether a name has any record or foreign set. If it has none, its changes apply only while that is so.
func (d *Draft) InUse(name string) (bool, error) {
	n, err := d.find(name)
	if err != nil {
		return false, err
	}
	if err := d.readAllTypes(n); err != nil {
		return false, err
	}
	n.requireUnused()
	return len(d.foreignAt(n)) > 0 || slices.ContainsFunc(n.sets, func(s *set) bool { return len(s.now) > 0 }), nil
}

// Add puts records in their sets, and gives each whole set their TTL, which may be KeepTTL. A record that cannot be at its
// name is a *ConflictError, so remove what is in the way first. Each call costs as much as the sets that it changes.
func (d *Draft) Add(rrs ...dns.RR) error {
	return d.eachSet(rrs, func(n *node, rrtype uint16, rrs []dns.RR) error { return d.put(n, rrtype, rrs, true) })
}

// Remove takes records out of their sets, if they are there. Their TTLs do not matter.
func (d *Draft) Remove(rrs ...dns.RR) error { return d.eachSet(rrs, d.remove) }

// eachSet calls do for each set among the records, in their normal form.
func (d *Draft) eachSet(rrs []dns.RR, do func(n *node, rrtype uint16, rrs []dns.RR) error) error {
	rrs, err := allNormal(rrs)
	if err != nil {
		return err
	}
	for _, members := range groupSets(rrs).all() {
		h := members[0].Header()
		n, err := d.find(h.Name)
		if err != nil {
			return err
		}
		if err := do(n, h.Rrtype, members); err != nil {
			return err
		}
	}
	return nil
}

// Replace makes rrs the whole set of a name and type. With none, the set goes.
func (d *Draft) Replace(name string, rrtype uint16, rrs []dns.RR) error {
	n, err := d.find(name)
	if err != nil {
		return err
	}
	rrs, err = allNormal(rrs)
	if err != nil {
		return err
	}
	return d.put(n, rrtype, rrs, false)
}

// put makes rrs the set, or with keep adds them to it. They are in their normal form, and one with KeepTTL is given its TTL.
func (d *Draft) put(n *node, rrtype uint16, rrs []dns.RR, keep bool) error {
	if err := d.checkNotForeign(n, rrtype, len(rrs) > 0); err != nil {
		return err
	}
	s, err := d.set(n, rrtype)
	if err != nil {
		return err
	}
	before := lookupOf(s.now)
	var now, added lookup
	if keep {
		now, added = lookupOf(s.now), lookupOf(s.added)
	}
	ttl := d.usualTTL(n, s)
	for _, rr := range rrs {
		h := rr.Header()
		if h.Name != n.name || h.Rrtype != rrtype {
			return fault.Usage("%s does not belong to the set %s %s", RecordOf(rr), n.name, dns.Type(rrtype))
		}
		if err := context.Cause(d.ctx); err != nil {
			return err
		}
		if h.Ttl != KeepTTL {
			ttl = d.fitTTL(h.Ttl)
		}
		if !now.has(rr) {
			secondTarget := len(now.rrs) > 0 && (rrtype == dns.TypeCNAME || rrtype == dns.TypeDNAME)
			if !before.has(rr) || secondTarget {
				if err := d.checkNew(n, rr, now.rrs); err != nil {
					return err
				}
			}
			now.add(rr)
		}
		if !added.has(rr) {
			added.add(rr)
		}
	}
	timed := make([]dns.RR, len(now.rrs))
	for i, rr := range now.rrs {
		if rr.Header().Ttl == KeepTTL {
			rr.Header().Ttl = ttl // This spares an import a copy of each record.
		}
		timed[i] = withTTL(rr, ttl)
	}
	if err := checkAdditionsFit(n, without(timed, s.was)); err != nil {
		return err
	}
	if len(added.rrs) == len(timed) {
		added.rrs = timed // They are the same records, and need not be in memory twice.
	}
	return d.store(n, s, timed, added.rrs)
}

func (d *Draft) store(n *node, s *set, now, added []dns.RR) error {
	if len(now) == 0 && len(s.now) > 0 && zonefile.ServersOwn(n.zone, n.name, s.rrtype) {
		return fault.Refused("%s %s is the server's own, and cannot be removed", n.name, dns.Type(s.rrtype))
	}
	d.setNow(n, s, now)
	s.added, s.written = added, true
	d.touch(n)
	return nil
}

func (d *Draft) touch(n *node) {
	if !n.touched {
		n.touched = true
		d.touched = append(d.touched, n)
	}
}

// Queue gives a name the next place in the order in which changes are sent. Otherwise it gets its place at its first change.
func (d *Draft) Queue(name string) error {
	n, err := d.find(name)
	if err == nil {
		d.touch(n)
	}
	return err
}

// setNow changes what a set holds, and keeps nameServers in step.
func (d *Draft) setNow(n *node, s *set, now []dns.RR) {
	count := func(rrs []dns.RR, step int) {
		for _, rr := range rrs {
			if ns, ok := rr.(*dns.NS); ok {
				d.nameServers[place{n.zone, dns.CanonicalName(ns.Ns)}] += step
			}
		}
	}
	count(s.now, -1)
	count(now, +1)
	s.now = now
}

func (d *Draft) remove(n *node, rrtype uint16, rrs []dns.RR) error {
	if err := d.checkNotForeign(n, rrtype, false); err != nil {
		return err
	}
	s, err := d.set(n, rrtype)
	if err != nil {
		return err
	}
	return d.store(n, s, without(s.now, rrs), without(s.added, rrs))
}

// Clear removes all of a name's records but the server's own and the foreign sets, and returns them.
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
	for _, members := range groupSets(all).all() {
		if err := d.put(n, members[0].Header().Rrtype, nil, false); err != nil {
			return nil, err
		}
	}
	d.p.noteForeign(d.foreignAt(n), 0, "left alone")
	if len(all) == 0 {
		d.foundEmpty = append(d.foundEmpty, n)
	}
	n.wipe = !n.whole && !n.alias && len(all) > 0
	return all, nil
}

// reportWritten passes on each set that the plan wrote, whether or not that changed it.
func (d *Draft) reportWritten(report func(zone, name string, rrtype uint16)) {
	for _, n := range d.touched {
		for _, s := range n.sets {
			if s.written {
				report(n.zone, n.name, s.rrtype)
			}
		}
	}
	// What an earlier run has removed from such a name is not known, so the usual types stand for it.
	for _, n := range d.foundEmpty {
		for _, rrtype := range []uint16{dns.TypeA, dns.TypeAAAA, dns.TypeCNAME, dns.TypeTXT} {
			report(n.zone, n.name, rrtype)
		}
	}
}

// zones returns the zones that the plan has read or changed so far, and those whose PTRs the server changes along.
func (d *Draft) zones() []string {
	zones := map[string]bool{}
	for zone := range d.nodes {
		zones[zone] = true
	}
	for _, n := range d.touched {
		for _, s := range n.sets {
			for _, rr := range slices.Concat(s.was, s.now) {
				if addr, ok := AddressOf(rr); ok && d.p.AutoPTR {
					zone, _ := d.p.ZoneOf(d.p.ReverseName(addr))
					zones[zone] = true
				}
			}
		}
	}
	delete(zones, "")
	return slices.Sorted(maps.Keys(zones))
}
