package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// set changes tdemo as the operator, and waits until the server knows.
func (w *world) set(t *testing.T, fields stack.Fields) {
	t.Helper()
	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", fields)
	require.NoError(t, err)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
}

func (w *world) awaitGone(t *testing.T, name string) {
	t.Helper()
	stacktest.Eventually(t, name+" to go away", func() error {
		if status := w.dig(t, name).Status; status != "NXDOMAIN" {
			return fmt.Errorf("it gets %s", status)
		}
		return nil
	})
}

func TestAutoPTRKeepsBothFamiliesInStepAndLeavesTheTenantsOwnAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	client := w.as(w.demo)
	const api, www, own = "api." + demoZone, "www." + demoZone, "own.example.org."
	names := func(address string) []string { return w.dig(t, "-x", address).Values() }
	client.Apply(t, "add "+api+" 60 A 10.20.129.1")
	client.Apply(t, "add 1."+demoReverse+" 60 PTR "+own)

	w.set(t, stack.Fields{"auto_ptr": true, "networks": "fd00:30::/48"})
	assert.ElementsMatch(t, []string{api, own}, names("10.20.129.1"), "records from before")

	client.Apply(t, "add "+www+" 60 A 10.20.129.1", "add "+www+" 60 A 10.20.130.1",
		"add "+api+" 60 AAAA fd00:30::1", "add "+www+" 60 AAAA fd00:30::1")
	assert.ElementsMatch(t, []string{api, www, own}, names("10.20.129.1"))
	assert.ElementsMatch(t, []string{api, www}, names("fd00:30::1"))
	assert.Empty(t, names("10.20.130.1"), "another tenant's address")

	w.server.Process.Kill()
	require.NoError(t, w.server.Start(t.Context()))
	client.Apply(t, "del "+api)
	assert.ElementsMatch(t, []string{www, own}, names("10.20.129.1"))
	assert.Equal(t, []string{www}, names("fd00:30::1"))

	w.set(t, stack.Fields{"auto_ptr": false})
	assert.Equal(t, []string{own}, names("10.20.129.1"))
	assert.Empty(t, names("fd00:30::1"))
}

// leasingKey is a key of tdemo whose records expire.
func (w *world) leasingKey(t *testing.T, after string) stack.Key {
	t.Helper()
	response, err := w.demo.Write(t.Context(), "self/keys/vm", stack.Fields{"expire_records_after": after})
	require.NoError(t, err)
	key, err := stack.Decode[stack.Key](response)
	require.NoError(t, err)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	return key
}

func TestARecordThatIsNotRefreshedGoesAwayAlsoAcrossARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.demo, "lasting")
	serial := w.serial(t, demoZone)
	vm := tool.NSUpdate{Server: w.server.Addr(), Key: w.leasingKey(t, "2s")}
	vm.Apply(t, addA(demoZone, "vm", "10.20.129.7")...)

	w.server.Process.Kill()
	require.NoError(t, w.server.Start(t.Context()))
	w.awaitGone(t, "vm."+demoZone)
	w.answers(t, w.demo, "lasting")
	assert.Equal(t, serial+2, w.serial(t, demoZone))
	assert.Contains(t, w.history(t, w.demo),
		fmt.Sprintf("by=expiry NOERROR serial %d (+0 -1): delete vm.%s 60 A 10.20.129.7", serial+2, demoZone))
}

func TestTheUpdateLeaseOptionIsGrantedInTheFormThatItWasAskedIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	limited := w.leasingKey(t, "1h")
	lease := func(key stack.Key, label string, asked dns.EDNS0_UL) []dns.EDNS0 {
		t.Helper()
		reply, err := w.goUpdate("udp", key, label+"."+demoZone, time.Now(), &asked)
		require.NoError(t, err)
		require.Equal(t, dns.RcodeSuccess, reply.Rcode)
		return reply.IsEdns0().Option
	}
	granted := func(records, keys uint32) []dns.EDNS0 {
		return []dns.EDNS0{&dns.EDNS0_UL{Lease: records, KeyLease: keys}}
	}

	assert.Equal(t, granted(7200, 0), lease(w.demo.Key, "long", dns.EDNS0_UL{Lease: 7200}))
	assert.Equal(t, granted(600, 3600), lease(limited, "capped", dns.EDNS0_UL{Lease: 600, KeyLease: 7200}))
	lease(w.demo.Key, "refreshed", dns.EDNS0_UL{Lease: 1})
	lease(w.demo.Key, "refreshed", dns.EDNS0_UL{Lease: 7200})
	assert.Equal(t, granted(1, 0), lease(w.demo.Key, "short", dns.EDNS0_UL{Lease: 1}))

	w.awaitGone(t, "short."+demoZone)
	for _, label := range []string{"long", "capped", "refreshed"} {
		w.answers(t, w.demo, label)
	}
}
