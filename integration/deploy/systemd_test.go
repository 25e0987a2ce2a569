package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const (
	dnsUnit    = "tenantzone-dns.service"
	renewUnit  = "tenantctl-renew.service"
	renewTimer = "tenantctl-renew.timer"
	syncUnit   = "tenantctl-sync@.service"
	mirrorUnit = "tenantctl-mirror@.service"

	backupUnit  = "tenantzone-backup.service"
	backupTimer = "tenantzone-backup.timer"
)

func TestSystemdFindsNoFaultInTheUnits(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.install(dnsUnit, renewUnit, renewTimer, syncUnit, mirrorUnit, backupUnit, backupTimer)
	m.verify(dnsUnit, renewUnit, renewTimer, syncUnit, mirrorUnit, backupUnit, backupTimer)
}

func TestTheUnitsStayHardened(t *testing.T) {
	t.Parallel()
	m, analyze := newMachine(t), stacktest.Tool(t, "systemd-analyze", "systemd")
	// From 0, shut in, to 100, exposed. A unit with no sandbox has 96.
	for name, most := range map[string]int{dnsUnit: 20, backupUnit: 20, renewUnit: 35, syncUnit: 35, mirrorUnit: 25} {
		out := m.run(analyze, "security", "--offline=true", fmt.Sprintf("--threshold=%d", most), shippedPath(t, "systemd/"+name))
		t.Log(regexp.MustCompile(`Overall exposure.*`).FindString(out))
	}
}

func TestSysusersDeclaresTheDNSServersUser(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("/etc/sysusers.d/tenantzone.conf", shipped(t, "systemd/tenantzone.conf"))
	out := m.run(stacktest.Tool(t, "systemd-sysusers", "systemd"), "--dry-run", "--root="+m.root)
	user := regexp.MustCompile(`Creating user '?(\w+)`).FindStringSubmatch(out)
	require.NotNil(t, user, out)
	require.Contains(t, shipped(t, "systemd/"+dnsUnit), "\nUser="+user[1]+"\n")
	require.Contains(t, shipped(t, "systemd/"+backupUnit), "\nUser="+user[1]+"\n")
}

func awaitLog(t *testing.T, process *proc.Process, text string) {
	t.Helper()
	require.NoError(t, process.WaitFor(t.Context(), text, func(context.Context) error {
		if !strings.Contains(process.Log(), text) {
			return errors.New("it is not in the log")
		}
		return nil
	}))
}

func (w world) await(process *proc.Process, name, kind, value string) {
	w.t.Helper()
	require.NoError(w.t, process.WaitFor(w.t.Context(), name, func(context.Context) error {
		if values := w.ask(name, kind); !slices.Contains(values, value) {
			return fmt.Errorf("the answer is %q", values)
		}
		return nil
	}))
}

func TestTheDNSUnitServesByItsCredentialsAndReloads(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.install(dnsUnit)
	w.write("/etc/tenantzone/role-id", w.site.DNS.RoleID)
	w.write("/etc/tenantzone/secret-id", w.site.DNS.SecretID)
	w.write("/etc/tenantzone/Corefile", shipped(t, "systemd/Corefile", ".:53", fmt.Sprintf(".:%d", w.site.DNSPort.Number()),
		"10.20.99.30", "127.0.0.1", exampleAddr, w.site.Host.Addr+"\n mount "+w.site.Mount))
	unit := w.service(dnsUnit)
	server := unit.start()
	awaitLog(t, server, "CoreDNS-")
	require.NoError(t, server.WaitFor(t.Context(), "the zone", func(context.Context) error {
		if status := tool.Dig(t, w.site.DNSPort.V4(), zone, "SOA").Status; status != "NOERROR" {
			return errors.New(status)
		}
		return nil
	}))
	tool.NSUpdate{Server: w.site.DNSPort.V4(), Key: w.tenant.Key}.Apply(t, "zone "+zone, "update add api."+zone+" 60 A 10.20.129.10")
	require.DirExists(t, w.path("/var/lib/tenantzone/records"))

	unit.reload()
	awaitLog(t, server, "Reloading complete")
	w.answers("api", "A", "10.20.129.10")
}

