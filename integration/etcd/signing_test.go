package etcd_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/signedzone"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// newSignedWorld has its zones signed from their first commit, so nothing but the test moves a serial.
func newSignedWorld(t *testing.T, members int) *world {
	t.Helper()
	w := newWorld(t, members)
	w.write("pools/default", stack.Fields{"dnssec": true})
	w.signed = true
	return w
}

func (s *server) verify(tenant *stack.Tenant) (signedzone.Summary, error) {
	records, err := s.transferRecords(tenant.Key, new(dns.Msg).SetAxfr(tenant.Zone))
	if err != nil {
		return signedzone.Summary{}, err
	}
	return signedzone.Verify(records)
}

// verifyIfSigned requires that a server's copy of a zone verifies, if the world is signed.
func (w *world) verifyIfSigned(tenant *stack.Tenant, s *server) {
	w.t.Helper()
	if w.signed {
		_, err := s.verify(tenant)
		require.NoError(w.t, err)
	}
}

// awaitSigning waits until a zone is signed as wanted. It must verify all the while.
func (s *server) awaitSigning(tenant *stack.Tenant, what string, wanted func(signedzone.Summary) bool) {
	s.t.Helper()
	s.eventually(what, func() error {
		summary, err := s.verify(tenant)
		require.NoError(s.t, err)
		if !wanted(summary) {
			return fmt.Errorf("it has %+v", summary)
		}
		return nil
	})
}

// signingKey is the pool's private key, as a DNS server gets it.
func (w *world) signingKey() []byte {
	w.t.Helper()
	response, err := w.site.DNS.Read(w.t.Context(), "dns/feed/default", [2]string{"format", "2"})
	require.NoError(w.t, err)
	page, err := stack.Decode[struct {
		DNSSEC struct {
			Keys []struct {
				Private []byte `json:"private_key"`
			} `json:"keys"`
		} `json:"dnssec"`
	}](response)
	require.NoError(w.t, err)
	require.Len(w.t, page.DNSSEC.Keys, 1)
	require.Len(w.t, page.DNSSEC.Keys[0].Private, 32)
	return page.DNSSEC.Keys[0].Private
}

// addNames is an update that gives many labels a text, which caches keep for a second.
func addNames(tenant *stack.Tenant, prefix string, n int) *dns.Msg {
	m := new(dns.Msg).SetUpdate(tenant.Zone)
	for i := range n {
		records := text(tenant, fmt.Sprint(prefix, i), "x")
		records[0].Header().Ttl = 1
		m.Insert(records)
	}
	return m
}

func TestServersShareTheFirstSigningARenewalAndARollover(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.write("pools/default", stack.Fields{"ttl": 1, "negative_ttl": 1, "retry": 1})
	servers := w.servers(3)
	steady, killed, cutOff := servers[0], servers[1], servers[2]
	steady.apply(w.demo, addNames(w.demo, "early", 600))
	// Each server has heard of the step, and sets out on it, when two of them fail.
	strike := func() {
		w.followFeed(servers...)
		cutOff.toEtcd.Set(relay.HoldReplies)
		killed.restart()
	}
	heal := func() {
		cutOff.toEtcd.Set(relay.Cut)
		cutOff.toEtcd.Set(relay.None)
		w.agree(w.demo, servers...)
	}

	w.write("pools/default", stack.Fields{"dnssec": true})
	strike()
	steady.eventually("the first signing", func() error {
		_, err := steady.verify(w.demo)
		if err != nil {
			require.ErrorIs(t, err, signedzone.ErrUnsigned)
		}
		return err
	})
	w.signed = true
	heal()
	first, err := steady.verify(w.demo)
	require.NoError(t, err)

	// A secondary may now keep a copy for longer than the signatures last.
	const expire = 100 * 24 * time.Hour
	w.write("pools/default", stack.Fields{"expire": expire.String()})
	strike()
	steady.awaitSigning(w.demo, "the renewal", func(s signedzone.Summary) bool { return time.Until(s.EarliestEnd) > expire })
	w.verifyIfSigned(w.demo, cutOff)
	heal()

	stacktest.Eventually(t, "the rollover to be taken", func() error {
		_, err := w.site.Operator.Write(t.Context(), "pools/default/dnssec/rotate", nil)
		return err
	})
	steady.awaitSigning(w.demo, "the new key", func(s signedzone.Summary) bool { return len(s.Keys) == 2 })
	strike()
	// This one is large enough to be signed ahead of its commit.
	killed.awaitUpdates(w.demo)
	killed.apply(w.demo, addNames(w.demo, "late", 200))
	steady.awaitSigning(w.demo, "the rollover", func(s signedzone.Summary) bool { return !slices.Contains(s.Signers, first.Keys[0]) })
	w.verifyIfSigned(w.demo, cutOff)
	heal()

	since := steady.serial(w.demo.Zone)
	cutOff.awaitUpdates(w.demo)
	cutOff.publish(w.demo, "last")
	w.agree(w.demo, append(servers, w.server())...)
	assert.Equal(t, steady.ixfr(w.demo, since), killed.ixfr(w.demo, since))
}
