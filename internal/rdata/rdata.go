// Package rdata knows the data of a record: how to check it, compare it and hand it to the DNS library. Data is kept as
// the uncompressed bytes that the client sent, so that every type is served exactly as it came (RFC 3597).
package rdata

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// ErrMalformed means that data does not have the form of its type.
var ErrMalformed = errors.New("the data does not have the form of its type")

// Read returns the checked, uncompressed data that runs from start to the end of message. The names in it may point to
// earlier parts of message.
func Read(rrtype uint16, message []byte, start int) (string, error) {
	fields, hasLayout := layouts[rrtype]
	check, hasCheck := checks[rrtype]
	_, libraryKnows := dns.TypeToRR[rrtype]
	data, ok := message[start:], true
	if hasLayout {
		data, ok = fields.expand(message, start)
	} else if libraryKnows && !hasCheck {
		ok = survivesLibrary(rrtype, data)
	}
	if !ok || hasCheck && !check(data) {
		return "", ErrMalformed
	}
	return string(data), nil
}

// Check is Read for data that is not in a message, and so can have no compressed name.
func Check(rrtype uint16, data []byte) error {
	checked, err := Read(rrtype, data, 0)
	if err == nil && checked != string(data) {
		return ErrMalformed
	}
	return err
}

// survivesLibrary checks a type that has no rules here. The library fills data that is too short with zeros, so a
// fault shows only when the record is packed again and differs.
func survivesLibrary(rrtype uint16, data []byte) bool {
	if len(data) == 0 {
		return false
	}
	rr, err := unpack(dns.RR_Header{Name: ".", Rrtype: rrtype}, data)
	if err != nil {
		return false
	}
	const header = 11
	buf := make([]byte, header+len(data)+1)
	n, err := dns.PackRR(rr, buf, 0, nil, false)
	return err == nil && bytes.Equal(buf[header:n], data)
}

func unpack(h dns.RR_Header, data []byte) (dns.RR, error) {
	h.Rdlength = uint16(len(data))
	rr, _, err := dns.UnpackRRWithHeader(h, data, 0)
	return rr, err
}

// Compare orders checked data of one type. Names inside it compare without regard to case, and all else exactly.
func Compare(rrtype uint16, a, b string) int {
	fields := layouts[rrtype]
	return strings.Compare(fields.fold(a), fields.fold(b))
}

// Canonical is checked data as DNSSEC signs it. Names are in lower case only in the types that RFC 4034 §6.2 lists.
func Canonical(rrtype uint16, data string) string {
	if rrtype == dns.TypeSVCB || rrtype == dns.TypeHTTPS || rrtype == dns.TypeNSAPPTR {
		return data
	}
	return layouts[rrtype].fold(data)
}

// RR makes the library's record. The common types get their own structs, which other plugins can read and the library
// can compress. All others stay opaque, since not every struct gives back the bytes that it was made from.
func RR(owner string, rrtype uint16, ttl uint32, data string) dns.RR {
	h := dns.RR_Header{Name: owner, Rrtype: rrtype, Class: dns.ClassINET, Ttl: ttl}
	switch rrtype {
	case dns.TypeA, dns.TypeAAAA, dns.TypeNS, dns.TypeCNAME, dns.TypeSOA, dns.TypePTR, dns.TypeMX, dns.TypeTXT,
		dns.TypeSRV, dns.TypeDNAME:
		if rr, err := unpack(h, []byte(data)); err == nil && !hasEscapes(rr) {
			return rr
		}
	}
	return &dns.RFC3597{Hdr: h, Rdata: hex.EncodeToString([]byte(data))}
}

// hasEscapes reports a TXT that the library takes for longer than it is, so that it would truncate a reply that fits.
func hasEscapes(rr dns.RR) bool {
	txt, ok := rr.(*dns.TXT)
	return ok && slices.ContainsFunc(txt.Txt, func(s string) bool { return strings.Contains(s, `\`) })
}

// Text is checked data in zone-file syntax, on one line of printable ASCII.
func Text(rrtype uint16, data string) string {
	if rrtype == dns.TypeA && len(data) == 4 { // most of what is logged
		return netip.AddrFrom4([4]byte([]byte(data))).String()
	}
	if rr, err := unpack(dns.RR_Header{Name: ".", Rrtype: rrtype, Class: dns.ClassINET}, []byte(data)); err == nil {
		text, ok := strings.CutPrefix(rr.String(), rr.Header().String())
		if ok && text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
			return text
		}
	}
	return strings.TrimSpace(fmt.Sprintf(`\# %d %x`, len(data), data))
}

// FromName is the data of a type that holds one name, such as NS or PTR.
func FromName(n dnsname.Name) string { return string(n.AppendWire(nil)) }
