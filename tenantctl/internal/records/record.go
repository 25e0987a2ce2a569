package records

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

const (
	// DefaultTTL is for a new set that was given no TTL.
	DefaultTTL = 300
	// KeepTTL, as the TTL of a record to add, stands for the TTL that its set has, or else DefaultTTL.
	KeepTTL = math.MaxUint32
)

// Record is a record as it is shown. Data is in the syntax of a zone file.
type Record struct {
	Name string `json:"name"`
	TTL  uint32 `json:"ttl"`
	Type string `json:"type"`
	Data string `json:"data"`
}

// Show makes a Record of rr.
func Show(rr dns.RR) Record {
	h := rr.Header()
	fields := strings.SplitN(rr.String(), "\t", 5)
	return Record{Name: h.Name, TTL: h.Ttl, Type: dns.Type(h.Rrtype).String(), Data: fields[len(fields)-1]}
}

func (r Record) String() string { return fmt.Sprintf("%s %d %s %s", r.Name, r.TTL, r.Type, r.Data) }

// Action is what happens to a record.
type Action string

// The actions. Retimed is a record that stays, with another TTL.
const (
	Added   Action = "add"
	Removed Action = "remove"
	Retimed Action = "ttl"
)

// Change is one difference that an edit made, or would make.
type Change struct {
	Action Action `json:"action"`
	Zone   string `json:"zone"`
	Record
}

func (c Change) String() string { return fmt.Sprintf("%s %s", c.Action, c.Record) }

// Header begins a record of class IN.
func Header(name string, rrtype uint16, ttl uint32) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET, Ttl: ttl}
}

// Address makes an A or AAAA record.
func Address(name string, addr netip.Addr, ttl uint32) dns.RR {
	if addr = addr.Unmap(); addr.Is4() {
		return &dns.A{Hdr: Header(name, dns.TypeA, ttl), A: addr.AsSlice()}
	}
	return &dns.AAAA{Hdr: Header(name, dns.TypeAAAA, ttl), AAAA: addr.AsSlice()}
}

// AddressOf returns the address in an A or AAAA record.
func AddressOf(rr dns.RR) (netip.Addr, bool) {
	switch rr := rr.(type) {
	case *dns.A:
		return netip.AddrFromSlice(rr.A.To4())
	case *dns.AAAA:
		return netip.AddrFromSlice(rr.AAAA)
	}
	return netip.Addr{}, false
}

// TXT makes a record that says exactly text, cut between characters into strings of at most 255 bytes.
func TXT(name, text string, ttl uint32) *dns.TXT {
	txt := &dns.TXT{Hdr: Header(name, dns.TypeTXT, ttl)}
	for more := true; more; more = text != "" {
		n := min(len(text), 255)
		for n < len(text) && n > 255-utf8.UTFMax && !utf8.RuneStart(text[n]) {
			n--
		}
		txt.Txt = append(txt.Txt, strings.ReplaceAll(text[:n], `\`, `\\`))
		text = text[n:]
	}
	return txt
}

// Normal returns rr as it would come back from a server, so that two spellings of one record compare equal.
func Normal(rr dns.RR) (dns.RR, error) {
	wire := make([]byte, dns.Len(rr)+1)
	n, err := dns.PackRR(dns.Copy(rr), wire, 0, nil, false)
	var back dns.RR
	if err == nil {
		back, _, err = dns.UnpackRR(wire[:n], 0)
	}
	if err != nil {
		return nil, fault.Usage("%s %s is too long, or not a valid record: %w", rr.Header().Name, dns.Type(rr.Header().Rrtype), err)
	}
	back.Header().Name, back.Header().Class = dns.CanonicalName(back.Header().Name), dns.ClassINET
	return back, nil
}

func index(set []dns.RR, rr dns.RR) int {
	return slices.IndexFunc(set, func(other dns.RR) bool { return dns.IsDuplicate(other, rr) })
}

func sameRecords(a, b []dns.RR) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(rr dns.RR) bool { return index(b, rr) < 0 })
}

func withTTL(rr dns.RR, ttl uint32) dns.RR {
	rr = dns.Copy(rr)
	rr.Header().Ttl = ttl
	return rr
}

// Signing reports the types that signing a zone makes.
func Signing(rrtype uint16) bool {
	return slices.Contains([]uint16{
		dns.TypeRRSIG, dns.TypeNSEC, dns.TypeNSEC3, dns.TypeNSEC3PARAM, dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY,
		dns.TypeSIG, dns.TypeNXT, 65534, // the last is where BIND notes how far it has signed
	}, rrtype)
}

// ServersOwn reports the records that a server keeps for itself: the SOA, the apex NS set and those of signing.
func ServersOwn(zone, name string, rrtype uint16) bool {
	return rrtype == dns.TypeSOA || rrtype == dns.TypeNS && strings.EqualFold(name, zone) || Signing(rrtype)
}

// parent is the name one label up. The root is its own parent.
func parent(name string) string {
	if next, end := dns.NextLabel(name, 0); !end {
		return name[next:]
	}
	return "."
}

// Storable is false for the types that only questions and messages have (RFC 6895 §3.1).
func Storable(rrtype uint16) bool {
	return rrtype != 0 && rrtype != dns.TypeOPT && (rrtype < 128 || rrtype > 255) && rrtype != math.MaxUint16
}

// HasTarget reports the common types whose data ends in a name.
func HasTarget(rrtype uint16) bool {
	return slices.Contains([]uint16{dns.TypeCNAME, dns.TypeDNAME, dns.TypeNS, dns.TypePTR, dns.TypeMX, dns.TypeSRV}, rrtype)
}
