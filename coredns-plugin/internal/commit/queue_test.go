package commit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

func TestAPausedTenantIsPassedOverAndKeepsItsOrder(t *testing.T) {
	var q queue
	slow, other := zoneset.TenantID{Name: "slow"}, zoneset.TenantID{Name: "other"}
	first, second, others := &Job{Tenant: slow}, &Job{Tenant: slow}, &Job{Tenant: other}
	q.add(first)
	q.add(others)
	q.pause(slow)
	require.Same(t, others, q.take())
	require.Nil(t, q.take())
	require.True(t, q.stopIfEmpty())

	added, wasIdle := q.add(second)
	assert.True(t, added)
	assert.False(t, wasIdle, "there is nothing to take yet")
	assert.True(t, q.resume(slow))
	assert.Same(t, first, q.take())
	assert.Same(t, second, q.take())

	q.pause(slow)
	assert.False(t, q.resume(slow))
	assert.Empty(t, q.lanes)
}

func TestAReaderThatYieldsWaitsOnlyWhileJobsAreUnderWay(t *testing.T) {
	var q queue
	require.Nil(t, q.whenIdle())
	q.add(&Job{})
	idle := q.whenIdle()
	q.take()
	select {
	case <-idle:
		t.Fatal("the job is not stored yet")
	default:
	}
	q.stopIfEmpty()
	<-idle
	assert.Nil(t, q.whenIdle())
}
