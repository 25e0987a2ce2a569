package outage_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const (
	slow        = "OpenBao takes over 3s to answer"
	sealed      = "OpenBao is sealed"
	unreachable = "OpenBao cannot be reached"
)

func TestOpenBaoIsSealedAndThenGone(t *testing.T) {
	t.Parallel()
	ctx, host := t.Context(), stacktest.OwnHost(t)
	w := newWorld(t, stacktest.SiteWithoutCA(t, host), stack.CoreDNSConfig{AppRole: true})

	w.server.Process.Stop() // a request that the seal cuts short can fail in other words
	require.NoError(t, host.Seal(ctx))
	require.NoError(t, w.server.Start(ctx))
	w.survives(sealed)

	host.Process.Kill()
	w.survives(unreachable)

	require.NoError(t, host.Start(ctx))
	w.polls(stack.PollFailed)
	w.requireSaid(sealed)
	require.NoError(t, host.Unseal(ctx))
	w.onboard(w.site, "tnew")
	w.publish(w.demo)
	lines := w.said() // on its way up, a node fails in other words
	require.NotEmpty(t, lines)
	require.Contains(t, lines[len(lines)-1], recovered)
}

func TestOpenBaoIsSlow(t *testing.T) {
	t.Parallel()
	site := sharedSite(t)
	target, err := url.Parse(site.Host.Addr)
	require.NoError(t, err)
	var stalled atomic.Bool
	var held atomic.Int32
	proxy, resume := httputil.NewSingleHostReverseProxy(target), make(chan struct{})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stalled.Load() {
			held.Add(1)
			select {
			case <-resume:
			case <-t.Context().Done():
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	w := newWorld(t, site, stack.CoreDNSConfig{OpenBao: front.URL})

	stalled.Store(true)
	stranger := *w.demo
	stranger.Key.File = strings.Replace(stranger.Key.File, "tdemo", "nobody", 1)
	for run := range 2 {
		if run > 0 {
			w.crash()
		}
		w.publish(w.demo)
		stacktest.Eventually(t, "the log to say that OpenBao is slow", func() error {
			if !strings.Contains(w.server.Process.OwnLog(), slow) || int(held.Load()) <= run {
				return errors.New("it does not")
			}
			return nil
		})
		require.Contains(t, w.update(&stranger, "a."+w.demo.Zone), "NOTAUTH(BADKEY)")
		w.publish(w.demo)
		require.EqualValues(t, run+1, held.Load(), "requests must not pile up at OpenBao")
	}
	require.Equal(t, 1, strings.Count(w.server.Process.OwnLog(), slow))

	close(resume)
	w.onboard(site, "tnew")
	w.requireSaid()
}

func TestTheTokenExpires(t *testing.T) {
	t.Parallel()
	site := sharedSite(t)
	w := newWorld(t, site, stack.CoreDNSConfig{})
	brief, err := site.NewLogin(t.Context(), "brief", site.DNSPolicy, stack.Fields{"token_ttl": "2s", "token_max_ttl": "2s"})
	require.NoError(t, err)
	require.NoError(t, stack.WriteFile(w.server.TokenFile, brief.Token()))
	w.survives(denied)

	require.NoError(t, stack.WriteFile(w.server.TokenFile, site.DNS.Token()))
	w.recovers()
}

func TestTheTokenExpiresAndTheSecretIDIsGone(t *testing.T) {
	t.Parallel()
	site := sharedSite(t)
	brief, err := site.NewLogin(t.Context(), "brief", site.DNSPolicy, stack.Fields{"token_ttl": "3s", "token_max_ttl": "3s"})
	require.NoError(t, err)
	w := newWorld(t, site, stack.CoreDNSConfig{AppRole: true, Login: brief})
	role := fmt.Sprintf("auth/approle/role/%s/secret-id", brief.Role)
	_, err = site.Host.Root.Write(t.Context(), role+"/destroy", stack.Fields{"secret_id": brief.SecretID})
	require.NoError(t, err)
	w.survives("AppRole login refused; check ")

	fresh, err := site.Host.Root.Write(t.Context(), role, nil)
	require.NoError(t, err)
	require.NoError(t, stack.WriteFile(w.server.SecretIDFile(), fresh.Text("secret_id")))
	w.recovers()
}
