package zonefile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
)

// Entry is one record of a file.
type Entry struct {
	// Name is in full and in lower case.
	Name string
	Type uint16
	// TTL is the record's own, or the one that it inherits. It is NoTTL if there is neither.
	TTL uint32
	// Data is in wire form, and has passed rdata.Check. It is empty for the records that signing makes.
	Data     string
	Comments []string

	line   int
	words  []word // the data as it was written, valid until the next record is read
	setTTL uint32 // the TTL that BIND gives the record's whole set
}

// ReadBackup calls add for each record of a DNS server's backup. An error begins with its line.
//
// It differs from Read where the origins of the files differ. No provider wrote a backup, so a name with no final dot is
// relative. Nothing is skipped or repaired, because a restore must be exact. And it takes two slips of hand editing that
// BIND refuses: an indented directive, and a TTL such as 1h30 whose last number has no unit.
func ReadBackup(text, zone string, add func(Entry) error) error {
	p := parser{zone: zone, backup: true, add: add}
	return p.parse(text)
}

// parser is one pass over a file.
type parser struct {
	zone   string
	backup bool            // see ReadBackup
	full   map[string]bool // the dotless names to read as full ones, in lower case
	add    func(Entry) error

	line          int
	origin, owner string
	ttls          ttls

	doubts   []doubt
	warnings []string
	warned   int // counts the warnings past maxNotes too
	dig      transcript
	// badSerial says that the last SOA's serial was too large, and was read as 0.
	badSerial bool
}

func (p *parser) parse(text string) error {
	p.origin = p.zone
	p.ttls.fallback = NoTTL
	for s := newScanner(text); s.rest != ""; {
		st, err := s.next()
		if err != nil {
			return err
		}
		p.dig.note(st.comments)
		p.line = st.line
		if err := p.parseStatement(st); err != nil {
			return atLine(st.line, err)
		}
	}
	return nil
}

func (p *parser) warn(format string, args ...any) {
	p.note(atLine(p.line, fmt.Errorf(format, args...)).Error())
}

func (p *parser) note(warning string) {
	p.warned++
	if p.warned <= maxNotes {
		p.warnings = append(p.warnings, warning)
	}
}

func (p *parser) parseStatement(st statement) error {
	if len(st.words) == 0 {
		return nil
	}
	switch first := st.words[0]; {
	case first.quoted:
	case strings.HasPrefix(first.text, "#") || strings.HasPrefix(first.text, "//"):
		return errors.New("a comment in a zone file starts with a semicolon")
	case strings.HasPrefix(first.text, "```") && !p.backup:
		return errors.New("this is a Markdown fence: keep only what is between the fences")
	case strings.HasPrefix(first.text, "$") && st.indented && !p.backup:
		return fmt.Errorf("%.80s must start at the left edge", first.text)
	case strings.HasPrefix(first.text, "$"):
		return p.parseDirective(strings.ToUpper(first.text), st.words[1:])
	}
	return p.parseRecord(st)
}

func (p *parser) parseDirective(directive string, values []word) (err error) {
	if directive != "$ORIGIN" && directive != "$TTL" {
		return fmt.Errorf("%.80s is not supported: write the records out, as named-compilezone does", directive)
	}
	if len(values) != 1 || values[0].quoted {
		return fmt.Errorf("%s takes one value, with no quotes", directive)
	}
	if directive == "$TTL" {
		ttl, err := p.parseTTL(values[0].text)
		p.ttls.setDefault(ttl)
		return err
	}
	p.origin, err = p.fullName(values[0].text, endsInZone)
	return err
}

// fullName makes a full name of one in the file. It notes a doubt if the name is relative and meantAsFull suspects it.
func (p *parser) fullName(text string, meantAsFull func(text, zone string) bool) (string, error) {
	if p.backup {
		return absolute(text, p.origin)
	}
	// GoDaddy ends the owners of SRV records with ".@". To BIND, this @ is a label like any other.
	if relative, ok := strings.CutSuffix(text, "@"); ok && len(relative) > 1 && dns.IsFqdn(relative) {
		text = strings.TrimSuffix(relative, ".")
		p.warn("%.80s@ is read as %.80s, below the origin", relative, text)
	}
	name, err := absolute(text, p.origin)
	switch {
	case err != nil || dns.IsFqdn(text) || p.origin == "." || !meantAsFull(text, p.zone):
		return name, err
	case p.full[strings.ToLower(text)]:
		return absolute(text, ".")
	case len(p.doubts) == MaxRecords:
		return "", fmt.Errorf("more than %d names look like full ones and have no final dot: add the dots", MaxRecords)
	}
	p.doubts = append(p.doubts, doubt{p.line, text, name})
	return name, nil
}

