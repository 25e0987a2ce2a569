package records

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// setBySet is a service that changes one set at a time, and can fail between any two.
type setBySet struct {
	backend.Listing
	rules backend.Rules
	// steps has a line for each set that was written.
	steps    []string
	listings int
	// failure, if set, is returned once, in place of the step with the index failAt.
	failure error
	failAt  int
}

func (s *setBySet) Rules() backend.Rules { return s.rules }

// childZone is a second zone of the service's, which its parent does not delegate.
const childZone = "lab." + zone

func (*setBySet) FindZone(_ context.Context, name string) (string, error) {
	for _, apex := range []string{childZone, zone} {
		if dns.IsSubDomain(apex, name) {
			return apex, nil
		}
	}
	return "", fault.Usage("%w", ErrNoZone)
}

func (s *setBySet) List(context.Context, string) (backend.Listing, error) {
	s.listings++
	return backend.Listing{Records: slices.Clone(s.Records), Foreign: s.Foreign}, nil
}

func (s *setBySet) Apply(_ context.Context, _ string, groups []backend.Group) (int, error) {
	for done, group := range groups {
		for _, set := range group.Sets {
			if failure := s.failure; failure != nil && len(s.steps) == s.failAt {
				s.failure = nil
				return done, failure
			}
			s.Records = afterGroups(s.Records, []backend.Group{{Sets: []backend.Set{set}}})
			label := strings.TrimSuffix(set.Name, "."+zone)
			s.steps = append(s.steps, fmt.Sprintf("%s %s %d>%d", label, dns.Type(set.Type), len(set.Was), len(set.Now)))
		}
	}
	return len(groups), nil
}

func serviceWith(t *testing.T, text string) *setBySet {
	file, err := zonefile.Read("$TTL 300\n"+text+"\n", zone, zonefile.DotlessIsRelative)
	require.NoError(t, err)
	return &setBySet{Listing: backend.Listing{Records: file.Records}}
}

func (s *setBySet) publisher() *Publisher {
	return &Publisher{Service: NewService(s, "the service", ""), Zones: []string{zone}, Discover: true}
}

func replaceZone(t *testing.T, p *Publisher, text string) ([]Change, error) {
	result, err := ImportText{Text: "$TTL 300\n" + text + "\n", Zone: zone, Prune: true}.Apply(t.Context(), p, false)
	return result.Changes, err
}

func TestANameGoesToTheClosestZoneOfAServiceButNeverAboveTheNamedOne(t *testing.T) {
	for _, c := range []struct{ named, name, want string }{
		{zone, "www." + zone, zone},
		{zone, "www." + childZone, childZone},
		{"typo." + zone, "www.typo." + zone, "typo." + zone},
	} {
		p := serviceWith(t, "").publisher()
		p.Zones = []string{c.named}
		found, err := p.FindZone(t.Context(), c.name)
		require.NoError(t, err)
		assert.Equal(t, c.want, found)
	}
}

func TestAMarkerIsWrittenBeforeItsRecordsAndRemovedAfterThem(t *testing.T) {
	for _, c := range []struct{ before, after, steps string }{
		{"", "x A 10.0.0.1\nx TXT one", "x TXT 0>1, x A 0>1"},
		{"x A 10.0.0.1\nx TXT one", "x A 10.0.0.2\nx TXT two", "x TXT 1>2, x A 1>1, x TXT 2>1"},
		{"x A 10.0.0.1\nx TXT one", "x CNAME y", "x A 1>0, x TXT 1>0, x CNAME 0>1"},
		{"x CNAME y", "x A 10.0.0.1\nx TXT one", "x CNAME 1>0, x TXT 0>1, x A 0>1"},
		{"x TXT a\n_owner.x TXT one", "x TXT b\n_owner.x TXT two", "_owner.x TXT 1>2, x TXT 1>1, _owner.x TXT 2>1"},
		{"x TXT one", "x TXT two", "x TXT 1>1"},
	} {
		s := serviceWith(t, c.before)
		_, err := replaceZone(t, s.publisher(), c.after)
		require.NoError(t, err)
		assert.Equal(t, c.steps, strings.Join(s.steps, ", "))
	}
}

