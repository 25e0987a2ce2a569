// Package update carries out an RFC 2136 message on a zone. It knows nothing of keys, tenants or storage.
package update

import (
	"iter"
	"math"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// Request is an update whose every change is well formed and inside its zone. Only Parse makes one.
type Request struct {
	prerequisites []prerequisite
	changes       []change
}

type prerequisite struct {
	zone.RR
	class uint16
	fault *refusal.Refusal // reported only if the prerequisites before this one hold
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

// Parse checks all that can be checked without the zone's records (§3.2.5, §3.4.1). Of several faults it reports the
// one that BIND would: data that cannot be read, then the changes in order, then the prerequisites in order.
func Parse(m *wire.Message) (*Request, *refusal.Refusal) {
	r := &Request{changes: make([]change, 0, len(m.Authority))}
	for _, rec := range m.Answer {
		rr, refused := readRecord(m, rec, rec.Class != dns.ClassANY && rec.Class != dns.ClassNONE)
		if refused != nil {
			return nil, refused
		}
		r.prerequisites = append(r.prerequisites, prerequisite{rr, rec.Class, prerequisiteFault(rec, m.Name)})
	}
	for _, rec := range m.Authority {
		rr, refused := readRecord(m, rec, rec.Class != dns.ClassANY)
		if refused != nil {
			return nil, refused
		}
		r.changes = append(r.changes, change{rr, formOf(rec)})
	}
	for _, rec := range m.Authority {
		if refused := changeFault(rec, m.Name); refused != nil {
			return nil, refused
		}
	}
	return r, nil
}

// Target is what one change is aimed at. The type of a deletion can be ANY.
type Target struct {
	Owner dnsname.Name
	Type  uint16
	Adds  bool
}

// Targets yields those of the changes, in order.
func (r *Request) Targets() iter.Seq[Target] {
	return func(yield func(Target) bool) {
		for _, c := range r.changes {
			if !yield(Target{c.Owner, c.Type, c.form == add}) {
				return
			}
		}
	}
}

func readRecord(m *wire.Message, rec wire.Record, hasData bool) (zone.RR, *refusal.Refusal) {
	rr := zone.RR{Owner: rec.Owner, Type: rec.Type}
	if rec.TTL <= math.MaxInt32 { // a TTL with the top bit set is 0 (RFC 2181 §8)
		rr.TTL = rec.TTL
	}
	if !hasData {
		if rec.Data != rec.End {
			return rr, malformed(rec, "class ANY, and class NONE in a prerequisite, must have no data")
		}
		return rr, nil
	}
	data, err := rdata.Read(rec.Type, m.Raw[:rec.End], rec.Data)
	if err != nil {
		return rr, malformed(rec, err.Error())
	}
	rr.Data = data
	return rr, nil
}

func formOf(rec wire.Record) form {
	switch {
	case rec.Class == dns.ClassANY && rec.Type == dns.TypeANY:
		return deleteName
	case rec.Class == dns.ClassANY:
		return deleteSet
	case rec.Class == dns.ClassNONE:
		return deleteRecord
	}
	return add
}

func prerequisiteFault(rec wire.Record, apex dnsname.Name) *refusal.Refusal {
	switch {
	case rec.TTL != 0:
		return malformed(rec, "a prerequisite must have TTL 0")
	case !rec.Owner.Within(apex):
		return outside(rec.Owner, apex)
	case !isUpdateClass(rec.Class):
		return malformed(rec, "the class of a prerequisite must be IN, ANY or NONE")
	}
	return nil
}

func changeFault(rec wire.Record, apex dnsname.Name) *refusal.Refusal {
	switch {
	case !rec.Owner.Within(apex):
		return outside(rec.Owner, apex)
	case rrtype.Type(rec.Type).IsMeta() && formOf(rec) != deleteName:
		return malformed(rec, "a zone cannot hold this type")
	case !isUpdateClass(rec.Class):
		return malformed(rec, "the class must be IN to add, or ANY or NONE to delete")
	case rec.Class != dns.ClassINET && rec.TTL != 0:
		return malformed(rec, "a deletion must have TTL 0")
	case isSigningType(rec.Type):
		return refusal.DNSSEC.Because("%s %s: the server makes the DNSSEC signing records itself, so leave them out",
			rec.Owner, dns.Type(rec.Type))
	}
	return nil
}

func isUpdateClass(class uint16) bool {
	return class == dns.ClassINET || class == dns.ClassANY || class == dns.ClassNONE
}

func malformed(rec wire.Record, why string) *refusal.Refusal {
	return refusal.Malformed.Because("%s %s: %s", rec.Owner, dns.Type(rec.Type), why)
}

func outside(owner, apex dnsname.Name) *refusal.Refusal {
	return refusal.NotZone.Because("%s is outside %s: send one update for each zone", owner, apex)
}

func isSigningType(rrtype uint16) bool {
	switch rrtype {
	case dns.TypeRRSIG, dns.TypeNSEC, dns.TypeNSEC3, dns.TypeNSEC3PARAM, dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY,
		dns.TypeSIG, dns.TypeNXT:
		return true
	}
	return false
}
