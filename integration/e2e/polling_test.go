package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// newIdleWorld has a server whose Corefile leaves refresh at its default.
func newIdleWorld(t *testing.T) *world {
	t.Helper()
	w := newSite(t, stacktest.SharedHost(t))
	w.server = stacktest.StoppedCoreDNS(t, w.site, stack.CoreDNSConfig{})
	w.server.Config.Refresh = 0
	require.NoError(t, w.server.Start(t.Context()))
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	return w
}

// awaitOldFeed runs meanwhile again and again, until the last poll is over two seconds old.
func (w *world) awaitOldFeed(t *testing.T, meanwhile func()) {
	t.Helper()
	stacktest.Eventually(t, "a pause in the polls", func() error {
		meanwhile()
		age, err := w.server.Metric(t.Context(), "coredns_tenantzone_feed_age_seconds", nil)
		if err == nil && age < 2 {
			return fmt.Errorf("the last is %.1f s old", age)
		}
		return err
	})
}

func TestQueriesAloneCauseOnePollInTenSeconds(t *testing.T) {
	t.Parallel()
	start, w := time.Now(), newIdleWorld(t)
	peer, err := w.site.Operator.Write(t.Context(), "pools/default/peers/ns2", stack.Fields{"address": stacktest.Port(t).V4().String()})
	require.NoError(t, err)
	key, err := stack.Decode[stack.Key](peer)
	require.NoError(t, err)
	w.awaitOldFeed(t, func() {
		require.Equal(t, "NXDOMAIN", w.dig(t, "www."+demoZone).Status)
		require.Equal(t, "REFUSED", w.dig(t, "nobody."+siteZone, "SOA").Status)
		require.Equal(t, "NOERROR", w.dig(t, "-k", tool.KeyFile(t, key), demoZone, "SOA").Status)
	})
	polls, err := w.server.Polls(t.Context(), stack.PollOK)
	require.NoError(t, err)
	const atStart, forThePeer, forMisses = 1, 1, 3
	require.LessOrEqual(t, polls, atStart+forThePeer+forMisses+int(time.Since(start)/(10*time.Second)))
}

func TestAnIdleServerRefusesARevokedKeyAndKnowsANewZoneAtOnce(t *testing.T) {
	t.Parallel()
	w := newIdleWorld(t)
	fresh := stacktest.Onboard(t, w.site, "tfresh", nil)
	require.Equal(t, "NOERROR", w.dig(t, fresh.Zone, "SOA").Status)
	w.publishes(t, stacktest.Onboard(t, w.site, "tfresher", nil), "www")

	for _, tenant := range []*stack.Tenant{w.demo, w.other} {
		w.awaitOldFeed(t, func() {})
		require.NoError(t, tenant.Delete(t.Context(), "self/keys/default"))
		w.awaitOldFeed(t, func() {})
		if tenant == w.demo {
			require.Contains(t, w.as(tenant).Send(t, addA(tenant.Zone, "late", "10.20.129.1")...), badKey)
		} else {
			require.Equal(t, "NOTAUTH", tool.Transfer(t, w.server.Addr(), tenant.Key, tenant.Zone).Status)
		}
	}
}

func TestAPatternThatTheServerCannotReadCostsOnlyItsKey(t *testing.T) {
	t.Parallel()
	w := newSite(t, stacktest.SharedHost(t))
	response, err := w.demo.Write(t.Context(), "self/keys/scoped", stack.Fields{"names": "future"})
	require.NoError(t, err)
	scoped := *w.demo
	scoped.Key, err = stack.Decode[stack.Key](response)
	require.NoError(t, err)

	// This engine writes no such pattern, so a proxy stands in for a later one.
	host, err := url.Parse(w.site.Host.Addr)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(host)
	proxy.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		if !json.Valid(body) {
			return errors.Join(err, errors.New("the answer is not JSON"))
		}
		r.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), `"future.`, `"f{a,b}.`)))
		return err
	}
	later := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		r.Header.Set("Accept-Encoding", "identity")
		proxy.ServeHTTP(rw, r)
	}))
	t.Cleanup(later.Close)
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{OpenBao: later.URL})

	w.publishes(t, w.demo, "www")
	w.publishes(t, w.other, "www")
	require.Contains(t, w.as(&scoped).Send(t, addA(demoZone, "future", "10.20.129.1")...), badKey)
	require.Contains(t, w.server.Process.Log(), `key "scoped.tdemo." of tenant "`+demoZone+`" does not work here`)

	// As after an upgrade, the next start gets an entry that it can read, though the engine has no change to tell of.
	w.server.Process.Stop()
	w.server.Config.OpenBao = ""
	require.NoError(t, w.server.Start(t.Context()))
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	w.publishes(t, &scoped, "future")
}
