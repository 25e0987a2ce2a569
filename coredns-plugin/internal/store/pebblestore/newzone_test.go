package pebblestore

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestANewZoneCostsNoReadOfATable(t *testing.T) {
	s, err := Open(vfs.NewMem(), "/records", t.Logf)
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, s.Load(func(store.Info, *zone.Zone) {}))
	const zones = 200
	create := func(firstID int) {
		var batch store.Batch
		for i := range zones {
			id := firstID + 2*i
			name := dnsname.MustParse(fmt.Sprintf("t%d.test", id))
			info := store.Info{ID: store.ID(id), Pool: "default", Name: name, Tenant: name}
			batch.Changes = append(batch.Changes, store.Change{ID: info.ID, Info: &info, Zone: zone.New(name, dnstest.Spec.Head(1))})
		}
		require.NoError(t, s.Commit(batch))
	}
	reads := func() int64 {
		cache := s.current.db.Metrics().BlockCache
		return cache.Hits + cache.Misses
	}
	create(1)
	require.NoError(t, s.current.db.Flush())
	before := reads()
	create(2)
	require.Less(t, reads()-before, int64(zones/10), "Pebble reads a few blocks for its statistics")
}
