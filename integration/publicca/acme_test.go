package publicca_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestARequestOrdersOnceAndLeavesOtherValuesAlone(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	w.ctl(0, "dns add-txt _acme-challenge.www another-client")
	request := "cert request www --san *.www,@ --install tls --exec true" + ca.flags()

	require.Equal(t, "installed", w.ctl(0, request+"--agree-tos --dry-run").Action)
	require.NoDirExists(t, w.path("state"))
	require.NoDirExists(t, w.path("tls"))

	first := w.ctl(0, request+"--agree-tos --email admin@example.net")
	require.True(t, first.Changed && first.Reloaded)
	require.Equal(t, "acme", first.CA)
	w.installed("tls", ca.root, "www", "*.www", "@")
	require.Equal(t, []string{"another-client"}, w.challenges("www"))
	require.Empty(t, w.challenges("@"))

	keys, err := filepath.Glob(w.path("state/certs/*.account.key"))
	require.NoError(t, err)
	require.Len(t, keys, 1)
	info, err := os.Stat(keys[0])
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	require.False(t, w.ctl(0, request).Changed)
	require.False(t, w.ctl(0, request+"--dry-run").Changed)
	require.NoError(t, os.Remove(w.path("tls/fullchain.pem")))
	require.Equal(t, []string{"mended"}, w.renewed("--dry-run"))
	require.Equal(t, []string{"mended"}, w.renewed(""))
	require.Equal(t, 1, ca.issued())

	// The account is there, so its terms need no new consent.
	require.Equal(t, "renewed", w.ctl(0, request+"--new-key --email other@example.net").Action)
	require.Equal(t, 1, ca.logged("accounts in memory"))
	require.Equal(t, 2, ca.issued())

	engine := w.ctl(0, "cert request www --install tls")
	require.Equal(t, "tenant-pki", engine.CA)
	require.Contains(t, strings.Join(engine.Notes, "\n"), "the CA changes from "+ca.directory)
}

func TestRenewalNeedsOnlyTheKeyFileAndFollowsTheCAsWindow(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	w.write("acme.key", w.scopedKey("_acme-challenge.*").File)
	w.login = nil
	key := " --key-file acme.key --server " + w.server.Addr().String()
	require.Contains(t, w.ctl(0, "cert request api."+zone+" --install tls --agree-tos"+ca.flags()+key).stderr, "--addresses")
	first := w.installed("tls", ca.root, "api")
	require.Equal(t, []string{"unchanged"}, w.renewed(""))

	start := time.Now().Add(48 * time.Hour).Truncate(time.Second)
	ca.suggest(first, start)
	moved := w.ctl(0, "cert renew").Certificates[0]
	require.Equal(t, "updated", moved.Action)
	require.WithinRange(t, moved.RenewAt, start, start.Add(time.Hour))

	ca.away.Store(true)
	require.Contains(t, w.ctl(0, "cert renew --timeout 0s").Certificates[0].Notes[0], "HTTP 502")
	ca.away.Store(false)

	ca.suggest(first, time.Now().Add(-2*time.Hour))
	require.Equal(t, []string{"renewed"}, w.renewed("--dry-run"))
	require.NoError(t, os.Rename(w.path("acme.key"), w.path("moved.key")))
	w.fails(2, "cert renew", w.path("acme.key"))
	require.NoError(t, os.Rename(w.path("moved.key"), w.path("acme.key")))
	w.fails(5, "status --zone "+zone+key, "is due")

	require.Equal(t, []string{"renewed"}, w.renewed("--tenant tdemo"))
	second := w.installed("tls", ca.root, "api")
	require.NotEqual(t, first.SerialNumber, second.SerialNumber)
	require.Positive(t, ca.logged("is a replacement of"))
	require.Equal(t, 2, ca.issued())
	w.ctl(0, "status --zone "+zone+key)
	require.Equal(t, "valid", w.ctl(0, "cert list").Certificates[0].State)

	require.Len(t, w.ctl(0, "cert revoke api."+zone+" --reason superseded").Revoked, 2)
	require.Equal(t, []int{4, 4}, []int{ca.reason(first), ca.reason(second)})
}

