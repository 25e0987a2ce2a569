package mirror

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

const hosted = "example.net."

// faulty is a back end that changes one set at a time, and fails where a test says.
type faulty struct {
	records []dns.RR
	// fail is asked before each set.
	fail func(backend.Set) error
}

func (*faulty) Rules() backend.Rules { return backend.Rules{OneTTLPerName: true} }

func (*faulty) FindZone(_ context.Context, name string) (string, error) {
	if dns.IsSubDomain("theirs."+zone, name) {
		return "theirs." + zone, nil
	}
	return hosted, nil
}

func (f *faulty) List(context.Context, string) (backend.Listing, error) {
	return backend.Listing{Records: slices.Clone(f.records)}, nil
}

func (f *faulty) Apply(_ context.Context, _ string, groups []backend.Group) (int, error) {
	for done, group := range groups {
		for _, set := range group.Sets {
			if f.fail != nil {
				if err := f.fail(set); err != nil {
					return done, err
				}
			}
			inSet := func(rr dns.RR) bool { return rr.Header().Name == set.Name && rr.Header().Rrtype == set.Type }
			f.records = append(slices.DeleteFunc(f.records, inSet), set.Now...)
		}
	}
	return len(groups), nil
}

func (f *faulty) mirror(t *testing.T, maxRecords int, lines ...string) syncer.Result {
	t.Helper()
	service := records.NewService(f, "faulty", "")
	w := &writer{
		options: Options{Owner: "one", MaxRecords: maxRecords, AllowEmpty: true}, zone: zone, hosted: hosted,
		wanted:    choose(t, lines...).wanted,
		publisher: &records.Publisher{Service: service, Zones: []string{hosted}},
		finder:    &records.Publisher{Service: service, Discover: true},
		conflicts: map[string][]syncer.Note{},
	}
	result := syncer.NewResult("one")
	result.Stopped = w.write(t.Context(), nil)
	result.Changes = w.changes
	if doubt := w.report(&result); doubt != nil {
		result.Stopped = doubt
	}
	return result
}

// plain returns the records that are no markers.
func plain(rrs []dns.RR) (lines []string) {
	for _, rr := range slices.DeleteFunc(slices.Clone(rrs), looksLikeMarker) {
		lines = append(lines, rr.String())
	}
	slices.Sort(lines)
	return lines
}

func TestNothingOfSomeoneElsesIsTakenOverOrHidden(t *testing.T) {
	theirs := parse(t, "www A 192.0.2.1", "a.b.deep TXT x", "note TXT x", "*.apps A 192.0.2.2", "cut NS ns.example.org.")
	for line, reason := range map[string]string{
		"www A 192.0.2.1":           "did not make",
		"www AAAA 2001:db8::1":      "someone else's host",
		"_443._tcp.www TXT x":       "someone else's host",
		"note CNAME example.org.":   "CNAME can stand beside no others",
		"note NS ns.example.org.":   "would hide",
		"deep NS ns.example.org.":   "would hide",
		"b.deep DNAME example.org.": "would hide",
		"login.apps A 192.0.2.3":    "would hide",
		"*.x.apps TXT x":            "would hide",
		"www.cut A 192.0.2.3":       "hidden by the delegation",
		"www.theirs A 192.0.2.3":    "zone theirs.",
	} {
		f := &faulty{records: slices.Clone(theirs)}
		result := f.mirror(t, 10, line, "fine TXT x")
		require.Len(t, result.Conflicts, 1, line)
		require.Contains(t, result.Conflicts[0].Reason, reason, line)
		require.Equal(t, plain(append(parse(t, "fine TXT x"), theirs...)), plain(f.records), line)
		require.Len(t, f.records, len(theirs)+2, line)
	}
}

func TestNothingIsWrittenWhereTheTargetDelegatesTheSource(t *testing.T) {
	f := &faulty{records: parse(t, "@ NS ns.example.org.")}
	require.ErrorContains(t, f.mirror(t, 10, "www TXT x").Err(), "no query would find the mirror")
	require.Len(t, f.records, 1)
}

