package zoneset_test

import (
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

func TestOnlyZonesWithALeaseAreListedForTheSweep(t *testing.T) {
	records := coretest.Store(t)
	c := coretest.Committer(t, records)
	z := coretest.CreateZones(t, c, "a.test", "b.test", "c.test")
	leased := func(c *commit.Committer) int { return len(slices.Collect(c.Zones.Pool(coretest.Pool).Leased())) }
	setLease := func(end int64) {
		coretest.Commit(t, c, func(b *commit.Batch) {
			edit := z.Records().Edit()
			edit.At(z.Name).Put(dns.TypeA, 60, zone.Record{Data: "\x0a\x00\x00\x01", Expires: end})
			b.Add(commit.Edit{Zone: z, Result: edit.Finish()}, journal.Origin{Time: coretest.Start, Cause: journal.Expiry})
		})
	}
	setLease(0)
	require.Zero(t, leased(c))
	setLease(coretest.Start.Unix())
	require.Equal(t, 1, leased(c), "though the serial has not moved")
	require.Equal(t, 1, leased(coretest.Committer(t, records)), "after a start")
	setLease(0)
	require.Zero(t, leased(c))

	setLease(coretest.Start.Unix())
	info := z.Info()
	info.DeletedAt = coretest.Start
	coretest.Commit(t, c, func(b *commit.Batch) { b.SetInfo(info) })
	require.Zero(t, leased(c))
}
