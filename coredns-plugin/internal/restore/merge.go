package restore

import (
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// replaceWith edits live into source.
func replaceWith(edit *zone.Edit, live, source *zone.Zone) {
	for name, node := range live.Nodes() {
		if source.Node(name) != node {
			edit.At(name).Clear()
		}
	}
	for name, node := range source.Nodes() {
		if live.Node(name) != node {
			for set := range node.Sets() {
				edit.At(name).PutSet(set)
			}
		}
	}
}

// mergeInto adds each set in whose place the tenant has written nothing, and counts those that give way to others.
func mergeInto(edit *zone.Edit, live, source *zone.Zone) (kept int) {
	for name, node := range source.Nodes() {
		there := live.Node(name)
		for set := range node.Sets() {
			switch {
			case covers(there.Set(set.Type), set):
			case !displaces(there, set.Type):
				edit.At(name).PutSet(set)
			default:
				kept++
			}
		}
	}
	return kept
}

// covers reports whether one set has all that the tenant wrote in another.
func covers(set, other zone.Set) bool {
	written := map[string]bool{}
	for r := range set.Records() {
		written[r.Data] = !r.Derived
	}
	for r := range other.Records() {
		if !r.Derived && !written[r.Data] {
			return false
		}
	}
	return true
}

// displaces reports whether a name's records leave no room for a set of this type from elsewhere.
func displaces(there zone.Node, rrtype uint16) bool {
	for set := range there.Sets() {
		switch {
		case set.Type == rrtype:
			for r := range set.Records() {
				if !r.Derived {
					return true
				}
			}
		case set.Type == dns.TypeCNAME || rrtype == dns.TypeCNAME:
			return true
		case set.Type == dns.TypeNS && rrtype == dns.TypeDS: // it may be for other servers' keys
			return true
		}
	}
	return false
}
