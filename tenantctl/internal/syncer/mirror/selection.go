package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

const (
	// DefaultMaxRecords, with as many markers, is a tenth of what a hosted zone of Route 53 holds.
	DefaultMaxRecords = 500
	// maxPerName keeps a name's records and their markers within one request.
	maxPerName = 100
	// maxNotes keeps a tenant from filling the operator's log.
	maxNotes = 1000
	// firstPrivateType begins the types for private use (RFC 6895 §3.1).
	firstPrivateType = 65280
)

// selection is the part of one version of the source that is mirrored.
type selection struct {
	wanted  syncer.RecordsByName
	skipped []syncer.Note
	// tooLarge, if set, refuses the whole version.
	tooLarge error
}

// selector decides which records are mirrored.
type selector struct {
	zone       string
	private    bool
	maxRecords int
	// types, unless it is nil, has all that the target can store.
	types []uint16
	// isChild reports whether the source's server has a zone of a name.
	isChild func(name string) (bool, error)

	all         syncer.RecordsByName
	children    map[string]bool
	nameServers map[string]bool
}

// choose takes the records of a transfer, which lie in the zone.
func (s *selector) choose(transferred []dns.RR) (selection, error) {
	s.all, s.children, s.nameServers = syncer.RecordsByName{}, map[string]bool{}, map[string]bool{}
	var cuts []string
	for _, rr := range transferred {
		name := rr.Header().Name
		s.all[name] = append(s.all[name], rr)
	}
	for _, name := range s.all.Names() {
		if has(s.all[name], dns.TypeNS) {
			cuts = append(cuts, name)
		}
	}
	if len(cuts) > s.maxRecords { // Each would cost a query.
		return s.refuse(len(cuts), "delegations"), nil
	}
	for _, name := range cuts {
		if err := s.readCut(name); err != nil {
			return selection{}, err
		}
	}

	chosen, count := selection{wanted: syncer.RecordsByName{}}, 0
	for _, name := range s.all.Names() {
		wanted, reasons := s.chooseAt(name)
		if len(wanted) > 0 {
			chosen.wanted[name] = wanted
			count += len(wanted)
		}
		for _, reason := range reasons {
			chosen.skipped = append(chosen.skipped, syncer.Note{Name: name, Reason: reason})
		}
	}
	if count > s.maxRecords {
		return s.refuse(count, "records to mirror"), nil
	}
	if more := len(chosen.skipped) - maxNotes; more > 0 {
		rest := syncer.Note{Name: s.zone, Reason: fmt.Sprintf("%d more are left out, and not named here", more)}
		chosen.skipped = append(slices.Clone(chosen.skipped[:maxNotes]), rest)
	}
	return chosen, nil
}

func (s *selector) refuse(count int, what string) selection {
	const tooMany = "%s has %d %s, and the limit is %d, so nothing was changed: remove some, or raise --max-records"
	return selection{tooLarge: fault.Attention(tooMany, s.zone, count, what, s.maxRecords)}
}

// readCut notes whether a delegation is to a child zone, or else which names may have glue for it.
func (s *selector) readCut(name string) error {
	isChild, err := s.isChild(name)
	s.children[name] = isChild
	for _, rr := range s.all[name] {
		if ns, ok := rr.(*dns.NS); ok && !isChild {
			s.nameServers[dns.CanonicalName(ns.Ns)] = true
		}
	}
	return err
}

// chooseAt returns the records of a name that are mirrored, and each reason why others are not.
func (s *selector) chooseAt(name string) (wanted []dns.RR, reasons []string) {
	distinct := map[string]bool{}
	for _, rr := range s.all[name] {
		if looksLikeMarker(rr) {
			continue // Nobody misses it.
		}
		if reason := s.whyNot(rr); reason != "" {
			distinct[reason] = true
		} else {
			wanted = append(wanted, rr)
		}
	}
	if len(wanted) > maxPerName {
		distinct[fmt.Sprintf("a name can have %d records in a mirror: spread them over more names", maxPerName)] = true
		wanted = nil
	}
	slices.SortFunc(wanted, func(a, b dns.RR) int { return cmp.Compare(a.String(), b.String()) })
	return wanted, slices.Sorted(maps.Keys(distinct))
}

