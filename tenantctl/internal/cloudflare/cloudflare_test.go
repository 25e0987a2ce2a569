package cloudflare

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

const testZone = "example.com."

var oneZone = page(1, `{"id":"z1","name":"example.com","name_servers":["ada.ns.example"]}`)

func address(id, label, content string, ttl int) string {
	return fmt.Sprintf(`{"id":%q,"name":"%s.example.com","type":"A","content":%q,"ttl":%d}`, id, label, content, ttl)
}

func rrs(t *testing.T, lines ...string) []dns.RR {
	t.Helper()
	var all []dns.RR
	for _, line := range lines {
		rr, err := dns.NewRR("$ORIGIN " + testZone + "\n" + line)
		require.NoError(t, err)
		all = append(all, rr)
	}
	return all
}

// group changes one set.
func group(was, now []dns.RR) backend.Group {
	header := slices.Concat(was, now)[0].Header()
	return backend.Group{Sets: []backend.Set{{Name: header.Name, Type: header.Rrtype, Was: was, Now: now}}}
}

// made is the reply to a batch of that many posts.
func made(posts int) answer { return result(`{"posts":[` + strings.Repeat("{},", posts-1) + `{}]}`) }

func TestFindZone(t *testing.T) {
	zones := page(3, `{"id":"z1","name":"example.com"}`,
		`{"id":"z2","name":"a.example.com","status":"active","account":{"name":"One"}}`, `{"id":"z3","name":"a.example.com"}`)
	find := func(name string, ids ...string) (string, error) {
		b, _ := scripted(t, zones)
		b.zoneIDs = ids
		return b.FindZone(t.Context(), name)
	}
	zone, err := find("www.ba.example.com.", "z3")
	require.NoError(t, err)
	assert.Equal(t, testZone, zone)
	zone, err = find("www.a.example.com.", "z3")
	require.NoError(t, err)
	assert.Equal(t, "a.example.com.", zone)

	_, err = find("www.a.example.com.")
	assert.Regexp(t, `z2 \(active, in the account "One"\), z3 .* --zone-id`, err)
	_, err = find("www.example.com.", "z4")
	assert.ErrorContains(t, err, `no zone at Cloudflare with the ID "z4"`)
	_, err = find("example.org.")
	assert.ErrorIs(t, err, backend.ErrNoZone)
}

func TestListingSortsPlainFromForeign(t *testing.T) {
	records := []string{
		address("1", "auto", "192.0.2.1", 1), address("2", "mixed", "192.0.2.1", 600), address("3", "mixed", "192.0.2.2", 120),
		`{"id":"4","name":"t.example.com","type":"TXT","content":"a b","ttl":60,"meta":{"auto_added":true}}`,
		`{"id":"5","name":"t.example.com","type":"TXT","content":"\"a b\"","ttl":60}`,
		address("6", "web", "192.0.2.1", 60), `{"id":"7","name":"web.example.com","type":"A","content":"192.0.2.2","proxied":true}`,
		`{"id":"8","name":"example.com","type":"CNAME","content":"b.example"}`,
		`{"id":"9","name":"flat.example.com","type":"CNAME","content":"b.example","settings":{"flatten_cname":true}}`,
		`{"id":"10","name":"example.com","type":"MX","content":"b.example","priority":1,"meta":{"read_only":true}}`,
		`{"id":"11","name":"new.example.com","type":"NOVEL"}`,
	}
	b, _ := scripted(t, oneZone, page(len(records), records...))
	listing, err := b.List(t.Context(), testZone)
	require.NoError(t, err)
	want := rrs(t, `t 60 TXT "a b"`, "auto 300 A 192.0.2.1", "mixed 120 A 192.0.2.1", "mixed 120 A 192.0.2.2")
	assert.Equal(t, fmt.Sprint(want), fmt.Sprint(listing.Records))
	assert.Equal(t, []string{"ada.ns.example."}, listing.NameServers)
	assert.Equal(t, []backend.Foreign{
		{Name: testZone, Type: dns.TypeCNAME, What: "a flattened CNAME"},
		{Name: testZone, Type: dns.TypeMX, What: "managed by Cloudflare"},
		{Name: "new.example.com.", What: "in a form that tenantctl cannot read"},
		{Name: "web.example.com.", Type: dns.TypeA, What: "proxied"},
		{Name: "web.example.com.", Type: dns.TypeAAAA, What: "at a proxied name"},
		{Name: "flat.example.com.", Type: dns.TypeCNAME, What: "a flattened CNAME"},
	}, listing.Foreign)
}

func TestAListingThatDoesNotAddUpIsAnError(t *testing.T) {
	host := func(label string) string { return address(label, label, "192.0.2.1", 60) }
	a, b, c, d := host("a"), host("b"), host("c"), host("d")
	for name, pages := range map[string][]answer{
		"short":         {page(3, a, b), page(3)},
		"long":          {page(1, a, b)},
		"repeated":      {page(3, a, b), page(3, b)},
		"another total": {page(3, a, b), page(4, c)},
		"no total":      {result("[]")},
		"no list":       {result(`null,"result_info":{}`)},
		// Between the first two pages, a goes and d comes. That moves c to the page that has been read.
		"skipped": {page(3, a, b), page(3, d), page(3, b, c), page(3, d)},
	} {
		synctest.Test(t, func(t *testing.T) {
			answers := slices.Concat([]answer{oneZone}, pages, []answer{page(1, c)})
			hasty, _ := scripted(t, answers...)
			hasty.client.patience = 0
			_, err := hasty.List(t.Context(), testZone)
			require.ErrorIs(t, err, errIncomplete, name)
			assert.Equal(t, fault.KindUnavailable, fault.KindOf(err))

			patient, _ := scripted(t, answers...)
			listing, err := patient.List(t.Context(), testZone)
			require.NoError(t, err, name)
			assert.Len(t, listing.Records, 1)
		})
	}
}

