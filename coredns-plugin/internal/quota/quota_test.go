package quota

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

func TestTenantsCannotCrowdOutAPoolsPeer(t *testing.T) {
	var reads Reads
	var release func()
	for range maxReads {
		var refused *refusal.Refusal
		release, refused = reads.Begin(NewUsage(), false)
		require.Nil(t, refused)
	}
	late := NewUsage()
	for range MaxTenantReads + 1 {
		_, refused := reads.Begin(late, false)
		require.Contains(t, refused.Text, "the server has", "a refused read takes none of the tenant's places")
	}
	_, refused := reads.Begin(NewUsage(), true)
	assert.Nil(t, refused)

	release()
	_, refused = reads.Begin(late, false)
	assert.Nil(t, refused)
}

func TestStrayUpdatesTakeNothingFromTheRate(t *testing.T) {
	u, why := NewUsage(), refusal.Source.Because("not from there")
	u.SetUpdateRate(1)
	for range strayBurst {
		require.Nil(t, u.CountStray(coretest.Start, why))
	}
	assert.NotNil(t, u.CountStray(coretest.Start, why))
	assert.Nil(t, u.CountUpdate(coretest.Start))
	assert.NotNil(t, u.CountUpdate(coretest.Start))
	u.SetUpdateRate(0)
	assert.Nil(t, u.CountUpdate(coretest.Start))
}

func TestGrowthCountsWhatTheBatchAlreadyHolds(t *testing.T) {
	z := coretest.CreateZones(t, coretest.Committer(t, coretest.Store(t)), dnstest.Origin)
	var b commit.Batch
	b.Add(coretest.Put(t, &b, z, "a TXT a"), journal.Origin{})
	second := []commit.Edit{coretest.Put(t, &b, z, "b TXT b")}
	assert.Nil(t, CheckGrowth(&b, second, 2))
	assert.Equal(t, refusal.Records, CheckGrowth(&b, second, 1).Rule)
}