// whyNot says why a record is not mirrored, or returns "".
func (s *selector) whyNot(rr dns.RR) string {
	name, rrtype := rr.Header().Name, rr.Header().Rrtype
	switch {
	case !plainName.MatchString(name):
		return "only names of letters, digits, -, _ and / are mirrored, and wildcards"
	case isReserved(name):
		return "the label " + markerLabel + " is kept for markers"
	case s.children[name]:
		return "it is a child zone, whose delegation is not mirrored: give it a mirror of its own"
	case rrtype == dns.TypeDS:
		return "its DS records are not mirrored, so the delegation is not signed there"
	case rrtype == dns.TypeDNAME && name == s.zone:
		return "a DNAME at the top of the zone would hide the markers"
	case rrtype >= firstPrivateType: // PowerDNS runs the code in its LUA records, which are among these.
		return fmt.Sprintf("%s is for private use, and may mean something else to the target", dns.Type(rrtype))
	case s.types != nil && !slices.Contains(s.types, rrtype):
		return fmt.Sprintf("the provider cannot store %s records", dns.Type(rrtype))
	case !s.private && slices.ContainsFunc(addressesIn(rr), isPrivate):
		return fmt.Sprintf("%s records with private addresses are mirrored only with --private", dns.Type(rrtype))
	}
	if above := s.hiddenBy(name, rrtype); above != "" {
		return "the source does not answer with it either, since it is hidden by " + above
	}
	return ""
}

// hiddenBy returns the name of the child zone, delegation or DNAME that keeps queries from a record, or "".
func (s *selector) hiddenBy(name string, rrtype uint16) string {
	isGlue := s.nameServers[name] && (rrtype == dns.TypeA || rrtype == dns.TypeAAAA)
	for _, above := range ancestors(name) {
		isOwnCut := above == name && rrtype == dns.TypeNS
		_, isCut := s.children[above]
		if s.children[above] || (isCut && !isOwnCut && !isGlue) || (above != name && has(s.all[above], dns.TypeDNAME)) {
			return above
		}
	}
	return ""
}

// addressesIn returns the address of an A or AAAA record, or the hints of an HTTPS or SVCB record.
func addressesIn(rr dns.RR) []net.IP {
	var parameters []dns.SVCBKeyValue
	switch rr := rr.(type) {
	case *dns.A:
		return []net.IP{rr.A}
	case *dns.AAAA:
		return []net.IP{rr.AAAA}
	case *dns.HTTPS:
		parameters = rr.Value
	case *dns.SVCB:
		parameters = rr.Value
	}
	var hints []net.IP
	for _, parameter := range parameters {
		switch parameter := parameter.(type) {
		case *dns.SVCBIPv4Hint:
			hints = append(hints, parameter.Hint...)
		case *dns.SVCBIPv6Hint:
			hints = append(hints, parameter.Hint...)
		}
	}
	return hints
}

// sharedSpace is for carriers' NAT (RFC 6598), and is also what some VPNs use.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func isPrivate(ip net.IP) bool {
	addr, _ := netip.AddrFromSlice(ip)
	addr = addr.Unmap()
	return addr.IsPrivate() || !addr.IsGlobalUnicast() || sharedSpace.Contains(addr)
}

// ancestors returns a name and those above it, the closest first, without the root.
func ancestors(name string) []string {
	var names []string
	for _, start := range dns.Split(name) {
		names = append(names, name[start:])
	}
	return names
}

func has(list []dns.RR, rrtype uint16) bool {
	return slices.ContainsFunc(list, func(rr dns.RR) bool { return rr.Header().Rrtype == rrtype })
}
