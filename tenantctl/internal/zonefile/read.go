// Package zonefile reads and writes zone files (RFC 1035 §5). A file means what it means to BIND.
package zonefile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

const (
	// MaxBytes and MaxRecords bound a file.
	MaxBytes   = 128 << 20
	MaxRecords = 1_000_000
)

// File is what a zone file asks for.
type File struct {
	// Records are in their Normal form, and have NoTTL where the file gives no TTL.
	Records []dns.RR
	// SOA is the file's own, if it has one. It is not among the records.
	SOA *dns.SOA
	// Skipped counts the records that are the server's own, by type.
	Skipped map[string]int

	warnings []string
	sets     map[setKey]set
}

type setKey struct {
	name   string
	rrtype uint16
}

type set struct {
	line int
	ttl  uint32
}

// Read parses a file for a zone, which is also the first origin. text is as textfile.Decode returns it. An error that
// is about a line begins with it.
func Read(text, zone string, dotless Dotless) (*File, error) {
	if err := checkFormat(text); err != nil {
		return nil, err
	}
	p, err := parse(text, zone, nil)
	if err != nil {
		return nil, err
	}
	doubts := p.openDoubts()
	if len(doubts) > 0 && dotless == DotlessIsError {
		return nil, dotlessError(doubts)
	}
	if len(doubts) > 0 && dotless == DotlessIsFull {
		full := map[string]bool{}
		for _, d := range doubts {
			full[strings.ToLower(d.text)] = true
		}
		if p, err = parse(text, zone, full); err != nil {
			return nil, err
		}
	}
	for _, rr := range p.file.Records {
		h := rr.Header()
		h.Ttl = p.file.sets[setKey{h.Name, h.Rrtype}].ttl
	}
	return p.file, nil
}

// openDoubts leaves out the targets that the file itself has as relative names, such as db.eu or api.dev.
func (p *parser) openDoubts() []doubt {
	if len(p.doubts) == 0 {
		return nil
	}
	owners := map[string]bool{}
	for key := range p.file.sets {
		owners[key.name] = true
	}
	return slices.DeleteFunc(p.doubts, func(d doubt) bool {
		return owners[dns.CanonicalName(d.relative)] && !endsInZone(d.text, p.zone)
	})
}

// add takes a record that asks for one TTL, while its set is given another or the same.
func (f *File) add(rr dns.RR, line int, asked, given uint32) error {
	if len(f.Records) == MaxRecords {
		return fmt.Errorf("the file has more than %d records", MaxRecords)
	}
	h := rr.Header()
	key := setKey{h.Name, h.Rrtype}
	s, seen := f.sets[key]
	if !seen {
		s.line = line
	} else if s.ttl != asked && s.ttl != NoTTL {
		f.warn(line, "a set has one TTL, so %s %s gets %d, here and in line %d", h.Name, typeName(h.Rrtype), given, s.line)
	}
	s.ttl = given
	f.sets[key] = s
	f.Records = append(f.Records, rr)
	return nil
}

func (f *File) warn(line int, format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf("line %d: ", line)+fmt.Sprintf(format, args...))
}

// Line is where a set's first record begins.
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

// Zone returns the zone that a file names, if it does: in its first $ORIGIN below the root, or as the owner of an SOA
// before that. A mistake in the file is left for Read to tell.
func Zone(text string) string {
	for s := newScanner(text); s.rest != ""; {
		e, err := s.next()
		if err != nil {
			break
		}
		if len(e.words) < 2 || e.indented {
			continue
		}
		name := e.words[0].text
		if strings.EqualFold(name, "$ORIGIN") {
			name = e.words[1].text
		} else if h, _, _ := parseHeader(e.words[1:]); h.Rrtype != dns.TypeSOA {
			continue
		}
		if name != "." && name != "@" {
			return dns.CanonicalName(name)
		}
	}
	return ""
}
