package zonefile

import (
	"context"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
)

// This file has the fields that only one or two rare types have.

// libraryFrame is the part of the library's errors that is about the line it was given, and not about the file.
var libraryFrame = regexp.MustCompile(`^.*?dns: | at line: \d+:\d+$`)

// byLibrary returns the data that the library makes of text.
func (e *encoder) byLibrary(recordType uint16, text string) []byte {
	rr, err := dns.NewRR(fmt.Sprintf(". 0 IN TYPE%d %s", recordType, text))
	var data []byte
	if err == nil {
		data, err = WireData(rr)
	}
	if err != nil {
		e.fail("%s", libraryFrame.ReplaceAllString(err.Error(), ""))
	}
	return data
}

// hexGroups is count numbers in hex, of size bytes each.
func hexGroups(count, size int, separator string) field {
	return func(e *encoder) {
		text := e.next("an identifier")
		groups := strings.Split(text, separator)
		for _, group := range groups {
			n, err := strconv.ParseUint(group, 16, 8*size)
			if err != nil || len(groups) != count {
				e.fail("%.80q is not %d groups of hex digits with %s between them", text, count, separator)
				return
			}
			e.put(n, size)
		}
	}
}

func (e *encoder) nextType() uint16 {
	text := e.next("a type")
	if parsed, ok := rrtype.Parse(text); ok {
		return uint16(parsed)
	}
	return uint16(e.number(text, 2))
}

func typeField(e *encoder) { e.put(uint64(e.nextType()), 2) }

// typeBitmap is the end of a CSYNC. The library wants the types in order.
func typeBitmap(e *encoder) {
	var types []uint16
	for e.more() {
		types = append(types, e.nextType())
	}
	slices.Sort(types)
	data, err := WireData(&dns.CSYNC{Hdr: dns.RR_Header{Rrtype: dns.TypeCSYNC}, TypeBitMap: types})
	e.check(err)
	const beforeBitmap = 6 // the serial and the flags
	e.out = append(e.out, data[min(beforeBitmap, len(data)):]...)
}

var keyFlagNames = map[string]uint64{
	"NOCONF": 0x4000, "NOAUTH": 0x8000, "NOKEY": 0xc000, "USER": 0, "ZONE": 0x100, "HOST": 0x200, "REVOKE": 0x80, "KSK": 1,
}

// keyFlags is a number, in decimal or hex, or names with | between them (RFC 2535 §7.1).
func keyFlags(e *encoder) {
	var flags uint64
	for text := range strings.SplitSeq(strings.ToUpper(e.next("the flags")), "|") {
		if flag, ok := keyFlagNames[text]; ok {
			flags |= flag
		} else if flag, err := strconv.ParseUint(text, 0, 16); err == nil && strings.HasPrefix(text, "0X") {
			flags |= flag
		} else {
			flags |= e.number(text, 2)
		}
	}
	e.put(flags, 2)
}

// gateway is the middle of an IPSECKEY: the kind of gateway, the algorithm, and the gateway (RFC 4025 §3.1).
func gateway(e *encoder) {
	kind := e.number(e.next("a number"), 1)
	e.put(kind, 1)
	u8(e)
	e.host(kind)
}

// relay is the end of an AMTRELAY, whose discovery bit shares a byte with the kind of relay (RFC 8777 §4.3).
func relay(e *encoder) {
	discovery := e.number(e.next("a number"), 1)
	if discovery > 1 {
		e.fail("the discovery bit is 0 or 1")
	}
	kind := e.number(e.next("a number"), 1)
	e.put(discovery<<7|kind, 1)
	e.host(kind)
}

func (e *encoder) host(kind uint64) {
	switch kind {
	case 0:
		if e.next("a dot") != "." {
			e.fail("a gateway of kind 0 is written as a dot")
		}
	case 1:
		ipv4(e)
	case 2:
		ipv6(e)
	case 3:
		domain(e)
	default:
		e.fail("the kind of gateway is 0, 1, 2 or 3")
	}
}

// hostIdentity is the start of a HIP: the algorithm, the tag and the key (RFC 8005 §6).
func hostIdentity(e *encoder) {
	keyAlgorithm := e.number(e.next("a number"), 1)
	tag := e.fromHex(e.next("a tag"))
	key := e.fromBase64(e.next("a key"))
	if len(tag) > math.MaxUint8 {
		e.fail("the tag has %d bytes, and may have %d", len(tag), math.MaxUint8)
	}
	e.put(uint64(len(tag)), 1)
	e.put(keyAlgorithm, 1)
	e.put(uint64(len(key)), 2)
	e.out = slices.Concat(e.out, tag, key)
}

var prefixForm = regexp.MustCompile(`^(!?)([12]):(.+)/(\d+)$`)

