package rdata

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/miekg/dns"
)

// dohVariable finds the variable "dns" in a URI template (RFC 6570 §2).
var dohVariable = regexp.MustCompile(`\{[+#./;?&]?([^{}]*,)?dns(\*|:\d+)?(,[^{}]*)?\}`)

// validSVCB checks the parameters of SVCB and HTTPS against each other (RFC 9460 §7.1.1, §8; RFC 9461 §5).
func validSVCB(d []byte) bool {
	rr, err := unpack(dns.RR_Header{Name: ".", Rrtype: dns.TypeSVCB}, d)
	record, ok := rr.(*dns.SVCB)
	if err != nil || !ok || !survivesLibrary(dns.TypeSVCB, d) {
		return false
	}
	lacks := func(key dns.SVCBKey) bool {
		return !slices.ContainsFunc(record.Value, func(v dns.SVCBKeyValue) bool { return v.Key() == key })
	}
	return !slices.ContainsFunc(record.Value, func(value dns.SVCBKeyValue) (bad bool) {
		switch v := value.(type) {
		case *dns.SVCBMandatory:
			return len(v.Code) == 0 || v.Code[0] == dns.SVCB_MANDATORY ||
				len(slices.Compact(slices.Clone(v.Code))) != len(v.Code) || slices.ContainsFunc(v.Code, lacks)
		case *dns.SVCBAlpn:
			return len(v.Alpn) == 0
		case *dns.SVCBNoDefaultAlpn:
			return lacks(dns.SVCB_ALPN)
		case *dns.SVCBDoHPath:
			return !strings.HasPrefix(v.Template, "/") || !utf8.ValidString(v.Template) || !dohVariable.MatchString(v.Template)
		}
		return false
	})
}

var (
	bracket = regexp.MustCompile(`\[\^?\]?(\[:[a-z]+:\]|[^]])*\]`)
	// undefinedSyntax is what Go accepts and POSIX leaves open: an empty alternative, or a repeat of a repeat or anchor.
	undefinedSyntax = regexp.MustCompile(`^$|(^|[(|])\||\|($|\))|([*+?^$]|\{[\d,]+\})([*+?]|\{\d)`)
)

// validNAPTR checks the substitution: a delimiter, an expression, a replacement and flags (RFC 3402 §3.2).
func validNAPTR(d []byte) bool {
	d = d[4:]
	for range 2 {
		d = d[size(text, d):]
	}
	rule := d[1:size(text, d)]
	if len(rule) == 0 {
		return true
	}
	if bytes.IndexByte(rule, 0) >= 0 || strings.IndexByte(`0123456789\i`, rule[0]) >= 0 {
		return false
	}

	// An escape or a byte outside ASCII becomes a plain letter, since Go would read it in a way of its own.
	var parts [3][]byte
	part, highestGroup := 0, 0
	for i := 1; i < len(rule); i++ {
		c := rule[i]
		switch {
		case c == rule[0] && part == 2, c == '\\' && i+1 == len(rule), c == '\\' && part == 1 && rule[i+1] == '0':
			return false
		case c == rule[0]:
			part++
			continue
		case c == '\\':
			i++
			if allDigits(rule[i : i+1]) {
				highestGroup = max(highestGroup, int(rule[i]-'0'))
			}
			c = 'x'
		case c >= utf8.RuneSelf:
			c = 'x'
		}
		parts[part] = append(parts[part], c)
	}
	if part != 2 || len(bytes.Trim(parts[2], "i")) > 0 || undefinedSyntax.Match(bracket.ReplaceAll(parts[0], []byte("x"))) {
		return false
	}
	expression, err := syntax.Parse(string(parts[0]), syntax.POSIX)
	return err == nil && highestGroup <= expression.MaxCap()
}
