package backend

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnskey"
)

const (
	pendingKey, activeKey   = api.SigningKeyPending, api.SigningKeyActive
	outgoingKey, retiredKey = api.SigningKeyOutgoing, api.SigningKeyRetired
)

// namesKeys requires that ds and every format of delegations name just these keys for the tenant's zone.
func (s *signedSite) namesKeys(want ...uint16) {
	s.Helper()
	unbound, bind, records := s.delegations("unbound").Config, s.delegations("bind"), s.delegations("zone").Config
	require.Equal(s, len(want) == 0, strings.Contains(unbound, `domain-insecure: "tdemo.example.net."`))
	require.Equal(s, len(want) == 0, strings.Contains(bind.Options, `"tdemo.example.net.";`))
	require.Equal(s, len(want), strings.Count(unbound, `trust-anchor: "tdemo.example.net. DS`))
	require.Equal(s, len(want), strings.Count(bind.Config, `"tdemo.example.net." static-ds`))
	require.Equal(s, len(want), strings.Count(records, "tdemo.example.net. 3600 IN DS"))
	require.Equal(s, len(want) > 0, s.status().Ready)
	if len(want) == 0 {
		_, err := s.try(logical.ReadOperation, "self/ds", nil)
		require.Regexp(s, `\[not_(ready|signed)\]$`, err)
		return
	}
	answer := readAs[api.DS](s, "self/ds", nil)
	require.Contains(s, records, answer.DS)
	keys := slices.Collect(strings.Lines(answer.DNSKEY))
	require.Len(s, keys, len(want))
	for i, line := range keys {
		key, err := dns.NewRR(line)
		require.NoError(s, err)
		data := fmt.Sprintf(" %d 13 2 %s", want[i], strings.ToUpper(key.(*dns.DNSKEY).ToDS(dns.SHA256).Digest))
		require.Contains(s, answer.DS, data)
		require.Contains(s, unbound, data)
	}
}

func TestAKeyIsNamedFromWhenItIsReadyUntilItIsRetired(t *testing.T) {
	s := newSignedSite(t)
	s.poll("ns1")
	s.is(api.DNSSECOff)
	require.Nil(t, s.feedPage().DNSSEC)
	s.refuses(logical.UpdateOperation, rotateKey, nil, "write dnssec=true")
	s.write(retireKeys, nil)
	require.Nil(t, s.feedPage().DNSSEC)

	first := s.enable()
	s.report("ns1", nil, tags{first})
	s.is(api.DNSSECEnabling, pendingKey)
	s.namesKeys()
	s.refuses(logical.ReadOperation, "self/ds", nil, "look again in 1m30s, at 2027-03-01T10:01:29Z [not_ready]")
	s.report("ns1", tags{first}, tags{first})
	require.Equal(t, first, s.enable())
	s.write(retireKeys, nil)
	s.is(api.DNSSECOn, activeKey)
	s.namesKeys(first)

	second := s.rotate()
	s.is(api.DNSSECRolling, outgoingKey, pendingKey)
	s.namesKeys(first, second)
	require.False(t, s.status().CanRetire)
	s.refuses(logical.UpdateOperation, rotateKey, nil, "in a rollover already")
	s.refuses(logical.UpdateOperation, retireKeys, nil, "wait for DNS server ns1")
	s.report("ns1", tags{first, second}, tags{first, second})
	require.True(t, s.status().CanRetire)
	s.write(retireKeys, nil)
	s.is(api.DNSSECRolling, retiredKey, activeKey)
	s.namesKeys(second)
	s.poll("ns1") // It has lost its saved feed, and needs both keys.
	s.is(api.DNSSECRolling, retiredKey, activeKey)
	s.report("ns1", tags{second}, tags{second})
	s.is(api.DNSSECOn, activeKey)

	s.write(defaultPool, body{"dnssec": false})
	s.is(api.DNSSECLeaving, outgoingKey)
	s.namesKeys()
	require.True(t, s.feedPage().DNSSEC.Leaving)
	require.Equal(t, second, s.enable())
	s.namesKeys(second)
	require.False(t, s.feedPage().DNSSEC.Leaving)

	s.write(defaultPool, body{"dnssec": false})
	s.write(retireKeys, nil)
	s.is(api.DNSSECDisabling, retiredKey)
	s.report("ns1", nil, nil)
	s.is(api.DNSSECOff)
	s.enable()
	s.is(api.DNSSECEnabling, pendingKey)
}

