// Package zonefile reads and writes zone files (RFC 1035 §5), for tenantctl and for the DNS server's backups. A file
// means what it means to BIND.
//
// scan.go cuts the text into words, parse.go makes records of them, and data.go turns their fields into bytes by the table
// in types.go. read.go adds what an import needs: the sets, the notes, and the choice about names with no final dot.
package zonefile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/internal/textfile"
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
	// lines has the line on which each of the records begins.
	lines []int32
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
	if err := checkCount(text); err != nil {
		return nil, err
	}
	im, err := importFile(text, zone, nil)
	if err != nil {
		return nil, err
	}
	doubts := im.openDoubts()
	if len(doubts) > 0 && dotless == DotlessIsError {
		return nil, dotlessError(doubts)
	}
	if len(doubts) > 0 && dotless == DotlessIsFull {
		full := map[string]bool{}
		for _, d := range doubts {
			full[strings.ToLower(d.text)] = true
		}
		im, err = importFile(text, zone, full)
		if err != nil {
			return nil, err
		}
	}
	for _, rr := range im.file.Records {
		h := rr.Header()
		h.Ttl = im.sets[setKey{h.Name, h.Rrtype}].ttl
	}
	im.file.warnings = im.parser.warnings
	if more := im.parser.warned - maxNotes; more > 0 {
		im.file.warnings = append(im.file.warnings, fmt.Sprintf("and %d more notes", more))
	}
	return im.file, nil
}

// importer collects a parser's records in a File.
type importer struct {
	parser parser
	file   *File
	sets   map[setKey]set
	budget Budget
	soas   int
}

func importFile(text, zone string, full map[string]bool) (*importer, error) {
	im := &importer{file: &File{Skipped: map[string]int{}}, sets: map[setKey]set{}}
	im.parser = parser{zone: zone, full: full, add: im.add}
	if err := im.parser.parse(text); err != nil {
		return nil, err
	}
	return im, im.parser.dig.check(im.soas)
}

func (im *importer) add(e Entry) error {
	f := im.file
	if ServersOwn(im.parser.zone, e.Name, e.Type) {
		f.Skipped[rrtype.Type(e.Type).String()]++
		if e.Type == dns.TypeSOA && !im.parser.badSerial {
			return im.addSOA(e)
		}
		return nil
	}
	rr := newRR(e.Name, e.Type, e.setTTL, e.Data)
	if err := im.budget.Add(im.parser.zone, rr); err != nil {
		return tooLarge(err)
	}
	if err := im.checkPastedText(e); err != nil {
		return err
	}
	key := setKey{e.Name, e.Type}
	s, seen := im.sets[key]
	if !seen {
		s.line = e.line
	} else if s.ttl != e.TTL && s.ttl != NoTTL {
		im.parser.warn("a set has one TTL, so %s %s gets %d, here and in line %d", e.Name, rrtype.Type(e.Type), e.setTTL, s.line)
	}
	s.ttl = e.setTTL
	im.sets[key] = s
	f.Records = append(f.Records, rr)
	f.lines = append(f.lines, int32(e.line))
	return nil
}

// addSOA notes the file's SOA, which may come twice, as it does in a transfer.
func (im *importer) addSOA(e Entry) error {
	soa := newRR(e.Name, e.Type, e.TTL, e.Data).(*dns.SOA)
	if first := im.file.SOA; first != nil && first.Serial != soa.Serial {
		return fmt.Errorf("%s SOA: the serial is %d here and %d above: take one whole copy of the zone, and not an IXFR",
			e.Name, soa.Serial, first.Serial)
	}
	im.file.SOA = soa
	im.soas++
	return nil
}

// checkPastedText looks inside quotes for what a paste from a web page leaves there. To BIND such a character is part of
// the text. But it is seldom meant, and it breaks an SPF record.
func (im *importer) checkPastedText(e Entry) error {
	for _, w := range e.words {
		if err := checkDoubledQuotes(w.text); err != nil {
			return err
		}
		if err := textfile.CheckInvisible(w.text, e.line); err != nil {
			im.parser.note(err.Error() + ", unless it is meant")
		}
	}
	return nil
}

// openDoubts leaves out the targets that the file itself has as relative names, such as db.eu or api.dev.
func (im *importer) openDoubts() []doubt {
	if len(im.parser.doubts) == 0 {
		return nil
	}
	owners := map[string]bool{}
	for key := range im.sets {
		owners[key.name] = true
	}
	return slices.DeleteFunc(im.parser.doubts, func(d doubt) bool {
		return owners[dns.CanonicalName(d.relative)] && !endsInZone(d.text, im.parser.zone)
	})
}

// Line is where the record at an index of Records begins. A transfer has no lines, and counts its records instead.
func (f *File) Line(index int) int {
	if f.lines == nil {
		return index + 1
	}
	return int(f.lines[index])
}

// Notes says what was left out, and what may not be as it was meant.
func (f *File) Notes() []string {
	var skipped []string
	for _, name := range slices.Sorted(maps.Keys(f.Skipped)) {
		skipped = append(skipped, fmt.Sprintf("%d %s", f.Skipped[name], name))
	}
	if len(skipped) == 0 {
		return f.warnings
	}
	return append([]string{"skipped what the server keeps itself: " + strings.Join(skipped, ", ")}, f.warnings...)
}

// Zone returns the zone that a file names, if it does: in its first $ORIGIN below the root, or as the owner of an SOA
// before that. A mistake in the file is left for Read to report.
func Zone(text string) string {
	for s := newScanner(text); s.rest != ""; {
		st, err := s.next()
		if err != nil {
			break
		}
		if len(st.words) < 2 || st.indented {
			continue
		}
		name := st.words[0].text
		if strings.EqualFold(name, "$ORIGIN") {
			name = st.words[1].text
		} else if !statesSOA(st.words[1:]) {
			continue
		}
		if name != "." && name != "@" {
			return dns.CanonicalName(name)
		}
	}
	return ""
}

// statesSOA takes the words after a record's owner.
func statesSOA(words []word) bool {
	// Few records have such a word, and this saves reading the header of all the others.
	mayBeSOA := func(w word) bool { return strings.EqualFold(w.text, "SOA") || strings.EqualFold(w.text, "TYPE6") }
	if !slices.ContainsFunc(words, mayBeSOA) {
		return false
	}
	h, _, _ := new(parser).parseHeader(words)
	return h.Rrtype == dns.TypeSOA
}
