package secondaries_test

import (
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// mutePeer makes a peer that answers nothing, and counts the NOTIFY messages that it gets for the zone.
func (w *world) mutePeer(path string) *atomic.Int64 {
	w.t.Helper()
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(addressOn(w.t, "127.0.0.1")))
	require.NoError(w.t, err)
	key := w.write(path, fields{"address": conn.LocalAddr().String()}).Key
	var count atomic.Int64
	done := make(chan struct{})
	w.t.Cleanup(func() { _ = conn.Close(); <-done })
	go func() {
		defer close(done)
		for raw := make([]byte, dns.MaxMsgSize); ; {
			n, err := conn.Read(raw)
			var m dns.Msg
			if err != nil || !assert.NoError(w.t, m.Unpack(raw[:n])) || !assert.NotNil(w.t, m.IsTsig()) {
				return
			}
			assert.Equal(w.t, key.Name, m.IsTsig().Hdr.Name)
			assert.NoError(w.t, dns.TsigVerify(raw[:n], key.Secret, "", false))
			assert.NotEqual(w.t, [2]string{tenantPeers + "mute", otherZone}, [2]string{path, m.Question[0].Name}, "news of another tenant")
			if m.Opcode == dns.OpcodeNotify && m.Question[0].Name == zone {
				count.Add(1)
			}
		}
	}()
	return &count
}

func TestNOTIFYIsSignedForEachPeerCoalescedAndRetried(t *testing.T) {
	t.Parallel()
	const updates = 100
	w := newWorld(t)
	other := stacktest.Onboard(t, w.site, "tother", nil)
	counts := []*atomic.Int64{w.mutePeer(poolPeers + "mute"), w.mutePeer(tenantPeers + "mute")}
	w.settle()
	w.publish(other, "api")
	for n := range updates {
		require.NoError(t, w.count(n))
	}
	sofar := []int64{counts[0].Load(), counts[1].Load()}
	for i, count := range counts {
		stacktest.Eventually(t, "a NOTIFY after the last change, and its retry", func() error {
			if count.Load() < sofar[i]+2 {
				return errors.New("they have not come")
			}
			return nil
		})
		require.Less(t, count.Load(), int64(updates/2))
	}
}
