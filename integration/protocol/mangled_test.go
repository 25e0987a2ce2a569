package protocol_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// mangle damages a copy of msg in one to three places.
func mangle(r *rand.Rand, msg []byte) []byte {
	msg = slices.Clone(msg)
	for range 1 + r.IntN(3) {
		if len(msg) == 0 {
			break
		}
		switch at := r.IntN(len(msg)); r.IntN(10) {
		case 0:
			msg = msg[:at]
		case 1:
			msg = slices.Delete(msg, at, at+1)
		case 2:
			msg = slices.Insert(msg, at, byte(r.Uint32()))
		case 3:
			copy(msg[at:], []byte{0xc0, byte(r.IntN(at + 2))})
		case 4:
			msg[at] = []byte{0, 1, 63, 64, 254, 255}[r.IntN(6)]
		default:
			msg[at] ^= 1 << r.IntN(8)
		}
	}
	return msg
}

func soundRequests(t *testing.T, apex string) (packed [][]byte) {
	t.Helper()
	query := func() *dns.Msg { return new(dns.Msg).SetQuestion("www."+apex, dns.TypeTXT) }
	foreign := new(dns.Msg).SetUpdate(zone)
	foreign.Insert([]dns.RR{text("never", 1)})
	requests := []*dns.Msg{query(), query().SetEdns0(1232, true), foreign}
	for i, line := range []string{"A 192.0.2.1", "MX 10 mail", "TXT a b", "SRV 1 2 3 www", `CAA 0 issue "ca.test"`, "HTTPS 1 . alpn=h2"} {
		rr, err := dns.NewRR("$ORIGIN " + apex + "\nwww 60 " + line)
		require.NoError(t, err)
		m := new(dns.Msg).SetUpdate(apex)
		m.Compress = i%2 == 0
		m.RemoveName([]dns.RR{rr})
		m.Insert([]dns.RR{rr})
		requests = append(requests, m)
	}
	for _, m := range requests {
		m.Id = 1
		packed = append(packed, pack(t, m))
	}
	return packed
}

func TestMangledPacketsChangeNothingUnlessTheyAreAccepted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	bystander := w.dial(t, "tcp")
	before, _ := bystander.transfer(t, w.key, zone)

	// A damaged key or zone waits for an early poll, so many tenants send at once.
	var tenants []*stack.Tenant
	for i := range 20 {
		tenants = append(tenants, stacktest.Onboard(t, w.site, fmt.Sprint("t", i), nil))
	}
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	var rcodes [dns.RcodeBadVers + 1]atomic.Int32
	var senders sync.WaitGroup
	for i, tenant := range tenants {
		senders.Go(func() {
			t.Run(tenant.Name, func(t *testing.T) {
				for _, rcode := range w.sendMangled(t, tenant, rand.New(rand.NewPCG(8945, uint64(i))), 150) {
					rcodes[rcode].Add(1)
				}
			})
		})
	}
	senders.Wait()

	after, _ := bystander.transfer(t, w.key, zone)
	assert.Equal(t, before, after)
	assert.NotContains(t, w.server.Process.Log(), "panic")
	for _, rcode := range []int{dns.RcodeSuccess, dns.RcodeFormatError, dns.RcodeRefused, dns.RcodeNotAuth, dns.RcodeNotZone} {
		assert.Positive(t, rcodes[rcode].Load(), "no packet got as far as %s", dns.RcodeToString[rcode])
	}
}

// sendMangled transfers the tenant's zone after each packet, and returns the rcodes of the replies.
func (w *world) sendMangled(t *testing.T, tenant *stack.Tenant, r *rand.Rand, packets int) (rcodes []int) {
	t.Helper()
	key, sound, reader := newSigner(t, tenant.Key), soundRequests(t, tenant.Zone), w.dial(t, "tcp")
	sockets := []client{w.dial(t, "udp"), w.dial(t, "tcp")}
	contents, _ := reader.transfer(t, key, tenant.Zone)
	for i := range packets {
		raw := sound[r.IntN(len(sound))]
		if i%3 == 0 {
			raw, _ = key.sign(t, raw)
			raw = mangle(r, raw)
		} else if raw = mangle(r, raw); len(raw) >= headerSize {
			raw, _ = key.sign(t, raw) // so that the damage gets past the signature
		}
		c := sockets[i%2]
		c.send(t, raw)
		if len(raw) < headerSize || raw[2]&0x80 != 0 { // these get no reply, so the next one is another's
			require.Equal(t, tenant.Zone, c.ask(t, key, new(dns.Msg).SetQuestion(tenant.Zone, dns.TypeSOA)).Question[0].Name)
			continue
		}
		packed := c.receive(t)
		reply := unpack(t, packed)
		require.Equal(t, raw[:2], packed[:2], "%x", raw)
		require.NotEqual(t, dns.RcodeServerFailure, reply.Rcode, "%x", raw)
		rcodes = append(rcodes, reply.Rcode)

		after, _ := reader.transfer(t, key, tenant.Zone)
		if reply.Opcode != dns.OpcodeUpdate || reply.Rcode != dns.RcodeSuccess || reply.IsTsig() == nil {
			require.Equal(t, contents, after, "%x", raw)
		}
		contents = after
	}
	return rcodes
}
