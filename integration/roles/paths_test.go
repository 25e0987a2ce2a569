package roles_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// A path that is added later fails this test unless it is closed to workloads, or named here.
func TestOfAllPathsAWorkloadReachesOnlyThoseThatItsRolesBound(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	help, err := w.site.Operator.Read(ctx, "", [2]string{"help", "1"})
	require.NoError(t, err)
	described, err := stack.Decode[struct {
		OpenAPI struct {
			Paths map[string]map[string]json.RawMessage `json:"paths"`
		} `json:"openapi"`
	}](help)
	require.NoError(t, err)

	var open []string
	closed := 0
	for template, operations := range described.OpenAPI.Paths {
		if operations["x-vault-unauthenticated"] != nil {
			continue
		}
		path := strings.NewReplacer("{tenant}", "tdemo", "{role}", "web").Replace(strings.Trim(template, "/"))
		path = regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "default")
		for method, operation := range operations {
			switch {
			case method == "get" && strings.Contains(string(operation), `"name":"list"`):
				_, err = w.vm.Read(ctx, path, [2]string{"list", "true"})
			case method == "get":
				_, err = w.vm.Read(ctx, path)
			case method == "post":
				_, err = w.vm.Write(ctx, path, nil)
			case method == "delete":
				err = w.vm.Delete(ctx, path)
			default:
				continue
			}
			if stack.Status(err) != http.StatusForbidden {
				open = append(open, method+" "+path)
			} else if strings.HasPrefix(path, "self") || strings.HasPrefix(path, "as/") {
				require.ErrorContains(t, err, "has only a role", "%s %s", method, path)
				closed++
			}
		}
	}
	want := []string{"post sign", "post sign/self", "post as/tdemo/sign"}
	for _, door := range []string{"self", "as/tdemo"} {
		want = append(want, "get "+door, "get "+door+"/creds", "post "+door+"/creds", "post "+door+"/revoke", "post "+door+"/acme-eab")
		want = append(want, "get "+door+"/certs/default", "post "+door+"/certs/default/hold")
	}
	require.ElementsMatch(t, want, open)
	require.GreaterOrEqual(t, closed, 20)
}

func TestAWorkloadReadsItsShareAndNotWhoElseIsInTheTenant(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("tenants/tdemo/roles/db", fields{"names": "db"})
	self, err := w.vm.Read(t.Context(), "self")
	require.NoError(t, err)
	creds, err := w.vm.Write(t.Context(), "self/creds", nil)
	require.NoError(t, err)
	require.Equal(t, map[string]any{
		"server": creds.Data["server"], "addresses": creds.Data["addresses"], "zones": creds.Data["zones"],
		"primary": "ns1.mobile.example.net",
	}, self.Data["view"])
	delete(self.Data, "view")
	got, err := json.Marshal(self.Data)
	require.NoError(t, err)
	require.JSONEq(t, `{"name": "tdemo", "zone": "tdemo.mobile.example.net", "subnet": "10.20.129.0/24", "networks": [],
		"reverse_zones": ["129.20.10.in-addr.arpa"], "further_zones": [], "pools": ["default"], "auto_ptr": false,
		"allow_subdomains": true, "allow_wildcards": true, "allow_apex": true, "allow_ip_sans": true,
		"allow_client_certs": false, "suspended": false, "suspended_at": "",
		"roles": {"web": {"names": ["www", "*.apps", "\\*.lab", "5.129.20.10.in-addr.arpa."], "types": ["A", "TXT"]}}}`, string(got))
}

func TestOnlyTheOperatorWritesRolesAndAdministratorsReadThem(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	operator := w.site.Operator
	for _, c := range []struct {
		path  string
		body  fields
		cause string
	}{
		{"tenants/tdemo/roles/new", fields{"entity_ids": w.vm.EntityID}, "names is required"},
		{webRole, fields{"names": ""}, "names is required"},
		{webRole, fields{"names": "www.other." + stack.Domain + "."}, "not inside a zone of the tenant"},
		{webRole, fields{"types": "ANY"}, "no record in a zone has type"},
		{"tenants/tdemo/roles/Web", fields{"names": "www"}, "upper case"},
		{"tenants/tdemo/roles/a.b", fields{"names": "www"}, "one DNS label"},
		{"tenants/nobody/roles/web", fields{"names": "www"}, "there is no tenant"},
	} {
		w.refused(operator, c.path, c.body, http.StatusBadRequest, c.cause)
	}
	w.refused(w.tenant.Login, webRole, fields{"names": "**"}, http.StatusForbidden, "permission denied")
	w.refused(w.tenant.Login, "self/roles/web", fields{"names": "**"}, http.StatusMethodNotAllowed, "unsupported operation")
	require.Equal(t, http.StatusMethodNotAllowed, stack.Status(w.tenant.Delete(ctx, "as/tdemo/roles/web")))

	role, err := w.tenant.Read(ctx, "self/roles/web")
	require.NoError(t, err)
	require.Equal(t, []string{"A", "TXT"}, role.Strings("types"))
	warnings := w.operate("tenants/tdemo/roles/db", fields{"names": "db", "entity_ids": w.tenant.EntityID}).Warnings
	require.True(t,
		slices.ContainsFunc(warnings, func(text string) bool { return strings.Contains(text, "does not limit an administrator") }))
	names, err := w.tenant.List(ctx, "self/roles")
	require.NoError(t, err)
	require.Equal(t, []string{"db", "web"}, names)
}

func TestARoleInOneTenantGivesNoMoreToTheAdministratorOfAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("tenants/own", fields{"entity_ids": w.vm.EntityID})
	stacktest.Onboard(t, w.site, "third", nil)
	w.refused(w.vm, "self/creds", nil, http.StatusBadRequest, "as/<tenant>")
	w.write(w.vm, "as/own/keys/ci", nil)
	w.write(w.vm, "as/own/sign", w.withCSR(fields{"labels": "db"}))
	w.write(w.vm, "as/tdemo/sign", w.withCSR(fields{"labels": "www"}))
	w.refused(w.vm, "as/tdemo/keys/ci", nil, http.StatusForbidden, "has only a role")
	w.refused(w.vm, "as/tdemo/sign", w.withCSR(fields{"labels": "db"}), http.StatusForbidden, "outside the roles")
	w.refused(w.vm, "as/third/creds", nil, http.StatusForbidden, "does not belong")

	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo"))
	w.operate("tenants/tdemo", nil)
	w.refused(w.vm, "as/tdemo/creds", nil, http.StatusForbidden, "does not belong")
}
