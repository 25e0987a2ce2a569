package zonefile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

// parser is one pass over a file.
type parser struct {
	zone string
	// full has the dotless names to be read as full ones, in lower case.
	full map[string]bool

	line          int
	origin, owner string
	ttls          ttls

	file   *File
	doubts []doubt
	soas   int
}

func parse(text, zone string, full map[string]bool) (*parser, error) {
	p := &parser{
		zone: zone, full: full, origin: zone, ttls: ttls{fallback: NoTTL},
		file: &File{Skipped: map[string]int{}, sets: map[setKey]set{}},
	}
	var dig transcript
	for s := newScanner(text); s.rest != ""; {
		e, err := s.next()
		if err != nil {
			return nil, err
		}
		dig.note(e.comments)
		p.line = e.line
		if err := p.take(e); err != nil {
			return nil, atLine(e.line, err)
		}
	}
	return p, dig.check(p.soas)
}

func (p *parser) take(e entry) error {
	if len(e.words) == 0 {
		return nil
	}
	switch first := e.words[0]; {
	case first.quoted:
	case strings.HasPrefix(first.text, "#") || strings.HasPrefix(first.text, "//"):
		return errors.New("a comment in a zone file starts with a semicolon")
	case strings.HasPrefix(first.text, "```"):
		return errors.New("this is a Markdown fence: keep only what is between the fences")
	case strings.HasPrefix(first.text, "$") && e.indented:
		return fmt.Errorf("%.80s must start at the left edge", first.text)
	case strings.HasPrefix(first.text, "$"):
		return p.takeDirective(strings.ToUpper(first.text), e.words[1:])
	}
	return p.takeRecord(e)
}

func (p *parser) takeDirective(directive string, values []word) error {
	if directive != "$ORIGIN" && directive != "$TTL" {
		return fmt.Errorf("%.80s is not supported: write the records out, as named-compilezone does", directive)
	}
	if len(values) != 1 || values[0].quoted {
		return fmt.Errorf("%s takes one value, with no quotes", directive)
	}
	if directive == "$TTL" {
		ttl, err := parseTTL(values[0].text)
		p.ttls.setDefault(ttl)
		return err
	}
	origin, err := p.fullName(values[0].text, endsInZone)
	p.origin = origin
	return err
}

// fullName makes a full name of one in the file, and notes a doubt if meantAsFull says so of a relative one.
func (p *parser) fullName(text string, meantAsFull func(text, zone string) bool) (string, error) {
	// GoDaddy ends the owners of SRV records so. To BIND, this @ is a label like any other.
	if relative, ok := strings.CutSuffix(text, "@"); ok && len(relative) > 1 && dns.IsFqdn(relative) {
		text = strings.TrimSuffix(relative, ".")
		p.file.warn(p.line, "%.80s@ is read as %.80s, below the origin", relative, text)
	}
	name, err := absolute(text, p.origin)
	switch {
	case err != nil || dns.IsFqdn(text) || p.origin == "." || !meantAsFull(text, p.zone):
		return name, err
	case p.full[strings.ToLower(text)]:
		return absolute(text, ".")
	}
	p.doubts = append(p.doubts, doubt{p.line, text, name})
	return name, nil
}

func never(_, _ string) bool { return false }

func (p *parser) takeRecord(e entry) error {
	words := e.words
	if !e.indented {
		words = words[1:]
	}
	h, words, err := parseHeader(words)
	if err != nil && e.indented {
		return fmt.Errorf("%w, and an indented line goes on with the name above it", err)
	}
	if err != nil {
		return err
	}
	if h.Rrtype == dns.TypeTSIG && h.Class == dns.ClassANY {
		return nil // dig prints the signature of each message of a transfer
	}
	if err := p.takeOwner(e, h.Rrtype); err != nil {
		return err
	}
	h.Name = dns.CanonicalName(p.owner)
	rr, err := p.parseRecord(h, words)
	if err != nil {
		return fmt.Errorf("%s %s: %w", h.Name, typeName(h.Rrtype), err)
	}
	asked, given := p.ttls.take(p.owner, rr, h.Ttl)
	if ServersOwn(p.zone, h.Name, h.Rrtype) {
		p.file.Skipped[typeName(h.Rrtype)]++
		return nil
	}
	// In quotes such a character is the text's own, as it is to BIND. But it is seldom meant, and it breaks an SPF record.
	for _, w := range words {
		if err := textfile.CheckInvisible(w.text, p.line); err != nil {
			p.file.warnings = append(p.file.warnings, err.Error()+", unless it is meant")
		}
	}
	return p.file.add(rr, p.line, asked, given)
}

