package publicca_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestTheAnsibleRoleReachesEachKindOfCA(t *testing.T) {
	w := newWorld(t)
	ca := w.pebble(w.server.Addr().String(), true)
	const secret = "zWNDZM6eQGHWpSRTPal5eIUYFTu7EajVIoguysqZ9wG44nMEtx3MUAsUDkMTQ12W"
	require.NoError(t, ca.store.AddExternalAccountKeyByID("kid-1", secret))
	w.write("eab", "id=kid-1\nkey="+secret)
	mount, root := w.pkiMount()
	repo, err := stack.Repo()
	require.NoError(t, err)

	public := stack.Fields{
		"name": "www", "directory": w.path("www"), "ca": "acme", "acme_directory": ca.directory,
		"acme_directory_ca": w.path("pebble.pem"), "email": "admin@example.net", "eab_file": w.path("eab"),
		"addresses": []string{w.server.Addr().String()}, "wait_timeout": "5m",
	}
	builtIn := stack.Fields{"name": "db", "directory": w.path("db"), "ca": "pki", "pki_mount": mount, "pki_role": "servers"}
	w.write("play.yml", "- hosts: localhost\n  gather_facts: false\n  roles: [tenantzone_certificates]\n")
	play := func(agreed string) string {
		public["agree_tos"] = agreed
		variables, err := json.Marshal(stack.Fields{
			"tenantzone_certificates": []stack.Fields{public, builtIn}, "tenantctl_path": stacktest.Built(t, stack.CLIBinary),
		})
		require.NoError(t, err)
		cmd := w.command(stacktest.Tool(t, "ansible-playbook", "ansible-core"), "--extra-vars", string(variables), "play.yml")
		cmd.Env = append(cmd.Env, "ANSIBLE_ROLES_PATH="+filepath.Join(repo, "deploy/ansible/roles"), "ANSIBLE_PIPELINING=true",
			"ANSIBLE_REMOTE_TMP="+w.path("tmp"), "ANSIBLE_NO_TARGET_SYSLOG=true")
		out, err := cmd.CombinedOutput()
		return fmt.Sprintf("%s\n%v", out, err)
	}

	require.Contains(t, play("no"), "must agree to the terms")
	require.Regexp(t, `changed=1 .* failed=0`, play("yes"))
	w.installed("www", ca.root, "www")
	w.installed("db", root, "db")
	require.Regexp(t, `changed=0 .* failed=0`, play("yes"))
}
