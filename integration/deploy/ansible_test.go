package deploy_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// playbook runs on the machine as the host web1, and shows all that Ansible can show.
func (w world) playbook(file string, variables stack.Fields, flags ...string) *exec.Cmd {
	w.t.Helper()
	all := stack.Fields{"ansible_python_interpreter": "{{ ansible_playbook_python }}", "tenantctl_path": w.path("/usr/local/bin/tenantctl")}
	maps.Copy(all, variables)
	text, err := json.Marshal(all)
	require.NoError(w.t, err)
	w.write("variables.json", string(text))
	w.write("hosts", "[web]\nweb1 ansible_host=10.20.129.11 ansible_connection=local\n")
	env := []string{
		"ANSIBLE_PIPELINING=true", "ANSIBLE_REMOTE_TMP=" + w.path("tmp"), "ANSIBLE_ROLES_PATH=" + shippedPath(w.t, "ansible/roles"),
		"ANSIBLE_NO_TARGET_SYSLOG=true", "TENANTCTL_CONFIG=" + w.path("/etc/tenantctl/config.yaml"),
	}
	program := stacktest.Tool(w.t, "ansible-playbook", "ansible-core")
	return w.command(env, append([]string{program, "-vvv", "--inventory=hosts", "--extra-vars=@variables.json", file}, flags...)...)
}

// play requires that so many tasks report a change, and that no secret shows.
func (w world) play(changed int, cmd *exec.Cmd) {
	w.t.Helper()
	out := w.succeed(cmd)
	require.Regexp(w.t, fmt.Sprintf(`web1 +: ok=\d+ +changed=%d `, changed), out)
	require.NotContains(w.t, out, w.tenant.SecretID)
}

// settings are for a machine with no settings file.
func (w world) settings() stack.Fields {
	return stack.Fields{
		"addr": w.site.Host.Addr, "mount": w.site.Mount, "role_id": w.tenant.RoleID, "secret_id": w.tenant.SecretID,
		"state_dir": w.path("/var/lib/tenantctl"),
	}
}

func (w world) role(name string, entries ...stack.Fields) *exec.Cmd {
	w.t.Helper()
	w.write("play.yml", "- hosts: web\n  gather_facts: false\n  roles: ["+name+"]\n")
	return w.playbook("play.yml", stack.Fields{name: entries, "tenantctl_settings": w.settings(), "tenantzone_records_wait": true})
}

func TestTheExamplePlaybookReportsAChangeOnlyWhenItMakesOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startDNS()
	w.configure()
	site := func(changed int, state string, flags ...string) {
		t.Helper()
		w.play(changed, w.playbook(shippedPath(t, "ansible/site.yml"), stack.Fields{
			"web_state": state, "web_certificate_directory": w.path("web"), "web_reload": "echo reloaded >> " + w.path("reloads"),
		}, flags...))
	}

	site(2, "present", "--check")
	w.answers("web1", "A")
	require.NoDirExists(t, w.path("web"))
	require.NoFileExists(t, w.path("reloads"))

	site(2, "present")
	w.answers("web1", "A", "10.20.129.11")
	w.answers("10.20.129.11", "PTR", "web1."+zone+".")
	leaf := w.serves("web", "web1")
	site(0, "present")
	require.Equal(t, leaf, w.serves("web", "web1"))
	require.Equal(t, "reloaded\n", w.read("reloads"))

	site(2, "absent")
	w.answers("web1", "A")
	w.answers("10.20.129.11", "PTR")
	require.True(t, w.revoked(leaf))
	site(0, "absent")
}

