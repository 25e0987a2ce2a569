package zonefile

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// Record parses the data of one record. The names in it must be full.
func Record(name string, rrtype uint16, ttl uint32, data string) (dns.RR, error) {
	encoded, err := Data(rrtype, data)
	if err != nil {
		return nil, err
	}
	return newRR(dns.CanonicalName(name), rrtype, ttl, encoded), nil
}

// RecordFromRoot is Record for a DNS service's spelling, in which a name is full with or without its final dot.
func RecordFromRoot(name string, rrtype uint16, ttl uint32, data string) (dns.RR, error) {
	encoded, err := parseValue(rrtype, data, ".")
	if err != nil {
		return nil, err
	}
	return newRR(dns.CanonicalName(name), rrtype, ttl, encoded), nil
}

// Data is Record for a caller who wants only the data, in wire form.
func Data(rrtype uint16, text string) (string, error) {
	return parseValue(rrtype, text, "")
}

// checkDoubledQuotes refuses a text that was pasted with its typographic quotes, and then put in straight ones.
func checkDoubledQuotes(text string) error {
	if strings.HasPrefix(text, "“") && strings.HasSuffix(text, "”") {
		return errors.New(`the text has typographic quotes inside its straight ones: remove them, or write the first as \226\128\156`)
	}
	return nil
}

// parseValue returns the wire form of one record's data. With no origin, the names in it must be full.
func parseValue(rrtype uint16, text, origin string) (string, error) {
	if strings.ContainsAny(text, "\r\n") {
		return "", errors.New("a value is one line")
	}
	st, err := newScanner(text).next()
	if err != nil {
		return "", errors.New(strings.TrimPrefix(err.Error(), "line 1: "))
	}
	if len(st.comments) > 0 {
		return "", errors.New("a semicolon in a value must be inside quotes")
	}
	for _, w := range st.words {
		if err := checkDoubledQuotes(w.text); err != nil {
			return "", err
		}
	}
	return encode(rrtype, st.words, func(name string) (string, error) { return absolute(name, origin) })
}

func newRR(name string, rrtype uint16, ttl uint32, data string) dns.RR {
	h := dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET, Ttl: ttl, Rdlength: uint16(len(data))}
	return Unpack(h, []byte(data), 0)
}

// alwaysTyped are the types whose structs hold any valid data. They include all whose names a message may compress
// (RFC 3597 §4), which cannot be kept as bytes.
var alwaysTyped = []uint16{
	dns.TypeA, dns.TypeAAAA, dns.TypeTXT, dns.TypeNS, dns.TypeCNAME, dns.TypeSOA, dns.TypePTR, dns.TypeMX, dns.TypeSRV,
	dns.TypeDNAME, dns.TypeMB, dns.TypeMD, dns.TypeMF, dns.TypeMG, dns.TypeMR, dns.TypeMINFO, dns.TypeRP, dns.TypeAFSDB,
	dns.TypeRT, dns.TypePX, dns.TypeNAPTR, dns.TypeKX,
}

// Unpack returns the record whose data runs from start to the end of message. It is a *dns.RFC3597 where the library's
// struct would not give the same bytes back, as for a CAA with a backslash or an AMTRELAY with its discovery bit.
func Unpack(h dns.RR_Header, message []byte, start int) dns.RR {
	data := message[start:]
	rr, _, err := dns.UnpackRRWithHeader(h, message, start)
	// A NULL survives, but its struct prints its bytes as they are.
	if err == nil && h.Rrtype != dns.TypeNULL && (slices.Contains(alwaysTyped, h.Rrtype) || hasData(rr, data)) {
		return rr
	}
	return &dns.RFC3597{Hdr: h, Rdata: hex.EncodeToString(data)}
}

// Normal returns rr as it would come back from a server, so that two spellings of one record compare equal.
func Normal(rr dns.RR) (dns.RR, error) {
	h := rr.Header()
	name, err := absolute(h.Name, "")
	if err != nil {
		return nil, err
	}
	data, err := WireData(rr)
	if err != nil {
		return nil, fmt.Errorf("the data is too long, or not valid: %w", err)
	}
	return newRR(dns.CanonicalName(name), h.Rrtype, h.Ttl, string(data)), nil
}

// WireData returns a record's data, with no name compressed.
func WireData(rr dns.RR) ([]byte, error) {
	const header = 11 // with the root as the owner
	rr = dns.Copy(rr)
	rr.Header().Name = "."
	wire := make([]byte, dns.Len(rr)+1) // the library wants a byte of room for an empty text at the end
	end, err := dns.PackRR(rr, wire, 0, nil, false)
	if err != nil {
		return nil, err
	}
	return wire[header:end], nil
}

func hasData(rr dns.RR, data []byte) bool {
	packed, err := WireData(rr)
	return err == nil && bytes.Equal(packed, data)
}

// Text is a record's data as the library writes it.
func Text(rr dns.RR) string {
	fields := strings.SplitN(rr.String(), "\t", 5)
	return strings.Clone(fields[len(fields)-1]) // The copy lets go of the rest of the line.
}
