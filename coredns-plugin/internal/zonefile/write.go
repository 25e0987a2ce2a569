// Package zonefile writes a zone as a file that BIND reads (RFC 1035 §5), and reads it back with nothing lost. Leases
// and the mark of a derived PTR are in comments.
package zonefile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/rdata"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	notePrefix  = "tenantzone:"
	noteExpires = "expires="
	noteDerived = "derived"
	// endMark tells a whole file from one that was cut at the end of a line.
	endMark = "end of zone"
)

// readable has the types that the DNS library and BIND write alike. All others are written as bytes (RFC 3597 §5).
var readable = []uint16{
	dns.TypeA, dns.TypeAAAA, dns.TypeNS, dns.TypeSOA, dns.TypeCNAME, dns.TypeDNAME, dns.TypePTR, dns.TypeMX, dns.TypeTXT,
	dns.TypeSRV, dns.TypeCAA, dns.TypeSSHFP, dns.TypeTLSA, dns.TypeDS, dns.TypeDHCID, dns.TypeHINFO, dns.TypeSPF,
}

// Write returns the file: ASCII, with a line for each record and every name in full.
func Write(z *zone.Zone) []byte {
	text := fmt.Appendf(nil, "$ORIGIN %s\n", z.Apex())
	set := func(name dnsname.Name, s zone.Set) {
		owner := ownerText(name)
		for r := range s.Records() {
			text = fmt.Appendf(text, "%s\t%d\tIN\t%s%s\n", owner, s.TTL, typeAndData(s.Type, r.Data), note(r))
		}
	}
	set(z.Apex(), z.Set(z.Apex(), dns.TypeSOA))
	set(z.Apex(), z.Set(z.Apex(), dns.TypeNS))
	for name, node := range z.Nodes() {
		for s := range node.Sets() {
			set(name, s)
		}
	}
	return append(text, "; "+endMark+"\n"...)
}

// ownerText escapes a first byte that would make the line look like a directive or a comment.
func ownerText(name dnsname.Name) string {
	text := name.String()
	if strings.ContainsAny(text[:1], "$#/") {
		return fmt.Sprintf(`\%03d%s`, text[0], text[1:])
	}
	return text
}

func typeAndData(rrtype uint16, data string) string {
	if slices.Contains(readable, rrtype) {
		text := rdata.Text(rrtype, data)
		if rrtype == dns.TypeA || readsBack(rrtype, text, data) {
			return dns.Type(rrtype).String() + "\t" + text
		}
	}
	return strings.TrimSpace(fmt.Sprintf("TYPE%d\t%s %d %x", rrtype, genericMark, len(data), data))
}

// readsBack is also false for text whose last field is empty, which BIND refuses.
func readsBack(rrtype uint16, text, data string) bool {
	e, err := (&scanner{rest: text}).next()
	if err != nil || strings.HasSuffix(text, " ") {
		return false
	}
	back, err := parseData(rrtype, e.words, dnsname.Root)
	return err == nil && back == data
}

func note(r zone.Record) (text string) {
	if r.Expires != 0 {
		text += " " + noteExpires + time.Unix(r.Expires, 0).UTC().Format(time.RFC3339)
	}
	if r.Derived {
		text += " " + noteDerived
	}
	if text == "" {
		return ""
	}
	return " ; " + notePrefix + text
}
