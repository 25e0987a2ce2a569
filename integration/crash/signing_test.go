package crash_test

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/signedzone"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// ballast is so many names that signing them takes about 200 commits, among which a kill can fall.
const ballast = 6000

func (w *world) setPool(t *testing.T, fields stack.Fields) {
	t.Helper()
	_, err := w.site.Operator.Write(t.Context(), "pools/default", fields)
	require.NoError(t, err)
}

func (w *world) ballastName(i int) string { return fmt.Sprintf("ballast-%05d.%s", i, w.tenant.Zone) }

func (w *world) addBallast(t *testing.T) {
	t.Helper()
	const perUpdate = 1000
	for first := 0; first < ballast; first += perUpdate {
		m := new(dns.Msg).SetUpdate(w.tenant.Zone)
		m.Compress = true
		for i := range perUpdate {
			m.Insert([]dns.RR{&dns.A{Hdr: header(w.ballastName(first+i), dns.TypeA), A: net.IPv4(192, 0, 2, 1)}})
		}
		reply, err := w.exchange(m, &w.tenant.Key)
		require.NoError(t, err)
		require.Equal(t, dns.RcodeSuccess, reply.Rcode)
	}
}

// awaitSigners waits until the tags of the keys that sign a set are as wanted.
func (w *world) awaitSigners(t *testing.T, name string, rrtype uint16, wanted func(tags []uint16) bool) {
	t.Helper()
	stacktest.Eventually(t, "the signatures of "+name, func() error {
		reply, err := w.exchange(new(dns.Msg).SetQuestion(name, rrtype).SetEdns0(1232, true), nil)
		if err != nil {
			return err
		}
		var tags []uint16
		for _, r := range reply.Answer {
			if signature, ok := r.(*dns.RRSIG); ok {
				tags = append(tags, signature.KeyTag)
			}
		}
		if !wanted(tags) {
			return fmt.Errorf("they are by %v", tags)
		}
		return nil
	})
}

// awaitWrite repeats a write until the engine has heard that the server is far enough for it.
func (w *world) awaitWrite(t *testing.T, path string) {
	t.Helper()
	stacktest.Eventually(t, "the engine to take "+path, func() error {
		_, err := w.site.Operator.Write(t.Context(), path, nil)
		return err
	})
}

func TestAKillInTheFirstSigningOrInARolloverLeavesEveryZoneValid(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setPool(t, stack.Fields{"ttl": 1, "negative_ttl": 1, "retry": 1})
	w.start(t)
	w.addBallast(t)
	k := newKiller(t, w)
	one := func(tags []uint16) bool { return len(tags) == 1 }
	killOnceSigned := func(name string, rrtype uint16, wanted func([]uint16) bool) {
		k.killUnderLoad(t, func(<-chan struct{}) { w.awaitSigners(t, name, rrtype, wanted) })
		k.restartAndCheck(t)
	}

	// The first signing is out of sight. Both zones begin it together, and the small one ends it first.
	w.setPool(t, stack.Fields{"dnssec": true})
	killOnceSigned(k.reverse.zone, dns.TypeSOA, one)
	require.NotEmpty(t, k.reverse.signing.Keys)
	require.Empty(t, k.forward.signing.Keys, "the kill came after the first signing")
	killOnceSigned(k.forward.zone, dns.TypeSOA, one)
	old := k.forward.signing.Keys
	require.Len(t, old, 1)

	w.awaitWrite(t, "pools/default/dnssec/rotate")
	killOnceSigned(k.forward.zone, dns.TypeDNSKEY, func(tags []uint16) bool { return len(tags) == 2 })
	byNewKey := func(tags []uint16) bool { return one(tags) && !slices.Equal(tags, old) }
	killOnceSigned(w.ballastName(0), dns.TypeA, byNewKey)
	require.Len(t, k.forward.signing.Signers, 2, "the kill came after the zone was signed anew")
	killOnceSigned(w.ballastName(ballast/2), dns.TypeA, byNewKey)

	w.awaitWrite(t, "pools/default/dnssec/retire")
	w.awaitSigners(t, k.reverse.zone, dns.TypeDNSKEY, byNewKey)
	killOnceSigned(k.forward.zone, dns.TypeDNSKEY, byNewKey)
	for _, v := range []version{k.forward, k.reverse} {
		require.True(t, byNewKey(v.signing.Keys), "%s has the keys %v", v.zone, v.signing.Keys)
		require.Equal(t, v.signing.Keys, v.signing.Signers)
	}
}

// verified requires that a transfer has either no trace of DNSSEC, or all that it takes.
func verified(t *testing.T, transfer []dns.RR) signedzone.Summary {
	t.Helper()
	summary, err := signedzone.Verify(transfer)
	if !errors.Is(err, signedzone.ErrUnsigned) {
		require.NoError(t, err)
	}
	return summary
}

func TestTheVerifierMissesNoRecordOfASignedZone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setPool(t, stack.Fields{"dnssec": true})
	w.start(t)
	w.awaitAdd(t, w.tenant, "below.an.empty.name")
	whole := w.transfer(t, new(dns.Msg).SetAxfr(w.tenant.Zone))
	require.Len(t, verified(t, whole).Keys, 1)

	for i := 1; i < len(whole); i++ {
		_, err := signedzone.Verify(slices.Delete(slices.Clone(whole), i, i+1))
		require.Error(t, err, "without %s", whole[i])
	}
	whole[len(whole)-1].(*dns.SOA).Serial++
	_, err := signedzone.Verify(whole)
	require.ErrorIs(t, err, dns.ErrSig)
}
