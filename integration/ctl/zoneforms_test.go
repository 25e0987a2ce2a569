package ctl_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// spellings has data of every type that BIND has a text form for, and the server stores. ¦ stands for a space in a word.
var spellings = strings.Split(strings.TrimSpace(`
A 192.0.2.1
A \# 4 C0 000202
AAAA 2001:DB8:0::1
AAAA ::ffff:192.0.2.1
AFSDB 1 db
AMTRELAY 1 0 0 .
AMTRELAY 1 1 1 192.0.2.1
AMTRELAY 1 1 3 relay
APL
APL 1:192.0.2.4/8 !2:2001:db8::/32 2:::ffff:192.0.2.1/128 1:0.0.0.0/0
ATMA +1.23
ATMA 39.24
AVC app-name:a|b
A6 0 ::1
A6 61 ::ff:0:0:0:1 prefix
A6 128 prefix
BRID AAAA
CAA 0 issue ca.example.org
CAA 128 issue ""
CAA 0 issue "a;¦b=\\c\"\255"
CAA 0 iodef "`+strings.Repeat("long", 300)+`"
CERT pkix 1 rsasha256 AAAA AAAA
CERT 3 1 NSEC3RSASHA1 AAAA
CERT IPKIX 1 NSEC3RSASHA1 AAAA
CERT 9 1 99 AA==
CNAME @
CNAME a\.b\032\@\(.Example.ORG.
CSYNC 1 3 NS A TYPE1234 DSYNC
CSYNC 1 3
DHCID AAAB AA==
DLV 1 RSASHA256 SHA-1 01234567890123456789 01234567890123456789
DNAME elsewhere.example.
DOA 1 2 3 "text/plain" AAAA
DOA 1 2 3 "" -
DSYNC CDS NOTIFY 53 scanner
DSYNC 62 2 53 scanner.example.
EID ab CD
EUI48 0-1-2-3-4-fF
EUI64 00-01-02-03-04-05-06-07
GPOS "-32.6" 116.8 "10"
HHIT AAAA AAAA
HINFO "a¦b" c
HINFO "" ""
HIP 2 AB AAAA a b.example.
HTTPS 0 "alias"
HTTPS 1 . alpn=h2 port=8443
HTTPS 1 . port="1" alpn="h2,h3" mandatory=port,key1 key65000=a\032b no-default-alpn
HTTPS 1 . key1=\002h2 key3=\000\001 key8
HTTPS 1 @ ipv6hint=::1,2001:db8::1 ipv4hint=192.0.2.1,192.0.2.2 ech=AAAA
SVCB 1 dns alpn="a\\,b,c\\\\d" dohpath=/q{?dns} key9999="a¦b;"
IPSECKEY 10 0 2 . AAAA
IPSECKEY 10 1 2 192.0.2.1 AAAA AAAA
IPSECKEY 10 2 2 ::ffff:192.0.2.1 AAAA
IPSECKEY 10 3 2 gateway AAAA
ISDN 150862028003217
ISDN "1¦2" 004
KEY 256 DNSSEC RSASHA256 AAAA
KEY ZONE|NOAUTH 3 8 AAAA
KEY 0xc000 3 8
KX 1 kx
L32 1 192.0.2.1
L64 1 2001:db8:1:2
LOC 1 N 2 E 3
LOC 1 2 S 2 3 W -3.5m 15m
LOC 52 22 1.001 N 4 53 32.3 E -2.01m 0.00m 10000m 10.5m
LP 1 locator
MB mb
MG mg
MINFO a b
MR mr
MX 010 mail
MX 0 .
MX \# 3 000100
NAPTR 1 2 u E2U+sip !^.*$!sip:a@example.org! .
NAPTR 1 2 "" "" "!(a)!\\1!" next
NID 1 1:2:3:4
NIMLOC 0a
NINFO a "b¦c"
NS ns.example.org.
NSAP 0x47.0005.80
NSAP-PTR host
NULL \# 0
NULL \# 2 0a3b
OPENPGPKEY AAAA AA==
PTR host.example.org.
PX 1 a b
RESINFO qnamemin exterr=15
RKEY 0 3 RSASHA1 AAAA
RP first\.last txt
RT 1 relay
SINK 1 2 3 AAAA
SMIMEA 3 1 0 ab
SPF "v=spf1¦-all"
SRV 0 5 05060 sip
SSHFP 1 9 a b
SSHFP 1 1 0123456789abcdef0123 456789ABCDEF01234567
TA 1 ecdsap256sha256 9 ab
TALINK a b
TLSA 3 1 0 ab cd
TXT plain words
TXT ""
TXT "a;b¦(c)" "\"\\\065\000" a\;b a\¦b
TXT a"b¦c"d "e""f" g="h"
TXT é "é¦“ü”"
TXT \# x
TXT "\#" 1 00
TXT IN A 5 TYPE1 $TTL @
TYPE65280 \# 2 ab CD
TYPE65535 \# 0
TYPE16 generic
UINFO \# 2 0561
URI 1 2 "https://example.org/a\\b"
WALLET BTC "a¦b"
WKS 192.0.2.1 tcp 25 80
WKS 192.0.2.1 17
X25 "12345"
ZONEMD 1 1 9 0123456789012345678901234567
`), "\n")

