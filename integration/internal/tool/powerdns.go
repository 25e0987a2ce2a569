package tool

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const powerDNSSchema = "/usr/share/pdns-backend-sqlite3/schema/schema.sqlite3.sql"

// powerDNSBase keeps PowerDNS on loopback. It looks itself up on the Internet unless security-poll-suffix is empty.
const powerDNSBase = `local-address=%s
query-local-address=127.0.0.1
security-poll-suffix=
socket-dir=.
write-pid=no
disable-syslog=yes
launch=gsqlite3
gsqlite3-database=zones.db
gsqlite3-dnssec=yes
%s
`

// PowerDNSConfig is what varies between PowerDNS servers.
type PowerDNSConfig struct {
	// Options is more lines for pdns.conf.
	Options string
	// Files are saved by name in the server's working directory.
	Files map[string]string
	// Setup has the arguments for each run of pdnsutil before the start, such as "load-zone ZONE FILE".
	Setup []string
}

// StartPowerDNS starts the authoritative server on SQLite, and returns once it answers.
func StartPowerDNS(t testing.TB, config PowerDNSConfig) Server {
	t.Helper()
	s := Server{
		Addr: stacktest.Port(t).V4(), name: "PowerDNS", dir: t.TempDir(), ready: "ready to distribute questions",
		command: []string{stacktest.Tool(t, "pdns_server", "pdns-server pdns-backend-sqlite3"), "--config-dir=."},
	}
	s.save(t, config.Files)
	s.save(t, map[string]string{"pdns.conf": fmt.Sprintf(powerDNSBase, s.Addr, config.Options)})
	commands := [][]string{{stacktest.Tool(t, "sqlite3", "sqlite3"), "-bail", "zones.db", ".read " + powerDNSSchema}}
	for _, args := range config.Setup {
		pdnsutil := []string{stacktest.Tool(t, "pdnsutil", "pdns-server"), "--config-dir=."}
		commands = append(commands, append(pdnsutil, strings.Fields(args)...))
	}
	for _, command := range commands {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir = s.dir
		out, ok := run(t, cmd)
		require.True(t, ok, "%s:\n%s", command, out)
	}
	s.Start(t)
	return s
}
