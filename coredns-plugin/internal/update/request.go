// Package update carries out an RFC 2136 message on a zone. It knows nothing of keys, tenants or storage.
package update

import (
	"math"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/rdata"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// Request is an update whose every record is well formed and inside its zone. Only Parse makes one.
type Request struct {
	prerequisites []prerequisite
	changes       []change
}

type prerequisite struct {
	zone.RR
	class uint16
}

// form is one of the four kinds of change (§2.5).
type form int

const (
	add form = iota
	deleteSet
	deleteName
	deleteRecord
)

type change struct {
	zone.RR
	form form
}

// Parse checks all that can be checked without the zone's records (§3.2.5, §3.4.1).
func Parse(m *wire.Message) (*Request, *refusal.Refusal) {
	r := &Request{}
	for _, rec := range m.Authority {
		c, no := parseChange(m, rec)
		if no != nil {
			return nil, no
		}
		r.changes = append(r.changes, c)
	}
	for _, rec := range m.Answer {
		p, no := parsePrerequisite(m, rec)
		if no != nil {
			return nil, no
		}
		r.prerequisites = append(r.prerequisites, p)
	}
	return r, nil
}

func parsePrerequisite(m *wire.Message, rec wire.Record) (prerequisite, *refusal.Refusal) {
	p := prerequisite{RR: zone.RR{Owner: rec.Owner, Type: rec.Type}, class: rec.Class}
	switch {
	case rec.TTL != 0:
		return p, malformed(rec, "a prerequisite must have TTL 0")
	case !rec.Owner.Within(m.Name):
		return p, outside(rec.Owner, m.Name)
	case rec.Class == dns.ClassANY || rec.Class == dns.ClassNONE:
		if rec.Data != rec.End {
			return p, malformed(rec, "a prerequisite of class ANY or NONE must have no data")
		}
		return p, nil
	case rec.Class != dns.ClassINET || isMeta(rec.Type):
		return p, malformed(rec, "a prerequisite with data must have class IN and a type that a zone can hold")
	}
	return p, readData(m, rec, &p.Data)
}

func parseChange(m *wire.Message, rec wire.Record) (change, *refusal.Refusal) {
	c := change{RR: zone.RR{Owner: rec.Owner, Type: rec.Type}}
	switch {
	case !rec.Owner.Within(m.Name):
		return c, outside(rec.Owner, m.Name)
	case isMeta(rec.Type) && (rec.Type != dns.TypeANY || rec.Class != dns.ClassANY):
		return c, malformed(rec, "a zone cannot hold this type")
	case rec.Class != dns.ClassINET && rec.Class != dns.ClassANY && rec.Class != dns.ClassNONE:
		return c, malformed(rec, "the class must be IN to add, or ANY or NONE to delete")
	case rec.Class != dns.ClassINET && rec.TTL != 0:
		return c, malformed(rec, "a deletion must have TTL 0")
	case rec.Class == dns.ClassANY && rec.Data != rec.End:
		return c, malformed(rec, "a deletion of class ANY must have no data")
	case isSigningType(rec.Type):
		return c, refusal.DNSSEC.Because("%s %s: zones here are not signed, so leave out DNSSEC signing records",
			rec.Owner, dns.Type(rec.Type))
	case rec.Type == dns.TypeANY:
		c.form = deleteName
		return c, nil
	case rec.Class == dns.ClassANY:
		c.form = deleteSet
		return c, nil
	case rec.Class == dns.ClassNONE:
		c.form = deleteRecord
	case rec.TTL <= math.MaxInt32: // a TTL with the top bit set is 0 (RFC 2181 §8)
		c.TTL = rec.TTL
	}
	return c, readData(m, rec, &c.Data)
}

func readData(m *wire.Message, rec wire.Record, data *string) *refusal.Refusal {
	var err error
	if *data, err = rdata.Read(m.Raw, rec); err != nil {
		return malformed(rec, err.Error())
	}
	return nil
}

func malformed(rec wire.Record, why string) *refusal.Refusal {
	return refusal.Malformed.Because("%s %s: %s", rec.Owner, dns.Type(rec.Type), why)
}

func outside(owner, apex dnsname.Name) *refusal.Refusal {
	return refusal.NotZone.Because("%s is outside %s: send one update for each zone", owner, apex)
}

// isMeta reports the types that exist only in messages (RFC 6895 §3.1).
func isMeta(rrtype uint16) bool {
	return rrtype == dns.TypeNone || rrtype == dns.TypeOPT || 128 <= rrtype && rrtype <= 255
}

func isSigningType(rrtype uint16) bool {
	switch rrtype {
	case dns.TypeRRSIG, dns.TypeNSEC, dns.TypeNSEC3, dns.TypeNSEC3PARAM, dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY,
		dns.TypeSIG, dns.TypeNXT:
		return true
	}
	return false
}