func TestTheRecordsRoleChangesOnlyWhatIsDeclaredAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startDNS()
	const role, text = "tenantzone_records", "--help $HOME `id` it's"
	note := stack.Fields{"name": "api", "type": "TXT", "value": text}
	w.play(1, w.role(role, note,
		stack.Fields{"name": "api", "value": []string{"10.20.129.1", "10.20.129.2", "2001:db8::1"}},
		stack.Fields{"name": "db", "value": []string{"10.20.129.3", "10.20.129.4"}},
		stack.Fields{"name": "www", "type": "CNAME", "value": "api"},
	))
	w.answers("api", "A", "10.20.129.1", "10.20.129.2")
	w.answers("api", "AAAA", "2001:db8::1")
	w.answers("www", "CNAME", "api."+zone+".")

	w.play(1, w.role(role,
		stack.Fields{"name": "api", "type": "A", "value": "10.20.129.2", "ttl": 77},
		stack.Fields{"name": "api", "value": []string{}, "state": "absent"},
		stack.Fields{"name": "db", "value": "10.20.129.3", "state": "absent"},
		stack.Fields{"name": "www", "state": "absent"},
		stack.Fields{"name": "api", "type": "AAAA", "state": "absent"},
	))
	require.Equal(t, []string{"api." + zone + ". 77 IN A 10.20.129.2"}, tool.Dig(t, w.site.DNSPort.V4(), "api."+zone, "A").Answer)
	w.answers("api", "AAAA")
	w.answers("db", "A", "10.20.129.4")
	w.answers("www", "CNAME")
	w.answers("api", "TXT", `"`+text+`"`)
}

func TestTheCertificatesRoleReloadsOnceForEachChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const role = "tenantzone_certificates"
	entry := stack.Fields{
		"name": "api", "directory": w.path("my certs"), "reload": `echo "$TENANTCTL_CERT_DIRS" >> ` + w.path("reloads"),
		"owner": fmt.Sprint(os.Getuid()), "group": fmt.Sprint(os.Getgid()), "key_type": "ec", "ttl": "720h",
	}
	// A host that never had the certificate has nothing to revoke.
	w.play(1, w.role(role, entry, stack.Fields{"directory": w.path("never"), "state": "absent"}))
	w.serves("my certs", "api")
	key, err := os.Stat(w.path("my certs/key.pem"))
	require.NoError(t, err)
	require.EqualValues(t, 0o640, key.Mode())

	entry["sans"] = []string{"www", "shop"}
	w.play(1, w.role(role, entry))
	w.serves("my certs", "api", "www", "shop")
	require.Equal(t, strings.Repeat(w.path("my certs")+"\n", 2), w.read("reloads"))
}

func TestTheCertificatesRoleInstallsAClientAndWhatChecksIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stacktest.AddClientCA(t, w.site)
	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"allow_client_certs": true})
	require.NoError(t, err)
	const role = "tenantzone_certificates"
	client := stack.Fields{"name": "worker", "usage": "client", "directory": w.path("worker")}
	trust := stack.Fields{"usage": "trust", "directory": w.path("clients"), "reload": "echo reloaded >> " + w.path("reloads")}
	w.play(1, w.role(role, client, trust))
	w.play(0, w.role(role, client, trust))
	tool.OpenSSL(t, w.path(""), "verify", "-purpose", "sslclient", "-CAfile", "clients/client-bundle.pem", "worker/cert.pem")
	require.Equal(t, "reloaded\n", w.read("reloads"))

	trust["state"] = "absent"
	require.Contains(t, w.fail(w.role(role, trust)), "nothing to revoke")
}

func TestAFailedRoleShowsTheReasonAndNoSecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for reason, entry := range map[string]stack.Fields{
		"allow_wildcards": {"name": "*", "directory": w.path("web")},
		"absolute path":   {"directory": "web", "state": "absent"},
		"present, absent": {"name": "api", "directory": w.path("web"), "state": "gone"},
	} {
		out := w.fail(w.role("tenantzone_certificates", entry))
		require.Regexp(t, `"msg": ".*`+reason, out)
		require.NotContains(t, out, w.tenant.SecretID)
		require.NoFileExists(t, w.path("web/cert.pem"))
	}
}
