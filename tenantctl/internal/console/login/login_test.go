package login

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// visitMaker makes visits that own their tokens, and counts those that are revoked.
func visitMaker(t *testing.T) (func() *Visit, *atomic.Int64) {
	revoked := new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/auth/token/revoke-self" {
			revoked.Add(1)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	t.Cleanup(server.Close)
	client, err := api.New(api.Config{Addresses: []string{server.URL}, Token: api.Secret{Text: "token"}})
	require.NoError(t, err)
	return func() *Visit {
		visit := newVisit(settings.Settings{}, client)
		visit.ownsToken = true
		return visit
	}, revoked
}

func TestAVisitEndsWhenItIsIdleOrOld(t *testing.T) {
	visit, revoked := visitMaker(t)
	visits, start := NewVisits(true), time.Now()
	idle, err := visits.add(visit(), "a", start)
	require.NoError(t, err)
	busy, err := visits.add(visit(), "b", start)
	require.NoError(t, err)

	for age := maxIdle; age <= maxAge; age += maxIdle {
		require.NotNil(t, visits.find(busy, start.Add(age)))
	}
	assert.Nil(t, visits.find(idle, start.Add(maxIdle+time.Second)))
	visits.Sweep(start.Add(maxAge))
	assert.EqualValues(t, 1, revoked.Load())
	assert.Nil(t, visits.find(busy, start.Add(maxAge+time.Second)))
	visits.Sweep(start.Add(maxAge + time.Second))
	assert.EqualValues(t, 2, revoked.Load())
}

func TestAPersonPushesOutOnlyTheirOwnVisits(t *testing.T) {
	visit, revoked := visitMaker(t)
	visits, now := NewVisits(true), time.Now()
	var cookies []string
	for i := range maxVisits {
		cookie, err := visits.add(visit(), fmt.Sprint(i/maxVisitsPerPerson), now.Add(time.Duration(i)))
		require.NoError(t, err)
		cookies = append(cookies, cookie)
	}
	_, err := visits.add(visit(), "newcomer", now)
	require.ErrorIs(t, err, errFull)

	_, err = visits.add(visit(), "1", now)
	require.NoError(t, err)
	for i, cookie := range cookies {
		require.Equal(t, i == maxVisitsPerPerson, visits.find(cookie, now) == nil, i)
	}
	assert.EqualValues(t, 1, revoked.Load())
}

func TestFailedLoginsAreCountedForASourceAndAWhile(t *testing.T) {
	source := func(address string) netip.Prefix { return Source(netip.MustParseAddr(address)) }
	a, now := newAttempts(), time.Now()
	for i := range maxFailures {
		require.NoError(t, a.begin(source("2001:db8::1"), now))
		a.forgive(source("2001:db8::1"))
		require.NoError(t, a.begin(source(fmt.Sprint("2001:db8::", i)), now))
	}
	require.ErrorIs(t, a.begin(source("2001:db8::ffff"), now), errTooManyFailures)
	require.NoError(t, a.begin(source("2001:db8:0:1::1"), now))
	require.NoError(t, a.begin(source("2001:db8::1"), now.Add(failureWindow+time.Second)))
}

func TestALoginLeadsOnlyToTheConsolesPages(t *testing.T) {
	assert.Equal(t, "/t/a/records?q=x", localPath("/t/a/records?q=x"))
	for _, next := range []string{"", "//example.net", "https://example.net/t/", `/t/../\example.net`, "/logout"} {
		assert.Equal(t, "/", localPath(next), next)
	}
}

func TestParseMethods(t *testing.T) {
	methods, err := ParseMethods([]string{"ldap=auth/corp/", " token"})
	require.NoError(t, err)
	assert.Equal(t, []Method{{LDAP, "corp"}, {Token, "token"}}, methods)
	for _, entries := range [][]string{nil, {"radius"}, {"ldap", "ldap=corp"}} {
		_, err := ParseMethods(entries)
		assert.ErrorContains(t, err, "--login")
	}
}
