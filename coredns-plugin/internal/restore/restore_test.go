package restore_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestACopyGoesBackOnlyToItsTenantAndADryRunReportsTheSame(t *testing.T) {
	c := coretest.Committer(t, coretest.Store(t))
	z := coretest.CreateZones(t, c, dnstest.Origin)
	put := func(line string) {
		coretest.Commit(t, c, func(b *commit.Batch) { b.Add(coretest.Put(t, b, z, line), journal.Origin{}) })
	}
	r := &restore.Restorer{Committer: c, Views: &views.Views{}, Polls: &poller.Group{}, Now: coretest.Now}
	put("saved TXT a")
	_, copies := r.Snapshot()
	put("later TXT a")

	stolen := copies[0]
	stolen.Info.Tenant = dnsname.MustParse("other.test.")
	assert.Contains(t, r.Restore([]restore.Copy{stolen}, restore.Options{Adopt: true})[0].Refused, "now belongs to")

	planned := r.Restore(copies, restore.Options{DryRun: true})
	assert.Len(t, dnstest.Dump(z.Records()), 2)
	assert.Equal(t, planned, r.Restore(copies, restore.Options{}))
	assert.Equal(t, []string{`saved 60 TXT "a"`}, dnstest.Dump(z.Records()))
}
