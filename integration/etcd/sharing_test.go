package etcd_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

func TestEveryServerTakesUpdatesAndAllGiveTheSameTransfers(t *testing.T) {
	t.Parallel()
	w := newSignedWorld(t, 1)
	w.write("tenants/tdemo", stack.Fields{"auto_ptr": true})
	servers := w.servers(3)
	first := servers[0].serial(w.demo.Zone)

	const rounds = 30
	for i := range rounds {
		label := fmt.Sprint("host", i)
		servers[i%3].publish(w.demo, label)
		require.Equal(t, yxDomain, servers[(i+1)%3].send("udp", w.demo, claim(w.demo, label, "late")))
	}
	address, err := dns.NewRR("api." + w.demo.Zone + " 60 A 10.20.129.7")
	require.NoError(t, err)
	last := remove(w.demo, "host0")
	last.Insert([]dns.RR{address})
	servers[1].apply(w.demo, last)

	w.agree(w.demo, servers...)
	for _, s := range servers {
		assert.Equal(t, first+rounds+1, s.serial(w.demo.Zone))
		assert.Equal(t, servers[0].ixfr(w.demo, first), s.ixfr(w.demo, first))
		pointer, err := s.query("udp", "7."+w.demo.ReverseZones[0], dns.TypePTR, patience)
		require.NoError(t, err)
		assert.Len(t, pointer.Answer, 1, "the PTR is in the same commit")
		assert.Equal(t, servers[0].serial(w.demo.ReverseZones[0]), s.serial(w.demo.ReverseZones[0]))
		assert.Empty(t, s.complaints("etcd"))
	}
}

func TestOfClaimsToOneNameOnThreeServersExactlyOneWins(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(3)
	for round := range 40 {
		label, answers := fmt.Sprint("name", round), make([]answer, len(servers))
		var claims sync.WaitGroup
		for i, s := range servers {
			claims.Go(func() { answers[i] = s.send("udp", w.demo, claim(w.demo, label, fmt.Sprint(i))) })
		}
		claims.Wait()
		require.ElementsMatch(t, []answer{noError, yxDomain, yxDomain}, answers)
		for i, s := range servers {
			if answers[i] == noError {
				s.requireText(w.demo, label, fmt.Sprint(i))
			}
		}
	}
	w.agree(w.demo, servers...)
}

func TestNoServerStarvesWhenAllAreFlooded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(3)
	first := servers[0].serial(w.demo.Zone)

	const total, writersEach = 3000, 16
	var sent atomic.Int64
	taken := make([]atomic.Int64, len(servers))
	var writers sync.WaitGroup
	for writer := range writersEach * len(servers) {
		writers.Go(func() {
			i := writer % len(servers)
			for n := sent.Add(1); n <= total; n = sent.Add(1) {
				if !assert.Equal(t, noError, servers[i].send("udp", w.demo, set(w.demo, fmt.Sprint("writer", writer), fmt.Sprint(n)))) {
					return
				}
				taken[i].Add(1)
			}
		})
	}
	writers.Wait()

	w.agree(w.demo, servers...)
	assert.Equal(t, first+total, servers[0].serial(w.demo.Zone))
	for i := range servers {
		t.Logf("server %d took %d of %d", i, taken[i].Load(), total)
		assert.Greater(t, taken[i].Load(), int64(total/10))
	}
}

func TestServersUnderDifferentPrefixesShareNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	// Each of the others starts with the default.
	under := func(prefix string) *server { return w.loner(w.stopped("etcd_prefix " + prefix)) }
	servers := []*server{under("/tenantzone2"), under("/tenantzone/inner"), w.loner(w.stopped())}
	for i, s := range servers {
		s.apply(w.demo, claim(w.demo, "mine", fmt.Sprint(i)))
	}
	for i, s := range servers {
		s.awaitUpdates(w.demo)
		s.requireText(w.demo, "mine", fmt.Sprint(i))
	}
	under("/tenantzone").requireText(w.demo, "mine", "2")
	under("/tenantzone2/").requireText(w.demo, "mine", "0")
	for key := range w.stored() {
		assert.Regexp(t, "^/tenantzone2?/", key)
	}
}

func TestNoSecretReachesEtcd(t *testing.T) {
	t.Parallel()
	w := newSignedWorld(t, 1)
	peer := w.addPeer()
	s := w.server()
	s.publish(w.demo, "a-name-to-look-for")
	inLog := w.stored()
	w.outgrowLog(s)

	var all strings.Builder
	for _, contents := range []map[string]string{inLog, w.stored()} {
		for key, value := range contents {
			all.WriteString(key + value)
		}
	}
	stored := all.String()
	require.GreaterOrEqual(t, strings.Count(stored, "a-name-to-look-for"), 2, "a search must be able to find what is stored")
	for _, secret := range []string{w.demo.Key.Secret, peer.Secret, base64.StdEncoding.EncodeToString(w.signingKey())} {
		raw, err := base64.StdEncoding.DecodeString(secret)
		require.NoError(t, err)
		for _, form := range []string{secret, string(raw), fmt.Sprintf("%x", raw), w.site.DNS.Token()} {
			assert.Zero(t, strings.Count(stored, form))
		}
	}
}
