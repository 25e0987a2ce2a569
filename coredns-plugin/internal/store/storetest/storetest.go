// Package storetest is the test of the contract that every store.Store keeps.
package storetest

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// Site makes a new, empty place for a store. Each call of the function that it returns cuts the power to the store
// before, if there was one, and opens what is left.
type Site func(t *testing.T) func() store.Store

// Fixture is a store with one zone.
type Fixture struct {
	T     *testing.T
	Store store.Store
	Info  store.Info
	Zone  *zone.Zone
}

// NewFixture makes the zone in s.
func NewFixture(t *testing.T, s store.Store) *Fixture {
	f := &Fixture{T: t, Store: s, Zone: dnstest.Zone(t)}
	f.Info = store.Info{ID: 7, Pool: "p", Name: f.Zone.Apex(), Tenant: f.Zone.Apex(), GrantedAt: time.Unix(1, 2).UTC()}
	require.NoError(t, s.Commit(store.Batch{Changes: []store.Change{{ID: f.Info.ID, Info: &f.Info, Zone: f.Zone}}}))
	return f
}

// Commit stores one edit of the zone.
func (f *Fixture) Commit(r zone.Result) error { return f.Store.Commit(f.Batch(r)) }

// Batch is one edit of the zone, which the fixture takes as made.
func (f *Fixture) Batch(r zone.Result) store.Batch {
	f.Zone = r.After
	entry := journal.NewEntry(journal.Origin{Time: time.Unix(3, 0), Cause: journal.Update}, r)
	return store.Batch{Changes: []store.Change{{ID: f.Info.ID, Zone: r.After, Writes: r.Writes, Journal: []journal.Entry{entry}}}}
}

func (f *Fixture) put(lines ...string) {
	require.NoError(f.T, f.Commit(dnstest.Put(f.T, f.Zone, lines...)))
}

// load reads s, checks the zone's info and head, and returns its records.
func (f *Fixture) load(s store.Store) *zone.Zone {
	f.Store = s
	var zones []*zone.Zone
	require.NoError(f.T, s.Load(func(info store.Info, z *zone.Zone) {
		assert.Equal(f.T, f.Info, info)
		assert.Equal(f.T, f.Zone.Head(), z.Head())
		zones = append(zones, z)
	}))
	require.Len(f.T, zones, 1)
	return zones[0]
}

// journal checks that the entries lead without a gap to the present serial, and returns their count and size.
func (f *Fixture) journal() (count, size int) {
	serial := f.Zone.Head().Serial()
	for e, err := range f.Store.Journal(f.Info.ID, f.Info.Name) {
		require.NoError(f.T, err)
		require.Equal(f.T, serial, e.To)
		serial, count, size = e.From, count+1, size+len(e.Encode(f.Info.Name))
	}
	return count, size
}

// Receipt is the nth of the receipts that expire in one second.
func Receipt(expires int64, n int) store.Receipt {
	sum := sha256.Sum256(fmt.Append(nil, expires, n))
	return store.Receipt{MessageID: store.MessageID{Expires: expires, MAC: [16]byte(sum[:])}, Rcode: uint8(n % 10), Effect: uint32(n)}
}

// HasReceipt also checks that a receipt which is found is whole.
func HasReceipt(t *testing.T, s store.Store, want store.Receipt) bool {
	got, found, err := s.Receipt(want.MessageID)
	require.NoError(t, err)
	require.True(t, !found || got == want)
	return found
}

