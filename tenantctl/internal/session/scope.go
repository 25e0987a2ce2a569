package session

import (
	"fmt"
	"strings"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/api/scope"
)

// Scope predicts what the DNS server lets the key change. A key file does not say, and so seems to allow all.
func (a Access) Scope() (scope.Scope, error) {
	var s scope.Scope
	if a.Issued == nil || len(a.Zones) == 0 {
		return s, nil
	}
	issued := a.Issued.Zones // Patterns are relative to the first of these, whichever zone the settings put first.
	if a.keyless != nil {
		issued = a.keyless.View.Zones
	}
	zones := make([]string, len(issued))
	for i, zone := range issued {
		zones[i] = strings.TrimSuffix(zone, ".")
	}
	for _, text := range a.Issued.Names {
		pattern, err := parsePattern(text, zones)
		if err != nil {
			return s, fmt.Errorf("the key's name %q %w", text, err)
		}
		s.Names = append(s.Names, pattern)
	}
	for _, text := range a.Issued.Types {
		parsed, ok := rrtype.Parse(text)
		if !ok {
			return s, fmt.Errorf("the key's type %q is not known here: upgrade tenantctl", text)
		}
		s.Types = append(s.Types, parsed)
	}
	return s, nil
}

// parsePattern takes a full name as it is, since it may lie in a zone of another pool, or in one that has been deleted.
func parsePattern(text string, zones []string) (scope.Pattern, error) {
	if strings.HasSuffix(text, ".") {
		return scope.ParsePattern(text)
	}
	entry, err := scope.ParseEntry(text, zones[:1])
	return entry.Absolute, err
}
