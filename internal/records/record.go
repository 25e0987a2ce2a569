package records

import (
	"fmt"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

const (
	// DefaultTTL is for a new set that was given no TTL.
	DefaultTTL = 300
	// KeepTTL, as the TTL of a record to add, stands for the TTL that its set has, or else DefaultTTL.
	KeepTTL = zonefile.NoTTL
)

// Record is a record as it is shown. Data is in the syntax of a zone file.
type Record struct {
	Name string `json:"name"`
	TTL  uint32 `json:"ttl"`
	Type string `json:"type"`
	Data string `json:"data"`
}

// RecordOf turns rr into text.
func RecordOf(rr dns.RR) Record {
	h := rr.Header()
	return Record{Name: h.Name, TTL: h.Ttl, Type: dns.Type(h.Rrtype).String(), Data: zonefile.Text(rr)}
}

func (r Record) String() string { return fmt.Sprintf("%s %d %s %s", r.Name, r.TTL, r.Type, r.Data) }

// Action is what happens to a record.
type Action string

// The actions. Retimed is a record that stays, with another TTL. Raised is the SOA, with a higher serial.
const (
	Added   Action = "add"
	Removed Action = "remove"
	Retimed Action = "ttl"
	Raised  Action = "serial"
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
	addr = addr.Unmap()
	if addr.Is4() {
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

// normal returns rr as it would come back from a server.
func normal(rr dns.RR) (dns.RR, error) {
	back, err := zonefile.Normal(rr)
	if err != nil {
		return nil, fault.Usage("%s %s: %w", rr.Header().Name, dns.Type(rr.Header().Rrtype), err)
	}
	return back, nil
}

func allNormal(rrs []dns.RR) ([]dns.RR, error) {
	all := make([]dns.RR, len(rrs))
	for i, rr := range rrs {
		var err error
		all[i], err = normal(rr)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// withTTL leaves rr as it is, since a draft's sets share their records.
func withTTL(rr dns.RR, ttl uint32) dns.RR {
	if rr.Header().Ttl == ttl {
		return rr
	}
	rr = dns.Copy(rr)
	rr.Header().Ttl = ttl
	return rr
}

// parent is the name one label up. The root is its own parent.
func parent(name string) string {
	if next, end := dns.NextLabel(name, 0); !end {
		return name[next:]
	}
	return "."
}
