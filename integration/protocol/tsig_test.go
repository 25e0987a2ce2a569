package protocol_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestSignaturesAreCheckedAsRFC8945Says(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	c := w.dial(t, "udp")
	// refusedUnread requires that an update of "never" is turned away with no MAC.
	never := pack(t, adding(text("never", 1)))
	refusedUnread := func(t *testing.T, raw []byte, rcode int) *dns.TSIG {
		t.Helper()
		m := unpack(t, c.exchange(t, raw))
		requireRcode(t, rcode, m)
		requireRcode(t, dns.RcodeNameError, c.ask(t, w.key, question("never")))
		if sig := m.IsTsig(); sig != nil {
			require.Empty(t, sig.MAC)
		}
		return m.IsTsig()
	}

	t.Run("a MAC may be cut to half, and no further", func(t *testing.T) {
		for key := w.key; key.macSize >= 16; key.macSize-- {
			c.apply(t, key, text("cut", key.macSize))
		}
		for _, size := range []int{0, 1, 10, 15, 33} {
			key := w.key
			key.macSize = size
			raw, _ := key.sign(t, never)
			refusedUnread(t, raw, dns.RcodeFormatError)
			key.name = "nobody."
			raw, _ = key.sign(t, never)
			assert.EqualValues(t, dns.RcodeBadKey, refusedUnread(t, raw, dns.RcodeNotAuth).Error)
		}
		reply := tool.Dig(t, w.server.Addr(), "-y", "hmac-sha256-128:"+w.demo.Key.Name+":"+w.demo.Key.Secret, zone, "AXFR")
		assert.Len(t, reply.Answer, 3+17)
		assert.True(t, reply.Verified(), reply.Text)
	})

	t.Run("every byte of a cut MAC counts", func(t *testing.T) {
		key := w.key
		key.macSize = 16
		raw, _ := key.sign(t, never)
		raw[len(raw)-7] ^= 1
		assert.EqualValues(t, dns.RcodeBadSig, refusedUnread(t, raw, dns.RcodeNotAuth).Error)
	})

	t.Run("a TSIG out of place or out of shape is FORMERR", func(t *testing.T) {
		signed, _ := w.key.sign(t, never)
		twice, _ := w.key.sign(t, signed)
		inAuthority := recount(recount(signed, additionalCount, -1), authorityCount, 1)
		alsoInAuthority, _ := w.key.sign(t, inAuthority)
		opt := pack(t, new(dns.Msg).SetEdns0(1232, false))[headerSize:]
		typeAt := len(never) + len(wireName(t, w.key.name))
		patched := func(offset int) []byte { return slices.Concat(signed[:offset], []byte{1}, signed[offset+1:]) }
		afterAlgorithm := signed[typeAt+10+len(wireName(t, w.key.algorithm)):]
		for name, raw := range map[string][]byte{
			"not last":               append(recount(signed, additionalCount, 1), opt...),
			"twice":                  twice,
			"in another section":     inAuthority,
			"in two sections":        alsoInAuthority,
			"bytes after it":         append(slices.Clone(signed), 0),
			"class IN":               patched(typeAt + 3),
			"a TTL":                  patched(typeAt + 7),
			"other data is missing":  patched(len(signed) - 1),
			"a compressed algorithm": slices.Concat(signed[:typeAt+8], counted(append([]byte{0xc0, headerSize}, afterAlgorithm...))),
		} {
			t.Run(name, func(t *testing.T) { assert.Nil(t, refusedUnread(t, raw, dns.RcodeFormatError)) })
		}
	})

	t.Run("a forwarder may change the ID", func(t *testing.T) {
		m := adding(text("forwarded", 1))
		raw, v := w.key.sign(t, pack(t, m))
		raw[0] ^= 0xff
		reply := v.verify(t, c.exchange(t, raw))
		requireRcode(t, dns.RcodeSuccess, reply)
		assert.Equal(t, m.Id^0xff00, reply.Id)
		assert.Equal(t, m.Id, reply.IsTsig().OrigId)
	})

	t.Run("names in another case verify, and come back as they were sent", func(t *testing.T) {
		key := w.key
		key.name, key.algorithm = strings.ToUpper(key.name), strings.ToUpper(key.algorithm)
		c.apply(t, key, text("upper", 1))
	})

	t.Run("the key is checked first, then the MAC, then the time", func(t *testing.T) {
		key := w.key
		key.skew, key.secret = -time.Hour, w.other.secret
		for name, code := range map[string]int{"nobody.": dns.RcodeBadKey, w.key.name: dns.RcodeBadSig} {
			key.name = name
			raw, _ := key.sign(t, never)
			sig := refusedUnread(t, raw, dns.RcodeNotAuth)
			assert.EqualValues(t, code, sig.Error)
			assert.Equal(t, name, sig.Hdr.Name)
			assert.InDelta(t, time.Now().Unix(), sig.TimeSigned, fudge, "the server's time")
		}
	})

	t.Run("BADTIME is signed, and tells the server's time", func(t *testing.T) {
		for _, skew := range []time.Duration{-time.Hour, time.Hour} {
			key := w.key
			key.skew = skew
			raw, v := key.sign(t, never)
			reply := v.verify(t, c.exchange(t, raw))
			requireRcode(t, dns.RcodeNotAuth, reply)
			sig := reply.IsTsig()
			assert.EqualValues(t, dns.RcodeBadTime, sig.Error)
			assert.Equal(t, unpack(t, raw).IsTsig().TimeSigned, sig.TimeSigned)
			serverTime, err := strconv.ParseInt(sig.OtherData, 16, 64)
			require.NoError(t, err)
			assert.InDelta(t, time.Now().Unix(), serverTime, fudge)
		}
		requireRcode(t, dns.RcodeNameError, c.ask(t, w.key, question("never")))
	})

	t.Run("a resent message, and a host with a slower clock, are both served", func(t *testing.T) {
		raw, v := w.key.sign(t, pack(t, adding(text("resent", 1))))
		slow := w.key
		slow.skew = -time.Minute
		for range 2 {
			fresh := *v
			requireRcode(t, dns.RcodeSuccess, fresh.verify(t, c.exchange(t, raw)))
			c.apply(t, slow, text("slow", 1))
		}
	})
}

