package engine

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// forbidden requires 403, for a write if there is a body and otherwise for a read. It returns the error.
func forbidden(t *testing.T, login *stack.Login, path string, body fields) string {
	t.Helper()
	var err error
	if body == nil {
		_, err = login.Read(t.Context(), path)
	} else {
		_, err = login.Write(t.Context(), path, body)
	}
	require.Equal(t, http.StatusForbidden, stack.Status(err), "%s: %v", path, err)
	return err.Error()
}

func TestOneTenantsTokenReadsAndSignsNothingOfAnothers(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	other := stacktest.Onboard(t, s, "other", fields{"index": 2})
	before := poll(t, s, "default", "").Version
	request := fields{"csr": newCSR(t), "labels": "api"}

	for _, path := range []string{
		"tenants/other", "tenants/other/keys/default", "tenants/tdemo", "as/other", "as/other/keys/default", "as/nobody",
		"dns/feed/default", "config", "pools/default", "delegations",
	} {
		forbidden(t, tenant.Login, path, nil)
	}
	for _, path := range []string{"sign/other", "sign/tdemo", "as/other/sign", "as/nobody/sign", "sign/SELF"} {
		forbidden(t, tenant.Login, path, request)
	}
	for _, path := range []string{"self", "tenants/other", "tenants/tdemo", "config", "pools/default", generate, setSigned} {
		forbidden(t, tenant.Login, path, fields{"entity_ids": tenant.EntityID})
	}
	for _, path := range []string{"tenants", "as/other/keys"} {
		_, err := tenant.List(t.Context(), path)
		require.Equal(t, http.StatusForbidden, stack.Status(err), path)
	}
	_, err := tenant.Write(t.Context(), "as/tdemo", fields{"index": 3})
	require.Equal(t, http.StatusMethodNotAllowed, stack.Status(err))
	for _, path := range []string{"tenants/other", "as/other", "as/tdemo", "self"} {
		require.Error(t, tenant.Delete(t.Context(), path), path)
	}
	_, err = tenant.Read(t.Context(), "self/keys/default", [2]string{"tenant", "other"})
	require.ErrorContains(t, err, `unknown field "tenant"`)
	refused(t, tenant.Login, "sign", fields{"csr": newCSR(t), "common_name": "api.other." + stack.Domain}, "outside the tenant's zone")

	require.Equal(t, []string{"api." + zone}, sign(t, tenant, request).Names)
	require.Equal(t, []string{"api.other." + stack.Domain}, sign(t, other, request).Names)
	require.NotEqual(t, tenant.Key.Secret, other.Key.Secret)
	require.Equal(t, before, poll(t, s, "default", before).Version, "something changed")
}

func TestTheDNSServerHasOnlyTheFeedAndNobodyElseHasIt(t *testing.T) {
	t.Parallel()
	s, _ := signingSite(t)
	forbidden(t, s.Operator, "dns/feed/default", nil)
	for _, path := range []string{"config", "tenants/tdemo", "tenants/tdemo/keys/default", "self"} {
		forbidden(t, s.DNS, path, nil)
	}
	forbidden(t, s.DNS, "sign/tdemo", fields{"csr": newCSR(t), "labels": "api"})
	for _, path := range []string{"dns/feed/default", "config", "self", "delegations"} {
		status, _ := download(t, s, path)
		require.Equal(t, http.StatusForbidden, status, path)
	}
}

func TestACallerIsBoundByEntityOrGroupAlone(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	root := &stack.Login{Client: s.Host.Root}
	request := fields{"csr": newCSR(t), "labels": "api"}

	token := write(t, root, "auth/token/create", fields{
		"policies": []string{s.TenantPolicy}, "display_name": "tdemo", "meta": fields{"tenant": "tdemo", "entity_id": tenant.EntityID},
	})
	client, err := s.Client(token.Auth.ClientToken)
	require.NoError(t, err)
	require.Contains(t, forbidden(t, &stack.Login{Client: client}, "sign", request), "has no entity")

	member, err := s.NewLogin(t.Context(), "member", s.TenantPolicy, nil)
	require.NoError(t, err)
	require.Contains(t, forbidden(t, member, "self", nil), member.EntityID+" belongs to no tenant")

	team := write(t, root, "identity/group", fields{"member_entity_ids": []string{member.EntityID}}).Text("id")
	department := write(t, root, "identity/group", fields{"member_group_ids": []string{team}}).Text("id")
	write(t, s.Operator, "tenants/tdemo", fields{"group_ids": department})
	require.Equal(t, zone, read(t, member, "self").Text("zone"))

	write(t, s.Operator, "tenants/second", fields{"entity_ids": member.EntityID})
	refused(t, member, "sign", request, "as/<tenant>/sign")
	require.Equal(t, []string{"api.second." + stack.Domain}, write(t, member, "as/second/sign", request).Strings("names"))
	require.Equal(t, tenant.Key.Secret, read(t, member, "as/tdemo/keys/default").Text("secret"))

	write(t, root, "identity/group/id/"+team, fields{"member_entity_ids": []string{}})
	forbidden(t, member, "as/tdemo/keys/default", nil)
	write(t, s.Operator, "tenants/second", fields{"entity_ids": ""})
	forbidden(t, member, "sign", request)
}
