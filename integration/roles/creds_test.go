package roles_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// How nsupdate's output ends.
const (
	applied = ""
	refused = "REFUSED"
	badKey  = "NOTAUTH(BADKEY)"
)

func (w *world) creds(body fields) stack.Key {
	w.t.Helper()
	key, err := stack.Decode[stack.Key](w.write(w.vm, "self/creds", body))
	require.NoError(w.t, err)
	return key
}

// add sends one record with nsupdate, once the server knows of all that was written, and returns how it ended.
func (w *world) add(server *stack.CoreDNS, key stack.Key, label, data string) string {
	w.t.Helper()
	require.NoError(w.t, server.WaitPolls(w.t.Context(), stack.PollOK, 2))
	out := tool.NSUpdate{Server: server.Addr(), Key: key}.Send(w.t, "zone "+zone, "update add "+label+"."+zone+" 60 "+data)
	if _, outcome, failed := strings.Cut(out, "update failed: "); failed {
		return outcome
	}
	return out
}

func TestAWorkloadsCredsChangeOnlyItsShareAndReadNothingOfOthers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	server := stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	require.Equal(t, applied, w.add(server, w.tenant.Key, "payroll", "A 10.20.129.9"))

	key := w.creds(fields{"names": "", "types": ""})
	require.Equal(t, applied, w.add(server, key, "www", "A 10.20.129.5"))
	require.Equal(t, refused, w.add(server, key, "db", "A 10.20.129.5"))
	require.Equal(t, refused, w.add(server, key, "www", "AAAA 2001:db8::5"))
	narrow := w.creds(fields{"names": "a.apps", "types": "TXT"})
	require.Equal(t, applied, w.add(server, narrow, "a.apps", "TXT hello"))
	require.Equal(t, refused, w.add(server, narrow, "b.apps", "TXT hello"))

	require.Equal(t, refused, tool.Transfer(t, server.Addr(), key, zone).Status)
	history := tool.Dig(t, server.Addr(), "-k", tool.KeyFile(t, key), "history."+zone, "CH", "TXT").Text
	require.Contains(t, history, "10.20.129.5")
	require.NotContains(t, history, "payroll")

	for _, body := range []fields{
		{"names": "db"}, {"names": "www,*"}, {"names": "**.apps"}, {"names": "*.lab"}, {"types": "A,NS"}, {"role": "db"},
	} {
		w.refused(w.vm, "self/creds", body, http.StatusForbidden, "role")
	}
	w.refused(w.vm, "self/creds", fields{"transfer": true}, http.StatusBadRequest, "unknown field")
}

func TestCredsStopWhenTheirRoleNoLongerGivesThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	server := stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	try := func(key stack.Key) string { return w.add(server, key, "www", "A 10.20.129.5") }

	whole, anyType, narrow := w.creds(nil), w.creds(fields{"names": "www"}), w.creds(fields{"names": "www", "types": "A"})
	w.operate(webRole, fields{"names": "www"})
	require.Equal(t, []string{badKey, applied}, []string{try(whole), try(anyType)})
	w.operate(webRole, fields{"types": "A"})
	require.Equal(t, []string{badKey, applied}, []string{try(anyType), try(narrow)})
	w.operate(webRole, fields{"entity_ids": ""})
	require.Equal(t, badKey, try(narrow))

	w.operate(webRole, fields{"entity_ids": w.vm.EntityID})
	again := w.creds(nil)
	require.Equal(t, []string{badKey, applied}, []string{try(narrow), try(again)})
	require.NoError(t, w.site.Operator.Delete(t.Context(), webRole))
	require.Equal(t, []string{badKey, applied}, []string{try(again), try(w.tenant.Key)})
}

func TestAKeyNeverJoinsTheNamesOfOneRoleToTheTypesOfAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("tenants/tdemo/roles/mail", fields{"entity_ids": w.vm.EntityID, "names": "@", "types": "MX"})
	w.refused(w.vm, "self/creds", nil, http.StatusBadRequest, "has the roles mail, web")
	w.refused(w.vm, "self/creds", fields{"role": "mail", "types": "A"}, http.StatusForbidden, "has only [MX]")
	require.Equal(t, []string{"@"}, w.write(w.vm, "self/creds", fields{"role": "mail"}).Strings("names"))
	w.refused(w.tenant.Login, "self/creds", fields{"role": "mail"}, http.StatusBadRequest, "administers the tenant")
}

func TestALeaseIsRenewedOnlyWhileItsHolderCouldGetTheKeyAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	root := &stack.Login{Client: w.site.Host.Root}
	group := w.write(root, "identity/group", fields{"member_entity_ids": []string{w.vm.EntityID}}).Text("id")
	administrators := w.write(w.tenant.Login, "self/creds", nil).LeaseID
	w.operate("tenants/tdemo", fields{"entity_ids": ""})
	w.operate(webRole, fields{"entity_ids": w.tenant.EntityID, "group_ids": group})
	_, err := w.tenant.API.Sys().RenewWithContext(t.Context(), administrators, 0)
	require.ErrorContains(t, err, "no longer lists its holder")

	workloads := w.write(w.vm, "self/creds", nil).LeaseID
	_, err = w.vm.API.Sys().RenewWithContext(t.Context(), workloads, 0)
	require.NoError(t, err)
	w.write(root, "identity/group/id/"+group, fields{"member_entity_ids": []string{}})
	_, err = w.vm.API.Sys().RenewWithContext(t.Context(), workloads, 0)
	require.ErrorContains(t, err, "no longer lists its holder")
}
