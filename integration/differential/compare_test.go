package differential_test

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// Every difference that the comparison allows is in this file, and in "Differences from BIND" in docs/reference/dns.md.

// nameInData is the domain name in a record's data, for the types whose names BIND compares without regard to case.
func nameInData(rr dns.RR) *string {
	switch rr := rr.(type) {
	case *dns.NS:
		return &rr.Ns
	case *dns.CNAME:
		return &rr.Target
	case *dns.DNAME:
		return &rr.Target
	case *dns.PTR:
		return &rr.Ptr
	case *dns.MX:
		return &rr.Mx
	case *dns.SRV:
		return &rr.Target
	case *dns.NAPTR:
		return &rr.Replacement
	}
	return nil
}

// respell copies a record, with its owner and the name in its data spelled anew.
func respell(rr dns.RR, spell func(string) string) dns.RR {
	rr = dns.Copy(rr)
	rr.Header().Name = spell(rr.Header().Name)
	if name := nameInData(rr); name != nil {
		*name = spell(*name)
	}
	return rr
}

var shorten = strings.NewReplacer("."+origin, "", origin, "@", "\tIN\t", " ", "\tCLASS1\t", " ", "\t", " ")

// lines writes records in their order. It allows names to differ in case, and serials to differ.
func lines(records []dns.RR) []string {
	var out []string
	for _, rr := range records {
		rr = respell(rr, strings.ToLower)
		if soa, ok := rr.(*dns.SOA); ok {
			soa.Serial = 0
		}
		out = append(out, shorten.Replace(rr.String()))
	}
	return out
}

func sorted(records []dns.RR) []string { return slices.Sorted(slices.Values(lines(records))) }

func isReferral(m *dns.Msg) bool { return len(m.Ns) > 0 && m.Ns[0].Header().Rrtype == dns.TypeNS }

// describe writes all that is compared of a reply. The owners of an answer have an order, and their records have none.
func describe(m *dns.Msg) string {
	var order []string
	for _, rr := range m.Answer {
		if owner := shorten.Replace(strings.ToLower(rr.Header().Name)); !slices.Contains(order, owner) {
			order = append(order, owner)
		}
	}
	var glue []dns.RR
	if isReferral(m) {
		glue = m.Extra
	}
	return fmt.Sprintf("%s aa=%t order=%q answer=%q authority=%q glue=%q", dns.RcodeToString[m.Rcode], m.Authoritative,
		order, sorted(m.Answer), sorted(m.Ns), sorted(glue))
}

// allowOneSetForANY cuts BIND's answer to ANY down to the type that ours chose (RFC 8482 §4.1).
func allowOneSetForANY(ours, bind *dns.Msg) {
	elsewhere := func(rr dns.RR) bool { return !strings.EqualFold(rr.Header().Name, ours.Question[0].Name) }
	if ours.Question[0].Qtype != dns.TypeANY || len(ours.Answer) == 0 || slices.ContainsFunc(ours.Answer, elsewhere) {
		return
	}
	chosen := ours.Answer[0].Header().Rrtype
	bind.Answer = slices.DeleteFunc(bind.Answer, func(rr dns.RR) bool { return rr.Header().Rrtype != chosen })
}

// allowTopBitTTL reads BIND's TTLs as a client must (RFC 2181 §8). BIND sends the top bit on, and ours must not.
func allowTopBitTTL(bind []dns.RR) {
	for _, rr := range bind {
		if h := rr.Header(); h.Ttl > math.MaxInt32 {
			h.Ttl = 0
		}
	}
}

// allowSerialForSpelling reports whether BIND's zone changed only in what a client reads as the same: the case of a
// name, or a TTL that means 0.
func allowSerialForSpelling(before, after snapshot) bool {
	return slices.Equal(before.lines, after.lines) && !slices.Equal(before.verbatim, after.verbatim)
}

// allowSerialForLoneDS reports whether the message came to nothing but added a DS where there is no delegation. BIND
// raises the serial before it drops such a record.
func allowSerialForLoneDS(m *dns.Msg, before, after snapshot) bool {
	return slices.Equal(before.lines, after.lines) && slices.ContainsFunc(m.Ns, func(rr dns.RR) bool {
		h := rr.Header()
		return h.Class == dns.ClassINET && h.Rrtype == dns.TypeDS && !slices.ContainsFunc(after.records, func(kept dns.RR) bool {
			return kept.Header().Rrtype == dns.TypeDS && strings.EqualFold(kept.Header().Name, h.Name)
		})
	})
}

// allowStricterData reports whether data that BIND accepts may be refused: a type that is not the tenant's to write, or
// a compression pointer where RFC 3597 §4 forbids one.
func allowStricterData(rcode string, rrtype uint16, data []byte) bool {
	switch rrtype {
	case dns.TypeSOA, dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY, dns.TypeNSEC3PARAM, dns.TypeSIG:
		return rcode != "NOERROR"
	case dns.TypeIPSECKEY:
		return rcode == "FORMERR" && len(data) > 3 && data[1] == dns.IPSECGatewayHost && data[3] >= 0xc0
	}
	return false
}
