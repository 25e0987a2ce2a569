package records

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// place is a name in a zone. A child zone's apex is also a name in its parent.
type place struct{ zone, name string }

// node is what a draft knows of one name.
type node struct {
	place
	// sets are in order of type.
	sets []*set
	// hiddenBy is the delegation, DNAME or child zone that keeps queries from the name. It is empty in a loaded zone.
	hiddenBy string
	// whole says that a type which is not in sets has no records.
	whole bool
	// alias says that the server answers for the name with a CNAME, its own or a wildcard's. So it has nothing else.
	alias bool
	// noCNAME says that the plan rests on there being no CNAME. It saves most names of a loaded zone an empty set.
	noCNAME bool
	// unused says that the name had no records at all, and that the plan rests on that.
	unused bool
	// wipe says that the name is to go with all its types, also those that could not be asked for.
	wipe    bool
	touched bool
	// soa, if set, is the SOA that the zone must still have.
	soa *dns.SOA
}

// set is the records of one name and type. Its lists may share their memory, so they are replaced and never changed.
type set struct {
	was, now []dns.RR
	// added is the records that the plan added, whether or not they were there.
	added []dns.RR
	// read says that the plan looked at the set, so that it must still be the same when the update applies.
	read bool
	// written says that the plan added to the set or removed from it, even if that left it as it was.
	written bool
	rrtype  uint16
}

// set returns nil for a type that is not known yet.
func (n *node) set(rrtype uint16) *set {
	i, found := n.search(rrtype)
	if !found {
		return nil
	}
	return n.sets[i]
}

func (n *node) search(rrtype uint16) (position int, found bool) {
	return slices.BinarySearchFunc(n.sets, rrtype, func(s *set, rrtype uint16) int { return cmp.Compare(s.rrtype, rrtype) })
}

func (n *node) has(rrtype uint16) bool {
	if n == nil {
		return false
	}
	s := n.set(rrtype)
	return s != nil && len(s.now) > 0
}

// requireUnused makes it a prerequisite that the name has no records, if none were seen.
func (n *node) requireUnused() {
	n.unused = n.hiddenBy == "" && !slices.ContainsFunc(n.sets, func(s *set) bool { return len(s.was) > 0 })
}

// setFound gives a node a set that it does not have yet, as the server has it.
func (d *Draft) setFound(n *node, rrtype uint16, rrs []dns.RR) *set {
	s := &set{rrtype: rrtype, was: slices.Clip(rrs)}
	position, _ := n.search(rrtype)
	n.sets = slices.Insert(n.sets, position, s)
	d.setNow(n, s, s.was)
	return s
}

// node returns a node without asking the server.
func (d *Draft) node(at place) *node {
	if n := d.nodes[at.zone][at.name]; n != nil {
		return n
	}
	if d.nodes[at.zone] == nil {
		d.nodes[at.zone] = map[string]*node{}
	}
	n := &node{place: at}
	d.nodes[at.zone][at.name] = n
	if loaded := d.loaded[at.zone]; loaded != nil {
		d.fill(n, loaded)
	}
	return n
}

// find returns the node of a name, in the zone that holds it.
func (d *Draft) find(name string) (*node, error) {
	name = dns.CanonicalName(name)
	zone, err := d.p.FindZone(d.ctx, name)
	if err != nil {
		return nil, err
	}
	return d.readNode(place{zone, name})
}

// readNode returns a node. Its first question is for the CNAME, whose answer also shows whether queries reach the name.
func (d *Draft) readNode(at place) (*node, error) {
	// Every step of a plan comes by here, also one that asks the server nothing.
	if err := context.Cause(d.ctx); err != nil {
		return nil, err
	}
	if d.nodes[at.zone][at.name] != nil || d.loaded[at.zone] != nil {
		return d.node(at), nil
	}
	if d.p.querier() == nil {
		if _, err := d.Load(at.zone); err != nil {
			return nil, err
		}
		return d.node(at), nil
	}
	reply, err := d.p.querier().Query(d.ctx, at.name, dns.TypeCNAME)
	if err != nil {
		return nil, err
	}
	hiddenBy, err := hiddenInReply(at, reply)
	if err != nil {
		return nil, err
	}
	if hiddenBy != "" {
		// Only a transfer shows what lies below a delegation or a DNAME.
		if _, err := d.Load(at.zone); !errors.Is(err, ErrNoTransfer) {
			return d.node(at), err
		}
		n := d.node(at)
		n.hiddenBy = hiddenBy
		if ns := recordsAt(reply.Ns, at.name, dns.TypeNS); len(ns) > 0 && !reply.Authoritative {
			d.setFound(n, dns.TypeNS, ns)
		}
		return n, nil
	}
	cname := recordsAt(reply.Answer, at.name, dns.TypeCNAME)
	own, err := d.dropWildcard(at, cname)
	if err != nil {
		return nil, err
	}
	n := d.node(at)
	n.alias = len(cname) > 0
	d.setFound(n, dns.TypeCNAME, own)
	return n, nil
}

