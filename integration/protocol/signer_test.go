package protocol_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

const (
	headerSize = 12
	fudge      = 300
)

// signer is the client's side of RFC 8945 for hmac-sha256. The library's cannot cut a MAC or check a NOTAUTH reply, and
// takes an unsigned reply for a good one.
type signer struct {
	name, algorithm string
	secret          []byte
	macSize         int
	skew            time.Duration
}

func newSigner(t *testing.T, key stack.Key) signer {
	t.Helper()
	secret, err := base64.StdEncoding.DecodeString(key.Secret)
	require.NoError(t, err)
	return signer{name: dns.Fqdn(key.Name), algorithm: dns.HmacSHA256, secret: secret, macSize: sha256.Size}
}

func wireName(t *testing.T, name string) []byte {
	t.Helper()
	buf := make([]byte, 256)
	n, err := dns.PackDomainName(name, buf, 0, nil, false)
	require.NoError(t, err)
	return buf[:n]
}

func u16(n int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }

func counted(data []byte) []byte { return append(u16(len(data)), data...) }

func timers(signedAt uint64, fudge uint16) []byte {
	return binary.BigEndian.AppendUint64(nil, signedAt<<16|uint64(fudge))
}

// names is the part of the digest that comes before the timers (§4.3.3).
func (s signer) names(t *testing.T) []byte {
	t.Helper()
	return slices.Concat(wireName(t, strings.ToLower(s.name)), u16(dns.ClassANY), make([]byte, 4),
		wireName(t, strings.ToLower(s.algorithm)))
}

func (s signer) mac(parts ...[]byte) []byte {
	h := hmac.New(sha256.New, s.secret)
	h.Write(slices.Concat(parts...))
	return h.Sum(nil)
}

// recount is msg with n more records in the count at offset.
func recount(msg []byte, offset, n int) []byte {
	return slices.Concat(msg[:offset], u16(int(binary.BigEndian.Uint16(msg[offset:]))+n), msg[offset+2:])
}

// The offsets of the header's counts.
const (
	authorityCount  = 8
	additionalCount = 10
)

// sign appends a TSIG to any bytes that begin with a header.
func (s signer) sign(t *testing.T, msg []byte) ([]byte, *verifier) {
	t.Helper()
	when, outcome := timers(uint64(time.Now().Add(s.skew).Unix()), fudge), make([]byte, 4)
	mac := append(s.mac(msg, s.names(t), when, outcome), 0)[:s.macSize]
	data := slices.Concat(wireName(t, s.algorithm), when, counted(mac), msg[:2], outcome)
	record := slices.Concat(wireName(t, s.name), u16(int(dns.TypeTSIG)), u16(dns.ClassANY), make([]byte, 4), counted(data))
	return append(recount(msg, additionalCount, 1), record...), &verifier{key: s, prior: mac}
}

// verifier checks the messages of one reply, in order.
type verifier struct {
	key   signer
	prior []byte
	begun bool
}

// verify requires a whole and right MAC.
func (v *verifier) verify(t *testing.T, raw []byte) *dns.Msg {
	t.Helper()
	m := unpack(t, raw)
	sig := m.IsTsig()
	require.NotNil(t, sig, "the reply is unsigned:\n%s", m)
	require.Equal(t, v.key.name, sig.Hdr.Name)
	require.Equal(t, v.key.algorithm, sig.Algorithm)
	if sig.Error != dns.RcodeBadTime {
		require.InDelta(t, time.Now().Unix(), sig.TimeSigned, float64(sig.Fudge))
	}

	end := len(raw) - int(sig.Hdr.Rdlength) - 10 - len(wireName(t, sig.Hdr.Name))
	variables := timers(sig.TimeSigned, sig.Fudge)
	if !v.begun {
		other, err := hex.DecodeString(sig.OtherData)
		require.NoError(t, err)
		variables = slices.Concat(v.key.names(t), variables, u16(int(sig.Error)), counted(other))
	}
	want := v.key.mac(counted(v.prior), u16(int(sig.OrigId)), recount(raw[:end], additionalCount, -1)[2:], variables)
	require.Equal(t, hex.EncodeToString(want), sig.MAC)
	v.prior, v.begun = want, true
	return m
}
