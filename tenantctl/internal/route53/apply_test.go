package route53

import (
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

func TestBatchesKeepToTheLimits(t *testing.T) {
	replaced := texts("r", 300, 5)
	replaced.Was = texts("r", 300, 6).Now
	a, b := texts("a", 400, 5), texts("b", 400, 5)
	for name, c := range map[string]struct {
		groups []backend.Group
		// want has the records of each request.
		want []int
	}{
		"1,000 records":           {[]backend.Group{group(a), group(b), group(texts("c", 200, 5))}, []int{1000}},
		"1,001 records":           {[]backend.Group{group(a), group(b), group(texts("c", 201, 5))}, []int{800, 201}},
		"32,000 characters":       {[]backend.Group{group(texts("a", 159, 200)), group(texts("b", 1, 200))}, []int{160}},
		"32,001 characters":       {[]backend.Group{group(texts("a", 159, 200)), group(texts("b", 1, 201))}, []int{159, 1}},
		"old records count":       {[]backend.Group{group(replaced), group(a), group(texts("c", 1, 5))}, []int{1000, 1}},
		"a group stays whole":     {[]backend.Group{group(a), group(b, texts("c", 400, 5))}, []int{400, 800}},
		"unless it is too large":  {[]backend.Group{group(a, b, texts("c", 400, 5)), group(texts("d", 1, 5))}, []int{800, 401}},
		"nothing needs no change": {[]backend.Group{group()}, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			service, s := scripted(Options{}, oneZone, accepted)
			done, err := service.Apply(t.Context(), zone, c.groups)
			require.NoError(t, err, name)
			require.Equal(t, len(c.groups), done, name)
			var sent []int
			for _, body := range s.bodies[1:] {
				sent = append(sent, strings.Count(body, "<Value>"))
			}
			require.Equal(t, c.want, sent, name)
		})
	}
}

func TestAHalfMadeGroupIsNotDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := scripted(Options{}, oneZone, accepted, accepted, refusal(400, "InvalidChangeBatch", "too many records in the zone"))
		large := group(texts("b", 400, 5), texts("c", 400, 5), texts("d", 400, 5))
		done, err := b.Apply(t.Context(), zone, []backend.Group{group(texts("a", 1, 5)), large})
		require.ErrorContains(t, err, "too many records")
		require.Equal(t, 1, done)
	})
}

func TestASetPastTheLimitsChangesNothing(t *testing.T) {
	replaced := texts("a", 100, 200)
	replaced.Was = texts("a", 100, 201).Now
	long := texts("a", 1, 5)
	long.Now[0].(*dns.TXT).Txt = slices.Repeat([]string{strings.Repeat("x", 255)}, 16)
	for want, set := range map[string]backend.Set{
		"401 records":      texts("a", 401, 5),
		"40100 characters": replaced,
		"4127 characters":  long,
		"type HINFO":       {Name: zone, Type: dns.TypeHINFO, Now: records(t, zone+" 60 HINFO a b")},
	} {
		b, s := scripted(Options{}, oneZone, accepted)
		done, err := b.Apply(t.Context(), zone, []backend.Group{group(texts("fine", 1, 5)), group(set)})
		require.ErrorContains(t, err, want)
		require.Zero(t, done)
		require.Len(t, s.bodies, 1)
	}
}

var actionOrValue = regexp.MustCompile(`<(?:Action|Value)>([^<]*)`)

func sent(body string) (words []string) {
	for _, match := range actionOrValue.FindAllStringSubmatch(body, -1) {
		words = append(words, match[1])
	}
	return words
}

func TestADeleteHasTheSpellingThatIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const name = "www." + zone
		b, s := scripted(Options{}, oneZone, setsPage(apex+setXML(name, "AAAA", "", "0::1", "0:0::1"), ""), accepted)
		_, err := b.List(t.Context(), zone)
		require.NoError(t, err)
		one, two := records(t, name+" 60 AAAA ::1"), records(t, name+" 60 AAAA ::2")
		change := func(was, now []dns.RR, others ...backend.Set) []string {
			set := backend.Set{Name: name, Type: dns.TypeAAAA, Was: was, Now: now}
			_, err := b.Apply(t.Context(), zone, []backend.Group{group(others...), group(set)})
			require.NoError(t, err)
			return sent(s.bodies[len(s.bodies)-1])
		}
		require.Equal(t, []string{"DELETE", "0::1", "0:0::1", "CREATE", "::2"}, change(one, two))
		require.Equal(t, []string{"DELETE", "::2", "CREATE", "::1"}, change(two, one))
		alias := backend.Set{Name: name, Type: dns.TypeCNAME, Now: records(t, name+" 60 CNAME example.net.")}
		require.Equal(t, []string{"DELETE", "::1", "CREATE", "example.net."}, change(one, nil, alias))
	})
}

func TestAFailedChangeSaysWhetherItMayBeApplied(t *testing.T) {
	const message = "Tried to create resource record set [name='a.example.org.', type='TXT'] but it already exists"
	exists := refusal(400, "InvalidChangeBatch", message)
	asList := reply{status: 400, body: "<InvalidChangeBatch><Messages><Message>" + message + "</Message></Messages></InvalidChangeBatch>"}
	lost := reply{err: io.ErrUnexpectedEOF}
	for name, c := range map[string]struct {
		replies        []reply
		changed, maybe bool
	}{
		"a race":               {[]reply{exists}, true, false},
		"a race, as a list":    {[]reply{asList}, true, false},
		"a lost reply":         {[]reply{lost, exists}, true, true},
		"an empty reply":       {[]reply{ok(""), exists}, true, true},
		"a gateway's error":    {[]reply{{status: 504}, exists}, true, true},
		"throttling":           {[]reply{refusal(400, "Throttling", ""), exists}, true, false},
		"no connection":        {[]reply{{err: &net.OpError{Op: "dial", Err: io.EOF}}}, false, false},
		"never a reply":        {[]reply{lost}, false, true},
		"a change that is bad": {[]reply{refusal(400, "InvalidChangeBatch", "CNAME is not permitted at apex")}, false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, _ := scripted(Options{Patience: time.Minute}, append([]reply{oneZone}, c.replies...)...)
			done, err := b.Apply(t.Context(), zone, []backend.Group{group(texts("a", 1, 5))})
			require.Zero(t, done, name)
			require.Contains(t, []fault.Kind{fault.KindRefused, fault.KindUnavailable}, fault.KindOf(err), name)
			require.Equal(t, c.changed, errors.Is(err, backend.ErrChanged), "%s: %v", name, err)
			require.Equal(t, c.maybe, errors.Is(err, backend.ErrMaybeApplied), "%s: %v", name, err)
		})
	}
}
