package authority

import (
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
)

func TestAuthorizationComesBeforePrerequisites(t *testing.T) {
	s, _ := populated(t)
	other := s.tenant("other.test.")
	s.feed("", other)
	for _, zone := range []string{origin, "unserved.test.", "test.", "below.other.test."} {
		assert.Equal(t, "foreign_zone", s.send(other.Keys[0], zone, "nxdomain www"), zone)
	}

	other.AllowUpdateFrom = []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")}
	s.feed("", other)
	assert.Equal(t, "source", s.send(other.Keys[0], "other.test.", "yxdomain www"))
}

func TestAnUpdateThatCannotBeStoredChangesNothing(t *testing.T) {
	s, tenant := populated(t)
	serial := s.serial()
	s.failStore.Store(true)
	for range 2 {
		assert.Equal(t, "store", s.send(tenant.Keys[0], origin, "del www"))
	}
	assert.Equal(t, www, s.records(origin))
	assert.Equal(t, serial, s.serial())
	assert.Equal(t, 1, s.logged("updates get SERVFAIL"))
}

func TestUpdatesThatShareACommitStillApplyOneByOne(t *testing.T) {
	s, tenant := populated(t)
	serial := s.serial()
	const writers = 64
	var winners atomic.Int32
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			if s.send(tenant.Keys[0], origin, "nxdomain lock", fmt.Sprint("add lock TXT ", i)) == "ok" {
				winners.Add(1)
			}
			name := fmt.Sprint("h", i)
			assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add "+name+" TXT a"))
			assert.True(t, s.Views.Find(dnstest.Name(name), views.Asker{}).InUse(dnstest.Name(name)), "acknowledged means visible")
		})
	}
	wg.Wait()
	require.EqualValues(t, 1, winners.Load())

	before := s.records(origin)
	s.restart()
	assert.Equal(t, before, s.records(origin))
	assert.Equal(t, serial+writers+1, s.serial())
}