// addressPrefix is one item of an APL (RFC 3123 §4, §5).
func addressPrefix(e *encoder) {
	text := e.next("a prefix")
	match := prefixForm.FindStringSubmatch(text)
	if match == nil {
		e.fail("%.80q is not a prefix such as 1:192.0.2.0/24 or !2:2001:db8::/32", text)
		return
	}
	family := e.number(match[2], 2)
	address := e.address(match[3], map[uint64]int{1: 4, 2: 6}[family])
	bits := e.number(match[4], 1)
	if bits > uint64(8*len(address)) {
		e.fail("the prefix %.80q is longer than its address", text)
	}
	significant := strings.TrimRight(string(address), "\x00")
	negationAndLength := uint64(len(significant))
	if match[1] == "!" {
		negationAndLength |= 0x80
	}
	e.put(family, 2)
	e.put(bits, 1)
	e.put(negationAndLength, 1)
	e.out = append(e.out, significant...)
}

var locationForm = regexp.MustCompile(`(?i)^` + angleForm + ` ([NS]) ` + angleForm + ` ([EW]) ` +
	`([-+]?[\d.]+)m?((?: [\d.]+m?){0,3})$`)

const angleForm = `(\d+)(?: (\d+)(?: (\d+)(?:\.(\d{0,3}))?)?)?`

// location is a whole LOC (RFC 1876 §3).
func location(e *encoder) {
	var words []string
	for e.more() {
		words = append(words, e.next("a location"))
	}
	match := locationForm.FindStringSubmatch(strings.Join(words, " "))
	if match == nil {
		e.fail("a location reads like 52 22 23.000 N 4 53 32.000 E -2.00m, with up to three sizes after it")
		return
	}
	altitude, sizes := match[11], match[12]
	if meters, err := strconv.ParseFloat(altitude, 64); err != nil || meters < -100000 || meters > 42849672.95 {
		e.fail("%.80q is not an altitude from -100000 to 42849672.95 meters", altitude)
	}
	// The library wants seconds wherever there are minutes. It also rounds them down in floating point, which makes
	// 1.000 of 1.001, so it is given half a thousandth more.
	angle := func(parts []string) string {
		thousandths := (parts[3] + "000")[:3]
		return fmt.Sprintf("%s 0%s 0%s.%s5 %s", parts[0], parts[1], parts[2], thousandths, parts[4])
	}
	e.out = e.byLibrary(dns.TypeLOC, fmt.Sprintf("%s %s %s%s", angle(match[1:6]), angle(match[6:11]), altitude, sizes))
}

// services is the end of a WKS: a protocol, and a bitmap of ports (RFC 1035 §3.4.2).
func services(e *encoder) {
	named(1, map[string]uint16{"TCP": 6, "UDP": 17})(e)
	network := map[byte]string{6: "tcp", 17: "udp"}[e.out[len(e.out)-1]]
	var bitmap []byte
	for e.more() {
		text := e.next("a service")
		port, err := net.DefaultResolver.LookupPort(context.Background(), network, text) // reads /etc/services, as BIND does
		if err != nil {
			e.fail("%.80q is not a service that this machine knows: give its port", text)
		}
		for len(bitmap) <= port/8 {
			bitmap = append(bitmap, 0)
		}
		bitmap[port/8] |= 0x80 >> (port % 8)
	}
	e.out = append(e.out, bitmap...)
}

// a6Address is a whole A6: the length of a prefix, the bits after it, and the prefix's name (RFC 2874 §3.1).
func a6Address(e *encoder) {
	prefix := e.number(e.next("a number"), 1)
	e.put(prefix, 1)
	if prefix > 128 {
		e.fail("a prefix has at most 128 bits")
	}
	if prefix < 128 {
		address := e.address(e.next("an address"), 6)
		if e.err != nil {
			return
		}
		address[prefix/8] &= 0xff >> (prefix % 8)
		e.out = append(e.out, address[prefix/8:]...)
	}
	if prefix > 0 {
		domain(e)
	}
}

// nsapAddress is hex after 0x, with dots anywhere (RFC 1706 §7).
func nsapAddress(e *encoder) {
	digits, ok := strings.CutPrefix(strings.ToLower(e.next("an address")), "0x")
	if !ok {
		e.fail("an NSAP address begins with 0x")
	}
	e.out = e.fromHex(strings.ReplaceAll(digits, ".", ""))
}

// atmAddress is a telephone number after a plus sign, or else hex. Either may have dots.
func atmAddress(e *encoder) {
	text := strings.ReplaceAll(e.next("an address"), ".", "")
	if number, ok := strings.CutPrefix(text, "+"); ok {
		e.out = append([]byte{1}, number...)
		return
	}
	e.out = append([]byte{0}, e.fromHex(text)...)
}

// objectData is the end of a DOA: base64, or a hyphen for none.
func objectData(e *encoder) {
	if text := e.rest("base64"); text != "-" {
		e.out = append(e.out, e.fromBase64(text)...)
	}
}