func TestRevocationReachesTheCAThatSigned(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	request := "cert request api --install tls --agree-tos" + ca.flags()
	old := w.ctl(0, request)
	first := w.installed("tls", ca.root, "api")
	current := w.ctl(0, request+"--new-key")
	second := w.installed("tls", ca.root, "api")

	require.Len(t, w.ctl(0, "cert revoke ./tls --dry-run").Revoked, 2)
	require.Equal(t, -1, ca.reason(second))

	done := w.ctl(0, "cert revoke "+strings.ReplaceAll(old.Serial, ":", ""))
	require.Equal(t, []string{old.Serial}, done.Revoked)
	require.Empty(t, done.Retired)
	require.Equal(t, 0, ca.reason(first))

	done = w.ctl(0, "cert revoke tls/cert.pem --reason key_compromise")
	require.Equal(t, []string{current.Serial}, done.Revoked)
	require.Len(t, done.Retired, 1)
	require.Equal(t, 1, ca.reason(second))
	require.False(t, w.ctl(0, "cert revoke ./tls").Changed)
	require.Equal(t, []string{"revoked"}, w.renewed(""))

	w.ctl(0, request)
	require.NotEqual(t, second.RawSubjectPublicKeyInfo, w.installed("tls", ca.root, "api").RawSubjectPublicKeyInfo)
}

func TestAWorkloadTakesAMachineUpAndDown(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	login, err := w.site.NewLogin(t.Context(), "web", w.site.TenantPolicy, nil)
	require.NoError(t, err)
	role := stack.Fields{"entity_ids": login.EntityID, "names": "web,_acme-challenge.web", "types": "A,TXT"}
	_, err = w.site.Operator.Write(t.Context(), "tenants/tdemo/roles/web", role)
	require.NoError(t, err)
	w.loginAs(login.Token())

	up := "host up web 10.20.129.5 --install tls" + ca.flags()
	refused := w.ctl(2, up)
	require.Contains(t, refused.stderr, "--agree-tos")
	require.False(t, refused.Changed)
	require.Equal(t, "installed", w.ctl(0, up+"--agree-tos").Certificate.Action)
	first := w.installed("tls", ca.root, "web")

	ca.suggest(first, time.Now().Add(-2*time.Hour))
	w.fails(5, "cert renew --addr http://"+stacktest.Port(t).V4().String(), "need a key from "+w.site.Host.Addr)
	require.Equal(t, []string{"renewed"}, w.renewed(""))
	require.Empty(t, w.challenges("web"))

	require.Len(t, w.ctl(0, "host down web").Revoked, 2)
	require.Equal(t, 5, ca.reason(w.installed("tls", ca.root, "web")))
	require.False(t, w.ctl(0, "host down web").Changed)
}

func TestANameThatIsStillAuthorizedNeedsNoDNS(t *testing.T) {
	t.Setenv("PEBBLE_AUTHZREUSE", "100")
	w := serialWorld(t)
	ca := w.ca()
	request := "cert request api --install tls --agree-tos" + ca.flags()
	w.ctl(0, request)
	w.ctl(0, request+"--san www")
	w.server.Process.Stop()
	w.ctl(0, request+"--san www --new-key")
	w.installed("tls", ca.root, "api", "www")
	require.Equal(t, 3, ca.issued())
}

func TestAnAccountCanBeBoundFromAFile(t *testing.T) {
	w := newWorld(t)
	ca := w.pebble(w.server.Addr().String(), true)
	const secret = "zWNDZM6eQGHWpSRTPal5eIUYFTu7EajVIoguysqZ9wG44nMEtx3MUAsUDkMTQ12W"
	require.NoError(t, ca.store.AddExternalAccountKeyByID("kid-1", secret))
	request := "cert request api --install tls --agree-tos --ttl 240h" + ca.flags()
	w.fails(2, request, "--eab-file")

	w.write("eab", "id=kid-1\nkey="+strings.ToUpper(secret))
	w.fails(3, request+"--eab-file eab", "refused")

	w.write("eab", "\uFEFF# from the CA\r\nid=kid-1\r\nkey="+secret+"\r\n")
	w.ctl(0, request+"--eab-file eab")
	require.WithinDuration(t, time.Now().Add(240*time.Hour), w.installed("tls", ca.root, "api").NotAfter, time.Hour)
}