func TestOneTTLForANameIsTheOthersOrElseTheLowest(t *testing.T) {
	f := &faulty{records: parse(t, "shared 900 TXT theirs")}
	source := []string{"shared 60 MX 1 www", "www 120 A 192.0.2.1", "www 60 TXT x"}
	require.NoError(t, f.mirror(t, 10, source...).Err())
	want := parse(t, "shared 900 TXT theirs", "shared 900 MX 1 www", "www 60 A 192.0.2.1", "www 60 TXT x")
	require.Equal(t, plain(want), plain(f.records))
	require.Empty(t, f.mirror(t, 10, source...).Changes)
}

func TestARecordWhoseCaseChangesStaysOurs(t *testing.T) {
	f := &faulty{}
	require.NoError(t, f.mirror(t, 10, `www HTTPS 1 Pool alpn=h2`).Err())
	require.Empty(t, f.mirror(t, 10, `www HTTPS 1 pool alpn=h2`).Changes)
	require.NoError(t, f.mirror(t, 10).Err())
	require.Empty(t, f.records)
}

func TestAfterAFailureAtAnyStepEachRecordHasItsMarkerAndTheNextRunFinishes(t *testing.T) {
	before := []string{"a A 192.0.2.1", "b CNAME a", "c A 192.0.2.1", "@ TXT old", "_dmarc TXT old", "0 TXT gone", "z TXT gone", "lab NS a"}
	after := []string{"a A 192.0.2.2", "b TXT x", "c CNAME a", "@ TXT new", "_dmarc TXT new", "y TXT new", "1 TXT new", "x.lab TXT x"}
	for failAt, failed := 1, true; failed; failAt++ {
		f := &faulty{}
		require.NoError(t, f.mirror(t, 10, before...).Err())
		steps := 0
		f.fail = func(backend.Set) error {
			steps++
			if steps >= failAt {
				return fault.Unavailable("away")
			}
			return nil
		}
		failed = f.mirror(t, 10, after...).Failed()
		require.Empty(t, readTarget(hosted, zone, "one", f.records, nil).others, "at step %d", failAt)

		f.fail = nil
		require.NoError(t, f.mirror(t, 10, after...).Err())
		require.Equal(t, plain(parse(t, after...)), plain(f.records))
		require.Len(t, f.records, 2*len(after))
	}
}

func refuseBad(set backend.Set) error {
	if strings.HasPrefix(set.Name, "bad") {
		return fault.Refused("no")
	}
	return nil
}

func TestARefusedNameDoesNotHoldUpTheOthers(t *testing.T) {
	f := &faulty{fail: refuseBad}
	good := append(numbered("a%d TXT x", 5), numbered("z%d TXT x", 5)...)
	result := f.mirror(t, 20, append([]string{"bad TXT x"}, good...)...)
	require.EqualError(t, result.Err(), "bad."+zone+": no")
	require.Equal(t, plain(parse(t, good...)), plain(f.records))

	result = f.mirror(t, 100, numbered("bad%d TXT x", 50)...)
	require.Len(t, result.Failures, maxRefusals)
	require.ErrorContains(t, result.Stopped, "the rest were not tried")
	require.Empty(t, plain(f.records), "removals come first")
}

func TestRecordsThatCannotBeRemovedCountAgainstTheLimit(t *testing.T) {
	f := &faulty{}
	require.NoError(t, f.mirror(t, 4, numbered("bad A 192.0.2.%d", 4)...).Err())
	f.fail = refuseBad
	result := f.mirror(t, 4, numbered("www A 192.0.2.%d", 4)...)
	require.Contains(t, result.Conflicts[0].Reason, "--max-records")
	require.Len(t, f.records, 8)

	f.fail = nil
	require.NoError(t, f.mirror(t, 4, numbered("www A 192.0.2.%d", 4)...).Err())
	require.Equal(t, plain(parse(t, numbered("www A 192.0.2.%d", 4)...)), plain(f.records))
}
