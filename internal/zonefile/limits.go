package zonefile

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"
)

const (
	// MaxBytes and MaxRecords bound a file.
	MaxBytes   = 128 << 20
	MaxRecords = 1_000_000
	// maxSigning only ends an endless transfer. One record can bring two of signing for each label of its name, and a few more.
	maxSigning = 256 * MaxRecords
	// maxWrittenOut bounds what a file's records come to. A long $ORIGIN can make a hundred bytes of each one in the file.
	maxWrittenOut = 192 << 20
	// fieldBytes is what each field of a record counts beside its text, since even an empty one takes memory.
	fieldBytes = 16
	// maxWords is more than the longest record has, even with a space after each of its hex digits.
	maxWords = 140_000
	// maxNotes is as many as anyone reads.
	maxNotes = 100
)

var errTooManyRecords = fmt.Errorf("there are more than %d records", MaxRecords)

// Budget counts the records of one file or transfer, and so bounds the memory that they take. The zero value has counted none.
type Budget struct{ records, bytes, signing int }

// Add counts a record of a zone, and fails once there are too many or they are too large. Those that signing makes are
// counted apart, since no reader keeps them.
func (b *Budget) Add(zone string, rr dns.RR) error {
	h := rr.Header()
	if Signing(h.Rrtype) {
		b.signing++
		if b.signing > maxSigning {
			return fmt.Errorf("there are more than %d records of signing", maxSigning)
		}
		return nil
	}
	if !ServersOwn(zone, h.Name, h.Rrtype) {
		b.records++
	}
	b.bytes += len(h.Name) + dataBytes(rr)
	if b.records > MaxRecords {
		return errTooManyRecords
	}
	if b.bytes > maxWrittenOut {
		return fmt.Errorf("the records take more than %d MiB when they are written out with full names", maxWrittenOut>>20)
	}
	return nil
}

// dataBytes is the size of a record's data as text, with fieldBytes for each field.
func dataBytes(rr dns.RR) int {
	switch rr := rr.(type) {
	case *dns.A, *dns.AAAA:
		return 2 * fieldBytes // Most records are addresses, and this saves writing each one out.
	case *dns.TXT:
		size := 0
		for _, text := range rr.Txt {
			size += len(text) + fieldBytes
		}
		return size
	}
	text := Text(rr)
	return len(text) + fieldBytes*(1+strings.Count(text, " "))
}

// checkCount refuses a file of too many records, far sooner than making them would. It leaves any mistake to the parser.
func checkCount(text string) error {
	if strings.Count(text, "\n") < MaxRecords {
		return nil
	}
	records := 0
	var p parser
	for s := newScanner(text); s.rest != ""; {
		st, err := s.next()
		if err != nil {
			return nil //nolint:nilerr // The parser reports it, after any mistake that comes before it.
		}
		if p.surelyImports(st) {
			records++
		}
		if records > MaxRecords {
			return atLine(st.line, tooLarge(errTooManyRecords))
		}
	}
	return nil
}

// surelyImports reports whether a statement is a record of a type that an import never skips.
func (p *parser) surelyImports(st statement) bool {
	words := st.words
	if len(words) < 2 || strings.HasPrefix(words[0].text, "$") {
		return false
	}
	if !st.indented {
		words = words[1:]
	}
	h, _, err := p.parseHeader(words)
	return err == nil && h.Rrtype != dns.TypeTSIG && !ServersOwn(".", ".", h.Rrtype)
}

func tooLarge(cause error) error { return fmt.Errorf("%w: import the file in parts", cause) }
