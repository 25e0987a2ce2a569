package quota

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

func TestTenantsCannotCrowdOutAPoolsPeer(t *testing.T) {
	var reads Reads
	var release func()
	for range maxReads {
		var refused *refusal.Refusal
		release, refused = reads.Begin(new(Usage), false)
		require.Nil(t, refused)
	}
	late := new(Usage)
	for range MaxTenantReads + 1 {
		_, refused := reads.Begin(late, false)
		require.Contains(t, refused.Text, "the server has", "a refused read takes none of the tenant's places")
	}
	_, refused := reads.Begin(new(Usage), true)
	assert.Nil(t, refused)

	release()
	_, refused = reads.Begin(late, false)
	assert.Nil(t, refused)
}

func TestStrayUpdatesTakeNothingFromTheRate(t *testing.T) {
	u, why := new(Usage), refusal.Source.Because("not from there")
	u.SetUpdateRate(1)
	for range strayBurst {
		require.Nil(t, u.CountStray(coretest.Start, coretest.Start, why))
	}
	assert.NotNil(t, u.CountStray(coretest.Start, coretest.Start, why))
	assert.Nil(t, u.CountUpdate(coretest.Start, coretest.Start))
	assert.NotNil(t, u.CountUpdate(coretest.Start, coretest.Start))
	u.SetUpdateRate(0)
	assert.Nil(t, u.CountUpdate(coretest.Start, coretest.Start))
}

func TestGrowthCountsWhatTheBatchAlreadyHolds(t *testing.T) {
	z := coretest.CreateZones(t, coretest.Committer(t, coretest.Store(t)), dnstest.Origin)
	var b commit.Batch
	b.Add(coretest.Put(t, &b, z, "a TXT a"), journal.Origin{})
	second := []commit.Edit{coretest.Put(t, &b, z, "b TXT b")}
	assert.Nil(t, CheckGrowth(&b, second, zone.Usage{Records: 2}))
	assert.Equal(t, refusal.Records, CheckGrowth(&b, second, zone.Usage{Records: 1}).Rule)
}

func TestAMessageWithALongFudgeCountsForTheTimeThatItsReceiptIsKept(t *testing.T) {
	for life, accepted := range map[time.Duration]int{5 * time.Minute: 60, 10 * time.Minute: 60, time.Hour: 10, 18 * time.Hour: 1} {
		u := new(Usage)
		u.SetUpdateRate(60)
		count := 0
		for u.CountUpdate(coretest.Start, coretest.Start.Add(life)) == nil {
			count++
		}
		assert.Equal(t, accepted, count, life)
	}
}

func TestATenantsLongReadsShareOneRate(t *testing.T) {
	u := new(Usage)
	assert.Zero(t, u.countRead(coretest.Start, readBurst))
	assert.Equal(t, time.Second, u.countRead(coretest.Start, readRate))
	assert.Equal(t, 2*time.Second, u.countRead(coretest.Start, readRate))
	assert.Zero(t, new(Usage).countRead(coretest.Start, 1))
}
