package backends_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/fakefreeipa"
	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestFreeIPALogsInAgainWhenASessionEnds(t *testing.T) {
	w := newIPAWorld(t)
	w.With(func(s *fakefreeipa.State) { s.SessionLasts = 1 })
	w.env = append(w.env, "IPA_PASS=")
	w.must("dns", "add", "www", "10.20.129.1", "--ptr", "--ipa-password-file", w.file("password", "\ufeff"+fakefreeipa.Password+"\r\n"))
	assert.Len(t, w.contents(), 2)
	assert.Greater(t, w.state().Logins, 4)
}

func TestFreeIPAGetsAWrongPasswordOnce(t *testing.T) {
	w := newIPAWorld(t)
	w.env = append(w.env, "IPA_PASS=mistyped")
	assert.NotContains(t, w.fails(3, "check the user and the password", "dns", "add", "www", "10.20.129.1"), "mistyped")
	assert.Equal(t, 1, w.state().FailedLogins)

	w.proxy.Set(faultproxy.Plan{Fault: faultproxy.Applied, Kind: faultproxy.Other, Nth: 1})
	w.fails(4, "not sent again", "dns", "add", "www", "10.20.129.1")
	assert.Equal(t, 2, w.state().FailedLogins)
}

// kerberosProfile keeps every program on loopback. Like RHEL's, it has its cache's name in an included file.
const kerberosProfile = `includedir %[1]s/conf.d
[libdefaults]
  default_realm = EXAMPLE.NET
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_uri_lookup = false
  dns_canonicalize_hostname = false
  rdns = false
[kdcdefaults]
  kdc_listen = %[2]s
  kdc_tcp_listen = %[2]s
[realms]
  EXAMPLE.NET = {
    kdc = %[2]s
    database_name = %[1]s/principal
    key_stash_file = %[1]s/stash
    supported_enctypes = aes256-cts-hmac-sha384-192:normal aes256-cts-hmac-sha1-96:normal
  }
[logging]
  default = STDERR
`

func TestFreeIPALogsInByKerberos(t *testing.T) {
	w := newIPAWorld(t)
	address := stacktest.Port(t).V4().String()
	require.NoError(t, os.Mkdir(filepath.Join(w.dir, "conf.d"), 0o700))
	w.file("conf.d/kcm_default_ccache", "[libdefaults]\n  default_ccache_name = KCM:\n")
	profile := w.file("krb5.conf", fmt.Sprintf(kerberosProfile, w.dir, address))
	cache := filepath.Join(w.dir, "ipa.ccache")
	command := func(name, debianPackage string, args ...string) *exec.Cmd {
		cmd := exec.Command(stacktest.Tool(t, name, debianPackage), args...)
		cmd.Dir, cmd.Env = w.dir, []string{"KRB5_CONFIG=" + profile, "KRB5_KDC_PROFILE=" + profile, "KRB5CCNAME=FILE:" + cache}
		return cmd
	}
	run := func(cmd *exec.Cmd, input string) {
		cmd.Stdin = strings.NewReader(input + "\n")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	admin := func(query string) { run(command("kadmin.local", "krb5-admin-server", "-p", "admin", "-q", query), "") }
	kinit := func(option string) { run(command("kinit", "krb5-user", option, fakefreeipa.User), "secret") }

	run(command("kdb5_util", "krb5-kdc", "create", "-s", "-P", "master"), "")
	admin("addprinc -pw secret +requires_preauth " + fakefreeipa.User)
	kdc, err := proc.Start(command("krb5kdc", "krb5-kdc", "-n"), filepath.Join(w.dir, "kdc.log"))
	require.NoError(t, err)
	t.Cleanup(kdc.Stop)
	require.NoError(t, kdc.WaitFor(t.Context(), "the KDC to listen", func(context.Context) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))

	add := []string{"dns", "add", "www", "10.20.129.1", "--ptr", "--timeout", "0s"}
	w.env = slices.Concat(w.env, []string{"IPA_USER=", "IPA_PASS=", "KRB5_CONFIG=" + profile})
	w.fails(2, "of type KCM, and only a file can be read: set KRB5CCNAME=FILE:", add...)
	w.env = append(w.env, "KRB5CCNAME=FILE:"+cache)
	w.fails(2, "no Kerberos ticket", add...)
	kinit("-f")
	w.fails(3, "no ticket for HTTP/127.0.0.1", add...)

	admin("addprinc -randkey HTTP/127.0.0.1")
	admin("ktadd -k http.keytab HTTP/127.0.0.1")
	keys, err := keytab.Load(filepath.Join(w.dir, "http.keytab"))
	require.NoError(t, err)
	w.With(func(s *fakefreeipa.State) { s.Keytab, s.SessionLasts = keys, 2 })
	w.must(add...)
	assert.Len(t, w.contents(), 2)
	assert.Greater(t, w.state().Logins, 1)

	kinit("-F")
	w.fails(3, "forwardable", add...)
	require.NoError(t, os.Truncate(cache, 100))
	w.fails(2, "damaged", add...)
	kinit("-f")
	admin("cpw -randkey HTTP/127.0.0.1")
	w.fails(3, "refused the Kerberos ticket", add...)
	kdc.Stop()
	w.fails(4, "no KDC of EXAMPLE.NET can be reached", add...)
}
