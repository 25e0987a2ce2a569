package clients_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestAnsibleReportsAChangeOnlyWhenItMakesOne(t *testing.T) {
	t.Parallel()
	program := stacktest.Tool(t, "ansible-playbook", "ansible")
	w := newWorld(t)
	const python = "/usr/bin/python3"
	if _, err := w.try(nil, python, "-c", "import dns.update"); err != nil {
		stacktest.Missing(t, fmt.Errorf("%s has no dnspython: install it (Debian: python3-dnspython): %w", python, err))
	}
	play := func(playbook string, changed int) {
		t.Helper()
		w.write("play.yml", playbook)
		w.write("vars.yml", fmt.Sprintf("tsig_secret: %q\nansible_python_interpreter: %s\n", w.tenant.Key.Secret, python))
		env := []string{"ANSIBLE_PIPELINING=true", "ANSIBLE_REMOTE_TMP=" + filepath.Join(w.dir, "tmp")}
		out := w.run(env, program, "--inventory=localhost,", "--connection=local", "--extra-vars=@vars.yml", "play.yml")
		require.Regexp(t, fmt.Sprintf(`ok=1 +changed=%d `, changed), out)
	}

	page := w.configuration("Ansible", w.tenant.Key)
	play(page, 1)
	w.holds("api 300 A 10.20.129.10", "api 300 A 10.20.129.20")

	// Ansible notices a surplus value only if a prerequisite that names part of a set fails.
	fewer := edit(t, page, ", 10.20.129.20", "")
	play(fewer, 1)
	w.holds("api 300 A 10.20.129.10")
	w.unchangedBy(func() { play(fewer, 0) })

	w.onboardAgain()
	play(fewer, 1)
	w.holds("api 300 A 10.20.129.10")

	play(edit(t, fewer, "state: present", "state: absent"), 1)
	w.holds()

	w.write("exported.yml", w.export("ansible"))
	w.awaitFeed()
	play(exportedPlay, 1)
	w.holds("www 300 A 10.20.129.30")
}

const exportedPlay = `- hosts: localhost
  gather_facts: false
  vars_files: [exported.yml]
  module_defaults: { community.general.nsupdate: "{{ nsupdate }}" }
  tasks:
    - community.general.nsupdate: { record: www.` + zone + `, value: [10.20.129.30], ttl: 300 }
`
