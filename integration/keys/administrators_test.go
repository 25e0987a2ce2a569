package keys_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func (w *world) login(name string) *stack.Login {
	w.t.Helper()
	login, err := w.site.NewLogin(w.t.Context(), name, w.site.TenantPolicy, nil)
	require.NoError(w.t, err)
	return login
}

func (w *world) asRoot(path string, body fields) *stack.Response {
	w.t.Helper()
	response, err := w.site.Host.Root.Write(w.t.Context(), path, body)
	require.NoError(w.t, err)
	return response
}

func (w *world) groupOf(member *stack.Login) string {
	w.t.Helper()
	return w.asRoot("identity/group", fields{"member_entity_ids": member.EntityID}).Text("id")
}

func TestAnAdministratorThatTheTenantNoLongerListsLosesItsCreds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	listed, member, demoted := w.login("listed"), w.login("member"), w.login("demoted")
	w.write(w.site.Operator, "tenants/tdemo/roles/web", fields{"entity_ids": demoted.EntityID, "names": "www"})
	everyone := fields{
		"entity_ids": []string{w.tenant.EntityID, listed.EntityID, demoted.EntityID},
		"group_ids":  w.groupOf(member),
	}
	w.write(w.site.Operator, "tenants/tdemo", everyone)
	ending := []issued{
		w.write(listed, "self/creds", nil), w.write(listed, "as/tdemo/creds", nil),
		w.write(member, "self/creds", nil), w.write(demoted, "self/creds", nil),
	}
	staying := []issued{
		w.write(w.tenant.Login, "self/creds", nil), w.write(w.site.Operator, "tenants/tdemo/creds", nil),
		w.write(listed, "self/keys/stored", nil),
	}
	requireAll := func(keys []issued, outcome string) {
		t.Helper()
		for i, key := range keys {
			require.Equal(t, outcome, w.try(key.Key), "key %d", i)
		}
	}
	requireAll(ending, applied)

	w.write(w.site.Operator, "tenants/tdemo", fields{"entity_ids": w.tenant.EntityID, "group_ids": ""})
	requireAll(ending, badKey)
	requireAll(staying, applied)

	w.write(w.site.Operator, "tenants/tdemo", everyone)
	_, err := listed.API.Sys().RenewWithContext(t.Context(), ending[0].LeaseID, 0)
	require.ErrorContains(t, err, "get a new key from creds")
	requireAll(ending, badKey)
}

// The identity store tells the engine of no change, so this waits for the tidy, which the host runs once a minute.
func TestCredsEndWhenTheIdentityStoreTakesTheirHolderOut(t *testing.T) {
	t.Parallel()
	ctx, w := t.Context(), newWorld(t, stacktest.SharedHost(t))
	leaver, stayer, orphan := w.login("leaver"), w.login("stayer"), w.login("orphan")
	deleted, disabled, workload := w.login("deleted"), w.login("disabled"), w.login("workload")
	leaversGroup, orphansGroup := w.groupOf(leaver), w.groupOf(orphan)
	parentGroup := w.asRoot("identity/group", fields{"member_group_ids": leaversGroup}).Text("id")
	w.write(w.site.Operator, "tenants/tdemo", fields{
		"entity_ids": []string{deleted.EntityID, disabled.EntityID},
		"group_ids":  []string{parentGroup, orphansGroup, w.groupOf(stayer)},
	})
	w.write(w.site.Operator, "tenants/tdemo/roles/web", fields{"entity_ids": workload.EntityID, "names": "www"})
	staying := w.write(stayer, "self/creds", nil)
	var ending []issued
	for _, login := range []*stack.Login{leaver, orphan, deleted, disabled, workload} {
		cred := w.write(login, "self/creds", nil)
		require.Equal(t, applied, w.try(cred.Key))
		ending = append(ending, cred)
	}

	w.asRoot("identity/group/id/"+leaversGroup, fields{"member_entity_ids": []string{}})
	w.asRoot("identity/entity/id/"+disabled.EntityID, fields{"disabled": true})
	for _, path := range []string{"group/id/" + orphansGroup, "entity/id/" + deleted.EntityID, "entity/id/" + workload.EntityID} {
		require.NoError(t, w.site.Host.Root.Delete(ctx, "identity/"+path))
	}
	for _, cred := range ending {
		w.awaitEnd(cred.Key)
	}
	require.Equal(t, applied, w.try(staying.Key))
}
