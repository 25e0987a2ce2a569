package revoked

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestAnOwnerPastItsLimitLosesLeasedSecretsFirstAndThenItsOldest(t *testing.T) {
	owner, neighbour := dnsname.MustParse("a.test."), dnsname.MustParse("b.test.")
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var secrets Secrets
	take := func(afterRestore bool, owner dnsname.Name, before, after []feed.Key) {
		now = now.Add(time.Second)
		page := Page{Known: secrets, Time: now, AfterRestore: afterRestore}
		page.Compare(owner, before, after, nil)
		secrets.Apply(page.Changes)
		require.LessOrEqual(t, len(secrets.byOwner[owner]), MaxPerOwner)
	}
	keys := func(prefix string, count int, expiresAt time.Time) (keys []feed.Key) {
		for i := range count {
			keys = append(keys, feed.Key{Secret: fmt.Append(nil, prefix, i), ExpiresAt: expiresAt})
		}
		return keys
	}
	known := func(owner dnsname.Name, secret string) bool {
		_, ended := secrets.endings[fingerprint(owner, []byte(secret))]
		return ended
	}
	take(false, neighbour, keys("leased", 1, now.Add(time.Hour)), nil)
	take(false, owner, keys("revived", 1, time.Time{}), nil)
	take(true, owner, nil, keys("revived", 1, time.Time{}))
	take(false, owner, keys("oldest", 1, time.Time{}), nil)

	for i := range 12 {
		take(false, owner, keys(fmt.Sprint("leased", i, "."), 1000, now.Add(time.Hour)), nil)
	}
	assert.True(t, known(owner, "oldest0"))
	assert.False(t, known(owner, "leased0.0"))
	assert.True(t, known(owner, "leased11.0"))

	for i := range 12 {
		take(false, owner, keys(fmt.Sprint("rotated", i, "."), 1000, time.Time{}), nil)
	}
	assert.False(t, known(owner, "leased11.0"))
	assert.False(t, known(owner, "oldest0"))
	assert.True(t, known(owner, "rotated11.0"))
	assert.True(t, known(owner, "revived0"))
	assert.True(t, known(neighbour, "leased0"))
	assert.Len(t, secrets.endings, len(secrets.byOwner[owner])+1)
}
