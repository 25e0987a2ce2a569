package zonefile

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/rdata"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const genericMark = `\#`

// libraryFrame is the part of the library's errors that is about the line it was given, and not about the file.
var libraryFrame = regexp.MustCompile(`^dns: | at line: \d+:\d+$`)

func parseRR(line string, origin dnsname.Name) (dns.RR, error) {
	parser := dns.NewZoneParser(strings.NewReader(line+"\n"), origin.String(), "")
	if rr, ok := parser.Next(); ok {
		return rr, nil
	}
	if err := parser.Err(); err != nil {
		return nil, errors.New(libraryFrame.ReplaceAllString(err.Error(), ""))
	}
	return nil, rdata.ErrMalformed
}

func parseName(word string, origin dnsname.Name) (dnsname.Name, error) {
	switch {
	case word == "@":
		return origin, nil
	case word[0] == '"':
		return "", fmt.Errorf("%.80q is not a name: take the quotes off", word)
	case dns.IsFqdn(word) || origin == dnsname.Root:
		return dnsname.Parse(word)
	}
	return dnsname.Parse(word + "." + origin.String())
}

func parseTTL(word string) (uint32, error) {
	ttl, err := strconv.ParseUint(word, 10, 31)
	if err == nil {
		return uint32(ttl), nil
	}
	if rr, err := parseRR(". "+word+" IN A 0.0.0.0", dnsname.Root); err == nil && rr.Header().Ttl <= math.MaxInt32 {
		return rr.Header().Ttl, nil
	}
	return 0, fmt.Errorf("%.80q is not a TTL: give seconds up to %d, or a time such as 1h", word, math.MaxInt32)
}

func parseType(word string) (uint16, error) {
	upper := strings.ToUpper(word)
	if rrtype, ok := dns.StringToType[upper]; ok {
		return rrtype, nil
	}
	number, ok := strings.CutPrefix(upper, "TYPE")
	if rrtype, err := strconv.ParseUint(number, 10, 16); ok && err == nil {
		return uint16(rrtype), nil
	}
	return 0, fmt.Errorf("%.80q is not a type: a record reads NAME [TTL] [IN] TYPE DATA, from the left edge", word)
}

// parseData returns a record's data, checked as that of an update is.
func parseData(rrtype uint16, words []string, origin dnsname.Name) (string, error) {
	var data []byte
	var err error
	switch {
	case len(words) == 0:
		err = errors.New("the record has no data")
	case words[0] == genericMark:
		data, err = genericData(words[1:])
	case rrtype == dns.TypeHINFO || rrtype == dns.TypeISDN:
		// The library would split, join or add strings to make two. As a TXT they stay as written, to be counted below.
		data, err = textData(dns.TypeTXT, strings.Join(words, " "), origin)
	default:
		data, err = textData(rrtype, strings.Join(words, " "), origin)
	}
	if err != nil {
		return "", err
	}
	raw := append(make([]byte, wire.HeaderLen, wire.HeaderLen+len(data)), data...)
	checked, err := rdata.Read(raw, wire.Record{Type: rrtype, Data: wire.HeaderLen, End: len(raw)})
	if err != nil || checked != string(data) { // it differs if a name was compressed
		return "", rdata.ErrMalformed
	}
	return checked, nil
}

func genericData(words []string) ([]byte, error) {
	if len(words) > 0 {
		data, err := hex.DecodeString(strings.Join(words[1:], ""))
		if err == nil && words[0] == strconv.Itoa(len(data)) && len(data) <= math.MaxUint16 {
			return data, nil
		}
	}
	return nil, errors.New(`after \# come the number of bytes, and that many bytes in hex`)
}

func textData(rrtype uint16, text string, origin dnsname.Name) ([]byte, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not UTF-8: save the file as that")
	}
	rr, err := parseRR(fmt.Sprintf(". 0 IN TYPE%d %s", rrtype, text), origin)
	if err != nil {
		return nil, err
	}
	const header = 11 // with the root as the owner
	buf := make([]byte, dns.Len(rr)+1)
	end, err := dns.PackRR(rr, buf, 0, nil, false)
	if err != nil {
		return nil, rdata.ErrMalformed
	}
	return buf[header:end], nil
}

// parseNotes returns a record with the lease and the mark that its comments give. Other comments are passed over.
func parseNotes(comments []string) (r zone.Record, err error) {
	for _, comment := range comments {
		comment, _, _ = strings.Cut(comment, ";")
		notes, ours := strings.CutPrefix(strings.ToLower(comment), notePrefix)
		if !ours {
			continue
		}
		for word := range strings.FieldsSeq(notes) {
			text, isLease := strings.CutPrefix(word, noteExpires)
			end, err := time.Parse(time.RFC3339, strings.ToUpper(text))
			switch {
			case word == noteDerived:
				r.Derived = true
			case isLease && err == nil && end.Unix() > 0 && end.UTC().Year() <= 9999:
				r.Expires = end.Unix()
			default:
				return r, fmt.Errorf("%.80q after %s is neither %s nor a lease such as %s2030-01-31T12:00:00Z: "+
					"put a remark after another semicolon", word, notePrefix, noteDerived, noteExpires)
			}
		}
	}
	return r, nil
}
