package dnsserver

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

const sqliteSchema = "/usr/share/pdns-backend-sqlite3/schema/schema.sqlite3.sql"

// The caches last for a whole run, so that a query is timed at its best. Synchronous 2 is SQLite's FULL. PowerDNS exits
// when its queue passes max-queue-length, and looks itself up on the Internet unless security-poll-suffix is empty.
const powerDNSOptions = `local-address=127.0.0.1:%d
query-local-address=127.0.0.1
security-poll-suffix=
socket-dir=.
write-pid=no
disable-syslog=yes
launch=gsqlite3
gsqlite3-database=zones.db
gsqlite3-pragma-journal-mode=WAL
gsqlite3-pragma-synchronous=2
gsqlite3-dnssec=yes
dnsupdate=yes
receiver-threads=1
max-queue-length=1000000
cache-ttl=3600
query-cache-ttl=3600
negquery-cache-ttl=3600
`

func needsSQLite() error {
	if _, err := os.Stat(sqliteSchema); err != nil {
		return fmt.Errorf("%w: %w: install PowerDNS's SQLite backend (Debian: pdns-backend-sqlite3)", machine.ErrUnfit, err)
	}
	_, err := machine.Tool("sqlite3", "sqlite3")
	return err
}

func preparePowerDNS(ctx context.Context, dir string, port uint16, zones Zones) error {
	schema, err := os.ReadFile(sqliteSchema)
	if err != nil {
		return err
	}
	sql := bytes.NewBuffer(schema)
	sql.WriteString("BEGIN;\n")
	bare := func(name string) string { return strings.TrimSuffix(name, ".") }
	for id, t := range zones.Tenants {
		id++
		zone := bare(t.Zone())
		fmt.Fprintf(sql, "INSERT INTO domains (id, name, type) VALUES (%d, '%s', 'NATIVE');\n", id, zone)
		fmt.Fprintf(sql, "INSERT INTO tsigkeys (name, algorithm, secret) VALUES ('%s', 'hmac-sha256', '%s');\n", t.Name, t.Secret)
		fmt.Fprintf(sql, "INSERT INTO domainmetadata (domain_id, kind, content) VALUES (%d, 'TSIG-ALLOW-DNSUPDATE', '%s');\n", id, t.Name)
		row := func(name, kind, content string) string {
			return fmt.Sprintf("(%d, '%s', '%s', '%s', %d)", id, name, kind, content, dnsload.TTL)
		}
		rows := []string{row(zone, "SOA", dnsload.SOA), row(zone, "NS", stack.NameServer)}
		for i := range t.Records {
			record := t.Record(i)
			rows = append(rows, row(bare(record.Hdr.Name), "A", record.A.String()))
		}
		fmt.Fprintf(sql, "INSERT INTO records (domain_id, name, type, content, ttl) VALUES %s;\n", strings.Join(rows, ", "))
	}
	sql.WriteString("COMMIT;\nANALYZE;\nPRAGMA journal_mode=WAL;\n")
	cmd := exec.CommandContext(ctx, "sqlite3", "-bail", "zones.db")
	cmd.Dir, cmd.Stdin = dir, sql
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("sqlite3: %w: %s", err, out)
	}
	return stack.WriteFile(filepath.Join(dir, "pdns.conf"), fmt.Sprintf(powerDNSOptions, port))
}
