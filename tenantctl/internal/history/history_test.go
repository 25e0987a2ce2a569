package history

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/records"
)

var zone = dnsname.MustParse("lab.test")

// answer is what a server sends for changes to one TXT set, which are a second apart and have the IDs 0, 1 and so on. A change is
// words like +a and -b, with the TTL after a slash if it is not 60. The word expiry is its cause, and dropped makes it a mark.
func answer(t testing.TB, changes ...string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	require.NoError(t, encoder.Encode(api.Reader{}))
	for i, change := range slices.Backward(changes) {
		e := api.Entry{ID: strconv.Itoa(i), Time: time.Unix(int64(100+i), 0), Zone: zone, Outcome: api.Changed, Cause: api.Update}
		for word := range strings.FieldsSeq(change) {
			switch {
			case word == "expiry":
				e.Cause = api.Expiry
			case word == "dropped":
				e.Outcome = api.Dropped
			case word[0] == '+':
				e.Added = append(e.Added, record(word[1:]))
			default:
				e.Removed = append(e.Removed, record(word[1:]))
			}
		}
		require.NoError(t, encoder.Encode(e))
	}
	return out.Bytes()
}

func record(word string) api.Record {
	text, ttl, _ := strings.Cut(word+"/60", "/")
	seconds, _ := strconv.Atoi(strings.TrimSuffix(ttl, "/60"))
	return api.Record{Name: zone, Type: dns.TypeTXT, TTL: uint32(seconds), Data: append([]byte{byte(len(text))}, text...)}
}

func TestASetGoesBackUnlessThatOverwritesALaterChange(t *testing.T) {
	for name, c := range map[string]struct {
		changes, undo, now, plan string
		conflict                 bool
	}{
		"a replacement":             {"+a, -a +b", "1", "b", "-b +a/60", false},
		"a TTL":                     {"+a, -a +a/5", "1", "a/5", "+a/60", false},
		"replaced again":            {"+a, -a +b, -b +c", "1", "c", "-c +a/60", true},
		"a later TTL":               {"+a, -a +b, -b +b/5", "1", "b/5", "-b +a/60", true},
		"a name that was reused":    {"+a, -a, +b", "1", "b", "-b +a/60", true},
		"an addition, replaced":     {"+a, -a +b", "0", "b", "-b", true},
		"an addition among others":  {"+a, +b", "0", "a b", "-a", false},
		"the same, undone already":  {"+a, +b, -a", "0", "b", "", false},
		"a later change was undone": {"+a, -a +b, -b +c, -c +b", "1", "b", "-b +a/60", false},
		"an expiry is no conflict":  {"+a, -a +b, expiry -b", "1", "", "+a/60", false},
		"what expired stays away":   {"+a +b, -a, expiry -b", "1", "", "+a/60", false},
		"several":                   {"+a, -a +b, +c, -b", "1 2 3", "c", "-c +a/60", false},
		"another's in between":      {"+a, -a +b, +c, -b", "1 3", "c", "-c +a/60", true},
	} {
		t.Run(name, func(t *testing.T) {
			h, err := parse(answer(t, strings.Split(c.changes, ",")...))
			require.NoError(t, err)
			chosen := map[string]bool{}
			for id := range strings.FieldsSeq(c.undo) {
				chosen[id] = true
			}
			var now []dns.RR
			for word := range strings.FieldsSeq(c.now) {
				now = append(now, toRR(record(word)))
			}
			sets := touchedSets(h, chosen)
			require.Len(t, sets, 1)
			r := sets[0].reverse(now)

			var plan []string
			for _, rr := range r.remove {
				plan = append(plan, "-"+records.RecordOf(rr).Data)
			}
			for _, rr := range r.add {
				plan = append(plan, "+"+records.RecordOf(rr).Data+"/"+strconv.Itoa(int(rr.Header().Ttl)))
			}
			assert.Equal(t, c.plan, strings.ReplaceAll(strings.Join(plan, " "), `"`, ""))
			assert.Equal(t, c.conflict, r.conflict)
		})
	}
}

func TestAnUndoDoesNotReachPastTheHistory(t *testing.T) {
	data := answer(t, "dropped", "+a", "+b", "expiry -a")
	h, err := parse(data)
	require.NoError(t, err)
	_, _, err = Undo{To: time.Unix(99, 0)}.choose(h)
	require.ErrorContains(t, err, "whole only since 1970-01-01T00:01:40.000Z")
	chosen, left, err := Undo{To: time.Unix(100, 0)}.choose(h)
	require.NoError(t, err)
	assert.Len(t, chosen, 2)
	assert.Len(t, left, 1)
	chosen, _, err = Undo{}.choose(h)
	require.NoError(t, err)
	assert.Equal(t, "2", chosen[0].ID())

	h, err = parse(bytes.Replace(data, []byte(`"id":"0"`), []byte(`"id":"1"`), 1))
	require.NoError(t, err)
	_, _, err = Undo{Change: "1", Force: true}.choose(h)
	require.ErrorContains(t, err, "no longer kept")
}

func TestTheLastChangeIsTheZonesLastWhateverTheClocksSaid(t *testing.T) {
	h, err := parse(bytes.Replace(answer(t, "+a", "+b"), []byte("1970-01-01"), []byte("1969-01-01"), 1))
	require.NoError(t, err)
	chosen, _, err := Undo{}.choose(h)
	require.NoError(t, err)
	assert.Equal(t, "1", chosen[0].ID())
}

func TestATimeIsAbsoluteLocalOrAnAge(t *testing.T) {
	now := time.Date(2026, 3, 8, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"2026-03-01T10:00:00.120Z": "2026-03-01T10:00:00.120Z", "2026-03-01 10:00:00+02:00": "2026-03-01T08:00:00.000Z",
		"2026-03-01 10:00": "2026-03-01T09:00:00.000Z", "2026-03-01": "2026-02-28T23:00:00.000Z",
		"90m": "2026-03-08T09:30:00.000Z", "7d": "2026-03-01T11:00:00.000Z",
	} {
		got, err := ParseTime(text, now)
		require.NoError(t, err, text)
		assert.Equal(t, want, FormatTime(got), text)
	}
	for _, text := range []string{"", "15", "-1h", "d", "999999999d", "2026-02-30", "0001-01-01T00:00:00Z"} {
		_, err := ParseTime(text, now)
		assert.ErrorContains(t, err, "is not a time", text)
	}
}

func FuzzAnyAnswerIsRefusedOrCanBeShownAndReversed(f *testing.F) {
	f.Add(answer(f, "dropped", "+a", "-a +b/5", "expiry -b"), "7d")
	f.Fuzz(func(t *testing.T, data []byte, when string) {
		_, _ = ParseTime(when, time.Now())
		h, err := parse(data)
		if err != nil {
			return
		}
		for _, e := range h.Events {
			assert.NotEmpty(t, slices.Collect(e.Lines()))
			for _, set := range touchedSets(h, map[string]bool{e.ID(): true}) {
				assert.Empty(t, set.reverse(nil).remove)
			}
		}
	})
}
