package differential_test

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// samples are sound records of the types that values lacks.
var samples = []string{
	`HINFO "a" "b"`, "MINFO a b", "MB a", "RP a b", "AFSDB 1 a", "X25 311061700956", `ISDN "150862028003217" "004"`, "RT 1 a",
	"PX 1 a b", "GPOS -32.6882 116.8652 10.0", "LOC 52 22 23.000 N 04 53 32.000 E -2m 1m 10000m 10m", "KX 1 a",
	"CERT 1 2 13 AAAA", "APL 1:192.0.2.0/24 !2:2001:db8::/32", "SSHFP 4 2 " + strings.Repeat("ab", 32),
	"IPSECKEY 10 1 2 192.0.2.38 AQNR", "IPSECKEY 10 3 2 a. AQNR", "TLSA 3 1 1 abcd", "SMIMEA 3 1 1 abcd",
	"HIP 2 200100107B1A74DF365639CC39F1D578 AwEAAbdx a.", "OPENPGPKEY AQNR", "CSYNC 66 3 A NS AAAA",
	"ZONEMD 1 1 1 " + strings.Repeat("ab", 48), "SVCB 0 a", "SVCB 1 a port=53 dohpath=/q{?dns}",
	"HTTPS 1 . mandatory=alpn,port alpn=h2,h3 no-default-alpn port=443 ipv4hint=192.0.2.1 ech=AQNR ipv6hint=2001:db8::1",
	`SPF "v=spf1"`, "NID 10 0014:4fff:ff20:ee64", "L32 10 10.1.2.0", "L64 10 2001:0DB8:1140:1000", "LP 10 a",
	"EUI48 00-00-5e-00-53-2a", "EUI64 00-00-5e-ef-10-00-00-2a", `URI 1 2 "https://a"`, "AMTRELAY 10 0 1 192.0.2.1",
	`NAPTR 1 2 "u" "sip" "!^(.*)$!sip:\\1@a!i" .`, "DLV 1 13 1 " + strings.Repeat("ab", 20), "KEY 49152 3 13",
}

// damage changes, cuts or lengthens data.
func (g *generator) damage(data []byte) []byte {
	data = slices.Clone(data)
	at, b := g.IntN(len(data)+1), pick(g, []byte{0, 0, 1, 1, 2, 3, 4, 'a', '0', 0x80, 0xff, byte(g.Uint32())})
	switch n := g.IntN(4); {
	case n == 0:
		return data[:at]
	case n == 1 || at == len(data):
		return slices.Insert(data, at, b)
	}
	data[at] = b
	return data
}

// A BIND secondary drops a whole transfer for one record that it cannot read.
func TestDataIsAcceptedOnlyIfBINDAcceptsIt(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	g := &generator{Rand: rand.New(rand.NewPCG(*firstSeed, 0)), t: t}
	seen := map[string]int{}
	try := func(rrtype uint16, data []byte) string {
		m := new(dns.Msg).SetUpdate(origin)
		rr := &dns.RFC3597{Hdr: dns.RR_Header{Name: "n." + origin, Rrtype: rrtype}, Rdata: hex.EncodeToString(data)}
		m.Insert([]dns.RR{rr})
		m.RemoveName([]dns.RR{rr})
		ours, bind := p.ours.update(m), p.bind.update(m)
		seen[ours]++
		if (ours == "NOERROR") != (bind == "NOERROR") && !allowStricterData(ours, rrtype, data) {
			t.Errorf("-seed %d: %s %s got %s, and %s from BIND", *firstSeed, dns.Type(rrtype), rr.Rdata, ours, bind)
		}
		return ours
	}
	for _, text := range slices.Concat(values, samples) {
		var sound dns.RFC3597
		require.NoError(t, sound.ToRFC3597(parse(t, "n "+strings.Replace(text, " ?", " a.", 1))))
		data, err := hex.DecodeString(sound.Rdata)
		require.NoError(t, err)
		assert.Equal(t, "NOERROR", try(sound.Hdr.Rrtype, data), text)
		for range *messages / 100 {
			try(sound.Hdr.Rrtype, g.damage(data))
		}
	}
	for _, expression := range []string{
		`^\+1(\d{3})$`, "^+1", "(.*?)", "a**", "a{2}{3}", "a{1,2}?", "a|", "(|a)", "(a|b)+", "()", "[*?|]+", "[]a]", "[[:digit:]]*",
		"[z-a]",
		"(?:a)", "[a-z0-9.-]+", "",
	} {
		rule := "!" + expression + "!a!"
		try(dns.TypeNAPTR, slices.Concat(make([]byte, 6), []byte{byte(len(rule))}, []byte(rule), []byte{0}))
	}
	for _, span := range [][2]uint16{{0, 70}, {99, 110}, {256, 265}, {32768, 32769}} {
		for rrtype := span[0]; rrtype <= span[1]; rrtype++ {
			try(rrtype, nil)
			for range *messages / 300 {
				try(rrtype, g.damage(g.damage(make([]byte, g.IntN(20)))))
			}
		}
	}
	assert.Positive(t, seen["FORMERR"])
}
