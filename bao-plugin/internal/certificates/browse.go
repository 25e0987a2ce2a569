package certificates

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

const (
	secondsPerDay = 24 * 60 * 60
	// longestKeptText bounds what memory keeps of a certificate for searches. One with more is read by every search.
	longestKeptText = 256
)

// Group is a part of a tenant's certificates. The empty Group is all of them.
type Group string

// The groups. Current has those that are neither replaced nor revoked, so it includes one that has ended with no successor.
const (
	GroupCurrent  Group = "current"
	GroupReplaced Group = "replaced"
	GroupRevoked  Group = "revoked"
)

// ParseGroup reads a group's name.
func ParseGroup(text string) (Group, error) {
	group := Group(strings.ToLower(text))
	if !slices.Contains([]Group{GroupCurrent, GroupReplaced, GroupRevoked}, group) {
		return "", refusal.Invalid("%s is not a group: use current, replaced or revoked, or leave it out for all", refusal.Quote(text))
	}
	return group, nil
}

// Query picks some of a tenant's certificates. A certificate must match every field that is set. Limit must not be 0.
type Query struct {
	Group Group
	// Search is a part of a name, of a URI, of an address, of the serial number, or of who asked.
	Search string
	// EndsFrom and EndsBefore are in Unix seconds.
	EndsFrom, EndsBefore int64
	Offset, Limit        int
}

// Selection is the answer to a Query.
type Selection struct {
	// Page is in the order of the ends, and Total is the size of all pages together.
	Page  []Status
	Total int
	Timeline
}

// Timeline counts all of a tenant's current certificates, whatever a Query picks.
type Timeline struct {
	// Ended is how many have expired, and Due how many of the others should be renewed by now.
	Ended, Due int
	// Days has the days on which those others end, in order.
	Days []Day
}

// Day is how many certificates end on the day, in UTC, that starts at a Unix time.
type Day struct {
	Start int64 `json:"start"`
	Count int   `json:"count"`
}

// Browse picks from the index in memory, and reads only the certificates on the page. The first search after a restart
// reads them all.
func (v *Inventory) Browse(ctx context.Context, tenant site.TenantID, q Query, config site.Config) (Selection, error) {
	f := v.folder(tenant)
	var selection Selection
	var picked []*entry
	err := f.view(ctx, func(s *snapshot) {
		for _, e := range s.byEnd {
			if s.needsRenewal(e) {
				selection.count(e, s.now, config)
			}
			if s.inGroup(e, q.Group) && e.notAfter >= q.EndsFrom && (q.EndsBefore == 0 || e.notAfter < q.EndsBefore) {
				picked = append(picked, e)
			}
		}
	})
	if err == nil && q.Search != "" {
		picked, err = f.withText(ctx, picked, strings.ToLower(q.Search))
	}
	if err != nil {
		return Selection{}, err
	}
	selection.Total = len(picked)
	picked = picked[min(q.Offset, len(picked)):]
	picked = picked[:min(q.Limit, len(picked))]
	selection.Page, err = f.statuses(ctx, func(*snapshot) []*entry { return picked })
	return selection, err
}

func (s *snapshot) inGroup(e *entry, group Group) bool {
	switch group {
	case GroupCurrent:
		return s.needsRenewal(e)
	case GroupReplaced:
		return !e.revoked(s.revocations) && s.successor(e) != nil
	case GroupRevoked:
		return e.revoked(s.revocations)
	}
	return true
}

// count takes the entries in the order of their ends.
func (t *Timeline) count(e *entry, now time.Time, config site.Config) {
	if e.expired(now) {
		t.Ended++
		return
	}
	if !now.Before(profile.RenewAt(config, time.Unix(0, e.issuedAt), time.Unix(e.notAfter, 0))) {
		t.Due++
	}
	start := e.notAfter - e.notAfter%secondsPerDay
	if len(t.Days) == 0 || t.Days[len(t.Days)-1].Start != start {
		t.Days = append(t.Days, Day{Start: start})
	}
	t.Days[len(t.Days)-1].Count++
}

// withText returns the entries that match a search in lower case, in their order.
func (f *folder) withText(ctx context.Context, entries []*entry, search string) ([]*entry, error) {
	// A name may end in a dot, and a serial number may have colons.
	part, digits := strings.TrimSuffix(search, "."), strings.ReplaceAll(search, ":", "")
	matches := map[*entry]bool{}
	var unread []*entry
	for _, e := range entries {
		text := e.text.Load()
		switch {
		case isPartOfSerial(digits, e):
			matches[e] = true
		case text == nil:
			unread = append(unread, e)
		case strings.Contains(*text, part):
			matches[e] = true
		}
	}
	err := f.readRecords(ctx, unread, func(i int, leaf *x509.Certificate, by site.Requester) {
		text := unread[i].noteText(leaf, by)
		matches[unread[i]] = strings.Contains(text, part)
	})
	return slices.DeleteFunc(entries, func(e *entry) bool { return !matches[e] }), err
}

// isPartOfSerial wants enough digits that a name such as db or cafe finds no serial number by chance.
func isPartOfSerial(digits string, e *entry) bool {
	const fewest = 8
	return len(digits) >= fewest && strings.Contains(string(e.serial), digits)
}

// noteText returns what a search looks through, and keeps it if it is short.
func (e *entry) noteText(leaf *x509.Certificate, by site.Requester) string {
	words := append([]string{by.Name, by.ACMEAccount}, site.NamesOf(leaf)...)
	for _, address := range leaf.IPAddresses {
		words = append(words, address.String())
	}
	text := strings.ToLower(strings.Join(words, "\n"))
	if len(text) <= longestKeptText {
		e.text.Store(&text)
	}
	return text
}
