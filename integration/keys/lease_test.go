package keys_test

import (
	"net/http"
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// lease runs `bao lease` with the host's own program.
func (w *world) lease(login *stack.Login, args ...string) (output string, err error) {
	w.t.Helper()
	dir := w.t.TempDir()
	require.NoError(w.t, w.site.Host.WriteCLI(dir))
	cmd := exec.CommandContext(w.t.Context(), filepath.Join(dir, "bao"), append([]string{"lease"}, args...)...)
	cmd.Env = stack.Environ("BAO_ADDR="+w.site.Host.Addr, "BAO_TOKEN="+login.Token())
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

func TestTheCommandLineLooksUpRenewsAndRevokesALease(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	doors := map[string]*stack.Login{"self": w.tenant.Login, "as/tdemo": w.tenant.Login, "tenants/tdemo": w.site.Operator}
	for door, login := range doors {
		cred := w.write(login, door+"/creds", nil)
		require.Equal(t, applied, w.try(cred.Key))
		for _, command := range []string{"lookup", "renew", "revoke"} {
			output, err := w.lease(login, command, cred.LeaseID)
			require.NoError(t, err, output)
		}
		w.awaitEnd(cred.Key)
	}
}

func TestThePoliciesRevokeNoLeaseByPrefixOrOfAnotherMount(t *testing.T) {
	t.Parallel()
	ctx, w := t.Context(), newWorld(t, stacktest.SharedHost(t))
	otherSite := stacktest.SiteWithoutCA(t, w.site.Host)
	foreign := w.write(stacktest.Onboard(t, otherSite, "tdemo", nil).Login, "self/creds", nil).LeaseID
	own := w.write(w.tenant.Login, "self/creds", nil).LeaseID
	operators := w.write(w.site.Operator, "tenants/tdemo/creds", nil).LeaseID
	prefix := path.Dir(own)

	for _, login := range []*stack.Login{w.tenant.Login, w.site.Operator} {
		for _, args := range [][]string{{foreign}, {"-prefix", prefix}, {"-force", "-prefix", prefix}} {
			output, err := w.lease(login, append([]string{"revoke"}, args...)...)
			require.Error(t, err, args)
			require.Contains(t, output, "permission denied", args)
		}
		// The host prefers an ID in the body to the one in the path.
		for _, field := range []string{"lease_id", "url_lease_id"} {
			_, err := login.API.Logical().WriteWithContext(ctx, "sys/leases/revoke/"+own, fields{field: foreign})
			require.Equal(t, http.StatusForbidden, stack.Status(err), field)
		}
		// The host may accept a part of an ID, but must find no lease by it.
		_, _ = w.lease(login, "revoke", "-sync", own[:len(prefix)+2])
	}
	output, err := w.lease(w.tenant.Login, "revoke", operators)
	require.Error(t, err)
	require.Contains(t, output, "permission denied")

	for _, id := range []string{foreign, own, operators} {
		w.asRoot("sys/leases/lookup", fields{"lease_id": id})
	}
}