// set returns the records of one type, and notes that the plan rests on them.
func (d *Draft) set(n *node, rrtype uint16) (*set, error) {
	s := n.set(rrtype)
	if s == nil {
		var own []dns.RR
		if !n.whole && !n.alias && n.hiddenBy == "" {
			reply, err := d.p.querier().Query(d.ctx, n.name, rrtype)
			if err == nil {
				own, err = d.dropWildcard(n.place, recordsAt(reply.Answer, n.name, rrtype))
			}
			if err != nil {
				return nil, err
			}
		}
		s = d.setFound(n, rrtype, own)
	}
	s.read = true
	return s, nil
}

// dropWildcard returns an answer if it is the name's own, and nothing if a wildcard made it. The two look alike, but a
// prerequisite tells them apart (RFC 2136 §1.1.3). That takes an update, so it is kept for an answer that the wildcard
// beside the name gives too.
func (d *Draft) dropWildcard(at place, answer []dns.RR) ([]dns.RR, error) {
	if len(answer) == 0 || at.name == at.zone {
		return answer, nil
	}
	rrtype := answer[0].Header().Rrtype
	if wildcard := "*." + strings.TrimPrefix(parent(at.name), "."); wildcard != at.name {
		reply, err := d.p.querier().Query(d.ctx, wildcard, dns.TypeCNAME)
		if err == nil && rrtype != dns.TypeCNAME && len(reply.Answer) == 0 && reply.Rcode == dns.RcodeSuccess {
			reply, err = d.p.querier().Query(d.ctx, wildcard, rrtype)
		}
		if err != nil {
			return nil, err
		}
		theirs := recordsAt(reply.Answer, wildcard, rrtype)
		for _, rr := range theirs {
			rr.Header().Name = at.name
		}
		if !sameRecords(answer, theirs) {
			return answer, nil
		}
	}
	if d.dryRun {
		return d.dropWildcardByQuery(at, answer)
	}
	probe := backend.Group{Requires: []backend.Condition{{Name: at.name, Type: rrtype, Exists: true}}}
	_, err := d.p.backend().Apply(d.ctx, at.zone, []backend.Group{probe})
	if errors.Is(err, backend.ErrChanged) {
		return nil, nil
	}
	return answer, err
}

// dropWildcardByQuery tells a name's own answer from a wildcard's with no update. A wildcard that answers for a name answers for
// all below it too, and does not reach below a name that exists (RFC 4592 §3.3.1). The question is for a name under the
// name's own wildcard, so that this cannot answer either.
func (d *Draft) dropWildcardByQuery(at place, answer []dns.RR) ([]dns.RR, error) {
	below := "_.*." + at.name
	if _, fits := dns.IsDomainName(below); !fits {
		return answer, nil
	}
	reply, err := d.p.querier().Query(d.ctx, below, dns.TypeCNAME)
	if err != nil {
		return nil, err
	}
	if reply.Rcode == dns.RcodeNameError || len(recordsAt(reply.Answer, at.name, dns.TypeDNAME)) > 0 {
		return answer, nil
	}
	return nil, nil
}

var commonTypes = []uint16{
	dns.TypeA, dns.TypeAAAA, dns.TypeTXT, dns.TypeMX, dns.TypeSRV, dns.TypePTR, dns.TypeDNAME, dns.TypeCAA,
	dns.TypeSSHFP, dns.TypeTLSA, dns.TypeHTTPS, dns.TypeSVCB, dns.TypeNAPTR, dns.TypeDHCID,
}

// readAllTypes reads what types it can of a name, without a transfer. ANY may be answered with one set alone (RFC 8482), so
// a name that has some records is asked for the common types too.
func (d *Draft) readAllTypes(n *node) error {
	if n.whole || n.alias || n.hiddenBy != "" {
		return nil
	}
	reply, err := d.p.querier().Query(d.ctx, n.name, dns.TypeANY)
	if err != nil || len(reply.Answer) == 0 {
		n.whole = err == nil
		return err
	}
	types := slices.Clone(commonTypes)
	for _, rr := range reply.Answer {
		if rrtype := rr.Header().Rrtype; !zonefile.Signing(rrtype) {
			types = append(types, rrtype)
		}
	}
	for _, rrtype := range types {
		if _, err := d.set(n, rrtype); err != nil {
			return err
		}
	}
	return nil
}

// recordsAt returns the records of one name and type in a section of a reply.
func recordsAt(section []dns.RR, name string, rrtype uint16) (rrs []dns.RR) {
	for _, rr := range section {
		if h := rr.Header(); h.Rrtype == rrtype && dns.CanonicalName(h.Name) == name {
			h.Name = name
			rrs = append(rrs, rr)
		}
	}
	return rrs
}
