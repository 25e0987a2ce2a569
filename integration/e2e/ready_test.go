package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// The engine's answer may be that the store is behind, and a load balancer must send nothing before that is known.
func TestAStartingServerIsNotReadyWhileItWaitsForTheEngine(t *testing.T) {
	t.Parallel()
	site, address := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), stacktest.Port(t).V4().String()
	stacktest.Onboard(t, site, "tdemo", nil)
	server := stacktest.CoreDNS(t, site, stack.CoreDNSConfig{Block: []string{"ready " + address}})
	server.Process.Stop()

	started := time.Now()
	askReady := sync.OnceFunc(func() {
		response, err := http.Get("http://" + address + "/ready")
		if !assert.NoError(t, err) {
			return
		}
		defer response.Body.Close()
		if time.Since(started) < 2*time.Second { // On a slow machine, the server may rightly have stopped waiting.
			assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
		}
	})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		askReady()
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(slow.Close)
	server.Config.OpenBao = slow.URL
	require.NoError(t, server.Start(t.Context()))
	require.NoError(t, server.WaitPolls(t.Context(), stack.PollFailed, 1))
}