func (p *parser) parseRecord(st statement) error {
	words := st.words
	if !st.indented {
		words = words[1:]
	}
	h, words, err := p.parseHeader(words)
	if err != nil && st.indented {
		return fmt.Errorf("%w, and an indented line goes on with the name above it", err)
	}
	if err != nil {
		return err
	}
	if h.Rrtype == dns.TypeTSIG && h.Class == dns.ClassANY {
		return nil // dig prints the signature of each message of a transfer.
	}
	if err := p.parseOwner(st, h.Rrtype); err != nil {
		return err
	}
	e := Entry{Name: dns.CanonicalName(p.owner), Type: h.Rrtype, Comments: st.comments, line: p.line, words: words}
	e.Data, err = p.parseData(e)
	if err != nil {
		return fmt.Errorf("%s %s: %w", e.Name, rrtype.Type(e.Type), err)
	}
	e.TTL, e.setTTL = p.ttls.assign(p.owner, e, h.Ttl)
	return p.add(e)
}

func (p *parser) parseOwner(st statement, recordType uint16) (err error) {
	first := st.words[0]
	isSOA := recordType == dns.TypeSOA
	switch {
	case st.indented && p.owner == "":
		return errors.New("the first record has no name: a name must start at the left edge")
	case st.indented:
	case first.quoted && p.backup:
		return fmt.Errorf("%.80q is not a name: take the quotes off", first.text)
	case isSOA && strings.EqualFold(first.text+".", p.zone): // Cloudflare leaves the final dot off this one name.
		p.owner = p.zone
	default:
		p.owner, err = p.fullName(first.text, endsInZone)
	}
	switch {
	case err != nil:
		return err
	case !dns.IsSubDomain(p.zone, p.owner):
		return fmt.Errorf("%s is outside the zone %s: remove it, or name the zone that this file is for", p.owner, p.zone)
	case p.backup && !st.indented && first.text != "@" && !dns.IsFqdn(first.text) && dns.IsSubDomain(p.zone+p.zone, p.owner):
		return fmt.Errorf("%s has the zone's name twice: end a full name with a dot", p.owner)
	// An $ORIGIN with no final dot puts the zone's name twice into the SOA's. That is reported as a doubt, and not here.
	case isSOA && !strings.EqualFold(p.owner, p.zone) && !strings.EqualFold(p.owner, p.zone+p.zone):
		return fmt.Errorf("the SOA is that of %s, and not of %s: remove it, or name the zone that this file is for", p.owner, p.zone)
	}
	return nil
}

// aging is the time of a dynamic record's last refresh, which Windows puts before its TTL.
var aging = regexp.MustCompile(`(?i)^\[(AGE|Aging):\d+\]$`)

// parseHeader reads the TTL and the class, in either order, and the type. It also returns the words of the data.
func (p *parser) parseHeader(words []word) (h dns.RR_Header, data []word, err error) {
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
			h.Ttl, err = p.parseTTL(w.text)
			if err != nil {
				return h, nil, fmt.Errorf("%w: %s", err, form)
			}
		case class == "" && (dns.StringToClass[upper] != 0 || strings.HasPrefix(upper, "CLASS")):
			class = upper
		default:
			recordType, ok := rrtype.Parse(w.text)
			if !ok {
				return h, nil, fmt.Errorf("%.80q is not a type of record in the DNS: %s", w.text, form)
			}
			h.Rrtype = uint16(recordType)
			if class == "ANY" && h.Rrtype == dns.TypeTSIG {
				h.Class = dns.ClassANY
			} else if !slices.Contains([]string{"", "IN", "CLASS1"}, class) {
				return h, nil, fmt.Errorf("the class is %.80s, and only IN is served", class)
			}
			return h, words[i+1:], nil
		}
	}
	return h, nil, errors.New("the record has no type: " + form)
}

func (p *parser) parseData(e Entry) (string, error) {
	switch {
	case p.backup && slices.ContainsFunc(e.words, func(w word) bool { return !utf8.ValidString(w.text) }):
		return "", errors.New("the text is not UTF-8: save the file as that")
	case Signing(e.Type) && (!p.backup || !isGeneric(e.words)):
		return "", nil // An import skips these records and a restore refuses them, so their text need not be understood.
	case e.Type == dns.TypeSOA && !p.backup:
		p.skipBadSerial(e.words)
	}
	meantAsFull := looksFull
	if ServersOwn(p.zone, e.Name, e.Type) {
		meantAsFull = func(_, _ string) bool { return false } // The record is skipped, so either reading will do.
	}
	return encode(e.Type, e.words, func(text string) (string, error) { return p.fullName(text, meantAsFull) })
}

// skipBadSerial replaces a serial that is too large. No secondary can have such a serial, so it need not stop an import.
func (p *parser) skipBadSerial(soa []word) {
	const serial = 2
	p.badSerial = false
	if len(soa) <= serial || isGeneric(soa) {
		return
	}
	if _, err := strconv.ParseUint(soa[serial].text, 10, 32); errors.Is(err, strconv.ErrRange) {
		p.warn("the serial %.80s is too large for an SOA, and is passed over", soa[serial].text)
		soa[serial].text = "0"
		p.badSerial = true
	}
}