func TestTheRenewUnitRenewsWhatIsDueAndReloadsOnlyThen(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure()
	w.install(renewUnit)
	unit := w.service(renewUnit)
	renew := func() { w.succeed(unit.exec("ExecStart")) }
	request := func(label string, flags ...string) {
		w.run(append([]string{w.path("/usr/local/bin/tenantctl"), "cert", "request", label, "--config",
			w.path("/etc/tenantctl/config.yaml"),
			"--install", w.path(label), "--exec", "echo reloaded >> " + w.path(label+".log")}, flags...)...)
	}
	renew()
	request("steady")
	request("brief", "--ttl", "10s")
	first := w.read("brief/cert.pem")

	stacktest.Eventually(t, "a renewal", func() error {
		if renew(); w.read("brief/cert.pem") == first {
			return errors.New("the certificate is the first")
		}
		return nil
	})
	require.Equal(t, "reloaded\nreloaded\n", w.read("brief.log"))
	require.Equal(t, "reloaded\n", w.read("steady.log"))
}

func TestTheSyncUnitPublishesItsSourceAndReadsItAgainOnReload(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startDNS()
	w.configure()
	w.install(syncUnit)
	w.write("/etc/ansible/hosts", "web1 ansible_host=10.20.129.11\n")
	w.write("/etc/tenantctl/sync-inventory.env", w.relocate("ARGS=/etc/ansible/hosts --interval 1h\n"))
	unit := w.service(syncUnit, "%i", "inventory")
	process := unit.start()
	w.await(process, "web1", "A", "10.20.129.11")

	w.write("/etc/ansible/hosts", "web1 ansible_host=10.20.129.12\n")
	unit.reload()
	w.await(process, "web1", "A", "10.20.129.12")
}

func TestTheMirrorUnitMirrorsAZoneWithTheArgumentsOfItsFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startDNS()
	w.install(mirrorUnit)
	tool.NSUpdate{Server: w.site.DNSPort.V4(), Key: w.tenant.Key}.Apply(t, "zone "+zone, "update add www."+zone+" 60 A 192.0.2.1")

	w.write("/public.zone", "@ 60 SOA ns.example.org. root.example.org. 1 60 60 600 60\n@ 60 NS ns.example.org.\n")
	w.write("/etc/tenantctl/public.key", w.tenant.Key.File)
	const hosted = `zone "example.net" { type primary; file %q; allow-update { key %[2]q; }; allow-transfer { key %[2]q; }; };`
	target := tool.StartNamed(t, tool.NamedConfig{Body: w.tenant.Key.File + fmt.Sprintf(hosted, w.path("/public.zone"), w.tenant.Key.Name)})
	w.write("/etc/tenantctl/mirror-tdemo.env", fmt.Sprintf(
		"ARGS=--tenant tdemo --server %s --key-file %s\nBAO_ADDR=%s\nBAO_TOKEN=%s\nTENANTCTL_MOUNT=%s\n",
		target.Addr, w.path("/etc/tenantctl/public.key"), w.site.Host.Addr, w.site.Operator.Token(), w.site.Mount))

	awaitLog(t, w.service(mirrorUnit, "%i", "tdemo").start(), "add www."+zone)
	require.Equal(t, []string{"192.0.2.1"}, tool.Dig(t, target.Addr, "www."+zone, "A").Values())
}

func TestTheIndexLinksEverything(t *testing.T) {
	t.Parallel()
	entries, err := os.ReadDir(shippedPath(t, "."))
	require.NoError(t, err)
	for _, entry := range entries {
		if entry.Name() != "README.md" {
			require.Contains(t, shipped(t, "README.md"), "]("+entry.Name())
		}
	}
}