func TestEachDecisionIsOneWriteThatMovesThePoolsTime(t *testing.T) {
	enabled := func(s *signedSite) { s.enable() }
	leaving := func(s *signedSite) { s.rolling(); s.write(defaultPool, body{"dnssec": false}) }
	for name, c := range map[string]struct {
		prepare       func(*signedSite)
		path          string
		data          body
		keys, retired int
	}{
		"enable":     {func(s *signedSite) { s.write(defaultPool, body{"ttl": 5}) }, defaultPool, body{"dnssec": true}, 1, 0},
		"rotate":     {enabled, rotateKey, nil, 2, 0},
		"leave":      {enabled, defaultPool, body{"dnssec": false}, 1, 0},
		"retire":     {func(s *signedSite) { s.rolling() }, retireKeys, nil, 2, 1},
		"retire all": {leaving, retireKeys, nil, 2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSignedSite(t)
			c.prepare(s)
			before := s.feedPage()
			s.clock = s.clock.Add(-time.Hour)
			s.faults.fail(1, faultApplied)
			writes := s.faults.writes.Load()
			_, err := s.try(logical.UpdateOperation, c.path, c.data)
			require.Error(t, err)
			require.Equal(t, writes+1, s.faults.writes.Load())

			s.restart()
			after := s.feedPage()
			require.True(t, after.Pool.UpdatedAt.After(before.Pool.UpdatedAt))
			require.Len(t, after.DNSSEC.Keys, c.keys)
			for i, key := range after.DNSSEC.Keys {
				require.Equal(t, i < c.retired, after.DNSSEC.Retired(key.CreatedAt))
			}
			_, err = s.try(logical.UpdateOperation, c.path, c.data)
			require.Equal(t, c.path == rotateKey, err != nil, "%v", err)
			require.Equal(t, after.Version, s.feedPage().Version, "a repeat changes nothing")
		})
	}
}

func TestWhatWasReadyStaysReady(t *testing.T) {
	s := newSignedSite(t)
	key := s.enable()
	s.namesKeys(key) // There is no server yet.
	s.poll("ns1")
	s.namesKeys(key)
	s.report("ns1", tags{key}, tags{key})
	s.namesKeys(key)

	s.restart()
	s.namesKeys(key)
	s.poll("ns1")
	s.namesKeys(key)
	s.report("ns2", nil, tags{key})
	s.namesKeys(key)
}

func TestWhichServersKeepAKeyFromBeingReady(t *testing.T) {
	s := newSignedSite(t)
	s.poll("ns1")
	s.poll("gone")
	key := s.enable()
	s.clock = s.clock.Add(time.Hour)
	s.namesKeys() // All are silent, and none has signed.

	s.restart()
	s.report("ns1", tags{key}, tags{key})
	s.namesKeys() // The other has had no chance to poll.
	s.clock = s.clock.Add(6 * time.Minute)
	s.send("empty", feed.Query{Status: feed.Status{HeldBack: "new_store"}})
	s.report("ns1", tags{key}, tags{key})
	s.namesKeys(key)

	// A server holds zones of another pool, and none of this one.
	s.write("pools/edge", body{"nameservers": "ns.example.org", "addresses": "192.0.2.53"})
	s.do(logical.ReadOperation, "dns/feed/edge", body{"server": "ns1", "format": "2", "domains": "example.net."})
	s.write("pools/edge", body{"dnssec": true})
	require.True(t, readAs[api.DNSSEC](s, "pools/edge/dnssec", nil).Ready)
}

