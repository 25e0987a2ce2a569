package authority

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
)

// addKey gives the tenant a key with the fields of a JSON object, as the feed has them.
func (s *server) addKey(tenant *feed.Tenant, name, fields string) feed.Key {
	key := s.key(name)
	require.NoError(s.t, json.Unmarshal([]byte(fields), &key))
	tenant.Keys = append(tenant.Keys, key)
	s.feed("", *tenant)
	return key
}

func TestAScopeHoldsAcrossARestart(t *testing.T) {
	s, tenant := populated(t)
	acme := s.addKey(&tenant, "acme.", `{"names": ["www.z.test.", "_acme-challenge.*.z.test."], "types": [16]}`)
	s.restart()

	assert.Equal(t, "ok", s.send(acme, origin, "add _acme-challenge.www TXT a", "add www TXT a"))
	assert.Equal(t, "ok", s.send(acme, origin, "del _acme-challenge.www", "del www TXT"))
	for _, line := range []string{"add www A 192.0.2.2", "del www", "del www A", "del other", "add other TXT a", "del @"} {
		assert.Equal(t, "scope", s.send(acme, origin, "add www TXT b", line), line)
	}
	assert.Equal(t, "scope", s.send(acme, origin, "nxdomain www", "del other"), "before the prerequisites")
	assert.Equal(t, "scope", s.send(acme, reverse, "add 1 TXT a"))
	assert.Equal(t, www, s.records(origin))
}

func TestKeysAndOldSecretsEndOnTimeWithNoWordFromOpenBao(t *testing.T) {
	s, tenant := populated(t)
	old, rotated, leased := tenant.Keys[0], s.key(origin), s.key("leased.")
	end := s.now().Add(time.Hour)
	rotated.PreviousSecret, rotated.PreviousExpiresAt, leased.ExpiresAt = old.Secret, end, end
	tenant.Keys = []feed.Key{rotated, leased}
	s.feed("", tenant)
	s.restart()
	outcomes := func() []string {
		return []string{s.send(old, origin), s.send(leased, origin), s.send(rotated, origin)}
	}

	s.clock.Store(end.UnixNano() - 1)
	assert.Equal(t, []string{"ok", "ok", "ok"}, outcomes())
	s.advance(1)
	assert.Equal(t, []string{"notauth", "notauth", "ok"}, outcomes())
}
