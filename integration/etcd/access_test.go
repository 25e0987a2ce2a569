package etcd_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/etcd"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

func TestTLSAndAUserLimitedToThePrefix(t *testing.T) {
	t.Parallel()
	const password, wrongPassword = "right # horse battery", "wrong-horse-battery"
	certificates, err := etcd.NewCertificates(t.TempDir())
	require.NoError(t, err)
	foreign, err := etcd.NewCertificates(t.TempDir())
	require.NoError(t, err)
	w := newWorldWithTLS(t, 1, certificates)
	require.NoError(t, w.etcd.Restrict(t.Context(), "dns", password, "/tenantzone/"))
	user := func(password string) string {
		file := filepath.Join(t.TempDir(), "password")
		require.NoError(t, stack.WriteFile(file, "\ufeff"+password+"\r\n"))
		return "etcd_user dns " + file
	}
	trust := func(c *etcd.Certificates) string { return "etcd_ca_cert " + c.CA }
	present := func(c *etcd.Certificates) string { return "etcd_cert " + c.ClientCert + " " + c.ClientKey }
	good := []string{trust(certificates), present(certificates), user(password)}

	s := w.server(good...)
	s.publish(w.demo, "kept")
	w.outgrowLog(s)
	other := w.server(good...)
	other.requireText(w.demo, "kept", "kept")

	// A restart of etcd ends the tokens that it gave out.
	w.etcd.Members[0].Process.Kill()
	w.resumeEtcd()
	s.awaitUpdates(w.demo)
	s.publish(w.demo, "after")
	other.awaitText(w.demo, "after", "after")

	key, err := os.ReadFile(certificates.ClientKey)
	require.NoError(t, err)
	for _, mistake := range []struct {
		name, says string
		lines      []string
	}{
		{"a wrong password", "password", []string{good[0], good[1], user(wrongPassword)}},
		{"no user", "user", good[:2]},
		{"another prefix", "permission", append([]string{"etcd_prefix /other"}, good...)},
		{"a wrong CA", "unknown authority", []string{trust(foreign), good[1], good[2]}},
		// Under TLS 1.3 a client may see the connection close before it reads why.
		{"no client certificate", "etcd_cert", []string{good[0], good[2]}},
	} {
		s.Config.Plugin = append([]string{s.etcdLine()}, mistake.lines...)
		s.restart()
		s.requireText(w.demo, "kept", "kept")
		s.awaitComplaint(mistake.says)
		assert.Equal(t, servFail, s.send("udp", w.demo, set(w.demo, "denied", "denied")), mistake.name)
		w.followFeed(s)
		assert.Len(t, s.complaints(""), 1, mistake.name)
		t.Logf("%s: %s", mistake.name, s.complaints(""))
	}
	for _, secret := range []string{password, wrongPassword, strings.Split(string(key), "\n")[1], w.demo.Key.Secret} {
		assert.NotContains(t, s.Process.Log(), secret)
	}
}
