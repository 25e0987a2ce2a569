package backend

import (
	"fmt"
	"slices"
	"testing"

	"github.com/openbao/openbao/sdk/v2/helper/consts"
	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
)

// faultChanges are the requests whose writes fail. Each returns a function that sends the same request on every call.
var faultChanges = map[string]func(*faultSite) func() error{
	"onboard": func(s *faultSite) func() error { return func() error { return s.onboard("tnew") } },
	"sign": func(s *faultSite) func() error {
		csr := catest.CSR(s.t)
		return func() error { return s.sign(faultTenant, csr) }
	},
	"delete a zone": faultZoneLoss(logical.DeleteOperation, faultZone, nil),
	"take an entry away": faultZoneLoss(logical.UpdateOperation, "tenants/"+faultTenant,
		map[string]any{"allowed_zones": "", "force": true}),
	"poll":                faultPoll,
	"revoke":              faultRevocation("superseded"),
	"revoke a leaked key": faultRevocation("key_compromise"),
	"delete":              func(s *faultSite) func() error { return func() error { return s.delete(faultTenant) } },
}

func faultPoll(s *faultSite) func() error {
	return func() error {
		s.report("a.2")
		return nil
	}
}

// faultRevocation also fetches the CRL, which may write.
func faultRevocation(reason string) func(*faultSite) func() error {
	return func(s *faultSite) func() error {
		cert := s.certs[slices.IndexFunc(s.certs, func(c *faultCert) bool { return c.tenant == faultTenant && !c.revoked })]
		return func() error {
			if err := s.revoke(cert, reason); err != nil {
				return err
			}
			_, err := s.call(logical.ReadOperation, "crl", nil)
			return err
		}
	}
}

// faultInterludes come between the failure and what mends it.
var faultInterludes = map[string]func(*faultSite){
	"at once":         func(*faultSite) {},
	"after a restart": (*faultSite).restart,
	"after reads": func(s *faultSite) {
		s.follow(&s.follower)
		s.crl()
	},
}

// failEachWrite counts the writes of a change, and calls mend on a new site for each way that each can fail.
func failEachWrite(t *testing.T, change string, mend func(s *faultSite, send func() error, failed bool)) {
	// The first change of a run writes more than later ones.
	for _, run := range []string{"first change of a run", "later change"} {
		prepare := func(t *testing.T) (*faultSite, func() error) {
			s := newFaultSite(t)
			if run != "later change" {
				s.restart()
			}
			return s, faultChanges[change](s)
		}
		s, send := prepare(t)
		before := s.storage.writes.Load()
		require.NoError(t, send())
		writes := s.storage.writes.Load() - before
		require.Positive(t, writes)
		require.Empty(t, s.violations(), "with no fault")

		for n := range writes {
			for _, kind := range []faultKind{faultLost, faultApplied} {
				for when, interlude := range faultInterludes {
					t.Run(fmt.Sprintf("%s/%s/write %d of %d %s/%s", change, run, n+1, writes, kind, when), func(t *testing.T) {
						t.Parallel()
						s, send := prepare(t)
						s.storage.fail(n+1, kind)
						err := send()
						require.GreaterOrEqual(t, s.storage.writes.Load(), s.storage.failAt, "the fault was not reached")
						interlude(s)
						mend(s, send, err != nil)
						require.Empty(t, s.violations(), "the request ended with: %v", err)
					})
				}
			}
		}
	}
}

func TestAChangeWhoseWriteFailsIsCompletedByARetry(t *testing.T) {
	for change := range faultChanges {
		failEachWrite(t, change, func(s *faultSite, send func() error, failed bool) {
			if failed { // A client that was told of success does not ask again.
				require.NoError(s.t, send())
			}
		})
	}
}

func TestADeletionThatIsCutShortEndsByItselfOrNeverBegan(t *testing.T) {
	failEachWrite(t, "delete", func(s *faultSite, _ func() error, _ bool) {
		s.periodic()
		s.learnOfDeletion(faultTenant)
	})
}

func TestANamesakeOfAHalfDeletedTenantInheritsNothing(t *testing.T) {
	failEachWrite(t, "delete", func(s *faultSite, _ func() error, _ bool) {
		s.learnOfDeletion(faultTenant)
		require.NoError(s.t, s.onboard(faultTenant))
		require.NoError(s.t, s.sign(faultTenant, catest.CSR(s.t)))
		s.periodic()
	})
}

func TestAStandbyLeavesUnfinishedWorkToTheActiveNode(t *testing.T) {
	var finished int64
	for n := int64(1); ; n++ {
		s := newFaultSite(t)
		s.storage.fail(n, faultLost)
		if s.delete(faultTenant) == nil {
			break
		}
		before := s.storage.writes.Load()
		s.backend = mount(t, s.storage, consts.ReplicationPerformanceStandby)
		require.NoError(t, s.backend.Initialize(t.Context(), &logical.InitializationRequest{Storage: s.storage}))
		s.periodic()
		require.Equal(t, before, s.storage.writes.Load())

		s.restart()
		s.periodic()
		finished += s.storage.writes.Load() - before
	}
	require.Positive(t, finished, "there was no work to leave")
}

func TestTheCheckerCatchesAStorageThatOnlyPretendsToWrite(t *testing.T) {
	for change, prepare := range faultChanges {
		s := newFaultSite(t)
		send := prepare(s)
		s.storage.fail(1, faultDropsAll)
		require.NoError(t, send())
		require.NotEmpty(t, s.violations(), change)
	}
}