func (p *parser) takeOwner(e entry, rrtype uint16) (err error) {
	text := e.words[0].text
	switch {
	case e.indented && p.owner == "":
		return errors.New("the first record has no name: a name must start at the left edge")
	case e.indented:
	case rrtype == dns.TypeSOA && strings.EqualFold(text+".", p.zone): // Cloudflare leaves the final dot off this one name
		p.owner = p.zone
	default:
		p.owner, err = p.fullName(text, endsInZone)
	}
	switch {
	case err != nil:
		return err
	case !dns.IsSubDomain(p.zone, p.owner):
		return fmt.Errorf("%s is outside the zone %s: remove it, or name the zone that this file is for", p.owner, p.zone)
	// The zone's name twice comes of an $ORIGIN with no final dot, which is told as a doubt.
	case rrtype == dns.TypeSOA && !strings.EqualFold(p.owner, p.zone) && !strings.EqualFold(p.owner, p.zone+p.zone):
		return fmt.Errorf("the SOA is that of %s, and not of %s: remove it, or name the zone that this file is for",
			p.owner, p.zone)
	}
	return nil
}

// aging is the time of a dynamic record's last refresh, which Windows puts before its TTL.
var aging = regexp.MustCompile(`(?i)^\[(AGE|Aging):\d+\]$`)

// parseHeader reads the TTL and the class, in either order, and the type. It returns the words of the data too.
func parseHeader(words []word) (h dns.RR_Header, data []word, err error) {
	const form = "a record reads NAME [TTL] [IN] TYPE DATA"
	h = dns.RR_Header{Class: dns.ClassINET, Ttl: NoTTL}
	class := ""
	for i, w := range words {
		upper := strings.ToUpper(w.text)
		switch {
		case w.quoted:
			return h, nil, fmt.Errorf("%.80q stands where the type should: %s", w.text, form)
		case w.text[0] == '[' && aging.MatchString(w.text):
		case isDigit(w.text[0]) && h.Ttl == NoTTL:
			if h.Ttl, err = parseTTL(w.text); err != nil {
				return h, nil, fmt.Errorf("%w: %s", err, form)
			}
		case class == "" && (dns.StringToClass[upper] != 0 || strings.HasPrefix(upper, "CLASS")):
			class = upper
		default:
			rrtype, ok := ParseType(w.text)
			if !ok {
				return h, nil, fmt.Errorf("%.80q is not a type of record in the DNS: %s", w.text, form)
			}
			if class == "ANY" && rrtype == dns.TypeTSIG {
				h.Class = dns.ClassANY
			} else if !slices.Contains([]string{"", "IN", "CLASS1"}, class) {
				return h, nil, fmt.Errorf("the class is %.80s, and only IN is served", class)
			}
			h.Rrtype = rrtype
			return h, words[i+1:], nil
		}
	}
	return h, nil, errors.New("the record has no type: " + form)
}

func (p *parser) parseRecord(h dns.RR_Header, words []word) (dns.RR, error) {
	if Signing(h.Rrtype) {
		return &dns.RFC3597{Hdr: h}, nil // it is skipped, so its data is not read
	}
	meantAsFull := looksFull
	if ServersOwn(p.zone, h.Name, h.Rrtype) {
		meantAsFull = never // it is skipped too, so either reading will do
	}
	fullName := func(text string) (string, error) { return p.fullName(text, meantAsFull) }
	if h.Rrtype == dns.TypeSOA {
		return p.parseSOA(h, words, fullName)
	}
	return parseData(h, words, fullName)
}

// parseSOA notes the file's SOA, which may come twice, as it does in a transfer.
func (p *parser) parseSOA(h dns.RR_Header, words []word, fullName func(string) (string, error)) (dns.RR, error) {
	const serialField = 2
	tooLarge := false
	if len(words) > serialField && !isGeneric(words) {
		_, err := strconv.ParseUint(words[serialField].text, 10, 32)
		tooLarge = errors.Is(err, strconv.ErrRange)
	}
	if tooLarge { // No secondary can hold such a serial, so it need not stop the records.
		p.file.warn(p.line, "the serial %.80s is too large for an SOA, and is passed over", words[serialField].text)
		words[serialField].text = "0"
	}
	rr, err := parseData(h, words, fullName)
	soa, ok := rr.(*dns.SOA)
	if !ok || tooLarge {
		return rr, err
	}
	if first := p.file.SOA; first != nil && first.Serial != soa.Serial {
		return nil, fmt.Errorf("the serial is %d here and %d above: take one whole copy of the zone, and not an IXFR",
			soa.Serial, first.Serial)
	}
	p.file.SOA = soa
	p.soas++
	return soa, nil
}
