package records

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

const (
	// messageBytes is where a message is closed, and maxBytes is the most that one holds beside its zone and signature.
	// Both count records before compression.
	messageBytes = 32 << 10
	maxBytes     = dns.MaxMsgSize - 700
)

// message is one update, or a part that must stay in one.
type message struct {
	zone                   string
	prerequisites, updates []dns.RR
	changes                []Change
	bytes                  int
	// early is a message that removes PTRs. It goes before the addresses do, since only they say where the PTRs are.
	early bool
}

func (m *message) join(other *message) {
	m.prerequisites = append(m.prerequisites, other.prerequisites...)
	m.updates = append(m.updates, other.updates...)
	m.changes = append(m.changes, other.changes...)
	m.bytes += other.bytes
}

// renewal says which of the records that a plan added are sent although the server has them.
type renewal func(dns.RR) bool

// compile makes the updates that carry out a draft.
func (d *Draft) compile(renew renewal) ([]*message, error) {
	families := map[place][]*node{}
	for _, n := range d.nodes {
		families[n.family()] = append(families[n.family()], n)
	}
	var early, late []*message
	open := map[string]*message{}
	for _, first := range d.touched {
		parts, err := compileFamily(families[first.family()], renew)
		if err != nil {
			return nil, err
		}
		delete(families, first.family())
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

// family is shared by a name and the names such as _owner.name that describe it. They change together.
func (n *node) family() place {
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
		part := n.compile(renew, true)
		if part.bytes > maxBytes {
			part = n.compile(renew, false)
		}
		if len(part.updates) > 0 {
			if part.bytes > maxBytes {
				return nil, fault.Usage("the changes to %s take %d bytes, and one update holds %d: spread the records over more names",
					n.name, part.bytes, maxBytes)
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

// compile makes the update of one name. Without byValue, its prerequisites say only which sets exist, which takes less room.
func (n *node) compile(renew renewal, byValue bool) *message {
	m, part := new(dns.Msg).SetUpdate(n.zone), &message{zone: n.zone}
	name := []dns.RR{&dns.ANY{Hdr: Header(n.name, dns.TypeANY, 0)}}
	if n.unused {
		m.NameNotUsed(name)
	}
	if n.wipe {
		m.RemoveName(name)
	}
	var adds []dns.RR
	var added []Change
	for _, rrtype := range n.types() {
		s := n.sets[rrtype]
		whole := []dns.RR{&dns.ANY{Hdr: Header(n.name, rrtype, 0)}}
		switch {
		case !s.read || n.hiddenBy != "" || zonefile.ServersOwn(n.zone, n.name, rrtype):
		case len(s.was) == 0:
			m.RRsetNotUsed(whole)
		case byValue:
			m.Used(copies(s.was))
		default:
			m.RRsetUsed(whole)
		}
		for _, rr := range s.was {
			if index(s.now, rr) < 0 {
				m.Remove([]dns.RR{dns.Copy(rr)})
				part.changes = append(part.changes, Change{Removed, n.zone, RecordOf(rr)})
				part.early = part.early || rrtype == dns.TypePTR
			}
		}
		for _, rr := range s.now {
			i := index(s.was, rr)
			retimed := i >= 0 && s.was[i].Header().Ttl != rr.Header().Ttl
			if i < 0 {
				added = append(added, Change{Added, n.zone, RecordOf(rr)})
			} else if retimed {
				added = append(added, Change{Retimed, n.zone, RecordOf(rr)})
			}
			// One record gives the set its TTL. To send the others would take over their leases.
			if i < 0 || (index(s.added, rr) >= 0 && (n.wipe || retimed || renew(rr))) {
				adds = append(adds, rr)
			}
		}
	}
	m.Insert(copies(adds)) // This follows every removal, so that a CNAME finds its name empty.
	part.prerequisites, part.updates = m.Answer, m.Ns
	part.changes = append(part.changes, added...)
	for _, rr := range slices.Concat(m.Answer, m.Ns) {
		part.bytes += dns.Len(rr)
	}
	return part
}

// copies is for the library's update methods, which change the class and TTL of what they are given.
func copies(rrs []dns.RR) []dns.RR {
	out := make([]dns.RR, len(rrs))
	for i, rr := range rrs {
		out[i] = dns.Copy(rr)
	}
	return out
}
