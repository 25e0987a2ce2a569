package resign

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnskey"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestOnASharedStoreANewKeyIsNotUsedBeforeTheOthersCanHaveIt(t *testing.T) {
	heard := time.Unix(1_800_000_000, 0)
	_, private, err := dnskey.Generate()
	require.NoError(t, err)
	keys, err := signer.NewKeys(feed.DNSSEC{Keys: []feed.SigningKey{{CreatedAt: heard, Private: private}}}, heard)
	require.NoError(t, err)
	keys.HeardAt = heard
	pool, unsigned := zoneset.New().Pool("default"), zone.New(dnsname.Root, "")
	step := func(shared bool, now time.Time) signer.Step {
		return chooser(pool, keys, shared, now)(unsigned, keys, now)
	}

	assert.NotEqual(t, signer.None, step(false, heard))
	assert.Equal(t, signer.None, step(true, heard.Add(1500*time.Millisecond)))
	assert.NotEqual(t, signer.None, step(true, heard.Add(headStart)))
	assert.NotEqual(t, signer.None, step(true, heard.Add(-time.Hour)), "a clock that is set back holds nothing up")
}
