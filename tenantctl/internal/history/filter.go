package history

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
)

// Query says which events to list. An event must match every field that is set.
type Query struct {
	// Zone is any of the tenant's. Only a key file needs it.
	Zone string

	// Name is relative or full. A change matches if it touched that name, and a refusal if its reason has it.
	Name string
	// Key is a key's name in OpenBao or in TSIG.
	Key string
	// Person is an entity's name or ID, or "operator".
	Person string
	// Change is an ID.
	Change string
	// Since and Until are inclusive.
	Since, Until time.Time
	// Limit keeps only the newest events that match.
	Limit int
}

// List returns the history with only the events that match. Each is whole.
func List(ctx context.Context, p *records.Publisher, q Query) (*History, error) {
	if q.Limit < 0 {
		return nil, fault.Usage("the limit is negative: give a number of events, or 0 for all")
	}
	if !q.Until.IsZero() && q.Until.Before(q.Since) {
		return nil, fault.Usage("the end of the time, %s, is before its start, %s: swap them", FormatTime(q.Until), FormatTime(q.Since))
	}
	name, err := q.fullName(p)
	if err != nil {
		return nil, err
	}
	h, err := Read(ctx, p, q.Zone)
	if err != nil {
		return nil, err
	}
	h.Events = slices.DeleteFunc(h.Events, func(e *Event) bool { return !q.matches(e, name, p.Zones) })
	if q.Limit > 0 {
		h.Events = h.Events[max(0, len(h.Events)-q.Limit):]
	}
	return h, nil
}

func (q Query) fullName(p *records.Publisher) (dnsname.Name, error) {
	if q.Name == "" {
		return dnsname.Root, nil
	}
	name, err := p.Name(q.Name)
	if err != nil {
		return dnsname.Root, err
	}
	return dnsname.Parse(name)
}

func (q Query) matches(e *Event, name dnsname.Name, zones []string) bool {
	switch first := e.first(); {
	case q.Change != "" && !strings.EqualFold(q.Change, e.ID()):
		return false
	case e.Time().Before(q.Since), !q.Until.IsZero() && e.Time().After(q.Until):
		return false
	case q.Key != "" && !isKey(first.Key, q.Key, zones):
		return false
	case q.Person != "" && !isPerson(first.Person, q.Person):
		return false
	}
	return q.Name == "" || e.touches(name)
}

// isKey knows how the engine names a key in TSIG: <key>.<tenant>., and the key "default" as its tenant, which is also the
// first label of the tenant's zone.
func isKey(key dnsname.Name, wanted string, zones []string) bool {
	text, wanted := key.String(), dns.CanonicalName(wanted)
	if wanted == "default." && dns.CountLabel(text) == 1 {
		return slices.ContainsFunc(zones, func(zone string) bool { return strings.HasPrefix(zone, text) })
	}
	return text == wanted || dns.CountLabel(text) == 2 && strings.HasPrefix(text, wanted)
}

func isPerson(p api.Person, wanted string) bool {
	return strings.EqualFold(p.EntityID, wanted) || strings.EqualFold(p.EntityName, wanted) || p.Operator && wanted == "operator"
}

func (e *Event) touches(name dnsname.Name) bool {
	if answer := e.first().Answer; answer != "" {
		return slices.Contains(strings.Fields(answer), name.String())
	}
	hasName := func(r api.Record) bool { return r.Name == name }
	return slices.ContainsFunc(e.entries, func(part *entry) bool {
		return slices.ContainsFunc(part.Removed, hasName) || slices.ContainsFunc(part.Added, hasName)
	})
}

// ParseTime reads a time in RFC 3339, a date with or without a time in now's time zone, or how long ago, such as 90m or 7d.
func ParseTime(text string, now time.Time) (time.Time, error) {
	ago, isAge := parseAge(text)
	if isAge {
		return now.Add(-ago), nil
	}
	normal := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		t, err := time.ParseInLocation(layout, normal, now.Location())
		if err == nil && !t.IsZero() { // The zero time stands for none.
			return t, nil
		}
	}
	return time.Time{}, fault.Usage("%q is not a time: write 2026-03-01T10:00:00Z, the local 2026-03-01 10:00, "+
		"or how long ago, such as 90m or 7d", text)
}

func parseAge(text string) (age time.Duration, ok bool) {
	const day = 24 * time.Hour
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 32)
		return time.Duration(days) * day, err == nil && days <= uint64(math.MaxInt64/day)
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}
