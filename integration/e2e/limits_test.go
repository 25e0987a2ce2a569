package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestATenantOverItsLimitsIsToldWhyAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.set(t, stack.Fields{"max_records": 1})
	w.publishes(t, w.demo, "one")
	assert.Equal(t, refused, w.as(w.demo).Send(t, addA(demoZone, "two", "10.20.129.2")...))
	assert.Contains(t, w.history(t, w.demo), "the tenant would have 2 records, and its max_records is 1")

	w.set(t, stack.Fields{"max_records": 0, "max_update_rate": 1})
	stacktest.Eventually(t, "an update to be over the rate", func() error {
		reply, err := w.goUpdate("udp", w.demo.Key, "two."+demoZone, time.Now())
		if err == nil && reply.Rcode != dns.RcodeRefused {
			return errors.New("it was taken")
		}
		return err
	})
	w.answers(t, w.demo, "two")
	assert.Contains(t, w.history(t, w.demo), "over the tenant's max_update_rate of 1 a second")
	for i := range 3 {
		w.publishes(t, w.other, fmt.Sprint("free", i))
	}
}

func TestMetricsCountWhatHappenedAndNameNoTenant(t *testing.T) {
	t.Parallel()
	ctx, w := t.Context(), newWorld(t, stack.CoreDNSConfig{})
	metric := func(name string, labels stack.Labels) float64 {
		t.Helper()
		value, err := w.server.Metric(ctx, "coredns_tenantzone_"+name, labels)
		require.NoError(t, err)
		return value
	}
	w.publishes(t, w.demo, "api")
	w.publishes(t, w.other, "db")
	require.Equal(t, refused, w.as(w.other).Send(t, addA(demoZone, "x", "10.20.130.1")...))
	stranger := &stack.Tenant{Key: forge("stranger.", "hmac-sha256", wrongSecret)}
	require.Contains(t, w.as(stranger).Send(t, addA(demoZone, "x", "10.20.130.1")...), badKey)

	assert.Equal(t, 2.0, metric("updates_total", stack.Labels{"rcode": "NOERROR", "reason": "ok"}))
	assert.Equal(t, 1.0, metric("updates_total", stack.Labels{"rcode": "REFUSED", "reason": "foreign_zone"}))
	assert.Equal(t, 1.0, metric("updates_total", stack.Labels{"rcode": "NOTAUTH", "reason": "bad_key"}))
	assert.Equal(t, 4.0, metric("zones", stack.Labels{"pool": "default"}))
	assert.Equal(t, 2.0, metric("records", stack.Labels{"pool": "default"}))
	text, err := w.server.MetricsText(ctx)
	require.NoError(t, err)
	assert.Contains(t, text, "coredns_tenantzone_commit_duration_seconds_count 4\n", "the zones, two updates, and the receipt of a refusal")
	assert.NotRegexp(t, "tdemo|tother|stranger", text)

	require.NoError(t, w.site.Host.Root.Delete(ctx, "sys/mounts/"+w.site.Mount))
	require.NoError(t, w.server.WaitPolls(ctx, stack.PollFailed, 1))
	age := metric("feed_age_seconds", nil)
	require.NoError(t, w.server.WaitPolls(ctx, stack.PollFailed, 1))
	assert.Greater(t, metric("feed_age_seconds", nil), age)
}

func TestTheServerIsReadyOnlyWithSomethingToServe(t *testing.T) {
	t.Parallel()
	site, address := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), stacktest.Port(t).V4().String()
	server := stacktest.CoreDNS(t, site, stack.CoreDNSConfig{Block: []string{"ready " + address}})
	status := func() int {
		t.Helper()
		response, err := http.Get("http://" + address + "/ready")
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	assert.Equal(t, http.StatusServiceUnavailable, status())

	stacktest.Onboard(t, site, "tdemo", nil)
	require.NoError(t, server.WaitPolls(t.Context(), stack.PollOK, 2))
	assert.Equal(t, http.StatusOK, status())

	server.Process.Kill()
	server.Config.OpenBao = "http://" + stacktest.Port(t).V4().String()
	require.NoError(t, server.Start(t.Context()))
	assert.Equal(t, http.StatusOK, status(), "from data_dir, with OpenBao away")
}
