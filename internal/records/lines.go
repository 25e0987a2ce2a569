package records

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// Line is a record's data as a person edits it in a form: as in a zone file, but a TXT record as its plain text wherever that
// says all about it.
func Line(rr dns.RR) string {
	txt, isText := rr.(*dns.TXT)
	if !isText {
		return strings.TrimSpace(zonefile.Text(rr))
	}
	text := rfc2136.Text(txt)
	typable := text != "" && text == strings.TrimSpace(text) && !isQuoted(text) && !isPastedQuote(text) &&
		utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	if !typable {
		return zonefile.Text(rr)
	}
	again, err := normal(TXT(txt.Hdr.Name, text, txt.Hdr.Ttl))
	if err != nil || !dns.IsDuplicate(again, rr) {
		return zonefile.Text(rr) // It is cut into strings in its own way, which matters to DNS-SD.
	}
	return text
}

func isQuoted(text string) bool { return strings.HasPrefix(text, `"`) }

func isPastedQuote(text string) bool {
	return strings.HasPrefix(text, "“") && strings.HasSuffix(text, "”")
}

// ParseLine reads what Line writes, for a full name. It asks the server nothing.
func (p *Publisher) ParseLine(name string, rrtype uint16, ttl uint32, line string) (dns.RR, error) {
	e := nameEdit{&Draft{p: p}, name, Values{Type: rrtype, TTL: ttl}}
	rr, err := e.parseLine(line)
	if err != nil {
		return nil, err
	}
	return normal(rr)
}

// parseLines reads what Line writes. A line that was left as it was stands for its record in there, whatever that holds.
func (e nameEdit) parseLines(there []dns.RR) ([]dns.RR, error) {
	byLine := map[string]dns.RR{}
	for _, rr := range there {
		byLine[Line(rr)] = rr
	}
	var rrs []dns.RR
	for _, line := range e.values.Data {
		if rr := byLine[line]; rr != nil {
			rrs = append(rrs, withTTL(rr, e.values.TTL))
			continue
		}
		rr, err := e.parseLine(line)
		if err != nil {
			return nil, err
		}
		rrs = append(rrs, rr)
	}
	return rrs, nil
}

func (e nameEdit) parseLine(line string) (dns.RR, error) {
	if e.values.Type == dns.TypeTXT && isPastedQuote(line) {
		return nil, fault.Usage("the text is in typographic quotes: remove them")
	}
	if e.values.Type == dns.TypeTXT && !isQuoted(line) {
		return normal(TXT(e.name, line, e.values.TTL))
	}
	return e.parseValue(line)
}
