package records

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// checkStorable refuses a type that the back end does not have.
func (d *Draft) checkStorable(n *node, rrtype uint16) error {
	if types := d.p.Rules().Types; types != nil && !slices.Contains(types, rrtype) {
		return n.conflict(rrtype, "records of this type cannot be written to %s", d.p.Service.name)
	}
	return nil
}

// fitTTL returns the closest TTL that the back end stores.
func (d *Draft) fitTTL(ttl uint32) uint32 {
	rules := d.p.Rules()
	fitted := max(ttl, rules.MinTTL)
	if rules.MaxTTL > 0 {
		fitted = min(fitted, rules.MaxTTL)
	}
	if fitted != ttl {
		d.p.Service.notef("%s cannot store the TTL %d, so it is %d", d.p.Service.name, ttl, fitted)
	}
	return fitted
}

// usualTTL is what a set's records get unless the plan gives another.
func (d *Draft) usualTTL(n *node, s *set) uint32 {
	sharing := []*set{s}
	if d.p.Rules().OneTTLPerName {
		sharing = slices.Concat(sharing, n.sets)
	}
	for _, other := range sharing {
		switch {
		case len(other.now) > 0:
			return other.now[0].Header().Ttl
		case len(other.was) > 0:
			return other.was[0].Header().Ttl
		}
	}
	return d.fitTTL(DefaultTTL)
}

// shareTTLs gives each name the least TTL among the sets that the plan wrote, if the back end has one for all of a name's sets.
// That does not depend on their order, so a repeat finds no difference.
func (d *Draft) shareTTLs() {
	if !d.p.Rules().OneTTLPerName {
		return
	}
	for _, n := range d.touched {
		var written []uint32
		for _, s := range n.sets {
			if len(s.added) > 0 {
				written = append(written, s.now[0].Header().Ttl)
			}
		}
		if len(written) > 0 {
			d.retime(n, slices.Min(written))
		}
	}
}

func (d *Draft) retime(n *node, ttl uint32) {
	for _, s := range n.sets {
		if len(s.now) == 0 || s.now[0].Header().Ttl == ttl || zonefile.ServersOwn(n.zone, n.name, s.rrtype) {
			continue
		}
		d.p.Service.notef("%s has one TTL for each name, so that of %s %s is %d", d.p.Service.name, n.name, dns.Type(s.rrtype), ttl)
		s.now = allWithTTL(s.now, ttl)
		s.added = s.now
	}
}

func allWithTTL(rrs []dns.RR, ttl uint32) []dns.RR {
	timed := make([]dns.RR, len(rrs))
	for i, rr := range rrs {
		timed[i] = withTTL(rr, ttl)
	}
	return timed
}
