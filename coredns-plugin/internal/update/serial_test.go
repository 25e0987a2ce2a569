package update_test

import (
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

func addSOA(serial string) string {
	return "add @ 300 SOA NS.test. admin.test. " + serial + " 1 2 3 10"
}

func baseAt(t *testing.T, serial uint32) *zone.Zone {
	z := base(t)
	return z.With(z.Head().WithSerial(serial), nil)
}

func TestAnSOAWithOnlyAHigherSerialRaisesIt(t *testing.T) {
	for lines, want := range map[string]uint32{
		addSOA("4000000000"):                      4000000000,
		addSOA("4000000001"):                      4000000001,
		addSOA("1852516351"):                      1852516351, // the longest step, across the wrap
		addSOA("7") + "; add n TXT a":             7,
		addSOA("9") + "; " + addSOA("4100000000"): 9,
		addSOA("4000000000") + "; del www A":      4000000001,
	} {
		z := baseAt(t, 4000000000)
		result, refused := send(t, z, script(t, lines))
		require.Nil(t, refused, lines)
		assert.Equal(t, z.Head().WithSerial(want), result.After.Head(), lines)
		assert.Equal(t, want != 4000000000, result.Changed(), lines)
		assert.Equal(t, result.After.Head(), result.Reopen().Finish().After.Head(), "auto_ptr may reopen it: %s", lines)
	}
}

func TestAnyOtherSOAIsRefused(t *testing.T) {
	for lines, cause := range map[string]string{
		addSOA("3999999999"): "is not after it",
		addSOA("1852516352"): "is not after it", // 2^31 ahead
		addSOA("0"):          "use 1",
		"add @ 301 SOA ns.test. admin.test. 7 1 2 3 10":   "come from the pool",
		"add @ 300 SOA ns.test. admin.test. 7 1 2 3 11":   "come from the pool",
		"add www 300 SOA ns.test. admin.test. 7 1 2 3 10": "come from the pool",
	} {
		_, refused := send(t, baseAt(t, 4000000000), script(t, lines))
		require.NotNil(t, refused, lines)
		assert.Contains(t, refused.Text, cause, lines)
	}
}

func TestAKeyWithAScopeCannotRaiseTheSerial(t *testing.T) {
	var top scope.Pattern
	require.NoError(t, top.UnmarshalText([]byte(dnstest.Origin)))
	request, refused := update.Parse(dnstest.Parse(t, dnstest.Pack(t, script(t, addSOA("99")))))
	require.Nil(t, refused)
	for _, s := range []scope.Scope{{Names: []scope.Pattern{top}}, {Types: []rrtype.Type{rrtype.Type(dns.TypeSOA)}}} {
		_, refused := request.Apply(baseAt(t, 1), update.Terms{Scope: s})
		require.NotNil(t, refused)
		assert.Equal(t, refusal.Scope, refused.Rule)
	}
}
