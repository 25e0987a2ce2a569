package backup_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// publishOddities adds the names and types that are hardest to write down.
func (w *world) publishOddities() {
	w.t.Helper()
	commands := []string{"add " + zone + " 60 MX 10 Mail.Example.ORG."}
	for _, record := range []string{
		`\$dollar 60 TXT "a\"b\\c; (d)" "" "\000\255\010"`, `a\.b\032\;\(\@\"\000\255 60 CNAME \$\@\;.example.org.`, `\# 60 TXT "\\#"`,
		`* 60 AAAA ::ffff:192.0.2.1`, `_x._tcp 0 SRV 0 0 1 .`, `x 2147483647 CAA 0 issue ""`, `x 60 CAA 0 iodef "a\"\\\200"`,
		`x 60 HTTPS 1 . alpn="h2,h\\,3" key999="\000"`, `x 60 NAPTR 1 2 "U" "sip" "!^(.*)$!\\1!" .`, `x 60 HINFO "" "\\"`,
		`x 60 LOC 52 22 23.000 N 4 53 32.000 E -2m`, `x 60 APL \# 0`, `x 60 TYPE65280 \# 0`, `x 60 NULL \# 2 0a3b`, `x 60 URI 1 2 "a\"b"`,
		`x 60 SSHFP 1 9 AB`, `x 60 SSHFP \# 2 0109`, `x 60 TLSA 3 1 0 ` + strings.Repeat("AB", 2000), `x 60 WKS 192.0.2.1 6 25`,
		`x 60 DHCID AAIBY2/AuCccgoJbsaxcQc9TUapptP69lOjxfNuVAA2kjEA=`, `x 60 SPF "v=spf1"`, `x 60 KEY 49152 3 8`,
		`far 60 NS ns.far.` + zone, `far 60 DS 1 8 9 AB`, `moved 60 DNAME example.org.`, `below.moved 60 TXT hidden`,
	} {
		commands = append(commands, "add "+strings.Replace(record, " ", "."+zone+" ", 1))
	}
	w.update(commands...)
}

func TestBINDReadsFromTheFilesWhatTheServerTransfers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.write("tenants/tdemo/zones/child."+strings.TrimSuffix(zone, "."), nil)
	w.publishOddities()
	dir := w.backUp()

	for _, name := range []string{zone, reverse, "child." + zone} {
		// -i local keeps it from looking up names outside the zone.
		dump := filepath.Join(t.TempDir(), "dump")
		out, err := exec.CommandContext(t.Context(), stacktest.Tool(t, "named-checkzone", "bind9-utils"),
			"-i", "local", "-s", "full", "-o", dump, name, zoneFile(dir, name)).CombinedOutput()
		require.NoError(t, err, "%s", out)
		var loaded []string
		for line := range strings.Lines(read(t, dump)) {
			loaded = append(loaded, strings.Join(strings.Fields(line), " "))
		}
		assert.ElementsMatch(t, w.records(name), loaded[2:], name)
	}

	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		if !entry.IsDir() {
			assert.NotContains(t, read(t, path), w.key.Secret)
		}
		return nil
	}))
	assert.Contains(t, w.run(1, "backup", dir), "already there")
}

func TestTheSocketIsPrivateAndOutlastsReloadsAndKills(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	require.NoError(t, w.server.Reload(t.Context()))
	w.backUp()
	w.server.Config.Plugin = []string{"persist_keys off"}
	require.ErrorIs(t, w.server.Reload(t.Context()), stack.ErrReloadRefused)
	w.backUp()

	w.server.Process.Kill()
	never := filepath.Join(t.TempDir(), "never")
	assert.Contains(t, w.run(1, "backup", never), "no server answers")
	assert.NoDirExists(t, never)
	require.NoError(t, w.server.Start(t.Context()))
	w.backUp()
	for path, mode := range map[string]string{"control": "drwx------", "control/socket": "Srw-------"} {
		info, err := os.Stat(filepath.Join(w.server.DataDir, path))
		require.NoError(t, err)
		assert.Equal(t, mode, fmt.Sprint(info.Mode()))
	}
}
