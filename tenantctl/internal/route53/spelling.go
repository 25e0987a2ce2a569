package route53

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// Route 53 spells names and values much as a zone file does. But its escapes are octal where a zone file's are decimal, a name
// needs no final dot, and there are no comments, brackets or origin.
const (
	octal   = 8
	decimal = 10
)

// character is one byte of a name or a value.
type character struct {
	value byte
	// escaped says that it stands for itself, even if it is a dot, a space or a quote.
	escaped bool
	quoted  bool
}

// characters reads a text whose escapes are three digits in the given base, or else a backslash before the character itself.
func characters(text string, base int) ([]character, error) {
	var out []character
	quoted := false
	for text != "" {
		c, length := character{value: text[0], escaped: text[0] == '\\', quoted: quoted}, 1
		switch {
		case !c.escaped:
			quoted = quoted != (c.value == '"')
		case len(text) == 1:
			return nil, errors.New("it ends with a backslash")
		case text[1] < '0' || text[1] > '9':
			c.value, length = text[1], 2
		default:
			digits := text[1:min(4, len(text))]
			number, err := strconv.ParseUint(digits, base, 8)
			if err != nil || len(digits) < 3 {
				return nil, fmt.Errorf("%q is not the code of a byte", digits)
			}
			c.value, length = byte(number), 4
		}
		out = append(out, c)
		text = text[length:]
	}
	return out, nil
}

// toZoneFile respells a text of the service's. It escapes the characters in literal, which would mean something in a zone file.
func toZoneFile(text, literal string) (string, error) {
	all, err := characters(text, octal)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, c := range all {
		if c.escaped || c.value < ' ' || c.value > '~' || strings.IndexByte(literal, c.value) >= 0 {
			fmt.Fprintf(&out, `\%03d`, c.value)
		} else {
			out.WriteByte(c.value)
		}
	}
	return out.String(), nil
}

// parseName returns a listed name in full, in lower case and in a zone file's spelling.
func parseName(text string) (string, error) {
	respelled, err := toZoneFile(text, `;()@$" `)
	if err != nil {
		return "", fmt.Errorf("the name %.80q cannot be read: %w", text, err)
	}
	name, err := dnsname.Parse(respelled)
	if err != nil {
		return "", fmt.Errorf("the name %.80q cannot be read: %w", text, err)
	}
	return name.String(), nil
}

// formatName escapes all that the service does when it lists a name, but for a wildcard's asterisk.
func formatName(text string) (string, error) {
	name, err := dnsname.Parse(text)
	if err != nil {
		return "", err
	}
	formatted := ""
	for label := range name.Labels() {
		var out strings.Builder
		for _, c := range []byte(label) {
			if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' || label == "*" {
				out.WriteByte(c)
			} else {
				fmt.Fprintf(&out, `\%03o`, c)
			}
		}
		formatted = out.String() + "." + formatted
	}
	return dns.Fqdn(formatted), nil
}

func parseValue(key setKey, ttl uint32, value string) (dns.RR, error) {
	respelled, err := toZoneFile(value, ";()@")
	if err != nil {
		return nil, err
	}
	return zonefile.RecordFromRoot(key.name, key.recordType, ttl, respelled)
}

// formatValue spells a record's data, provided that a listing would give the same record back.
func formatValue(rr dns.RR) (string, error) {
	rr, err := zonefile.Normal(rr)
	if err != nil {
		return "", err
	}
	text := zonefile.Text(rr)
	all, err := characters(text, decimal)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, c := range all {
		switch {
		case c.escaped && c.quoted && (c.value == '"' || c.value == '\\'):
			out.Write([]byte{'\\', c.value})
		case c.escaped:
			fmt.Fprintf(&out, `\%03o`, c.value)
		default:
			out.WriteByte(c.value)
		}
	}
	back, err := parseValue(setKey{rr.Header().Name, rr.Header().Rrtype}, 0, out.String())
	if err != nil || zonefile.Text(back) != text {
		return "", fmt.Errorf("%.80q has no spelling that Route 53 takes", text)
	}
	return out.String(), nil
}