func TestAServerOfTheFirstReleaseKeepsAKeyFromBeingReady(t *testing.T) {
	s := newSignedSite(t)
	s.pollAsFirstRelease()
	key := s.enable()
	s.restart()
	s.report("ns1", tags{key}, tags{key})
	s.pollAsFirstRelease()
	s.restart()
	s.namesKeys()
	require.Contains(t, s.status().Next, "upgrade the DNS server")
	s.clock = s.clock.Add(6 * time.Minute)
	s.report("ns1", tags{key}, tags{key})
	s.namesKeys(key)

	s = newSignedSite(t)
	key = s.enable()
	s.do(logical.ReadOperation, "dns/feed/default", nil) // Someone who only looks is no server.
	s.namesKeys(key)
	s.pollAsFirstRelease()
	s.namesKeys()
}

func TestKeysThatOnlyTheServersKnowCanBeRetired(t *testing.T) {
	s := newSignedSite(t)
	key := s.enable()
	lost := key + 1
	s.report("ns1", tags{lost}, tags{lost})
	s.is(api.DNSSECRolling, pendingKey)
	s.namesKeys()
	require.Equal(t, tags{lost}, s.status().UnknownKeyTags)
	s.refuses(logical.UpdateOperation, retireKeys, nil, "not ready")
	s.report("ns1", tags{lost, key}, tags{lost, key})
	s.write(retireKeys, nil)
	fed := s.feedPage().DNSSEC
	require.True(t, fed.Retired(s.clock.Add(-time.Second)))
	require.False(t, fed.Retired(fed.Keys[0].CreatedAt))

	s = newSignedSite(t)
	s.report("ns1", tags{lost}, tags{lost})
	s.is(api.DNSSECLeaving)
	require.Nil(t, s.feedPage().DNSSEC, "the servers go on as they were")
	s.write(retireKeys, nil)
	s.is(api.DNSSECDisabling)
	require.Equal(t, &feed.DNSSEC{RetiredAt: s.clock, Leaving: true}, s.feedPage().DNSSEC)
}

func TestARestoredKeyThatTheServersHaveDroppedIsNotNamed(t *testing.T) {
	s := newSignedSite(t)
	first, second := s.rolling()
	s.namesKeys(first, second)
	lost := max(first, second) + 1
	s.report("ns1", tags{lost}, tags{lost})
	s.namesKeys()
	require.Contains(t, s.status().Next, "dnssec/rotate")
	third := s.rotate()
	s.report("ns1", tags{lost, third}, tags{lost, third})
	s.write(retireKeys, nil)
	s.namesKeys(third)
}

func TestAPrivateKeyIsOnlyInTheFeedAndInWrappedStorageUntilNoServerNeedsIt(t *testing.T) {
	s := newSignedSite(t)
	_, second := s.rolling()
	key := s.feedPage().DNSSEC.Keys[0]
	_, public, err := dnskey.Parse(key.Private)
	require.NoError(t, err)
	require.Equal(t, key.Public, public)
	secret := base64.StdEncoding.EncodeToString(key.Private)
	for _, path := range []string{defaultPool, defaultPool + "/dnssec", defaultPool + "/servers", "self/ds", "dns/feed/default"} {
		require.NotContains(t, string(readAs[json.RawMessage](s, path, nil)), secret, path)
	}
	holders := func() (paths []string) {
		all, err := logical.CollectKeys(t.Context(), s.storage)
		require.NoError(t, err)
		return slices.DeleteFunc(all, func(path string) bool {
			entry, err := s.storage.Get(t.Context(), path)
			require.NoError(t, err)
			return !strings.Contains(string(entry.Value), secret)
		})
	}
	require.Equal(t, []string{"site/pools/default"}, holders())
	require.Contains(t, s.SpecialPaths().SealWrapStorage, "site/pools/")

	s.write(retireKeys, nil)
	require.NoError(t, s.tidy(t.Context(), nil))
	require.Len(t, holders(), 1)
	s.report("ns1", tags{second}, tags{second})
	require.NoError(t, s.tidy(t.Context(), nil))
	require.Empty(t, holders())
}

