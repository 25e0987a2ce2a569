package records

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// ConflictError is a record that a server would skip in silence (RFC 2136 §3.4.2.2), or store and never answer with.
// At a service it is also a type that cannot be stored, or a change to a foreign set.
type ConflictError struct {
	Name   string
	Type   uint16
	Reason string
	// removal says that the plan was to take records from a foreign set.
	removal bool
}

func (e *ConflictError) Error() string {
	if e.removal {
		return fmt.Sprintf("cannot remove %s %s: %s", e.Name, dns.Type(e.Type), e.Reason)
	}
	return fmt.Sprintf("cannot add %s %s: %s", e.Name, dns.Type(e.Type), e.Reason)
}

func (n *node) conflict(rrtype uint16, format string, args ...any) error {
	return fault.Refused("%w", &ConflictError{Name: n.name, Type: rrtype, Reason: fmt.Sprintf(format, args...)})
}

func allowedWithCNAME(rrtype uint16) bool {
	return rrtype == dns.TypeCNAME || rrtype == dns.TypeKEY || zonefile.Signing(rrtype) // RFC 4035 §2.5
}

// checkNew checks a record that is new to its name. others is what its set is to hold besides.
func (d *Draft) checkNew(n *node, rr dns.RR, others []dns.RR) error {
	rrtype := rr.Header().Rrtype
	if err := d.checkStorable(n, rrtype); err != nil {
		return err
	}
	if hiddenBy := d.hidden(n, rrtype); hiddenBy != "" {
		return n.conflict(rrtype, "it would be hidden by %s, and no query would find it", hiddenBy)
	}
	switch {
	case rrtype == dns.TypeSOA:
		return n.conflict(rrtype, "the SOA is the server's own")
	case rrtype == dns.TypeMD || rrtype == dns.TypeMF:
		return n.conflict(rrtype, "the type is obsolete: use MX")
	case (rrtype == dns.TypeNS || rrtype == dns.TypeDNAME) && strings.HasPrefix(n.name, "*."):
		return n.conflict(rrtype, "a wildcard cannot have this type (RFC 4592 §4)")
	case rrtype == dns.TypeDS && (n.name == n.zone || !n.has(dns.TypeNS)):
		return n.conflict(rrtype, "a DS belongs to a delegation: add the NS records first")
	case rrtype == dns.TypeCNAME && n.name == n.zone:
		return n.conflict(rrtype, "the top of a zone cannot be an alias: give it addresses")
	case (rrtype == dns.TypeCNAME || rrtype == dns.TypeDNAME) && len(others) > 0:
		return n.conflict(rrtype, "it already points at %s, and can have only one target: `dns set` replaces it", RecordOf(others[0]).Data)
	case rrtype == dns.TypeCNAME:
		return d.checkNewCNAME(n)
	case allowedWithCNAME(rrtype):
		return nil
	case n.whole && n.set(dns.TypeCNAME) == nil:
		n.noCNAME = true
		return nil
	}
	cname, err := d.set(n, dns.TypeCNAME)
	if err == nil && len(cname.now) > 0 {
		return n.conflict(rrtype, "the name is a CNAME for %s, which can have no other records: remove the CNAME first",
			RecordOf(cname.now[0]).Data)
	}
	return err
}

func (d *Draft) checkNewCNAME(n *node) error {
	if err := d.readAllTypes(n); err != nil {
		return err
	}
	var inTheWay []string
	n.requireUnused()
	for _, s := range n.sets {
		if len(s.now) > 0 && !allowedWithCNAME(s.rrtype) {
			inTheWay = append(inTheWay, dns.Type(s.rrtype).String())
		}
	}
	if len(inTheWay) > 0 {
		return n.conflict(dns.TypeCNAME, "the name has %s records, and a CNAME can stand beside no others: remove them first",
			strings.Join(inTheWay, ", "))
	}
	return nil
}

// hiddenInReply says what kept a query from reaching a name in its zone, if anything did.
func hiddenInReply(at place, reply *dns.Msg) (string, error) {
	for _, rr := range slices.Concat(reply.Answer, reply.Ns) {
		owner := dns.CanonicalName(rr.Header().Name)
		if !dns.IsSubDomain(at.zone, owner) || !dns.IsSubDomain(owner, at.name) {
			continue
		}
		switch rrtype := rr.Header().Rrtype; {
		case rrtype == dns.TypeDNAME && owner != at.name:
			return "the DNAME at " + owner, nil
		case rrtype == dns.TypeNS && owner != at.zone && !reply.Authoritative:
			return "the delegation of " + owner, nil
		case rrtype == dns.TypeSOA && owner != at.zone:
			return "the child zone " + owner, nil
		}
	}
	if !reply.Authoritative {
		return "", fault.Refused("the server is not an authority for %s: send updates to the zone's primary server", at.zone)
	}
	return "", nil
}

// hidden says what would keep queries from finding a record, if anything would.
func (d *Draft) hidden(n *node, rrtype uint16) string {
	isDelegationType := rrtype == dns.TypeNS || rrtype == dns.TypeDS
	if n.hiddenBy != "" && (!isDelegationType || !n.has(dns.TypeNS)) {
		return n.hiddenBy
	}
	for name := n.name; ; name = parent(name) {
		above := d.nodes[n.zone][name]
		switch {
		case name != n.name && above.has(dns.TypeDNAME):
			return "the DNAME at " + name
		case name == n.zone || name == ".":
			return ""
		case name == n.name && isDelegationType:
		case above.has(dns.TypeNS) && !d.isGlue(n, rrtype):
			return "the delegation of " + name
		}
	}
}

// isGlue reports whether a record is the address of a name server, which a referral carries.
func (d *Draft) isGlue(n *node, rrtype uint16) bool {
	return (rrtype == dns.TypeA || rrtype == dns.TypeAAAA) && d.nameServers[n.place] > 0
}