func TestEveryErrorToAWellSignedRequestIsSigned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Block: []string{"acl {", "block net 127.0.0.3", "}"}})
	for name, c := range map[string]struct {
		edit  func(*dns.Msg)
		rcode int
	}{
		"a later EDNS":              {func(m *dns.Msg) { m.SetEdns0(1232, false).IsEdns0().SetVersion(1) }, dns.RcodeBadVers},
		"an unknown opcode":         {func(m *dns.Msg) { m.Opcode = dns.OpcodeStatus }, dns.RcodeNotImplemented},
		"the same with no question": {func(m *dns.Msg) { m.Opcode, m.Question = dns.OpcodeStatus, nil }, dns.RcodeNotImplemented},
		"two OPTs":                  {func(m *dns.Msg) { m.SetEdns0(1232, false).SetEdns0(1232, false) }, dns.RcodeFormatError},
		"no zone":                   {func(m *dns.Msg) { m.Question = nil }, dns.RcodeFormatError},
		"two zones":                 {func(m *dns.Msg) { m.Question = append(m.Question, m.Question...) }, dns.RcodeFormatError},
		"an address with no data": {
			func(m *dns.Msg) { m.Insert([]dns.RR{&dns.A{Hdr: dns.RR_Header{Name: zone, Rrtype: dns.TypeA}}}) }, dns.RcodeFormatError,
		},
		"another class": {func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassHESIOD }, dns.RcodeRefused},
		"a NOTIFY":      {func(m *dns.Msg) { m.Opcode = dns.OpcodeNotify }, dns.RcodeRefused},
	} {
		t.Run(name, func(t *testing.T) {
			for _, network := range []string{"udp", "tcp"} {
				m := adding(text("never", 1))
				c.edit(m)
				requireRcode(t, c.rcode, w.dial(t, network).ask(t, w.key, m))
			}
		})
	}
	blocked := dial(t, from("127.0.0.3"), "tcp", w.server.Addr())
	requireRcode(t, dns.RcodeRefused, blocked.ask(t, w.key, adding(text("never", 1))))
	requireRcode(t, dns.RcodeRefused, blocked.ask(t, w.key, question("never")))
	requireRcode(t, dns.RcodeNameError, w.dial(t, "udp").ask(t, w.key, question("never")))
}

