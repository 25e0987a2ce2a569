package scope

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// The labels that have a meaning in a pattern.
const (
	anyLabel  = "*"
	anyLabels = "**"
	asterisk  = `\*`
)

// literal allows the underscore of service names (RFC 8552) and the slash of classless reverse names (RFC 2317).
var literal = regexp.MustCompile(`^[A-Za-z0-9_/-]{1,63}$`)

// Pattern is a set of absolute names, in which * stands for one label, a leading ** for one or more, and \* for an
// asterisk. Patterns compare with ==.
type Pattern struct {
	// labels leaves out a leading **. A * is kept as the empty label, which no real name has.
	labels dnsname.Name
	// deep is true if there is a leading **.
	deep bool
}

// ParsePattern reads a pattern in the form that the feed has: in lower case, with a final dot.
func ParsePattern(text string) (Pattern, error) {
	absolute := strings.HasSuffix(text, ".")
	if !absolute || text == anyLabels+"." || text != strings.ToLower(text) || CheckSyntax(text) != nil {
		return Pattern{}, fmt.Errorf("%q is not an absolute name pattern in lower case", text)
	}
	return compile(text), nil
}

// OfHost returns the pattern of all the names that a certificate for a valid host name, or for a wildcard, is good for.
func OfHost(host string) Pattern { return compile(host) }

// OfName returns the pattern that matches only one name.
func OfName(name dnsname.Name) Pattern { return Pattern{labels: name} }

// compile takes text whose syntax is right as an absolute pattern, with or without its final dot.
func compile(text string) Pattern {
	text = strings.ToLower(strings.TrimSuffix(text, "."))
	text, deep := strings.CutPrefix(text, anyLabels+".")
	var labels []byte
	for _, label := range slices.Backward(strings.Split(text, ".")) {
		switch label {
		case anyLabel:
			label = ""
		case asterisk:
			label = "*"
		}
		labels = append(labels, byte(len(label)))
		labels = append(labels, label...)
	}
	return Pattern{labels: dnsname.Name(labels), deep: deep}
}

// Covers reports whether p matches every name that other does. A plain name is the pattern that matches only itself.
func (p Pattern) Covers(other Pattern) bool {
	rest := string(other.labels)
	for wide := range p.labels.Labels() {
		if rest == "" {
			return false
		}
		end := 1 + int(rest[0])
		if wide != "" && wide != rest[1:end] {
			return false
		}
		rest = rest[end:]
	}
	otherGoesDeeper := rest != "" || other.deep
	return p.deep == otherGoesDeeper
}

// String returns the form that ParsePattern reads.
func (p Pattern) String() string {
	var labels []string
	for label := range p.labels.Labels() {
		switch label {
		case "":
			label = anyLabel
		case "*":
			label = asterisk
		}
		labels = append(labels, label)
	}
	if p.deep {
		labels = append(labels, anyLabels)
	}
	slices.Reverse(labels)
	return strings.Join(append(labels, ""), ".")
}

// MarshalText implements encoding.TextMarshaler.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePattern(string(text))
	return err
}
