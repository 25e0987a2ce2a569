package install

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPoliciesNameOnlyTheirOwnMountsAndPool(t *testing.T) {
	policies, err := NewPolicies("edge/pki", "machines")
	require.NoError(t, err)
	for _, policy := range append(policies.ForPeople(), policies.ForPool("inside")) {
		assert.NotRegexp(t, `tenant-pki|auth/approle`, policy.Text, policy.Name)
	}
	assert.Contains(t, policies.For(Tenant).Text, `path "sys/mounts/edge/pki"`)
	assert.Contains(t, policies.For(Onboarding).Text, `path "auth/machines/role/edge-pki.*"`)
	assert.Contains(t, policies.For(Onboarding).Text, `["edge-pki-tenant"]`)
	assert.Equal(t, "edge-pki-dns.inside", policies.ForPool("inside").Name)
	assert.Contains(t, policies.ForPool("inside").Text, `path "edge/pki/dns/feed/inside"`)
	assert.NotContains(t, policies.ForPool("inside").Text, `+"`)
}

func TestAMountCannotChangeWhatAPolicyMeans(t *testing.T) {
	for _, mount := range []string{"", "a*", "+", "a/+/b", `a" {`, "{{identity.entity.name}}", "a/../b", "a\n"} {
		_, err := NewPolicies(mount, "approle")
		assert.ErrorContains(t, err, "a policy cannot name the mount", mount)
	}
}
