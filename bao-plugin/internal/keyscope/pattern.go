// Package keyscope parses the names and record types that a key is limited to.
package keyscope

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const (
	apex      = "@"
	anyLabel  = "*"
	anyLabels = "**"
	asterisk  = `\*`

	maxName = 253 // RFC 1035 section 2.3.4, in text form.
)

// literal allows the underscore of service names (RFC 8552) and the slash of classless reverse names (RFC 2317).
var literal = regexp.MustCompile(`^[A-Za-z0-9_/-]{1,63}$`)

// Pattern is a set of names, in which * stands for one label, a leading ** for one or more, and \* for an asterisk.
type Pattern struct {
	// Written is the pattern as it was given, in lower case.
	Written string `json:"written"`
	// Absolute is the same from the root, with a final dot.
	Absolute string `json:"absolute"`
}

func (p Pattern) String() string { return p.Written }

// ParsePattern reads a pattern that is relative to the first of zones, or that ends in a dot and lies in any of them.
func ParsePattern(text string, zones []dnsname.Name) (Pattern, error) {
	own, quoted := zones[0], refusal.Quote(text)
	if text == apex {
		return Pattern{apex, own.Absolute()}, nil
	}
	body, absolute := strings.CutSuffix(text, ".")
	full := body
	if !absolute {
		full += "." + own.String()
	}
	if len(full)-strings.Count(full, asterisk) > maxName {
		return Pattern{}, refusal.Invalid("%s is too long: a name has at most %d bytes, with its zone", quoted, maxName)
	}
	for i, label := range strings.Split(body, ".") {
		switch {
		case label == anyLabel, label == asterisk, label == anyLabels && i == 0, literal.MatchString(label):
		case label == "":
			return Pattern{}, refusal.Invalid("%s has an empty label: remove the extra dot or comma", quoted)
		case strings.Contains(label, anyLabel):
			return Pattern{}, refusal.Invalid("%s has a misplaced asterisk: use * as a whole label, and ** only as the first", quoted)
		default:
			return Pattern{}, refusal.Invalid("%s is not a pattern: use labels of up to 63 ASCII letters, digits, -, _ and /, and commas between patterns", quoted)
		}
	}
	// Folding comes after the ASCII check, because ToLower turns the Kelvin sign into k.
	asFullName := Pattern{Absolute: strings.ToLower(body) + "."}
	switch inside := slices.ContainsFunc(zones, asFullName.within); {
	case absolute && !inside:
		return Pattern{}, refusal.Invalid("%s ends in a dot but is not inside a zone of the tenant: leave the dot out for a name under %s", quoted, own)
	case !absolute && inside:
		return Pattern{}, refusal.Invalid("%s would have %s added to it: end a full name with a dot", quoted, own)
	}
	return Pattern{strings.ToLower(text), strings.ToLower(full) + "."}, nil
}

func (p Pattern) within(zone dnsname.Name) bool {
	return p.Absolute == zone.Absolute() || Pattern{Absolute: anyLabels + "." + zone.Absolute()}.Covers(p)
}

// Covers reports whether p matches every name that other does. A plain name is the pattern that matches only itself.
func (p Pattern) Covers(other Pattern) bool {
	outer, inner := strings.Split(p.Absolute, "."), strings.Split(other.Absolute, ".")
	extra := len(inner) - len(outer)
	if deep := outer[0] == anyLabels; extra < 0 || !deep && (extra > 0 || inner[0] == anyLabels) {
		return false
	}
	return slices.EqualFunc(outer, inner[extra:], func(wide, narrow string) bool {
		return wide == narrow || wide == anyLabel || wide == anyLabels
	})
}