func TestAPoolWithAKeyKeepsItsExpireShortAndIsNotDeleted(t *testing.T) {
	s := newSignedSite(t)
	edge := body{"nameservers": "ns.example.org", "addresses": "192.0.2.53", "expire": "8761h"}
	s.write("pools/edge", edge)
	s.refuses(logical.UpdateOperation, "pools/edge", body{"dnssec": true}, "at most 8760h")
	s.write("pools/edge", body{"dnssec": true, "expire": "8760h"})
	s.write("pools/edge", body{"dnssec": false})
	s.refuses(logical.UpdateOperation, "pools/edge", edge, "at most 8760h")
	s.refuses(logical.DeleteOperation, "pools/edge", nil, "pools/edge/dnssec/retire")
	s.write("pools/edge/dnssec/retire", nil)
	s.do(logical.DeleteOperation, "pools/edge", nil)
	s.refuses(logical.ReadOperation, "pools/edge/dnssec", nil, "no pool")
}

func TestDSIsForTheCallersOwnZonesThatCanBeSigned(t *testing.T) {
	const read = logical.ReadOperation
	s := newSignedSite(t)
	key := s.enable()
	long := strings.Repeat(strings.Repeat("x", 52)+".", 4) + "tdemo.example.net"
	s.write("self/zones/"+long, nil)
	s.write("tenants/other", nil)
	s.namesKeys(key)
	require.Contains(t, s.delegations("unbound").Config, `domain-insecure: "`+long)
	require.Contains(t, s.delegations("bind").Options, "validate-except {\n\t\""+long+".\";\n};")
	s.refuses(read, "self/ds", body{"zone": long}, "stays unsigned")
	s.refuses(read, "self/ds", body{"zone": "other.example.net"}, "has no zone")
	s.refuses(read, "self/ds", body{"pool": "edge"}, "does not serve")
	s.refuses(read, defaultPool+"/dnssec/ds", nil, "has no site zones")
	s.refuses(read, defaultPool+"/dnssec/ds", body{"zone": "www.tdemo.example.net"}, "has no zone")
	_, err := s.try(read, "as/other/ds", nil)
	require.ErrorIs(t, err, logical.ErrPermissionDenied)
	require.Equal(t, readAs[api.DS](s, "tenants/other/ds", nil),
		readAs[api.DS](s, defaultPool+"/dnssec/ds", body{"zone": "Other.Example.NET."}))

	s.write(defaultPool, body{"site_zones": "example.net,20.10.in-addr.arpa"})
	require.Regexp(t, `^example.net. 3600 IN DS .*\n20.10.in-addr.arpa. 3600 IN DS .*\n$`,
		readAs[api.DS](s, defaultPool+"/dnssec/ds", nil).DS)

	s.addEdge()
	s.refuses(read, "self/ds", nil, "served by the pools default, edge")
	require.Equal(t, "default", readAs[api.DS](s, "self/ds", body{"pool": "default"}).Pool)
	s.refuses(read, "self/ds", body{"pool": "edge"}, "DNSSEC is off in pool edge")
}

// testdata/format1-dnssec.json adds to format1.json a pool with a retired, an outgoing and a pending key, which are throwaway
// ones, and what its servers have said. It never changes.
func TestStoredSigningKeysOpen(t *testing.T) {
	s := newSignedSite(t, "format1-dnssec.json")
	s.is(api.DNSSECRolling, retiredKey, outgoingKey, pendingKey)
	s.namesKeys(35825, 47408)
	require.Equal(t, tags{35825}, s.status().Servers[0].ReadyKeyTags)
	require.Contains(t, s.status().Next, "upgrade the DNS server")
	for _, key := range s.feedPage().DNSSEC.Keys {
		_, public, err := dnskey.Parse(key.Private)
		require.NoError(t, err)
		require.Equal(t, key.Public, public)
	}
}