func TestASetThatHasChangedSinceItWasReadIsNotTouched(t *testing.T) {
	change := group(rrs(t, "www 60 A 192.0.2.1", "www 60 A 192.0.2.2"), rrs(t, "www 60 A 192.0.2.2"))
	kept := address("2", "www", "192.0.2.2", 60)
	for _, zone := range []answer{
		page(2, address("1", "www", "192.0.2.9", 60), kept),
		page(1, address("1", "www", "192.0.2.1", 60)),
		page(2, `{"id":"3","name":"www.example.com","type":"AAAA","content":"2001:db8::1","proxied":true}`, kept),
	} {
		b, s := scripted(t, oneZone, zone)
		done, err := b.Apply(t.Context(), testZone, []backend.Group{change})
		require.ErrorIs(t, err, backend.ErrChanged)
		assert.Zero(t, done)
		assert.Empty(t, s.writes)
	}
}

func TestALostReplyIsSettledByReading(t *testing.T) {
	groups := []backend.Group{group(nil, rrs(t, "www 60 A 192.0.2.1"))}
	lost := answer{err: io.ErrUnexpectedEOF}
	for _, test := range []struct {
		then   []answer
		writes int
	}{
		{[]answer{page(1, address("1", "www", "192.0.2.1", 60))}, 1},
		{[]answer{page(0), made(1)}, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, s := scripted(t, append([]answer{oneZone, page(0), lost}, test.then...)...)
			done, err := b.Apply(t.Context(), testZone, groups)
			require.NoError(t, err)
			assert.Equal(t, 1, done)
			assert.Len(t, s.writes, test.writes)
		})
	}
	synctest.Test(t, func(t *testing.T) {
		b, _ := scripted(t, oneZone, page(0), lost)
		done, err := b.Apply(t.Context(), testZone, groups)
		require.ErrorIs(t, err, backend.ErrMaybeApplied)
		assert.Equal(t, fault.KindUnavailable, fault.KindOf(err))
		assert.Zero(t, done)
	})
}

func TestOnlyAGroupThatNoBatchHoldsIsSplit(t *testing.T) {
	many := func(label string, count int) []dns.RR {
		var lines []string
		for i := range count {
			lines = append(lines, fmt.Sprintf("%s 60 A 10.0.0.%d", label, i))
		}
		return rrs(t, lines...)
	}
	pair := backend.Group{Sets: append(group(nil, many("b", 30)).Sets, group(nil, many("c", 30)).Sets...)}
	groups := []backend.Group{group(nil, many("a", 150)), pair, group(rrs(t, "d 60 A 192.0.2.1"), many("d", 250))}
	b, s := scripted(t, oneZone, page(1, address("old", "d", "192.0.2.1", 60)), made(150), made(60), made(200), refusal(403, 10000, "No"))
	done, err := b.Apply(t.Context(), testZone, groups)
	require.Error(t, err)
	assert.Equal(t, 2, done)
	var sizes [][2]int
	for _, body := range s.writes {
		var sent batch
		require.NoError(t, json.Unmarshal([]byte(body), &sent))
		sizes = append(sizes, [2]int{len(sent.Posts), len(sent.Deletes)})
	}
	assert.Equal(t, [][2]int{{150, 0}, {60, 0}, {200, 0}, {50, 1}}, sizes, "the old record goes with the last of the new")
}

func TestTheGroupsBeforeOneThatCannotBeMadeAreMade(t *testing.T) {
	good := group(nil, rrs(t, "a 60 A 192.0.2.1"))
	b, _ := scripted(t, oneZone, page(0), made(1))
	done, err := b.Apply(t.Context(), testZone, []backend.Group{good, group(nil, rrs(t, "@ 60 CNAME b.example."))})
	require.ErrorContains(t, err, "flattens")
	assert.Equal(t, 1, done)

	invalid := refusal(400, 9003, "Invalid address")
	b, _ = scripted(t, oneZone, page(0), invalid, made(1), invalid)
	done, err = b.Apply(t.Context(), testZone, []backend.Group{good, group(nil, rrs(t, "b 60 A 192.0.2.2"))})
	assert.Regexp(t, `b\.example\.com\. A: .*Invalid address`, err)
	assert.Equal(t, 1, done)
}

func TestARecordThatCannotBePutBackIsShown(t *testing.T) {
	deleted := result(`{"deletes":[` + address("1", "www", "192.0.2.9", 60) + `]}`)
	b, _ := scripted(t, oneZone, page(1, address("1", "www", "192.0.2.1", 60)), deleted, refusal(403, 10000, "No"))
	_, err := b.Apply(t.Context(), testZone, []backend.Group{group(rrs(t, "www 60 A 192.0.2.1"), nil)})
	require.ErrorContains(t, err, "192.0.2.9")
	assert.Equal(t, fault.KindAttention, fault.KindOf(err))
}
