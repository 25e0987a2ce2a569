package zonefile

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

const (
	genericMark  = `\#`
	maxTextBytes = 255
)

// encoder turns the words of a record's data into its bytes. It keeps the first error, so that a field need not check
// each of its steps.
type encoder struct {
	words    []word // those that are left
	fullName func(text string) (string, error)
	out      []byte
	err      error
}

// field takes its words from an encoder, and appends their bytes.
type field func(*encoder)

// encode returns the checked data that words stand for. fullName makes a full name of each name in them.
func encode(recordType uint16, words []word, fullName func(string) (string, error)) (string, error) {
	layout, known := layouts[recordType]
	switch {
	case !rrtype.Type(recordType).Storable():
		return "", errors.New("this is not a type of record that a zone holds")
	case len(words) == 0 && recordType != dns.TypeAPL:
		return "", errors.New("the record has no data")
	case isGeneric(words):
		layout = []field{generic}
	case !known:
		return "", errors.New(`this type is written as \# LENGTH HEX (RFC 3597)`)
	}
	e := &encoder{words: words, fullName: fullName}
	for _, f := range layout {
		f(e)
	}
	if e.more() {
		e.fail("%.80q is one field too many: put text with spaces in quotes, and a comment after a semicolon", e.words[0].text)
	}
	if len(e.out) > math.MaxUint16 {
		e.fail("the data takes %d bytes, and a record holds %d", len(e.out), math.MaxUint16)
	}
	if e.err != nil {
		return "", e.err
	}
	// The DNS server makes the same check, so a record that it would answer with FORMERR is never sent.
	err := rdata.Check(recordType, e.out)
	if rule, ok := rules[recordType]; ok && err != nil {
		return "", fmt.Errorf("%w: %s", err, rule)
	}
	return string(e.out), err
}

// rules say what rdata.Check wants of the types whose fields can each be right while the whole is wrong.
var rules = map[uint16]string{
	dns.TypeCAA:   "the tag is letters and digits, such as issue",
	dns.TypeHTTPS: serviceRule,
	dns.TypeKEY:   "it needs a key, unless its flags say that there is none",
	dns.TypeNAPTR: `the fifth field is empty, or a POSIX substitution such as "!^(.*)$!sip:\\1@example.org!"`,
	dns.TypeSVCB:  serviceRule,
}

const serviceRule = "mandatory lists only other parameters that are present, no-default-alpn needs alpn, " +
	"and dohpath is a path with {?dns} in it"

// isGeneric looks for a length after the mark, since the mark alone is also the text "#".
func isGeneric(words []word) bool {
	if len(words) < 2 || words[0].text != genericMark || words[0].quoted || words[1].quoted {
		return false
	}
	return strings.Trim(words[1].text, "0123456789") == ""
}

func generic(e *encoder) {
	e.next("the mark")
	length := e.number(e.next("a length"), 2)
	optional(hexRest)(e)
	if uint64(len(e.out)) != length {
		e.fail(`\# announces %d bytes, and %d follow`, length, len(e.out))
	}
}

func (e *encoder) fail(format string, args ...any) { e.check(fmt.Errorf(format, args...)) }

func (e *encoder) check(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *encoder) more() bool { return e.err == nil && len(e.words) > 0 }

func (e *encoder) take(what string) word {
	if !e.more() {
		e.fail("the data ends where %s should follow", what)
		return word{}
	}
	w := e.words[0]
	e.words = e.words[1:]
	return w
}

// next takes a word that is not text, and so has no quotes.
func (e *encoder) next(what string) string {
	w := e.take(what)
	if w.quoted {
		e.fail("%.80q should be %s: take the quotes off", w.text, what)
	}
	return w.text
}

// rest takes all the words that are left, at least one, as one word.
func (e *encoder) rest(what string) string {
	parts := []string{e.next(what)}
	for e.more() {
		parts = append(parts, e.next(what))
	}
	return strings.Join(parts, "")
}

// number reads a decimal number that fits in size bytes.
func (e *encoder) number(text string, size int) uint64 {
	n, err := strconv.ParseUint(text, 10, 8*size)
	if err != nil {
		e.fail("%.80q is not a number from 0 to %d", text, uint64(1)<<(8*size)-1)
	}
	return n
}

// put appends a number in size bytes.
func (e *encoder) put(n uint64, size int) {
	e.out = append(e.out, binary.BigEndian.AppendUint64(nil, n)[8-size:]...)
}

func (e *encoder) unescape(text string) []byte {
	data, err := unescape(text)
	e.check(err)
	return data
}

