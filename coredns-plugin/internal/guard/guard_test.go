package guard_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/render"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

func TestOnlyOurCookieFromItsOwnAddressLiftsTheLimit(t *testing.T) {
	now := time.Now()
	g := guard.Guard{Cookies: cookie.Random(), Limiter: ratelimit.New(ratelimit.Config{Rate: 1, IPv4Bits: 24}, now)}
	client, forger := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	first := g.CheckCookie([]byte("\x00\x0a\x00\x0812345678"), client, now)
	assert.True(t, g.Limits(first))
	assert.False(t, g.Limits(g.CheckCookie(first.AppendOption(nil), client, now)))
	assert.True(t, g.Limits(g.CheckCookie(first.AppendOption(nil), forger, now)))
	assert.False(t, guard.Guard{}.Limits(first))
}

func TestBothPathsCountTheSameRepliesAsOne(t *testing.T) {
	z := dnstest.Zone(t, "www A 192.0.2.1", "*.wild A 192.0.2.2", "child NS ns.test.", "loop CNAME loop")
	groups := [][]string{{"www", "WWW"}, {"a.wild", "b.wild"}, {"a.child", "b.child"}, {"missing", "absent", "@"}, {"loop"}}
	seen := map[ratelimit.Identity]int{}
	for i, group := range groups {
		for _, label := range group {
			name := dnstest.Name(label)
			answer := z.Lookup(zone.Question{Name: name, Type: dns.TypeA})
			m, err := render.Message(new(dns.Msg).SetQuestion(name.String(), dns.TypeA), &answer)
			require.NoError(t, err)
			identity := guard.IdentifyAnswer(&answer)
			assert.Equal(t, identity, guard.IdentifyMessage(m, answer.Wildcard), label)
			seen[identity] = i
		}
		assert.Len(t, seen, i+1, group)
	}
}
