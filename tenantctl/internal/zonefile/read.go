// Package zonefile reads and writes zone files (RFC 1035 §5).
package zonefile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

const (
	// MaxBytes and MaxRecords bound a file.
	MaxBytes   = 128 << 20
	MaxRecords = 1_000_000
)

var (
	directive = regexp.MustCompile(`(?im)^\$(INCLUDE|GENERATE)\b`)
	origin    = regexp.MustCompile(`(?im)^\$ORIGIN[ \t]+([^\s;]+)`)
	control   = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]`)
	position  = regexp.MustCompile(` at line: \d+:\d+$`)
)

// File is what a zone file asks for.
type File struct {
	// Records have records.KeepTTL where the file gives no TTL.
	Records []dns.RR
	// Skipped counts the records that are the server's own, by type.
	Skipped map[string]int

	warnings []string
	sets     map[setKey]firstRecord
}

type setKey struct {
	name   string
	rrtype uint16
}

type firstRecord struct {
	line int
	ttl  uint32
}

// Line is where a set's first record ends.
func (f *File) Line(name string, rrtype uint16) int { return f.sets[setKey{name, rrtype}].line }

// Notes says what was left out, and what may not be as it was meant.
func (f *File) Notes() []string {
	var skipped []string
	for _, rrtype := range slices.Sorted(maps.Keys(f.Skipped)) {
		skipped = append(skipped, fmt.Sprintf("%d %s", f.Skipped[rrtype], rrtype))
	}
	if len(skipped) == 0 {
		return f.warnings
	}
	return append([]string{"skipped what the server keeps itself: " + strings.Join(skipped, ", ")}, f.warnings...)
}

// Origin returns the name in a file's first $ORIGIN, if it has one.
func Origin(text string) string {
	if match := origin.FindStringSubmatch(text); match != nil {
		return dns.CanonicalName(match[1])
	}
	return ""
}

// Read parses the text of a file for a zone, which is also the first origin. An error begins with the line.
func Read(text, zone string) (*File, error) {
	if at := directive.FindStringIndex(text); at != nil {
		return nil, fmt.Errorf("line %d: %s is not supported: write the records out, as named-compilezone does",
			1+strings.Count(text[:at[0]], "\n"), text[at[0]:at[1]])
	}
	if at := control.FindStringIndex(text); at != nil {
		return nil, fmt.Errorf(`line %d: there is a control character, as from a terminal: remove it, or write it as \%03d`,
			1+strings.Count(text[:at[0]], "\n"), text[at[0]])
	}
	// The parser drops a last line that is cut short, unless a line end follows it.
	source := &lineReader{Reader: strings.NewReader(text + "\n\n")}
	parser := dns.NewZoneParser(source, zone, "")
	parser.SetDefaultTTL(records.KeepTTL)
	f := &File{Skipped: map[string]int{}, sets: map[setKey]firstRecord{}}
	for rr, ok := parser.Next(); ok; rr, ok = parser.Next() {
		if err := f.take(rr, zone, source); err != nil {
			return nil, fmt.Errorf("line %d: %w", source.line, err)
		}
	}
	if err := parser.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %s%s", source.line, plain(err), hint(string(source.text)))
	}
	return f, nil
}

func (f *File) take(rr dns.RR, zone string, source *lineReader) error {
	line, h := string(source.text), rr.Header()
	switch {
	case h.Name == "":
		return errors.New("the first record has no name: a name must start at the left edge")
	case strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//"):
		return errors.New("a comment in a zone file starts with a semicolon")
	case h.Class != dns.ClassINET:
		return fmt.Errorf("the class is %s, and only IN is served", dns.Class(h.Class))
	case h.Ttl > math.MaxInt32 && h.Ttl != records.KeepTTL:
		return fmt.Errorf("the TTL is over %d seconds", math.MaxInt32)
	case len(f.Records) == MaxRecords:
		return fmt.Errorf("the file has more than %d records", MaxRecords)
	}
	rr, err := check(rr)
	if err != nil {
		return err
	}
	h = rr.Header()
	if !dns.IsSubDomain(zone, h.Name) {
		return fmt.Errorf("%s is outside the zone %s: remove it, or name the zone that this file is for", h.Name, zone)
	}
	if records.ServersOwn(zone, h.Name, h.Rrtype) && (h.Rrtype != dns.TypeSOA || h.Name == zone) {
		f.Skipped[dns.Type(h.Rrtype).String()]++
		return nil
	}
	if doubled := zone + zone; strings.HasSuffix(h.Name, doubled) || strings.HasSuffix(records.Show(rr).Data, doubled) {
		f.warn(source.line, "%s has the zone's name twice: a full name needs a final dot", records.Show(rr))
	}
	key := setKey{h.Name, h.Rrtype}
	if first, ok := f.sets[key]; !ok {
		f.sets[key] = firstRecord{source.line, h.Ttl}
	} else if first.ttl != h.Ttl && first.ttl != records.KeepTTL {
		f.warn(source.line, "a set has one TTL, so %s %s gets the %d of line %d", h.Name, dns.Type(h.Rrtype), first.ttl, first.line)
		h.Ttl = first.ttl
	}
	f.Records = append(f.Records, rr)
	return nil
}

func (f *File) warn(line int, format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf("line %d: ", line)+fmt.Sprintf(format, args...))
}

// check returns a parsed record in its normal form, if a zone can hold it.
func check(rr dns.RR) (dns.RR, error) {
	h := rr.Header()
	if !records.Storable(h.Rrtype) {
		return nil, fmt.Errorf("%s is not a type of record that a zone holds", dns.Type(h.Rrtype))
	}
	names, texts := []string{h.Name}, []string(nil)
	if txt, ok := rr.(*dns.TXT); ok {
		texts = txt.Txt
	} else if records.HasTarget(h.Rrtype) {
		for i := range dns.NumField(rr) {
			names = append(names, dns.Field(rr, i+1))
		}
	}
	if name := strings.Join(names, " "); strings.ContainsFunc(name, func(r rune) bool { return r > 127 }) {
		return nil, fmt.Errorf("%+q is not ASCII: write a name in its xn-- form, and use plain spaces", name)
	}
	if len(texts) > 0 && strings.HasPrefix(texts[0], "“") && strings.HasSuffix(texts[len(texts)-1], "”") {
		return nil, errors.New(`the text is in curly quotes: use straight ones, or write \226\128\156 for one that is a part of it`)
	}
	rr, err := records.Normal(rr)
	if err != nil {
		return nil, err
	}
	if _, unknown := rr.(*dns.RFC3597); rr.Header().Rdlength == 0 && !unknown && h.Rrtype != dns.TypeAPL && h.Rrtype != dns.TypeNULL {
		return nil, fmt.Errorf("the %s record has no data", dns.Type(h.Rrtype))
	}
	return rr, nil
}

// Record parses the data of one record. The names in it must be full.
func Record(name string, rrtype uint16, ttl uint32, data string) (dns.RR, error) {
	if strings.ContainsAny(data, "\r\n") {
		return nil, errors.New("a value is one line")
	}
	parser := dns.NewZoneParser(strings.NewReader(fmt.Sprintf(". 0 IN TYPE%d %s\n", rrtype, data)), "", "")
	rr, ok := parser.Next()
	if err := parser.Err(); err != nil {
		return nil, fmt.Errorf("%s: write it as in a zone file, with a final dot on each name", plain(err))
	}
	if !ok || parser.Comment() != "" {
		return nil, errors.New("a semicolon in a value must be inside quotes")
	}
	rr.Header().Name, rr.Header().Ttl = name, ttl
	return check(rr)
}

func plain(err error) string {
	return position.ReplaceAllString(strings.TrimPrefix(err.Error(), "dns: "), "")
}

// hint names a likely cause that the parser does not know of.
func hint(line string) string {
	switch trimmed := strings.TrimSpace(line); {
	case strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, "//"):
		return ": a comment in a zone file starts with a semicolon"
	case strings.ContainsRune(line, '\u00a0'):
		return ": the line has a no-break space"
	case strings.ContainsFunc(line, func(r rune) bool { return r > 127 }):
		return ": text goes in quotes, and a name that is not ASCII in its xn-- form"
	case strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t"):
		return ": an indented line goes on with the name above it"
	}
	return ": a record reads NAME [TTL] TYPE DATA"
}

// lineReader knows the last line that the parser has reached, other than an empty one. The parser reads byte by byte.
type lineReader struct {
	*strings.Reader
	line, ends int
	text       []byte
}

func (r *lineReader) ReadByte() (byte, error) {
	b, err := r.Reader.ReadByte()
	switch {
	case err != nil:
	case b == '\n':
		r.ends++
	case r.line <= r.ends:
		r.line, r.text = r.ends+1, append(r.text[:0], b)
	default:
		r.text = append(r.text, b)
	}
	return b, err
}
