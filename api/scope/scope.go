// Package scope is the part of a tenant's zones that one key may change.
package scope

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Scope is a key's names and types. An empty list allows all.
type Scope struct {
	Names []Pattern `json:"names,omitempty"`
	Types []uint16  `json:"types,omitempty"`
}

// HasName reports whether some record at name may be changed.
func (s Scope) HasName(name dnsname.Name) bool {
	return len(s.Names) == 0 || slices.ContainsFunc(s.Names, func(p Pattern) bool {
		matches, extra := p.match(name)
		return matches && p.deep == extra
	})
}

// HasType reports whether records of the type may be changed.
func (s Scope) HasType(rrtype uint16) bool {
	return len(s.Types) == 0 || slices.Contains(s.Types, rrtype)
}

// hasAllBelow reports whether every name below name is in scope.
func (s Scope) hasAllBelow(name dnsname.Name) bool {
	return len(s.Names) == 0 || slices.ContainsFunc(s.Names, func(p Pattern) bool {
		matches, _ := p.match(name)
		return matches && p.deep
	})
}

// Denies returns why a set may not be changed, or "" if it may.
func (s Scope) Denies(name dnsname.Name, rrtype uint16) string {
	switch {
	case !s.HasName(name):
		return "the name is outside the key's names"
	case !s.HasType(rrtype):
		return "the type is outside the key's types"
	case (rrtype == dns.TypeNS || rrtype == dns.TypeDNAME) && !s.hasAllBelow(name):
		return "this type takes over all names below it, and they are not all among the key's names"
	}
	return ""
}

// Pattern is an absolute name in which * stands for one label, a leading ** for one or more, and \* for an asterisk.
type Pattern struct {
	text   string
	labels []string // from the root down, without the **; "" is any label
	deep   bool
}

var literalLabel = regexp.MustCompile(`^[a-z0-9_/-]{1,63}$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pattern) UnmarshalText(raw []byte) error {
	*p = Pattern{text: string(raw)}
	rest, absolute := strings.CutSuffix(p.text, ".")
	rest, p.deep = strings.CutPrefix(rest, "**.")
	for _, label := range slices.Backward(strings.Split(rest, ".")) {
		switch {
		case absolute && label == "*":
			label = ""
		case absolute && label == `\*`:
			label = "*"
		case !absolute || !literalLabel.MatchString(label):
			return fmt.Errorf("%q is not an absolute name pattern in lower case", raw)
		}
		p.labels = append(p.labels, label)
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// match reports whether name starts with the pattern's labels, and whether it has more.
func (p Pattern) match(name dnsname.Name) (matches, extra bool) {
	i := 0
	for label := range name.Labels() {
		if i == len(p.labels) {
			return true, true
		}
		if p.labels[i] != "" && p.labels[i] != label {
			return false, false
		}
		i++
	}
	return i == len(p.labels), false
}
