package protocol_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// captured is a signed message that can be sent any number of times.
type captured struct {
	raw      []byte
	verifier verifier
}

func capture(t *testing.T, key signer, m *dns.Msg) captured {
	t.Helper()
	raw, v := key.sign(t, pack(t, m))
	return captured{raw, *v}
}

// gets sends the message, and requires a signed reply with this rcode.
func (m captured) gets(t *testing.T, c client, rcode int) {
	t.Helper()
	v := m.verifier
	requireRcode(t, rcode, v.verify(t, c.exchange(t, m.raw)))
}

func deleting(label string) *dns.Msg {
	m := new(dns.Msg).SetUpdate(zone)
	m.RemoveName([]dns.RR{text(label, 1)})
	return m
}

func (w *world) has(t *testing.T, label string) bool {
	t.Helper()
	return len(tool.Dig(t, w.server.Addr(), label+"."+zone, "TXT").Answer) > 0
}

func TestAReplayedUpdateUndoesNoLaterOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	add, remove := capture(t, w.key, adding(text("www", 9))), capture(t, w.key, deleting("www"))
	udp := w.dial(t, "udp")
	add.gets(t, udp, dns.RcodeSuccess)
	add.gets(t, udp, dns.RcodeSuccess) // as after a reply that was lost
	remove.gets(t, udp, dns.RcodeSuccess)

	for range 2 {
		for _, network := range []string{"udp", "tcp"} {
			add.gets(t, w.dial(t, network), dns.RcodeRefused)
			remove.gets(t, w.dial(t, network), dns.RcodeSuccess)
		}
		require.False(t, w.has(t, "www"))
		w.server.Process.Kill()
		require.NoError(t, w.server.Start(t.Context()))
	}

	w.dial(t, "tcp").apply(t, w.key, text("www", 9))
	remove.gets(t, w.dial(t, "udp"), dns.RcodeRefused)
	require.True(t, w.has(t, "www"))
	require.Contains(t, w.server.Process.Log(), "REFUSED (replay): this message was carried out before")
}

func TestAReplayIsKnownByWhatItsSignatureCovers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	c, m := w.dial(t, "tcp"), adding(text("www", 9)).SetEdns0(1232, false)
	first := capture(t, w.key, m)
	first.gets(t, c, dns.RcodeSuccess)
	requireRcode(t, dns.RcodeSuccess, c.ask(t, w.key, deleting("www")))

	// The TSIG's data ends in the MAC's size, the MAC and six more bytes.
	const macSize, rest = 32, 6
	end := len(first.raw)
	dataStart := end - rest - macSize - 10 - len(wireName(t, w.key.algorithm))
	cutMAC := slices.Concat(first.raw[:dataStart-2], u16(end-dataStart-macSize/2), first.raw[dataStart:end-rest-macSize-2],
		counted(first.raw[end-rest-macSize:][:macSize/2]), first.raw[end-rest:])
	otherID := slices.Concat(u16(int(m.Id+1)), first.raw[2:])
	otherCase := slices.Clone(first.raw)
	otherCase[len(pack(t, m))+1] ^= 'a' - 'A'
	for name, raw := range map[string][]byte{"a cut MAC": cutMAC, "another ID": otherID, "another case": otherCase} {
		reply := unpack(t, c.exchange(t, raw))
		requireRcode(t, dns.RcodeRefused, reply)
		require.Contains(t, reply.IsEdns0().String(), "carried out before", name)
	}
	require.False(t, w.has(t, "www"))
}

func TestAnUpdateThatDidNothingTheFirstTimeNeverDoesAnything(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	c := w.dial(t, "tcp")
	operate := func(path string, fields stack.Fields) {
		_, err := w.site.Operator.Write(t.Context(), path, fields)
		require.NoError(t, err)
		require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	}

	idle := capture(t, w.key, deleting("later"))
	idle.gets(t, c, dns.RcodeSuccess)
	conditional := adding(text("conditional", 9))
	conditional.NameUsed([]dns.RR{text("later", 1)})
	unmet := capture(t, w.key, conditional)
	unmet.gets(t, c, dns.RcodeNameError)
	unmet.gets(t, c, dns.RcodeNameError)
	c.apply(t, w.key, text("later", 9))
	idle.gets(t, c, dns.RcodeRefused)
	unmet.gets(t, c, dns.RcodeRefused)
	require.True(t, w.has(t, "later"))
	require.False(t, w.has(t, "conditional"))

	operate("tenants/tdemo", stack.Fields{"allow_update_from": "127.0.0.9"})
	elsewhere := capture(t, w.key, adding(text("elsewhere", 9)))
	elsewhere.gets(t, c, dns.RcodeRefused)
	elsewhere.gets(t, dial(t, from("127.0.0.9"), "tcp", w.server.Addr()), dns.RcodeRefused)
	operate("tenants/tdemo", stack.Fields{"allow_update_from": ""})
	require.False(t, w.has(t, "elsewhere"))

	child := adding(text("www.child", 9))
	child.Question[0].Name = "child." + zone
	tooSoon := capture(t, w.key, child)
	tooSoon.gets(t, c, dns.RcodeRefused)
	operate("tenants/tdemo/zones/child."+strings.TrimSuffix(zone, "."), nil)
	tooSoon.gets(t, c, dns.RcodeRefused)
	require.False(t, w.has(t, "www.child"))
}

func TestARetryAfterTheRateLimitIsTriedAnewAndClocksNeedNotAgree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	c := w.dial(t, "tcp")
	ahead, behind := w.key, w.key
	ahead.skew, behind.skew = 4*time.Minute, -4*time.Minute
	c.apply(t, ahead, text("ahead", 9))
	c.apply(t, behind, text("behind", 9))

	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"max_update_rate": 1})
	require.NoError(t, err)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	var limited []byte
	stacktest.Eventually(t, "the rate limit", func() error {
		limited = capture(t, w.key, deleting("ahead")).raw
		if unpack(t, c.exchange(t, limited)).Rcode != dns.RcodeRefused {
			return errors.New("the update went through")
		}
		return nil
	})
	stacktest.Eventually(t, "the same bytes to go through", func() error {
		if unpack(t, c.exchange(t, limited)).Rcode != dns.RcodeSuccess {
			return errors.New("they are refused")
		}
		return nil
	})
}