func (e *encoder) fromHex(text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil {
		e.fail("%.80q is not hex, with two digits for each byte", text)
	}
	return data
}

func (e *encoder) fromBase64(text string) []byte {
	data, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil {
		e.fail("%.80q is not base64", text)
	}
	return data
}

// address reads an address of IP version 4 or 6.
func (e *encoder) address(text string, version int) []byte {
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" || addr.Is4() != (version == 4) {
		e.fail("%.80q is not an IPv%d address", text, version)
	}
	return addr.AsSlice()
}

func optional(f field) field {
	return func(e *encoder) {
		if e.more() {
			f(e)
		}
	}
}

func zeroOrMore(f field) field {
	return func(e *encoder) {
		for e.more() {
			f(e)
		}
	}
}

func u8(e *encoder)  { e.put(e.number(e.next("a number"), 1), 1) }
func u16(e *encoder) { e.put(e.number(e.next("a number"), 2), 2) }
func u32(e *encoder) { e.put(e.number(e.next("a number"), 4), 4) }

// named is a number of size bytes that may be given by one of its names.
func named(size int, names map[string]uint16) field {
	return func(e *encoder) {
		text := e.next("a number")
		if n, ok := names[strings.ToUpper(text)]; ok {
			e.put(uint64(n), size)
			return
		}
		e.put(e.number(text, size), size)
	}
}

func ipv4(e *encoder) { e.out = append(e.out, e.address(e.next("an address"), 4)...) }
func ipv6(e *encoder) { e.out = append(e.out, e.address(e.next("an address"), 6)...) }

func hexRest(e *encoder)    { e.out = append(e.out, e.fromHex(e.rest("hex"))...) }
func base64Rest(e *encoder) { e.out = append(e.out, e.fromBase64(e.rest("base64"))...) }

// digest is hex whose length goes with the field before it, which names the hash.
func digest(sizes map[byte]int) field {
	return func(e *encoder) {
		start := len(e.out)
		optional(hexRest)(e)
		if want, known := sizes[e.out[start-1]]; known && len(e.out)-start != want {
			e.fail("the digest has %d bytes, and one of its kind has %d", len(e.out)-start, want)
		}
	}
}

func domain(e *encoder) { e.putName(e.next("a name")) }

func (e *encoder) putName(text string) {
	name, err := e.fullName(text)
	e.check(err)
	wire, err := packName(name)
	e.check(err)
	e.out = append(e.out, wire...)
}

// bareText is text with no length before it, and so with no limit.
func bareText(e *encoder) { e.out = append(e.out, e.unescape(e.take("a text").text)...) }

func oneText(e *encoder) {
	text := e.unescape(e.take("a text").text)
	if len(text) > maxTextBytes {
		e.fail("a text has %d bytes, and may have %d", len(text), maxTextBytes)
	}
	e.putText(text)
}

// texts cuts a text that is too long for one string. BIND refuses it, but providers write DKIM keys so.
func texts(e *encoder) {
	for first := true; first || e.more(); first = false {
		text := e.unescape(e.take("a text").text)
		if len(text) == 0 {
			e.putText(nil)
		}
		for part := range slices.Chunk(text, maxTextBytes) {
			e.putText(part)
		}
	}
}

func (e *encoder) putText(text []byte) {
	e.put(uint64(len(text)), 1)
	e.out = append(e.out, text...)
}

func period(e *encoder) {
	seconds, err := parsePeriod(e.next("a time"))
	e.check(err)
	e.put(uint64(seconds), 4)
}

var (
	periodWithUnits = regexp.MustCompile(`^(\d{1,10}[wdhms]){1,10}$`)
	periodPart      = regexp.MustCompile(`(\d+)(.)`)
	unitSeconds     = map[string]uint64{"w": 7 * 24 * 3600, "d": 24 * 3600, "h": 3600, "m": 60, "s": 1}
)

// parsePeriod reads seconds, or numbers that each have a unit.
func parsePeriod(text string) (uint32, error) {
	seconds, err := strconv.ParseUint(text, 10, 64)
	if lower := strings.ToLower(text); err != nil && periodWithUnits.MatchString(lower) {
		seconds, err = 0, nil
		for _, part := range periodPart.FindAllStringSubmatch(lower, -1) {
			count, _ := strconv.ParseUint(part[1], 10, 64) // at most ten digits
			seconds += count * unitSeconds[part[2]]
		}
	}
	if err != nil || seconds > math.MaxUint32 {
		return 0, fmt.Errorf("%.80q is not a time: give seconds, or a unit after each number, as in 1h30m", text)
	}
	return uint32(seconds), nil
}
