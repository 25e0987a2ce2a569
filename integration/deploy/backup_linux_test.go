package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const backupDir = "/var/lib/tenantzone-backups/"

// startDNSInStateDirectory starts a server whose data_dir is where tenantzone-dns.service has it, and publishes api.
func (w world) startDNSInStateDirectory() *stack.CoreDNS {
	server := stacktest.CoreDNS(w.t, w.site, stack.CoreDNSConfig{})
	require.NoError(w.t, os.MkdirAll(w.path("/var/lib"), 0o755))
	require.NoError(w.t, os.Symlink(server.DataDir, w.path("/var/lib/tenantzone")))
	tool.NSUpdate{Server: server.Addr(), Key: w.tenant.Key}.Apply(w.t, "zone "+zone, "update add api."+zone+" 60 A 10.20.129.10")
	return server
}

func (w world) backups() []string {
	paths, err := filepath.Glob(w.path(backupDir + "*"))
	require.NoError(w.t, err)
	return paths
}

func TestTheBackupUnitKeepsThirtyAndDeletesNoneWhenItFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	server := w.startDNSInStateDirectory()
	w.install(backupUnit)
	unit := w.service(backupUnit)
	for day := 1; day <= 31; day++ {
		w.write(fmt.Sprintf("%s2020-01-%02dT000000Z/manifest.json", backupDir, day), "{}")
	}
	earlier := w.backups()

	server.Process.Stop()
	require.Contains(t, w.fail(unit.exec("ExecStart")), "no server answers")
	require.Equal(t, earlier, w.backups())

	require.NoError(t, server.Start(t.Context()))
	w.succeed(unit.exec("ExecStart"))
	kept := w.backups()
	require.Len(t, kept, 30)
	require.Equal(t, earlier[2:], kept[:29])

	tool.NSUpdate{Server: server.Addr(), Key: w.tenant.Key}.Apply(t, "zone "+zone, "update delete api."+zone)
	w.run(w.path("/usr/local/bin/coredns"), "tenantzone", "restore", kept[29], "-all", "-data-dir", server.DataDir)
	w.answers("api", "A", "10.20.129.10")

	refusal := w.fail(w.command(nil, w.path("/usr/local/bin/coredns"), "tenantzone", "backup", w.path(backupDir), "-keep", "0"))
	require.Contains(t, refusal, "1 or more")
}

func TestTheBackupTimerTakesABackupInItsSandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startDNSInStateDirectory()
	w.install(backupUnit, backupTimer)
	// The test's machine has no such user, and lies in /tmp.
	w.write(unitDir+backupUnit+".d/test.conf", "[Service]\nUser=\nPrivateTmp=no\n")
	w.write(unitDir+backupTimer+".d/test.conf", "[Timer]\nOnActiveSec=0\nAccuracySec=1ms\nRandomizedDelaySec=0\n")
	w.underSystemd(`
systemctl --user start tenantzone-backup.timer
eventually grep -qs '^saved 2 zones' units.log
grep -r 10.20.129.10 "$(sed -n 's/^saved .* in //p' units.log)"
`)
}
