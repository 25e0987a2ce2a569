// Package hostname parses host names: ASCII letters, digits and hyphens (RFC 1123 section 2.1), in lower case.
package hostname

import (
	"iter"
	"strings"

	"golang.org/x/net/idna"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// The limits of RFC 1035 section 2.3.4, in text form.
const (
	maxLabel = 63
	maxName  = 253
)

// Name is a host name. No label of it holds a dot or an escape, so names compare as text. The zero Name is no name.
type Name struct{ text string }

// ParseLabel checks one label and folds it to lower case.
func ParseLabel(text string) (string, error) {
	if text == "" {
		return "", refusal.Invalid("a label is empty: remove the extra dot or comma")
	}
	if len(text) > maxLabel {
		return "", refusal.Invalid("label %s has %d bytes: use at most %d", refusal.Quote(text), len(text), maxLabel)
	}
	for _, r := range text {
		switch {
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9', r == '-':
		case r > 0x7f:
			return "", refusal.Invalid("label %s is not ASCII: write an international name in its xn-- form", refusal.Quote(text))
		default:
			return "", refusal.Invalid("label %s holds %q: use only letters, digits and hyphens", refusal.Quote(text), r)
		}
	}
	if text[0] == '-' || text[len(text)-1] == '-' {
		return "", refusal.Invalid("label %s starts or ends with a hyphen: remove it", refusal.Quote(text))
	}
	// Folding comes after the ASCII check, because ToLower turns the Kelvin sign into k.
	label := strings.ToLower(text)
	if strings.HasPrefix(label, "xn--") && !isALabel(label) {
		return "", refusal.Invalid("label %s starts with xn-- but encodes no international name: check its Punycode", refusal.Quote(text))
	}
	return label, nil
}

// isALabel applies the round trip of RFC 5891 section 5.3.
func isALabel(label string) bool {
	unicode, err := idna.Registration.ToUnicode(label)
	if err != nil {
		return false
	}
	ascii, err := idna.Registration.ToASCII(unicode)
	return err == nil && ascii == label
}

// Parse checks a host name, with or without its final dot, and folds it to lower case.
func Parse(text string) (Name, error) {
	text = strings.TrimSuffix(text, ".")
	if text == "" {
		return Name{}, refusal.Invalid("the name is empty: give one such as example.net")
	}
	if len(text) > maxName {
		return Name{}, refusal.Invalid("name %s has %d bytes: use at most %d", refusal.Quote(text), len(text), maxName)
	}
	labels := strings.Split(text, ".")
	for i := range labels {
		var err error
		labels[i], err = ParseLabel(labels[i])
		if err != nil {
			return Name{}, err
		}
	}
	if strings.Trim(labels[len(labels)-1], "0123456789") == "" {
		return Name{}, refusal.Invalid("%s ends in a number, like an IP address: give a host name", refusal.Quote(text))
	}
	return Name{strings.Join(labels, ".")}, nil
}

// Must is Parse for a name that the program itself has built. It panics on a bad one.
func Must(text string) Name {
	name, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return name
}

// Child returns the name one label below n.
func (n Name) Child(label string) (Name, error) {
	label, err := ParseLabel(label)
	if err != nil {
		return Name{}, err
	}
	return Parse(label + "." + n.text)
}

// Below returns how many labels n lies below zone: 0 for the zone itself, and -1 for a name outside it.
func (n Name) Below(zone Name) int {
	if zone.IsZero() {
		return -1
	}
	if n == zone {
		return 0
	}
	front, inside := strings.CutSuffix(n.text, "."+zone.text)
	if !inside {
		return -1
	}
	return strings.Count(front, ".") + 1
}

// Within reports whether n is zone or lies below it.
func (n Name) Within(zone Name) bool { return n.Below(zone) >= 0 }

// LabelBelow returns the label of n that is just below zone, and whether n lies below zone.
func (n Name) LabelBelow(zone Name) (string, bool) {
	front, below := strings.CutSuffix(n.text, "."+zone.text)
	return front[strings.LastIndex(front, ".")+1:], below
}

// Lineage yields n and then each name above it, short of the root.
func (n Name) Lineage() iter.Seq[Name] {
	return func(yield func(Name) bool) {
		for text := n.text; text != "" && yield(Name{text}); {
			_, text, _ = strings.Cut(text, ".")
		}
	}
}

// IsZero reports whether n is no name.
func (n Name) IsZero() bool { return n.text == "" }

// String returns the name without a final dot.
func (n Name) String() string { return n.text }

// Absolute returns the name with its final dot.
func (n Name) Absolute() string { return n.text + "." }

// MarshalText returns the stored form.
func (n Name) MarshalText() ([]byte, error) { return []byte(n.text), nil }

// UnmarshalText reads the stored form. It does not parse again, so that a stricter rule cannot lock out stored names.
func (n *Name) UnmarshalText(text []byte) error {
	n.text = string(text)
	return nil
}
