package records

import (
	"context"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

const (
	// messageBytes is where a message is closed, and maxBytes is the most that one holds beside its zone and signature.
	// Both count records before compression.
	messageBytes = 32 << 10
	maxBytes     = dns.MaxMsgSize - 700
)

// message is one update, or a part that must stay in one. It has only the names, since the records of all the messages of a
// large edit would take as much memory again as its draft.
type message struct {
	zone string
	// head is the name whose family the first part is.
	head  string
	nodes []*node
	bytes int
	// early is a message that removes PTRs. It goes before the addresses do, since only they say where the PTRs are.
	early bool
}

func (m *message) join(other *message) {
	m.nodes = append(m.nodes, other.nodes...)
	m.bytes += other.bytes
}

// update is the content of a message, or one name's share of it.
type update struct {
	backend.Group
	changes []change
}

// change is a Change that has not been turned into text yet.
type change struct {
	action Action
	rr     dns.RR
}

// content returns what the message sends.
func (m *message) content(renew renewal) update {
	var all update
	for _, n := range m.nodes {
		u, _ := n.compile(renew)
		all.Requires = append(all.Requires, u.Requires...)
		all.Clear = append(all.Clear, u.Clear...)
		all.Sets = append(all.Sets, u.Sets...)
		all.changes = append(all.changes, u.changes...)
	}
	return all
}

// bytes is the size as a DNS update. It takes a copy of each record.
func (u update) bytes() int {
	m := rfc2136.Message(".", u.Group)
	return bytesOf(m.Answer) + bytesOf(m.Ns)
}

func bytesOf(rrs []dns.RR) (bytes int) {
	for _, rr := range rrs {
		bytes += dns.Len(rr)
	}
	return bytes
}

func (u update) removesPTRs() bool {
	return slices.ContainsFunc(u.changes, func(c change) bool { return c.action == Removed && c.rr.Header().Rrtype == dns.TypePTR })
}

// checkAdditionsFit stops a plan as soon as one set has outgrown an update, and not only when it is compiled.
func checkAdditionsFit(n *node, additions []dns.RR) error { return checkFits(n, bytesOf(additions)) }

func checkFits(n *node, bytes int) error {
	if bytes > maxBytes {
		return fault.Usage("the changes to %s take %d bytes, and one update holds %d: spread the records over more names",
			n.name, bytes, maxBytes)
	}
	return nil
}

// renewal says which of the records that a plan added are sent although the server has them.
type renewal func(dns.RR) bool

func renewNothing(dns.RR) bool { return false }

// compile makes the messages that carry out a draft.
func (d *Draft) compile(renew renewal) ([]*message, error) {
	describing := map[place][]*node{}
	for _, nodes := range d.nodes {
		for _, n := range nodes {
			if family := d.family(n); family != n.place {
				describing[family] = append(describing[family], n)
			}
		}
	}
	var early, late []*message
	open := map[string]*message{}
	compiled := map[place]bool{} // It has only the families that may have several names.
	for _, first := range d.touched {
		if err := context.Cause(d.ctx); err != nil {
			return nil, err
		}
		family := d.family(first)
		if compiled[family] {
			continue
		}
		members := describing[family]
		if len(members) > 0 {
			compiled[family] = true
		}
		if head := d.nodes[family.zone][family.name]; head != nil && d.family(head) == family {
			members = append(members, head)
		}
		parts, err := compileFamily(members, renew)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			part.head = family.name
			list, key := &late, part.zone
			if part.early {
				list, key = &early, "early "+key
			}
			// A service gets each part as a group of its own, and joins them by its own limits.
			if m := open[key]; m != nil && d.p.Service == nil && m.bytes+part.bytes <= messageBytes {
				m.join(part)
			} else {
				open[key] = part
				*list = append(*list, part)
			}
		}
	}
	return append(early, late...), nil
}

// compileFamily returns one part, or one for each name where they do not fit a message together.
func compileFamily(nodes []*node, renew renewal) ([]*message, error) {
	slices.SortFunc(nodes, func(a, b *node) int { return strings.Compare(b.name, a.name) })
	var parts []*message
	whole := &message{}
	for _, n := range nodes {
		u, bytes := n.compile(renew)
		part := &message{zone: n.zone, nodes: []*node{n}, bytes: bytes, early: u.removesPTRs()}
		if len(u.Sets)+len(u.Clear) > 0 {
			if err := checkFits(n, part.bytes); err != nil {
				return nil, err
			}
			parts = append(parts, part)
		}
		whole.join(part)
		whole.zone = n.zone
		whole.early = whole.early || part.early
	}
	if len(parts) > 0 && whole.bytes <= maxBytes {
		return []*message{whole}, nil
	}
	return parts, nil
}

// compile makes the update of one name. If that is too large, its prerequisites say only which sets exist.
func (n *node) compile(renew renewal) (u update, bytes int) {
	u = n.difference(renew)
	u.Requires = n.conditions(true)
	bytes = u.bytes()
	if bytes > maxBytes {
		u.Requires = n.conditions(false)
		bytes = u.bytes()
	}
	return u, bytes
}

// conditions require that what the plan has read of the name is still so.
func (n *node) conditions(byValue bool) []backend.Condition {
	var all []backend.Condition
	if n.soa != nil {
		all = append(all, backend.Condition{Name: n.zone, Type: dns.TypeSOA, Exists: true, Records: []dns.RR{n.soa}})
	}
	if n.unused {
		all = append(all, backend.Condition{Name: n.name, Type: dns.TypeANY})
	}
	if n.noCNAME {
		all = append(all, backend.Condition{Name: n.name, Type: dns.TypeCNAME})
	}
	for _, s := range n.sets {
		if !s.read || n.hiddenBy != "" || zonefile.ServersOwn(n.zone, n.name, s.rrtype) {
			continue
		}
		condition := backend.Condition{Name: n.name, Type: s.rrtype, Exists: len(s.was) > 0}
		if byValue {
			condition.Records = s.was
		}
		all = append(all, condition)
	}
	return all
}

// difference returns what leads from what the name had to what the plan has left, with no conditions.
func (n *node) difference(renew renewal) update {
	var u update
	if n.wipe {
		u.Clear = []string{n.name}
	}
	var additions []change
	for _, s := range n.sets {
		steps := backend.Set{Name: n.name, Type: s.rrtype, Was: s.was, Now: s.now, Remove: without(s.was, s.now)}
		for _, rr := range steps.Remove {
			u.changes = append(u.changes, change{Removed, rr})
		}
		was, added := lookupOf(s.was), lookupOf(s.added)
		for _, rr := range s.now {
			i := was.index(rr)
			retimed := i >= 0 && s.was[i].Header().Ttl != rr.Header().Ttl
			if i < 0 {
				additions = append(additions, change{Added, rr})
			} else if retimed {
				additions = append(additions, change{Retimed, rr})
			}
			// One record gives the set its TTL. To send the others would take over their leases.
			if i < 0 || ((n.wipe || retimed || renew(rr)) && added.has(rr)) {
				steps.Add = append(steps.Add, rr)
			}
		}
		if len(steps.Remove)+len(steps.Add) > 0 {
			u.Sets = append(u.Sets, steps)
		}
	}
	u.changes = append(u.changes, additions...)
	return u
}
