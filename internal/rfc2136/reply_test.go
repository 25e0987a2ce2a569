package rfc2136

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var replyKey = Key{Name: "k.", Algorithm: dns.HmacSHA256, Secret: "c2VjcmV0"}

// relayReply is signed, and has an AMTRELAY with the discovery bit, which the library cannot read.
func relayReply(t testing.TB) []byte {
	m := new(dns.Msg).SetQuestion("a.", dns.TypeAMTRELAY)
	m.Answer = []dns.RR{&dns.RFC3597{Hdr: dns.RR_Header{Name: "a.", Rrtype: dns.TypeAMTRELAY, Class: 1}, Rdata: "0181c0000201"}}
	m.SetTsig(replyKey.Name, replyKey.Algorithm, fudge, time.Now().Unix())
	raw, _, err := dns.TsigGenerate(m, replyKey.Secret, "abcd", false)
	require.NoError(t, err)
	return raw
}

func TestARecordThatIsKeptAsBytesIsStillCoveredByTheSignature(t *testing.T) {
	reply, masked, err := unpackReply(relayReply(t))
	require.NoError(t, err)
	assert.Equal(t, "a.\t0\tCLASS1\tTYPE260\t\\# 6 0181c0000201", reply.Answer[0].String())
	assert.NoError(t, masked.verify(replyKey, "abcd", true))

	for offset := range masked.types {
		raw := relayReply(t)
		binary.BigEndian.PutUint16(raw[offset:], dns.TypeNULL)
		_, changed, err := unpackReply(raw)
		require.NoError(t, err)
		assert.ErrorIs(t, changed.verify(replyKey, "abcd", true), dns.ErrSig)
	}
	assert.Len(t, masked.types, 1)
}

func FuzzNoReplyPassesUnderAnotherSecret(f *testing.F) {
	f.Add(relayReply(f))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if _, masked, err := unpackReply(slices.Clone(raw)); err == nil {
			assert.Error(t, masked.verify(Key{Name: "k.", Algorithm: dns.HmacSHA256, Secret: "b3RoZXI="}, "abcd", true))
		}
	})
}