// Run tests one implementation.
func Run(t *testing.T, site Site) {
	t.Run("WhatWasCommittedOutlastsALossOfPower", func(t *testing.T) {
		restart := site(t)
		f := NewFixture(t, restart())
		f.put("@ TXT a", "a A 192.0.2.1", `\255.b A 192.0.2.2`)
		f.load(restart())
		edit := f.Zone.Edit()
		edit.At(dnstest.Name("a")).Clear()
		require.NoError(t, f.Commit(edit.Finish()))

		z := f.load(restart())
		assert.Equal(t, []string{`@ 60 TXT "a"`, `\255.b 60 A 192.0.2.2`}, dnstest.Dump(z))
		assert.Equal(t, f.Zone.Usage(), z.Usage())
		count, _ := f.journal()
		assert.Equal(t, 2, count)
	})

	t.Run("History", func(t *testing.T) { runHistory(t, site) })

	t.Run("ATenantsJournalsShareOneBoundOldestFirst", func(t *testing.T) {
		s := site(t)()
		const zones, entry = 24, 50 << 10
		var fixtures []*Fixture
		for i := range 1 + zones {
			f := &Fixture{T: t, Store: s, Zone: dnstest.Zone(t)}
			f.Info = store.Info{ID: store.ID(100 - i), Pool: "p", Name: f.Zone.Apex(), Tenant: dnstest.Name("loud")}
			if i == 0 {
				f.Info.Tenant = dnstest.Name("quiet")
			}
			batch := store.Batch{Changes: []store.Change{{ID: f.Info.ID, Info: &f.Info, Zone: f.Zone}}}
			for n := range store.TrimEvery / entry {
				edit := f.Zone.Edit()
				edit.At(dnstest.Name(fmt.Sprint("h", n))).Put(65280, 60, zone.Record{Data: strings.Repeat("x", entry)})
				next := f.Batch(edit.Finish())
				next.Changes[0].Journal[0].Time = time.Unix(int64(i), 0)
				batch.Add(next)
			}
			require.NoError(t, s.Commit(batch))
			fixtures = append(fixtures, f)
		}
		fixtures[zones].put("last TXT a")

		var sizes []int
		total := 0
		for _, f := range fixtures[1:] {
			_, size := f.journal()
			sizes, total = append(sizes, size/entry), total+size
		}
		assert.IsNonDecreasing(t, sizes)
		assert.Greater(t, total, store.HistoryBytes-2*entry)
		assert.Less(t, total, store.HistoryBytes+2*store.TrimEvery)
		count, _ := fixtures[0].journal()
		assert.Equal(t, store.TrimEvery/entry, count, "another tenant's older entries stay")
	})

	t.Run("AForgottenZoneLeavesNothing", func(t *testing.T) {
		restart := site(t)
		f := NewFixture(t, restart())
		f.put("a A 192.0.2.1")
		f.Info.DeletedAt, f.Info.Purged, f.Info.Forgotten = time.Unix(9, 0).UTC(), true, true
		require.NoError(t, f.Store.Commit(store.Batch{Changes: []store.Change{{ID: f.Info.ID, Info: &f.Info}}}))
		require.NoError(t, restart().Load(func(info store.Info, _ *zone.Zone) { t.Errorf("%s is still stored", info.Name) }))
	})

	t.Run("APurgedZoneKeepsOnlyItsSerial", func(t *testing.T) {
		restart := site(t)
		f := NewFixture(t, restart())
		f.put("a A 192.0.2.1")
		setInfo := func(deletedAt time.Time, purged bool) *zone.Zone {
			f.Info.DeletedAt, f.Info.Purged = deletedAt, purged
			require.NoError(t, f.Store.Commit(store.Batch{Changes: []store.Change{{ID: f.Info.ID, Info: &f.Info}}}))
			return f.load(restart())
		}
		deleted := time.Unix(9, 0).UTC()
		assert.Empty(t, dnstest.Dump(setInfo(deleted, false)))
		assert.Len(t, dnstest.Dump(setInfo(time.Time{}, false)), 1, "a deleted zone's records are kept")
		setInfo(deleted, true)
		assert.Empty(t, dnstest.Dump(setInfo(time.Time{}, false)))
		count, _ := f.journal()
		assert.Zero(t, count)
	})

	t.Run("TheRecordsOfADeletedZoneCanBeRead", func(t *testing.T) {
		restart := site(t)
		f := NewFixture(t, restart())
		f.put("a A 192.0.2.1")
		f.Info.DeletedAt = time.Unix(9, 0).UTC()
		require.NoError(t, f.Store.Commit(store.Batch{Changes: []store.Change{{ID: f.Info.ID, Info: &f.Info}}}))
		f.load(restart())
		z, err := f.Store.Records(f.Info)
		require.NoError(t, err)
		assert.Equal(t, f.Zone.Head(), z.Head())
		assert.Equal(t, []string{"a 60 A 192.0.2.1"}, dnstest.Dump(z))
	})

	t.Run("AWholeChangeReplacesRecordsAndJournal", func(t *testing.T) {
		restart := site(t)
		f := NewFixture(t, restart())
		empty := f.Zone
		f.put("old A 192.0.2.1")
		f.put("older A 192.0.2.1")
		batch := f.Batch(dnstest.Put(t, empty, "new A 192.0.2.2"))
		batch.Changes[0].Whole = true
		require.NoError(t, f.Store.Commit(batch))
		assert.Equal(t, []string{"new 60 A 192.0.2.2"}, dnstest.Dump(f.load(restart())))
		count, _ := f.journal()
		assert.Equal(t, 1, count)
	})

	t.Run("ReceiptsAndMetaOutlastALossOfPower", func(t *testing.T) {
		restart := site(t)
		s, receipt := restart(), Receipt(1000, 7)
		assert.False(t, HasReceipt(t, s, receipt))
		require.NoError(t, s.Commit(store.Batch{Receipts: []store.Receipt{receipt}, Meta: map[string]string{"a": "1", "b": "1"}}))
		require.NoError(t, s.Commit(store.Batch{Meta: map[string]string{"b": "2"}}))
		assert.True(t, HasReceipt(t, s, receipt))

		s = restart()
		assert.True(t, HasReceipt(t, s, receipt))
		assert.False(t, HasReceipt(t, s, Receipt(1000, 8)))
		meta, err := s.Meta()
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"a": "1", "b": "2"}, meta)
	})

	t.Run("AReceiptGoesOnlyAfterItsMessageHasExpired", func(t *testing.T) {
		s, old, young := site(t)(), Receipt(1000, 0), Receipt(1001, 0)
		require.NoError(t, s.Commit(store.Batch{Receipts: []store.Receipt{old, young}}))
		later := time.Unix(young.Expires, 0).Add(store.ReceiptGrace)
		require.NoError(t, s.Commit(store.Batch{Meta: map[string]string{"a": "1"}, Time: later}))
		assert.False(t, HasReceipt(t, s, old))
		assert.True(t, HasReceipt(t, s, young))
	})

	t.Run("AClosedStoreTakesNothing", func(t *testing.T) {
		f := NewFixture(t, site(t)())
		require.NoError(t, f.Store.Close())
		assert.Error(t, f.Commit(dnstest.Put(t, f.Zone, "a A 192.0.2.1")))
	})
}
