package deploy_test

import (
	"cmp"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const (
	userData = "cloud-init/user-data.yaml"
	hostUnit = "tenantctl-host.service"
)

// In a network of its own, no version of cloud-init can reach a metadata service.
func TestCloudInitAcceptsTheExample(t *testing.T) {
	t.Parallel()
	program := stacktest.Tool(t, "cloud-init", "cloud-init")
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		m := machine{t, t.TempDir()}
		require.Contains(t, m.run(program, "schema", "--config-file", shippedPath(t, userData)), "Valid")
	})
}

type cloudConfig struct {
	Hostname string
	Files    []struct{ Path, Permissions, Content string } `yaml:"write_files"`
	Commands [][]string                                    `yaml:"runcmd"`
}

// firstBoot does what cloud-init would with the text, short of starting the units, and returns the host name.
func (m machine) firstBoot(text string) string {
	m.t.Helper()
	var config cloudConfig
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	require.NoError(m.t, decoder.Decode(&config))
	for _, file := range config.Files {
		m.write(file.Path, m.relocate(file.Content))
		mode, err := strconv.ParseUint(cmp.Or(file.Permissions, "0644"), 8, 32)
		require.NoError(m.t, err)
		require.NoError(m.t, os.Chmod(m.path(file.Path), fs.FileMode(mode)))
	}
	for _, command := range config.Commands {
		require.Equal(m.t, []string{"systemctl", "enable", "--now"}, command[:3])
		m.run(append([]string{stacktest.Tool(m.t, "systemctl", "systemd"), "--root=" + m.root, "enable"}, command[3:]...)...)
	}
	return config.Hostname
}

func TestAVMKeepsItsNameThroughARebootAndGivesItUpAtPowerOff(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		w, ip := newWorld(t), stacktest.Tool(t, "ip", "iproute2")
		w.startDNS()
		login, err := w.site.NewLogin(t.Context(), "web-vm", w.site.TenantPolicy, nil)
		require.NoError(t, err)
		_, err = w.site.Operator.Write(t.Context(), "tenants/tdemo/roles/web",
			stack.Fields{"entity_ids": login.EntityID, "names": "web1,*.129.20.10.in-addr.arpa."})
		require.NoError(t, err)

		w.install(renewUnit, renewTimer)
		name := w.firstBoot(shipped(t, userData, exampleAddr, w.site.Host.Addr, "mount: tenant-pki", "mount: "+w.site.Mount,
			"ROLE_ID", login.RoleID, "SECRET_ID", login.SecretID))
		w.verify(hostUnit)
		require.FileExists(t, w.path(unitDir+"multi-user.target.wants/"+hostUnit))
		require.FileExists(t, w.path(unitDir+"timers.target.wants/"+renewTimer))
		unit := w.service(hostUnit, "%l", name)
		boot := func() { w.succeed(unit.exec("ExecStart")) }
		// With no systemd to ask, a script lists the jobs of a shutdown.
		shutDown := func(target string) {
			w.write("/usr/local/bin/systemctl", "#!/bin/sh\necho '412 "+target+"  start waiting'\necho '498 "+hostUnit+" stop running'\n")
			require.NoError(t, os.Chmod(w.path("/usr/local/bin/systemctl"), 0o700))
			w.succeed(unit.exec("ExecStop"))
		}

		require.Contains(t, w.fail(unit.exec("ExecStart")), "check the network")
		for _, command := range []string{
			"link add eth0 type veth peer name docker0", "link set eth0 up", "link set docker0 up",
			"address add 10.20.129.7/24 dev eth0", "address add 172.17.0.1/16 dev docker0", "route add default via 10.20.129.1",
		} {
			w.run(append([]string{ip}, strings.Fields(command)...)...)
		}
		boot()
		w.answers(name, "A", "10.20.129.7")
		w.answers("10.20.129.7", "PTR", name+"."+zone+".")
		first := w.serves("/etc/ssl/host", name)

		// The timer's unit looks after the same certificate.
		require.NoError(t, os.Remove(w.path("/etc/ssl/host/fullchain.pem")))
		w.succeed(w.service(renewUnit).exec("ExecStart"))
		require.Equal(t, first, w.serves("/etc/ssl/host", name))

		shutDown("reboot.target")
		w.answers(name, "A", "10.20.129.7")
		boot()
		require.Equal(t, first, w.serves("/etc/ssl/host", name))
		require.False(t, w.revoked(first))

		shutDown("poweroff.target")
		w.answers(name, "A")
		w.answers("10.20.129.7", "PTR")
		require.True(t, w.revoked(first))
		w.succeed(w.service(renewUnit).exec("ExecStart"))
		require.Equal(t, first, w.serves("/etc/ssl/host", name), "a late timer must not undo the revocation")

		boot()
		w.answers(name, "A", "10.20.129.7")
		require.False(t, w.revoked(w.serves("/etc/ssl/host", name)))
	})
}