// zoneWriter writes a zone file, and leaves each matter of form to chance.
type zoneWriter struct {
	*rand.Rand
	text         strings.Builder
	zone, origin string
	// last is the owner of the line above, if the next line may go on with it.
	last string
}

func (w *zoneWriter) oneOf(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w *zoneWriter) anyCase(text string) string { return w.oneOf(text, text, strings.ToLower(text)) }

func (w *zoneWriter) space() string { return w.oneOf(" ", " ", "\t", "  \t ") }

func (w *zoneWriter) ttl() string {
	return w.oneOf("0", "60", "0300", "1h", "1W2d3H4m5S", "2147483647")
}

func (w *zoneWriter) endLine() {
	end := w.oneOf("", "", "", " ", "; a \" ( remark", " ;; é\u00a0)", "\n", "\n \t\n; $TTL 1", "\n  ; indented")
	w.text.WriteString(end + "\n")
}

// record writes a record at a full name.
func (w *zoneWriter) record(name, typeAndData string) {
	owner := name
	if relative, below := strings.CutSuffix(name, "."+strings.TrimPrefix(w.origin, ".")); below {
		owner = w.oneOf(name, relative, relative, strings.ToUpper(relative), `"`+relative+`"`)
	} else if name == w.origin {
		owner = w.oneOf(name, "@")
	}
	if name == w.last && w.IntN(2) == 0 {
		owner = ""
	}
	w.last = name

	words := strings.Fields(typeAndData)
	class := w.anyCase(w.oneOf("IN", "IN", "CLASS1"))
	header := strings.Fields(w.oneOf("", "", class, w.ttl(), w.ttl()+" "+class, class+" "+w.ttl()))
	words = append(append(header, w.anyCase(words[0])), words[1:]...)

	w.text.WriteString(owner)
	open := w.IntN(2 * len(words)) // the word that a parenthesis opens before, if there is such a word
	for i, word := range words {
		switch {
		case i == open:
			w.text.WriteString(w.oneOf(" (", " ( ", " (\n", " ( ; remark\n\t", " (()"))
		case i > open:
			w.text.WriteString(w.oneOf(w.space(), "\n", "\n\n\t", ";remark\n"))
		default:
			w.text.WriteString(w.space())
		}
		w.text.WriteString(strings.ReplaceAll(word, "¦", " "))
	}
	if open < len(words) {
		w.text.WriteString(w.oneOf(")", " )", "\n)"))
	}
	w.endLine()
}

func (w *zoneWriter) perhapsDirective() {
	switch w.IntN(40) {
	case 0:
		w.text.WriteString(w.anyCase("$TTL") + w.space() + w.ttl())
	case 1, 2:
		w.origin = w.oneOf(w.zone, w.zone, "sub."+w.zone, ".")
		w.text.WriteString(w.anyCase("$ORIGIN") + w.space() + w.origin)
	default:
		return
	}
	w.endLine()
}

// randomZone has each of the spellings at a name of its own, and among them a few sets that are spread over the file.
func randomZone(seed uint64, zone string) string {
	w := &zoneWriter{Rand: rand.New(rand.NewPCG(seed, 0)), zone: zone, origin: zone}
	w.text.WriteString(w.oneOf("", "", "$TTL 77\n"))
	w.record(zone, "SOA ns.example.org. me.example.org. 6 15m 600 1d 3600")
	w.record(zone, "NS ns.example.org.")
	for _, i := range w.Perm(len(spellings)) {
		w.perhapsDirective()
		label := w.oneOf("r", "r", "_r", "a.*.r", `a\.b\032`, `\$`, "in", "60", "a.b.r")
		w.record(fmt.Sprintf("%s%d.%s", label, i, w.oneOf(zone, "sub."+zone)), spellings[i])
		for w.IntN(3) == 0 {
			w.record(w.oneOf("", "a.", "a.", "mx.", "300.")+zone, fmt.Sprint(w.oneOf("A 192.0.2.", "TXT "), w.IntN(9)))
		}
		if w.IntN(30) == 0 {
			w.record("cut."+zone, "NS glue.cut."+zone)
			w.record("glue.cut."+zone, "A 192.0.2.53")
			w.record("cut."+zone, "NS ns.example.org.")
			w.record("cut."+zone, "DS 1 RSASHA256 9 ab cd")
		}
	}
	return strings.ReplaceAll(w.text.String(), "\n", w.oneOf("\n", "\r\n"))
}
