package authority

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
)

const reverse6 = "0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa."

// pointing is a server whose tenant has auto_ptr.
func pointing(t *testing.T) (*server, feed.Tenant) {
	s := newServer(t)
	tenant := s.tenant(origin, reverse, reverse6)
	tenant.AutoPTR = true
	s.feed("start", tenant)
	return s, tenant
}

func (s *server) pointers(zone string) string {
	return strings.ReplaceAll(s.records(zone), "."+zone, "")
}

func TestPTRsFollowAddressesInTheTenantsOwnZones(t *testing.T) {
	s, tenant := pointing(t)
	s.feed("", s.tenant("other.test.", "3.0.192.in-addr.arpa."))
	key := tenant.Keys[0]
	require.Equal(t, "ok", s.send(key, origin, "add a A 192.0.2.1", "add b 30 A 192.0.2.1", "add a AAAA 2001:db8::7",
		"add * A 192.0.2.2", "add c A 192.0.3.1", "add c AAAA ::ffff:192.0.2.3"))
	s.restart()
	assert.Equal(t, "1 60 PTR a; 1 60 PTR b", s.pointers(reverse))
	assert.Equal(t, "7 60 PTR a", s.pointers(reverse6))
	assert.Empty(t, s.records("3.0.192.in-addr.arpa."))

	require.Equal(t, "ok", s.send(key, origin, "del a"))
	assert.Equal(t, "1 60 PTR b", s.pointers(reverse))
	assert.Empty(t, s.pointers(reverse6))
	require.Equal(t, "ok", s.send(key, origin, "add b 5 A 192.0.2.1"))
	assert.Equal(t, "1 5 PTR b", s.pointers(reverse))
}

func TestAnAddressAndItsPTRAreOneCommit(t *testing.T) {
	s, tenant := pointing(t)
	tenant.MaxRecords = 1
	s.feed("", tenant)
	assert.Equal(t, "max_records", s.send(tenant.Keys[0], origin, "add "+www))
	assert.Empty(t, s.records(origin)+s.records(reverse))
}

func TestDeletingAPTRThatAnAddressCallsForIsNoChange(t *testing.T) {
	s, tenant := pointing(t)
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add "+www))
	before := s.serialOf(reverse)
	require.Equal(t, "ok", s.send(tenant.Keys[0], reverse, "del 1"))
	assert.Equal(t, before, s.serialOf(reverse))

	require.Equal(t, "ok", s.send(tenant.Keys[0], reverse, "del 1", "add 1 CNAME 1.elsewhere.test."))
	assert.Equal(t, "1 60 CNAME 1.elsewhere.test.", s.pointers(reverse))
}

func TestThePTRsAreTheTenantsOwnAndTheDerivedOnesInAnyOrderOfEvents(t *testing.T) {
	s, tenant := pointing(t)
	random := rand.New(rand.NewPCG(1, 2))
	type pair struct {
		host int
		name rune
	}
	addresses, own := map[pair]bool{}, map[pair]bool{}
	for i := range 600 {
		p, add := pair{random.IntN(3), 'a' + random.Int32N(3)}, random.IntN(2) == 0
		verb := map[bool]string{true: "add", false: "del"}[add]
		switch n := random.IntN(40); {
		case n == 0:
			s.restart()
		case n < 3:
			tenant.AutoPTR = !tenant.AutoPTR
			s.feed("", tenant)
		case n < 15:
			own[p] = add
			require.Equal(t, "ok", s.send(tenant.Keys[0], reverse, fmt.Sprintf("%s %d PTR %c.z.test.", verb, p.host, p.name)))
		default:
			addresses[p] = add
			require.Equal(t, "ok", s.send(tenant.Keys[0], origin, fmt.Sprintf("%s %c A 192.0.2.%d", verb, p.name, p.host)))
		}

		var want []string
		for host := range 3 {
			for _, name := range "abc" {
				if p := (pair{host, name}); own[p] || tenant.AutoPTR && addresses[p] {
					want = append(want, fmt.Sprintf("%d 60 PTR %c", host, name))
				}
			}
		}
		slices.Sort(want)
		require.Equal(t, strings.Join(want, "; "), s.pointers(reverse), "step %d", i)
	}
}
