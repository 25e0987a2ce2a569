package storetest

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// ReplicaSite is a Site whose stores are replicas.
type ReplicaSite func(t *testing.T) func() store.Replica

// Export returns all of r, with historyBytes of history.
func Export(t *testing.T, r store.Replica, historyBytes int) (all store.Batch, position string) {
	position, err := r.Export(historyBytes, func(batch store.Batch) error {
		all.Add(batch)
		return nil
	})
	require.NoError(t, err)
	return all, position
}

// RunReplica tests what a store.Replica adds to a store.Store.
func RunReplica(t *testing.T, site ReplicaSite) {
	t.Run("ThePositionIsThatOfTheLastCommit", func(t *testing.T) {
		restart := site(t)
		r := restart()
		at := func(want string) {
			r = restart()
			got, err := r.Position()
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
		at("")
		f := NewFixture(t, r)
		require.NoError(t, r.CommitAt(f.Batch(dnstest.Put(t, f.Zone, "a A 192.0.2.1")), "one"))
		at("one")
		assert.Len(t, dnstest.Dump(f.load(r)), 1)
		require.NoError(t, r.CommitAt(store.Batch{}, "two"))
		at("two")
		require.NoError(t, r.Commit(f.Batch(dnstest.Put(t, f.Zone, "b A 192.0.2.1"))))
		at("")
		f.load(r)
		count, _ := f.journal()
		assert.Equal(t, 2, count, "a commit that no Load came before must add to the journal")
	})

	t.Run("AnExportMakesACopyInPlaceOfWhatWasThere", func(t *testing.T) {
		source, restart := site(t)(), site(t)
		f := NewFixture(t, source)
		f.put("@ TXT a", `\255.b A 192.0.2.2`)
		f.put("c A 192.0.2.3")
		rest := store.Batch{Receipts: []store.Receipt{Receipt(1000, 1)}, Meta: map[string]string{"a": "1"}}
		require.NoError(t, source.CommitAt(rest, "here"))
		target := restart()
		stale := NewFixture(t, target)
		for _, name := range []string{"x", "y", "z"} {
			stale.put(name + " A 192.0.2.9")
		}

		all, position := Export(t, source, store.JournalBytes)
		assert.Equal(t, "here", position)
		require.NoError(t, target.CommitAt(all, position))
		assert.True(t, HasReceipt(t, target, rest.Receipts[0]))
		assert.Equal(t, rest.Meta, all.Meta)
		assert.Equal(t, dnstest.Dump(f.Zone), dnstest.Dump(f.load(restart())))
		f.put("d A 192.0.2.4")
		count, _ := f.journal()
		assert.Equal(t, 3, count)
	})

	t.Run("AnExportHasDeletedZonesAndTheNewestOfTheJournal", func(t *testing.T) {
		r := site(t)()
		f := NewFixture(t, r)
		for _, name := range []string{"a", "b", "c"} {
			f.put(name + " A 192.0.2.1")
		}
		_, size := f.journal()
		for room, want := range map[int]int{0: 0, size - 1: 2, size: 3} {
			all, _ := Export(t, r, room)
			require.Len(t, all.Changes, 1)
			c := all.Changes[0]
			assert.Equal(t, f.Info, *c.Info)
			assert.Len(t, c.Writes, 3)
			if room < size {
				require.True(t, c.Journal[0].Dropped, "a mark stands for what is left out")
				c.Journal = c.Journal[1:]
			}
			require.Len(t, c.Journal, want)
			serial := c.Zone.Head().Serial()
			for _, e := range slices.Backward(c.Journal) {
				require.Equal(t, serial, e.To)
				serial = e.From
			}
		}

		f.Info.DeletedAt = time.Unix(9, 0).UTC()
		require.NoError(t, r.Commit(store.Batch{Changes: []store.Change{{ID: f.Info.ID, Info: &f.Info}}}))
		all, _ := Export(t, r, size)
		require.Len(t, all.Changes, 1)
		assert.Equal(t, f.Info, *all.Changes[0].Info)
		assert.Len(t, all.Changes[0].Writes, 3)
		assert.Empty(t, all.Changes[0].Journal)
	})

	t.Run("AnExportIsOfOneMomentWhileCommitsGoOn", func(t *testing.T) {
		r := site(t)()
		f := NewFixture(t, r)
		first := f.Info
		first.ID--
		require.NoError(t, r.CommitAt(store.Batch{Changes: []store.Change{{ID: first.ID, Info: &first, Zone: f.Zone}}}, "before"))
		zones := 0
		position, err := r.Export(store.JournalBytes, func(batch store.Batch) error {
			for _, c := range batch.Changes {
				zones++
				assert.Empty(t, c.Writes)
			}
			return r.CommitAt(f.Batch(dnstest.Put(t, f.Zone, "a A 192.0.2.1")), "after")
		})
		require.NoError(t, err)
		assert.Equal(t, "before", position)
		assert.Equal(t, 2, zones)

		stop := errors.New("stop")
		_, err = r.Export(0, func(store.Batch) error { return stop })
		assert.ErrorIs(t, err, stop)
	})
}
