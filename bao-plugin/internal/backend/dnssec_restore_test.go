package backend

import (
	"slices"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
)

func (s *signedSite) isConfirmed() bool {
	return !slices.Contains(s.delegations("zone").Unconfirmed, "tdemo.example.net")
}

// reportSettled is the poll of a server whose zones have one key, and no step left.
func (s *signedSite) reportSettled(key uint16) {
	s.send("ns1", feed.Query{
		Status: feed.Status{SigningKeysReady: feed.NewKeyTags(tags{key}), SigningKeysInUse: feed.NewKeyTags(tags{key})},
		Health: &feed.Health{Signing: feed.SigningProgress{Zones: 3}},
	})
}

// otherTag returns a tag that none of the keys has.
func otherTag(keys ...uint16) (tag uint16) {
	for slices.Contains(keys, tag) || tag == 0 {
		tag++
	}
	return tag
}

func TestDelegationsSayWhichDSNoServerHasConfirmed(t *testing.T) {
	s := newSignedSite(t)
	require.False(t, s.isConfirmed(), "its servers may sign with a key that was lost")
	s.poll("ns1")
	require.True(t, s.isConfirmed())
	s.reportSettled(1)
	require.False(t, s.isConfirmed(), "they do")

	s = newSignedSite(t)
	key := s.enable()
	s.namesKeys(key)
	require.False(t, s.isConfirmed(), "the key is only presumed")
	lost := otherTag(key)
	s.report("ns1", tags{lost}, tags{lost, key})
	require.False(t, s.isConfirmed())
	s.report("ns1", tags{lost, key}, tags{lost, key})
	require.True(t, s.isConfirmed())

	s.restart()
	require.False(t, s.isConfirmed(), "what is stored may be a snapshot")
	s.reportSettled(key)
	require.True(t, s.isConfirmed())
	s.rotate()
	require.False(t, s.isConfirmed())
	s.write(defaultPool, body{"dnssec": false})
	require.True(t, s.isConfirmed(), "the operator wants the DS gone")
}

func TestNoKeyIsPresumedReadyWhileAServerHoldsBack(t *testing.T) {
	for _, keyIsFirst := range []bool{false, true} {
		s := newSignedSite(t)
		if keyIsFirst {
			s.namesKeys(s.enable())
		}
		s.send("ns1", feed.Query{Status: feed.Status{HeldBack: "new_store"}})
		key := s.enable()
		s.namesKeys()
		require.Contains(t, s.status().Next, "holds back")
		s.reportSettled(key)
		s.namesKeys(key)
	}
}

func TestRetireTakesAServersWordOnceThePoolHasHadOne(t *testing.T) {
	s := newSignedSite(t)
	s.enable()
	s.rotate()
	s.write(retireKeys, nil)

	key := s.rotate()
	s.send("ns1", feed.Query{Position: "1", Status: feed.Status{Store: "one"}})
	s.refuses(logical.UpdateOperation, retireKeys, nil, "wait for DNS server ns1")

	s.clock = s.clock.AddDate(1, 0, 0)
	require.NoError(t, s.tidy(t.Context(), nil))
	require.Empty(t, s.status().Servers)
	require.False(t, s.status().CanRetire)
	require.Contains(t, s.status().Next, "no DNS server has confirmed")
	s.refuses(logical.UpdateOperation, retireKeys, nil, "no DNS server has confirmed")

	s.reportSettled(key)
	s.write(retireKeys, nil)
}

func TestARestoredRolloverThatTheServersHavePassedCanStartAgain(t *testing.T) {
	s := newSignedSite(t)
	first := s.enable()
	s.reportSettled(first)
	second := s.rotate()
	s.reportSettled(first) // This poll fetches the key.
	s.refuses(logical.UpdateOperation, rotateKey, nil, "in a rollover already")

	s.clock = s.clock.Add(time.Hour)
	s.restart()
	s.refuses(logical.UpdateOperation, rotateKey, nil, "in a rollover already")
	lost := otherTag(first, second)
	s.report("ns1", tags{lost}, tags{lost})
	s.refuses(logical.UpdateOperation, rotateKey, nil, "in a rollover already")
	s.reportSettled(lost)
	require.Contains(t, s.status().Next, "dnssec/rotate")
	fourth := s.rotate()
	s.refuses(logical.UpdateOperation, rotateKey, nil, "in a rollover already")
	require.False(t, s.isConfirmed())

	s.report("ns1", tags{lost, fourth}, tags{lost, fourth})
	require.True(t, s.isConfirmed())
	s.namesKeys(fourth)
	s.write(retireKeys, nil)
	s.namesKeys(fourth)
}
