// Package dnsname is the parsed, canonical form of a DNS name.
package dnsname

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// MaxWire is the longest name on the wire, root label included (RFC 1035 §2.3.4).
const MaxWire = 255

// Name holds length-prefixed labels in lower case, from the root down. So equal names are equal strings, an ancestor
// is a prefix, and a subtree is one range of a sorted index. Use String to show it.
type Name string

// Root is the name with no labels.
const Root Name = ""

// Parse reads a name in zone-file syntax. The final dot is optional.
func Parse(text string) (Name, error) {
	var buf [MaxWire + 1]byte
	n, err := dns.PackDomainName(dns.Fqdn(text), buf[:], 0, nil, false)
	if err != nil || text == "" || n > MaxWire {
		return Root, fmt.Errorf("%q is not a DNS name: labels hold 1 to 63 bytes, and a name at most 255", text)
	}
	return FromWire(buf[:n]), nil
}

// MustParse is Parse for constants.
func MustParse(text string) Name {
	n, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return n
}

// FromWire converts the well-formed, uncompressed name at the start of wire.
func FromWire[T string | []byte](wire T) Name {
	var buf [MaxWire]byte
	return Name(appendCanonical(buf[:0], wire))
}

func appendCanonical[T string | []byte](dst []byte, wire T) []byte {
	size := WireLen(wire) - 1
	dst = slices.Grow(dst, size)[:len(dst)+size]
	for from, to := 0, len(dst); from < size; {
		step := int(wire[from]) + 1
		to -= step
		for i := range step {
			dst[to+i] = Lower(wire[from+i]) // a length is at most 63, so never a letter
		}
		from += step
	}
	return dst
}

// WireLen is the length of the well-formed, uncompressed name at the start of wire.
func WireLen[T string | []byte](wire T) int {
	size := 0
	for wire[size] != 0 {
		size += int(wire[size]) + 1
	}
	return size + 1
}

// Lower folds ASCII letters alone (RFC 4343 §3).
func Lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

// AppendWire appends the uncompressed wire form.
func (n Name) AppendWire(dst []byte) []byte {
	start := len(dst)
	dst = slices.Grow(dst, len(n)+1)[:start+len(n)+1]
	dst[start+len(n)] = 0
	for from, to := 0, start+len(n); from < len(n); {
		step := int(n[from]) + 1
		to -= step
		copy(dst[to:], n[from:from+step])
		from += step
	}
	return dst
}

// String is the zone-file form, with a final dot. Every unprintable byte is escaped, so it is safe in a log line.
func (n Name) String() string {
	var buf [MaxWire]byte
	text, _, err := dns.UnpackDomainName(n.AppendWire(buf[:0]), 0)
	if err != nil {
		return fmt.Sprintf("%q", string(n))
	}
	return text
}

// AppendString appends what String returns. It allocates nothing for a name that needs no escapes.
func (n Name) AppendString(dst []byte) []byte {
	if n == Root {
		return append(dst, '.')
	}
	start := len(dst)
	dst = slices.Grow(dst, len(n))[:start+len(n)] // A label's dot takes the place of its length.
	to := len(dst)
	for label := range n.Labels() {
		if strings.ContainsFunc(label, mayNeedEscape) {
			return append(dst[:start], n.String()...)
		}
		to -= len(label) + 1
		copy(dst[to:], label)
		dst[to+len(label)] = '.'
	}
	return dst
}

func mayNeedEscape(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// MarshalText implements encoding.TextMarshaler.
func (n Name) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Name) UnmarshalText(text []byte) (err error) {
	*n, err = Parse(string(text))
	return err
}

// Valid reports whether bytes from a store are a name.
func (n Name) Valid() bool {
	at := 0
	for at < len(n) && 0 < n[at] && n[at] < 64 {
		at += int(n[at]) + 1
	}
	return at == len(n) && len(n) < MaxWire
}

// Within reports whether n is ancestor or lies below it.
func (n Name) Within(ancestor Name) bool { return strings.HasPrefix(string(n), string(ancestor)) }

// Toward returns the child of ancestor that leads to n, which must lie strictly below ancestor.
func (n Name) Toward(ancestor Name) Name { return n[:len(ancestor)+int(n[len(ancestor)])+1] }

// Parent drops the leftmost label. The root is its own parent.
func (n Name) Parent() Name {
	last := 0
	for at := 0; at < len(n); at += int(n[at]) + 1 {
		last = at
	}
	return n[:last]
}

// Labels yields the labels from the root down.
func (n Name) Labels() iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := n; rest != Root && yield(string(rest[1:rest[0]+1])); {
			rest = rest[rest[0]+1:]
		}
	}
}

const wildcardLabel = "\x01*"

// IsWildcard reports whether the leftmost label is an asterisk (RFC 4592 §2.1.1).
func (n Name) IsWildcard() bool { return n[len(n.Parent()):] == wildcardLabel }
