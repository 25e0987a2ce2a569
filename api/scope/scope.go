// Package scope is the part of a tenant's zones that a key or a role may change: the grammar of name patterns, and the
// matcher for them. The engine grants by it, the DNS server enforces by it, and tenantctl predicts by it.
package scope

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Scope is a key's names and types. An empty list allows all.
type Scope struct {
	Names []Pattern     `json:"names,omitempty"`
	Types []rrtype.Type `json:"types,omitempty"`
}

// HasName reports whether some record at name may be changed.
func (s Scope) HasName(name dnsname.Name) bool { return s.covers(OfName(name)) }

// HasType reports whether records of the type may be changed.
func (s Scope) HasType(recordType uint16) bool {
	return len(s.Types) == 0 || slices.Contains(s.Types, rrtype.Type(recordType))
}

// Denies returns why a record set may not be changed, or "" if it may.
func (s Scope) Denies(name dnsname.Name, recordType uint16) string {
	takesOverSubtree := recordType == dns.TypeNS || recordType == dns.TypeDNAME
	switch {
	case !s.HasName(name):
		return "the name is outside the key's names"
	case !s.HasType(recordType):
		return "the type is outside the key's types"
	case takesOverSubtree && !s.covers(Pattern{labels: name, deep: true}):
		return "this type takes over all names below it, and they are not all among the key's names"
	}
	return ""
}

func (s Scope) covers(wanted Pattern) bool {
	return len(s.Names) == 0 || slices.ContainsFunc(s.Names, func(p Pattern) bool { return p.Covers(wanted) })
}