func TestAFailureInsideAGroupReportsWhatWasMade(t *testing.T) {
	for failAt, want := range []int{0, 1, 3} {
		s := serviceWith(t, "x A 10.0.0.1\nx TXT one")
		s.failure, s.failAt = fault.Refused("no"), failAt
		changes, err := replaceZone(t, s.publisher(), "x A 10.0.0.2\nx TXT two")
		require.ErrorContains(t, err, "no")
		assert.Len(t, changes, want)
	}
}

func TestAZoneIsListedAgainOnlyAfterAFailure(t *testing.T) {
	s := serviceWith(t, "")
	p := s.publisher()
	for _, text := range []string{"x A 10.0.0.1", "x A 10.0.0.2", "x A 10.0.0.2"} {
		_, err := replaceZone(t, p, text)
		require.NoError(t, err)
	}
	assert.Len(t, s.steps, 2)
	assert.Equal(t, 1, s.listings)

	s.rules.Atomic = true
	s.failure, s.failAt = backend.ErrChanged, 2
	changes, err := replaceZone(t, p, "x A 10.0.0.3")
	require.NoError(t, err)
	assert.Len(t, changes, 2)
	assert.Equal(t, 2, s.listings)
}

func TestAPlanIsFittedToTheRulesSoThatItsRepeatChangesNothing(t *testing.T) {
	for _, c := range []struct {
		rules      backend.Rules
		text, note string
		ttls       []uint32
	}{
		{backend.Rules{MinTTL: 60, MaxTTL: 900}, "x 5 A 10.0.0.1\nx 9999 TXT a", "cannot store the TTL 5, so it is 60", []uint32{60, 900}},
		{backend.Rules{OneTTLPerName: true}, "x 900 A 10.0.0.1\nx 600 TXT a", "so that of x." + zone + " A is 600", []uint32{600, 600}},
	} {
		s := serviceWith(t, "")
		s.rules = c.rules
		p := s.publisher()
		changes, err := replaceZone(t, p, c.text)
		require.NoError(t, err)
		assert.Equal(t, c.ttls, []uint32{changes[0].TTL, changes[1].TTL})
		assert.Contains(t, p.TakeNotes()[0], c.note)
		changes, err = replaceZone(t, s.publisher(), c.text)
		require.NoError(t, err)
		assert.Empty(t, changes)
	}
}

func TestWithOneTTLForANameItsOtherSetsAreReportedAsChanged(t *testing.T) {
	s := serviceWith(t, "x 900 TXT a")
	s.rules.OneTTLPerName = true
	result, err := Add{Name: "x", Data: []string{"10.0.0.1"}, TTL: KeepTTL}.Apply(t.Context(), s.publisher(), false)
	require.NoError(t, err)
	assert.Equal(t, "[add x."+zone+" 900 A 10.0.0.1]", fmt.Sprint(result.Changes))
	result, err = Add{Name: "x", Data: []string{"10.0.0.1"}, TTL: 3600}.Apply(t.Context(), s.publisher(), false)
	require.NoError(t, err)
	assert.Equal(t, "[ttl x."+zone+" 3600 A 10.0.0.1 ttl x."+zone+` 3600 TXT "a"]`, fmt.Sprint(result.Changes))
}

func TestWhatAServiceCannotTakeIsAConflict(t *testing.T) {
	s := serviceWith(t, "")
	s.rules.Types = []uint16{dns.TypeA, dns.TypeTXT, dns.TypeCNAME}
	s.Foreign = []backend.Foreign{
		{Name: "a." + zone, Type: dns.TypeA, What: "an alias"}, {Name: "c." + zone, Type: dns.TypeCNAME, What: "proxied"},
	}
	for text, reason := range map[string]string{
		"a A 10.0.0.1": "is an alias", "a CNAME y": "is an alias", "c TXT a": "is proxied", "x MX 1 y": "cannot be written to the service",
	} {
		_, err := replaceZone(t, s.publisher(), text)
		var conflict *ConflictError
		require.ErrorAs(t, err, &conflict, text)
		assert.Contains(t, conflict.Reason, reason)
	}
	assert.Empty(t, s.steps)
	inUse, err := s.publisher().Read(t.Context()).InUse("a." + zone)
	require.NoError(t, err)
	assert.True(t, inUse)
}