func TestASignedUDPReplyFitsTheClientsSize(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	udp, tcp := w.dial(t, "udp"), w.dial(t, "tcp")
	within := func(t *testing.T, limit int, key signer, m *dns.Msg) *dns.Msg {
		t.Helper()
		raw, v := key.sign(t, pack(t, m))
		reply := udp.exchange(t, raw)
		require.LessOrEqual(t, len(reply), limit)
		return v.verify(t, reply)
	}

	for offered, limit := range map[uint16]int{0: 512, 100: 512, 800: 800, 4096: 1232} {
		t.Run(fmt.Sprintf("to the byte, with EDNS size %d", offered), func(t *testing.T) {
			query := func(label string) *dns.Msg {
				if offered == 0 {
					return question(label)
				}
				return question(label).SetEdns0(offered, false)
			}
			label := func(i int) string { return fmt.Sprintf("s%d-%d", offered, i) }
			tcp.apply(t, w.key, text(label(0), 1))
			raw, _ := w.key.sign(t, pack(t, query(label(0))))
			room := limit - len(udp.exchange(t, raw)) + 1
			tcp.apply(t, w.key, text(label(1), room), text(label(2), room+1), text(label(3), 1), text(label(3), 5000))

			whole := within(t, limit, w.key, query(label(1)))
			assert.False(t, whole.Truncated)
			assert.Len(t, whole.Answer, 1)
			for _, i := range []int{2, 3} {
				cut := within(t, limit, w.key, query(label(i)))
				assert.True(t, cut.Truncated)
				assert.Empty(t, cut.Answer)
				assert.Len(t, cut.Question, 1)
				assert.Equal(t, offered != 0, cut.IsEdns0() != nil)
			}
		})
	}

	long := longLabels(254 - len(zone))
	t.Run("a truncated answer is NOERROR", func(t *testing.T) {
		alias := &dns.CNAME{
			Hdr: dns.RR_Header{Name: long + "." + zone, Rrtype: dns.TypeCNAME}, Target: "c" + long[1:len(long)-1] + "." + zone,
		}
		tcp.apply(t, w.key, alias)
		requireRcode(t, dns.RcodeNameError, tcp.ask(t, w.key, question(long)))
		cut := within(t, 512, w.key, question(long))
		assert.True(t, cut.Truncated)
		requireRcode(t, dns.RcodeSuccess, cut)
	})

	t.Run("a refused update stays refused when its reason does not fit", func(t *testing.T) {
		cut := within(t, 512, w.key, new(dns.Msg).SetUpdate(long+"."+zone).SetEdns0(512, false))
		assert.True(t, cut.Truncated)
		requireRcode(t, dns.RcodeRefused, cut)
	})

	t.Run("long names in an unknown key do not stretch the reply", func(t *testing.T) {
		for _, algorithm := range []string{dns.HmacSHA256, long + "." + zone} {
			key := w.key
			key.name, key.algorithm = long+"."+zone, algorithm
			raw, _ := key.sign(t, pack(t, question(long)))
			reply := udp.exchange(t, raw)
			assert.LessOrEqual(t, len(reply), 512)
			assert.True(t, unpack(t, reply).Truncated)
			assert.EqualValues(t, dns.RcodeBadKey, unpack(t, tcp.exchange(t, raw)).IsTsig().Error)
		}
	})
}

func TestATransferIsCutBySizeAndEveryMessageIsSigned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	c := w.dial(t, "tcp")
	const largest = 64000 - 12
	var all []dns.RR
	for i := range 4 {
		var small []dns.RR
		for j := range 150 {
			small = append(small, text(fmt.Sprintf("%d.n%d", j, i), 300))
		}
		large := text(fmt.Sprintf("%s.n%d", longLabels(251-len(zone)), i), largest)
		c.apply(t, w.key, small...)
		c.apply(t, w.key, large)
		all = append(append(all, small...), large)
	}

	records, messages := c.transfer(t, w.key, zone)
	assert.Greater(t, messages, 4)
	assert.True(t, slices.Equal(slices.Sorted(slices.Values(lines(all))), slices.Sorted(slices.Values(records[2:len(records)-1]))),
		"the transfer holds what was added")
	reply := tool.Transfer(t, w.server.Addr(), w.demo.Key, zone)
	assert.Equal(t, len(records), len(reply.Answer))
	assert.True(t, reply.Verified())
}
