package keyring_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

func TestASecretThatIsShownEndsWhenItsSignaturesDo(t *testing.T) {
	tenant := coretest.Tenant(dnstest.Origin)
	changed := coretest.Changed(tenant)
	for _, key := range changed.Keys[tenant.Zone] {
		key.Spec.PreviousSecret, key.Spec.PreviousExpiresAt = []byte("previous"), coretest.Start.Add(time.Minute)
		key.Spec.ExpiresAt = coretest.Start.Add(time.Hour)
	}
	ring := newRing(t)
	ring.Update(coretest.Pool, changed)
	rule := func(secret string, after time.Duration) refusal.Rule {
		verdict := ring.VerifySecret(dnstest.Name("@"), []byte(secret), coretest.Start.Add(after))
		require.NotNil(t, verdict.Key)
		if verdict.Refusal == nil {
			return refusal.Rule{}
		}
		return verdict.Refusal.Rule
	}
	assert.Zero(t, rule(coretest.Secret, time.Minute))
	assert.Zero(t, rule("previous", 0))
	assert.Equal(t, refusal.BadSignature, rule("previous", time.Minute))
	assert.Equal(t, refusal.BadSignature, rule(coretest.Secret+"\x00", 0))
	assert.Equal(t, refusal.BadSignature, rule("", 0))
	assert.Equal(t, refusal.BadKey, rule(coretest.Secret, time.Hour))
}
