package storetest

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

const privateType, largeRecord = 65280, 50 << 10

// history returns the entries newest first, their size, and the mark if there is one.
func (f *Fixture) history() (entries []journal.Entry, size int, mark *journal.Entry) {
	for e, err := range f.Store.History(f.Info.ID, f.Info.Name) {
		require.NoError(f.T, err)
		require.Nil(f.T, mark, "a mark is the last")
		if e.Dropped {
			mark = &e
			continue
		}
		entries, size = append(entries, e), size+len(e.Encode(f.Info.Name))
	}
	return entries, size, mark
}

// replacement is a batch that gives a name one record of each type in place of what it had.
func (f *Fixture) replacement(name string, at time.Time, data map[uint16]string) store.Batch {
	edit := f.Zone.Edit()
	for rrtype, text := range data {
		edit.At(dnstest.Name(name)).DeleteSet(rrtype)
		edit.At(dnstest.Name(name)).Put(rrtype, 60, zone.Record{Data: text})
	}
	batch := f.Batch(edit.Finish())
	batch.Changes[0].Journal[0].Time, batch.Time = at, at
	return batch
}

func (f *Fixture) addLarge(n int, at time.Time) {
	data := map[uint16]string{privateType: strings.Repeat("x", largeRecord)}
	require.NoError(f.T, f.Store.Commit(f.replacement(fmt.Sprint("h", n), at, data)))
}

func runHistory(t *testing.T, site Site) {
	t.Run("TenThousandOrdinaryChangesTakeAQuarterOfTheRoomAndOutlastARestart", func(t *testing.T) {
		restart := site(t)
		f := NewFixture(t, restart())
		origin := journal.Origin{
			Time: time.Now().UTC(), Cause: journal.Update, Key: dnstest.Name("abcdefghijklmnopqrstuvwxyz.creds.tdemo."),
			Source: netip.MustParseAddr("2001:db8::1"), Command: 1 << 63,
			Person: &history.Person{EntityID: strings.Repeat("0", 36), EntityName: "alice@example.net"},
		}
		var all store.Batch
		for n := range 10000 {
			next := f.replacement("a-usual-host", origin.Time, map[uint16]string{dns.TypeAAAA: fmt.Sprintf("%016d", n)})
			next.Changes[0].Journal[0].Origin = origin
			all.Add(next)
		}
		require.NoError(t, f.Store.Commit(all))
		f.put("last TXT a")
		f.load(restart())

		entries, size, mark := f.history()
		require.Len(t, entries, 10001)
		assert.Nil(t, mark)
		assert.Less(t, size, store.HistoryBytes/4)
		assert.Equal(t, origin, entries[10000].Origin)
	})

	t.Run("ItIsBoundedThroughRestartsAndSaysWhereItEnds", func(t *testing.T) {
		restart := site(t)
		f := NewFixture(t, restart())
		const count = (store.HistoryBytes + 3*store.TrimEvery) / largeRecord
		start := time.Now().Unix() // A server that catches up from etcd drops old changes by its own clock.
		for n := range count {
			if n > store.HistoryBytes/largeRecord && n%15 == 0 { // sooner than a trim is due
				f.load(restart())
			}
			f.addLarge(n, time.Unix(start+int64(n), 0))
		}
		entries, size, mark := f.history()
		assert.Greater(t, size, store.HistoryBytes-2*largeRecord)
		assert.Less(t, size, store.HistoryBytes+store.TrimEvery+2*largeRecord)
		require.NotNil(t, mark)
		assert.EqualValues(t, count-len(entries)-1, mark.Time.Unix()-start, "the mark has the time of the last entry that went")

		_, size = f.journal()
		assert.InDelta(t, store.JournalBytes, size, largeRecord+100, "a transfer reaches less far")
	})

	t.Run("AChangeGoesOnlyAfterItsTime", func(t *testing.T) {
		f, start := NewFixture(t, site(t)()), time.Unix(1800000000, 0).UTC()
		f.addLarge(0, start)
		f.addLarge(1, start.Add(time.Second))
		const count = store.TrimEvery/largeRecord + 3
		for n := 2; n < count; n++ {
			f.addLarge(n, start.Add(time.Second+store.HistoryAge))
		}
		entries, _, mark := f.history()
		assert.Len(t, entries, count-1)
		require.NotNil(t, mark)
		assert.Equal(t, start, mark.Time)
	})

	t.Run("SignaturesAreForTransfersAlone", func(t *testing.T) {
		restart := site(t)
		f, now := NewFixture(t, restart()), time.Unix(5, 0)
		f.put("unsigned TXT a")
		sign := func(signature string) store.Batch {
			batch := f.replacement("signature", now, map[uint16]string{dns.TypeRRSIG: signature})
			batch.Changes[0].Journal[0].Cause = journal.Signing
			return batch
		}
		update := sign("first")
		stripped := update.Changes[0].Journal[0]
		stripped.Cause, stripped.Stripped = journal.Update, true
		stripped.Added = []zone.RR{{Owner: dnstest.Name("a"), Type: privateType, TTL: 60, Data: "1"}}
		update.Changes[0].Journal = append([]journal.Entry{stripped}, update.Changes[0].Journal...)
		require.NoError(t, f.Store.Commit(update))
		f.load(restart())
		require.NoError(t, f.Store.Commit(sign("second")))
		count, _ := f.journal()
		assert.Equal(t, 2, count)

		for n := range 2 * store.JournalBytes / largeRecord {
			require.NoError(t, f.Store.Commit(sign(fmt.Sprint(n, strings.Repeat("s", largeRecord/2)))))
		}
		entries, size, mark := f.history()
		require.Len(t, entries, 2)
		assert.Nil(t, mark)
		assert.Less(t, size, 200)
		assert.Equal(t, []zone.RR{{Owner: dnstest.Name("a"), Type: privateType, TTL: 60, Data: "1"}}, entries[0].Added)
		for e := range f.Store.Journal(f.Info.ID, f.Info.Name) {
			require.Equal(t, journal.Signing, e.Cause)
		}

		f.put("later TXT a")
		count, _ = f.journal()
		assert.Equal(t, 1, count, "a transfer must not get an entry without its signatures")
	})
}
