package acme

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// It is the cluster's only test, so the node that it kills need not come back.
func TestACMEWorksOnStandbysAndThroughAFailover(t *testing.T) {
	t.Parallel()
	cluster := stacktest.SharedCluster(t)
	leader, err := cluster.Active(t.Context())
	require.NoError(t, err)
	standbys := slices.DeleteFunc(slices.Clone(cluster.Hosts), func(h *stack.Host) bool { return h == leader })
	w := worldWithoutACME(t, leader)
	w.turnOn()
	awaitStandbys := func() {
		for _, h := range standbys {
			w.balance(h)
			stacktest.Eventually(t, h.Addr+" to give nonces", func() error {
				if r := w.send(http.MethodHead, w.baseURL()+"/acme/new-nonce", ""); r.header.Get("Replay-Nonce") == "" {
					return fmt.Errorf("it answers %d", r.status)
				}
				return nil
			})
		}
		w.balance(standbys...)
	}
	awaitStandbys()

	used, unused := w.binding(w.demo.Login, nil), w.binding(w.demo.Login, nil)
	a, err := w.register(newKey(t), used)
	require.NoError(t, err)
	revoked, kept, open := a.issue(www), a.issue(www), a.order(api)
	require.NoError(t, a.revoke(revoked, acme.ReasonSuperseded))
	require.True(t, a.due(revoked))

	// A library would hide a refused nonce by trying again.
	w.balance(cluster.Hosts...)
	spent := a.orderMessage(www)
	w.succeeded(w.post(spent))
	for range cluster.Hosts {
		w.refused(w.post(spent), "badNonce")
	}
	for _, from := range cluster.Hosts {
		for _, to := range cluster.Hosts {
			w.balance(from)
			m := a.message(open.Location, "")
			w.balance(to)
			w.succeeded(w.post(m))
		}
	}

	leader.Process.Kill()
	_, err = cluster.Active(t.Context())
	require.NoError(t, err)
	awaitStandbys()

	w.refused(w.post(spent), "badNonce")
	require.Equal(t, []string{api}, a.finalize(open, newKey(t)).DNSNames)
	require.Equal(t, kept.Raw, a.download(kept.order.Certificate).Raw)
	require.Equal(t, acme.ReasonSuperseded, w.reason(revoked.Certificate))
	require.True(t, a.due(revoked))
	require.False(t, a.due(a.replace(kept)))
	_, err = w.register(newKey(t), used)
	requireProblem(t, err, "unauthorized")
	_, err = w.register(newKey(t), unused)
	require.NoError(t, err)
}
