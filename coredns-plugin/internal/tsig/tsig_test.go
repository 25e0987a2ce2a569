package tsig_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

var (
	secret  = []byte("0123456789abcdef0123456789abcdef")
	encoded = base64.StdEncoding.EncodeToString(secret)
)

// signed is a request that the library signed, and its MAC.
func signed(t testing.TB, algorithm string, at time.Time) ([]byte, string) {
	m := dnstest.Update(t, dnstest.Origin, "add a A 192.0.2.1").SetTsig("My.Key.", algorithm, 300, at.Unix())
	raw, mac, err := dns.TsigGenerate(m, encoded, "", false)
	require.NoError(t, err)
	return raw, mac
}

func find(t *testing.T, raw []byte) *tsig.Signature {
	sig, err := tsig.Find(dnstest.Parse(t, raw))
	require.NoError(t, err)
	return sig
}

func unpack(t *testing.T, raw []byte) *dns.Msg {
	m := new(dns.Msg)
	require.NoError(t, m.Unpack(raw))
	return m
}

func TestEachMessageOfAReplyVerifiesInTheLibrary(t *testing.T) {
	for _, algorithm := range []string{dns.HmacSHA256, dns.HmacSHA384, dns.HmacSHA512} {
		raw, mac := signed(t, algorithm, time.Now())
		sig := find(t, raw)
		require.True(t, sig.MadeWith(secret))
		require.False(t, sig.MadeWith([]byte("other")))

		signer := sig.Accept(secret)
		for i := range 3 {
			bare := dnstest.Pack(t, new(dns.Msg).SetReply(unpack(t, raw)))
			reply := signer.Sign(slices.Clone(bare), time.Now())
			record := unpack(t, reply).IsTsig()
			assert.Len(t, reply, len(bare)+signer.Size())
			assert.Equal(t, "My.Key.", record.Hdr.Name)
			require.NoError(t, dns.TsigVerify(reply, encoded, mac, i > 0))
			mac = record.MAC
		}
	}
}

func TestAForwarderMayChangeTheID(t *testing.T) {
	raw, _ := signed(t, dns.HmacSHA256, time.Now())
	raw[0] ^= 0xff
	assert.True(t, find(t, raw).MadeWith(secret))
}

func TestErrorRepliesCarryTheServersTime(t *testing.T) {
	now := time.Unix(1800000000, 0)
	then := now.Add(-301 * time.Second)
	raw, _ := signed(t, dns.HmacSHA256, then)
	sig := find(t, raw)
	reply := func(s *tsig.Signer) *dns.TSIG {
		assert.False(t, s.Accepted())
		packed := s.Sign(dnstest.Pack(t, new(dns.Msg)), now)
		assert.Len(t, packed, wire.HeaderLen+s.Size())
		return unpack(t, packed).IsTsig()
	}
	for code, signer := range map[uint16]*tsig.Signer{dns.RcodeBadKey: sig.BadKey(), dns.RcodeBadSig: sig.BadSignature()} {
		record := reply(signer)
		assert.Equal(t, code, record.Error)
		assert.Empty(t, record.MAC)
		assert.EqualValues(t, now.Unix(), record.TimeSigned)
	}

	_, ok := sig.Skew(now.Add(-time.Second))
	assert.True(t, ok)
	_, ok = sig.Skew(now)
	assert.False(t, ok)
	record := reply(sig.BadTime(secret))
	assert.EqualValues(t, 32, record.MACSize)
	assert.EqualValues(t, then.Unix(), record.TimeSigned)
	assert.Equal(t, fmt.Sprintf("%012x", now.Unix()), record.OtherData)
}

func FuzzOnlyTheSignedBytesVerify(f *testing.F) {
	original, _ := signed(f, dns.HmacSHA256, time.Unix(1800000000, 0))
	original[0], original[1] = 0, 0
	end := dnstest.Parse(f, original).Additional[0].Start
	f.Add(original)
	f.Fuzz(func(t *testing.T, raw []byte) {
		m, err := wire.Parse(raw)
		if err != nil {
			return
		}
		if sig, _ := tsig.Find(m); sig != nil {
			require.NotEmpty(t, sig.BadKey().Sign(make([]byte, wire.HeaderLen), time.Now()))
			if sig.MadeWith(secret) {
				require.Equal(t, original[2:end], raw[2:m.Additional[len(m.Additional)-1].Start])
			}
		}
	})
}

func TestAKeptHashServesOnlyItsOwnSecretAndAlgorithm(t *testing.T) {
	for _, algorithm := range []string{dns.HmacSHA256, dns.HmacSHA512, dns.HmacSHA256} {
		raw, _ := signed(t, algorithm, time.Now())
		sig, reused := find(t, raw), slices.Clone(secret)
		require.True(t, sig.MadeWith(reused))
		reused[0]++
		require.False(t, sig.MadeWith(reused))
		require.False(t, sig.MadeWith(nil))
		require.True(t, sig.MadeWith(secret))
		require.True(t, sig.MadeWith(secret))
	}
}
