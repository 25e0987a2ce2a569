package authority

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// history is the lines that a key reads, without their times.
func (s *server) history(k feed.Key) (lines []string) {
	_, key := s.admit(k, new(dns.Msg).SetQuestion(origin, dns.TypeTXT))
	require.NotNil(s.t, key)
	events, refused := s.Intake.ReadHistory(key.Tenant().Name, key)
	require.Nil(s.t, refused)
	for _, e := range events {
		lines = append(lines, e.Text())
	}
	return lines
}

func TestHistoryTellsEachOutcomeInOrder(t *testing.T) {
	s, tenant := populated(t)
	key, serial := tenant.Keys[0], s.serial()
	sha1 := key
	sha1.Algorithm = dnsname.MustParse(dns.HmacSHA1)
	for _, send := range []func(){
		func() { s.send(key, origin, "add "+www) },
		func() { s.send(key, origin, "nxdomain www") },
		func() { s.send(key, origin, "nxdomain www") },
		func() { s.send(sha1, origin) },
		func() { s.send(key, origin, "del www", `add t TXT "a\010b"`) },
	} {
		s.advance(time.Second)
		send()
	}

	const by = "zone=z.test. key=z.test. from=192.0.2.200 "
	want := []string{
		by + fmt.Sprintf("NOERROR serial %d (+1 -0): add www.z.test. 60 A 192.0.2.1", serial),
		by + "NOERROR no change",
		by + "times=2 YXDOMAIN (prerequisite): www.z.test. has records, and the prerequisite wants none",
		by + "NOTAUTH (bad_algorithm): wrong algorithm hmac-sha1: set the client to hmac-sha256",
		by + fmt.Sprintf(`NOERROR serial %d (+1 -1): delete www.z.test. 60 A 192.0.2.1, add t.z.test. 60 TXT "a\010b"`, serial+1),
	}
	assert.Equal(t, want, s.history(key))
	for _, line := range want {
		assert.Positive(t, s.logged(strings.Replace(line, "times=2 ", "", 1)), line)
	}
	s.restart()
	assert.Equal(t, []string{want[0], want[4]}, s.history(key))
}

func TestHistoryShowsNothingOfAnotherTenantOrAnEarlierNamesake(t *testing.T) {
	s, tenant := populated(t)
	other := s.neighbour()
	require.Equal(t, "foreign_zone", s.send(other, origin, "del www"))
	assert.Len(t, s.history(tenant.Keys[0]), 1)
	require.Len(t, s.history(other), 1)
	assert.Contains(t, s.history(other)[0], "foreign_zone")
	m, key := s.admit(other, new(dns.Msg).SetQuestion(origin, dns.TypeTXT))
	_, refused := s.Intake.ReadHistory(m.Name, key)
	assert.NotNil(t, refused)

	require.Equal(t, "prerequisite", s.send(tenant.Keys[0], origin, "nxdomain www"))
	deleted := s.deletion()
	again := s.tenant(origin)
	again.DeletedAt = deleted.DeletedAt
	s.feed("", again)
	assert.Empty(t, s.history(again.Keys[0]))
}

func TestAKeyThatMayNotTransferReadsOnlyItsOwnHistory(t *testing.T) {
	s, tenant := populated(t)
	narrow := s.addKey(&tenant, "narrow.", `{"transfer": false}`)
	require.Equal(t, "prerequisite", s.send(tenant.Keys[0], origin, "nxdomain www"))
	require.Equal(t, "ok", s.send(narrow, origin, "add n TXT a"))
	require.Len(t, s.history(narrow), 1)
	assert.Contains(t, s.history(narrow)[0], "add n.z.test.")
	assert.Len(t, s.history(tenant.Keys[0]), 3)
}

func TestFailedSignaturesNeitherFloodTheLogNorPushOutRealEntries(t *testing.T) {
	s, tenant := populated(t)
	require.Equal(t, "prerequisite", s.send(tenant.Keys[0], origin, "nxdomain www"))
	genuine := s.history(tenant.Keys[0])
	for i := range 500 {
		require.Equal(t, "notauth", s.send(s.key(origin), fmt.Sprint("z", i, ".test.")))
		require.Equal(t, "notauth", s.send(s.key(fmt.Sprint("k", i, ".")), origin))
	}
	lines := s.history(tenant.Keys[0])
	assert.Subset(t, lines, genuine)
	assert.Len(t, lines, len(genuine)+2)
	assert.Equal(t, history.UnprovenLogBurst, s.logged("NOTAUTH"))

	s.advance(time.Second)
	s.send(s.key(origin), origin)
	assert.Equal(t, 1, s.logged("980 earlier refusals were not logged"))
}

func TestHistoryKeepsTheNewestChangesOfAllZones(t *testing.T) {
	s, tenant := populated(t)
	for i := range 2 * history.MaxChanges {
		s.advance(time.Millisecond)
		require.Equal(t, "ok", s.send(tenant.Keys[0], []string{origin, reverse}[i%2], fmt.Sprint("add h", i, " TXT a")))
	}
	lines := s.history(tenant.Keys[0])
	require.Len(t, lines, history.MaxChanges)
	for i, line := range lines {
		assert.Contains(t, line, fmt.Sprint("add h", history.MaxChanges+i, "."))
	}
}
