package records

import (
	"context"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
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
	zone  string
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
	prerequisites, updates []dns.RR
	changes                []change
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
		u := n.compile(renew)
		all.prerequisites = append(all.prerequisites, u.prerequisites...)
		all.updates = append(all.updates, u.updates...)
		all.changes = append(all.changes, u.changes...)
	}
	return all
}

func (u update) bytes() int { return bytesOf(u.prerequisites) + bytesOf(u.updates) }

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
			list, key := &late, part.zone
			if part.early {
				list, key = &early, "early "+key
			}
			if m := open[key]; m != nil && m.bytes+part.bytes <= messageBytes {
				m.join(part)
			} else {
				open[key] = part
				*list = append(*list, part)
			}
		}
	}
	return append(early, late...), nil
}

// family is shared by a name and the names such as _owner.name that describe it, or were tied to it. They change together.
func (d *Draft) family(n *node) place {
	if family, tied := d.ties[n.place]; tied {
		return family
	}
	if strings.HasPrefix(n.name, "_") && n.name != n.zone {
		return place{n.zone, parent(n.name)}
	}
	return n.place
}

// compileFamily returns one part, or one for each name where they do not fit a message together.
func compileFamily(nodes []*node, renew renewal) ([]*message, error) {
	slices.SortFunc(nodes, func(a, b *node) int { return strings.Compare(b.name, a.name) })
	var parts []*message
	whole := &message{}
	for _, n := range nodes {
		u := n.compile(renew)
		part := &message{zone: n.zone, nodes: []*node{n}, bytes: u.bytes(), early: u.removesPTRs()}
		if len(u.updates) > 0 {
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
func (n *node) compile(renew renewal) update {
	u := n.difference(renew)
	u.prerequisites = n.prerequisites(true)
	if u.bytes() > maxBytes {
		u.prerequisites = n.prerequisites(false)
	}
	return u
}

// prerequisites require that what the plan has read of the name is still so.
func (n *node) prerequisites(byValue bool) []dns.RR {
	m := n.scratch()
	if n.soa != nil {
		m.Used([]dns.RR{dns.Copy(n.soa)})
	}
	if n.unused {
		m.NameNotUsed(n.whatever(dns.TypeANY))
	}
	if n.noCNAME {
		m.RRsetNotUsed(n.whatever(dns.TypeCNAME))
	}
	for _, s := range n.sets {
		switch {
		case !s.read || n.hiddenBy != "" || zonefile.ServersOwn(n.zone, n.name, s.rrtype):
		case len(s.was) == 0:
			m.RRsetNotUsed(n.whatever(s.rrtype))
		case byValue:
			m.Used(copies(s.was))
		default:
			m.RRsetUsed(n.whatever(s.rrtype))
		}
	}
	return m.Answer
}

// scratch returns an update that only collects records. SetUpdate would also draw a random ID, which is slow.
func (n *node) scratch() *dns.Msg {
	return &dns.Msg{Question: []dns.Question{{Name: n.zone, Qtype: dns.TypeSOA, Qclass: dns.ClassINET}}}
}

// whatever stands for any records of a type at the name.
func (n *node) whatever(rrtype uint16) []dns.RR {
	return []dns.RR{&dns.ANY{Hdr: Header(n.name, rrtype, 0)}}
}

// difference returns the updates that lead from what the name had to what the plan has left, with no prerequisites.
func (n *node) difference(renew renewal) update {
	m := n.scratch()
	if n.wipe {
		m.RemoveName(n.whatever(dns.TypeANY))
	}
	var adds []dns.RR
	var removals, additions []change
	for _, s := range n.sets {
		for _, rr := range without(s.was, s.now) {
			m.Remove([]dns.RR{dns.Copy(rr)})
			removals = append(removals, change{Removed, rr})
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
				adds = append(adds, rr)
			}
		}
	}
	m.Insert(copies(adds)) // This follows every removal, so that a CNAME finds its name empty.
	return update{updates: m.Ns, changes: append(removals, additions...)}
}

// copies is for the library's update methods, which change the class and TTL of what they are given.
func copies(rrs []dns.RR) []dns.RR {
	out := make([]dns.RR, len(rrs))
	for i, rr := range rrs {
		out[i] = dns.Copy(rr)
	}
	return out
}
