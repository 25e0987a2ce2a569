package backend

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
)

const (
	defaultPool = "pools/default"
	rotateKey   = defaultPool + "/dnssec/rotate"
	retireKeys  = defaultPool + "/dnssec/retire"
)

// signedSite is format1.json with a clock that stands still, and a storage that can fail.
type signedSite struct {
	*peerSite
	faults *faultStorage
	clock  time.Time
}

func newSignedSite(t *testing.T, fixtures ...string) *signedSite {
	t.Helper()
	s := &signedSite{faults: &faultStorage{}, clock: time.Date(2027, 3, 1, 10, 0, 0, 0, time.UTC)}
	s.peerSite = &peerSite{T: t, storage: &s.faults.InmemStorage}
	for _, fixture := range append([]string{"format1.json", "format1-roles.json"}, fixtures...) {
		load(t, s.storage, fixture)
	}
	s.restart()
	return s
}

func (s *signedSite) restart() {
	s.backend = mountAt(s.T, s.faults, 0, func() time.Time { return s.clock })
}

// readAs returns an answer as a client gets it.
func readAs[T any](s *signedSite, path string, data body) (answer T) {
	s.Helper()
	text, err := json.Marshal(s.do(logical.ReadOperation, path, data).Data)
	require.NoError(s, err)
	require.NoError(s, json.Unmarshal(text, &answer))
	return answer
}

func (s *signedSite) status() api.DNSSEC { return readAs[api.DNSSEC](s, defaultPool+"/dnssec", nil) }

func (s *signedSite) feedPage() feed.Page {
	return readAs[feed.Page](s, "dns/feed/default", body{"format": "2"})
}

func (s *signedSite) delegations(format string) api.Delegations {
	return readAs[api.Delegations](s, "delegations", body{"format": format})
}

// enable returns the newest key's tag, and so does rotate.
func (s *signedSite) enable() uint16 {
	s.write(defaultPool, body{"dnssec": true})
	return s.newestTag()
}

func (s *signedSite) rotate() uint16 {
	s.write(rotateKey, nil)
	return s.newestTag()
}

func (s *signedSite) newestTag() uint16 {
	keys := s.status().Keys
	return keys[len(keys)-1].KeyTag
}

type tags = []uint16

// poll is that of a server which has heard of no key.
func (s *signedSite) poll(server string) { s.send(server, feed.Query{}) }

// report is the poll of a server that has looked at its zones, and waits 90 s for caches.
func (s *signedSite) report(server string, ready, inUse tags) {
	s.send(server, feed.Query{
		Status: feed.Status{SigningKeysReady: feed.NewKeyTags(ready), SigningKeysInUse: feed.NewKeyTags(inUse)},
		Health: &feed.Health{Signing: feed.SigningProgress{Zones: 3, Unsettled: 1, WaitsUntil: s.clock.Add(89500 * time.Millisecond)}},
	})
}

func (s *signedSite) send(server string, query feed.Query) {
	query.Format, query.Domains = feed.Format, "example.net."
	data := body{}
	for name, values := range query.Values(feed.Server{Name: server}) {
		data[name] = values[0]
	}
	s.do(logical.ReadOperation, "dns/feed/default", data)
}

// pollAsFirstRelease sends nothing but a version.
func (s *signedSite) pollAsFirstRelease() {
	page := readAs[feed.Page](s, "dns/feed/default", nil)
	require.Nil(s, page.DNSSEC)
	require.Nil(s, readAs[feed.Page](s, "dns/feed/default", body{"version": page.Version}).DNSSEC)
}

// is requires the pool's state, and those of its keys.
func (s *signedSite) is(state api.DNSSECState, keys ...api.SigningKeyState) {
	s.Helper()
	status := s.status()
	var states []api.SigningKeyState
	for _, key := range status.Keys {
		states = append(states, key.State)
	}
	require.Equal(s, state, status.State, status.Next)
	require.Equal(s, keys, states)
}

// rolling returns a site whose server has gone over to a second key.
func (s *signedSite) rolling() (first, second uint16) {
	first = s.enable()
	s.report("ns1", tags{first}, tags{first})
	second = s.rotate()
	s.report("ns1", tags{first, second}, tags{first, second})
	return first, second
}
