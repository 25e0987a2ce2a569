package wire_test

import (
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func sample(t testing.TB) []byte {
	return dnstest.Pack(t, dnstest.Update(t, dnstest.Origin, "nxdomain a", "add a.b MX 1 a", "del c"))
}

func TestEveryCutOfAMessageIsRefused(t *testing.T) {
	raw := sample(t)
	for n := range raw {
		_, err := wire.Parse(raw[:n])
		assert.Error(t, err, "cut at %d", n)
	}
	_, err := wire.Parse(append(raw, 0))
	assert.ErrorIs(t, err, wire.ErrTrailing)
}

func TestBadNamesAreRefused(t *testing.T) {
	header := []byte{0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0}
	for why, name := range map[string][]byte{
		"points at itself":     {0xc0, 12},
		"loops through itself": {1, 'a', 0xc0, 12},
		"points forward":       {0xc0, 14, 0},
		"points at the header": {0xc0, 0},
		"extended label":       {0x41, 0},
		"too long":             append(slices.Repeat([]byte{1, 'a'}, 128), 0),
	} {
		_, err := wire.Parse(slices.Concat(header, name, []byte{0, 1, 0, 1}))
		assert.ErrorIs(t, err, dnsname.ErrMalformed, why)
	}
}

func FuzzParseAgreesWithTheLibrary(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, raw []byte) {
		ours, err := wire.Parse(raw)
		var theirs dns.Msg
		if err != nil || theirs.Unpack(raw) != nil {
			return
		}
		require.Equal(t, dnsname.MustParse(theirs.Question[0].Name), ours.Name)
		records := slices.Concat(ours.Answer, ours.Authority, ours.Additional)
		for i, rr := range slices.Concat(theirs.Answer, theirs.Ns, theirs.Extra) {
			require.Equal(t, dnsname.MustParse(rr.Header().Name), records[i].Owner)
			require.Equal(t, int(rr.Header().Rdlength), records[i].End-records[i].Data)
		}
	})
}
