package backup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func (w *world) awaitAddress(secondary tool.Named, address string) {
	w.t.Helper()
	stacktest.Eventually(w.t, "the secondary to follow", func() error {
		if got := tool.Dig(w.t, secondary.Addr, "www."+zone, "A").Values(); !slices.Equal(got, []string{address}) {
			return fmt.Errorf("it has %v", got)
		}
		return nil
	})
}

func TestALostServerComesBackAndItsSecondaryFollows(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	port := stacktest.Port(t)
	peer := w.write("pools/default/peers/bind", stack.Fields{"address": port.V4().String()})
	secondary := tool.StartNamed(t, tool.NamedConfig{Port: port, Options: peer.Text("bind_options"), Body: peer.Text("bind_config")})
	w.write("tenants/tdemo/keys/dhcp", stack.Fields{"expire_records_after": "1h"})
	w.updateWith(w.keyAt("tenants/tdemo/keys/dhcp"), "add leased."+zone+" 60 A 10.20.129.2")
	w.publishOddities()
	dir, records := w.backUp(), w.records(zone)
	require.Contains(t, read(t, zoneFile(dir, zone)), "10.20.129.2 ; tenantzone: expires=")
	require.Contains(t, read(t, zoneFile(dir, reverse)), zone+" ; tenantzone: derived")

	w.update("delete www."+zone, "add www."+zone+" 60 A 10.20.129.99")
	w.awaitAddress(secondary, "10.20.129.99")
	lastSerial := w.serial()
	w.server.Process.Kill()
	require.NoError(t, os.RemoveAll(w.server.DataDir))
	require.NoError(t, w.server.Start(t.Context()))
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	w.requireHeldBack("new_store")
	require.Equal(t, []string{"10.20.129.99"}, tool.Dig(t, secondary.Addr, "www."+zone).Values())

	assert.Contains(t, w.run(0, "restore", "-all", dir), "changed 2 zones")
	assert.Equal(t, "changed 0 zones; 2 needed no change\n", w.run(0, "restore", "-all", dir))
	assert.Equal(t, records, w.records(zone))
	assert.Greater(t, w.serial(), lastSerial+900_000)
	w.awaitAddress(secondary, "10.20.129.1")
	again := w.backUp()
	for _, name := range []string{zone, reverse} {
		soa := regexp.MustCompile(`.*\tSOA\t.*`)
		assert.Equal(t, soa.ReplaceAllString(read(t, zoneFile(dir, name)), ""), soa.ReplaceAllString(read(t, zoneFile(again, name)), ""))
	}
}

func TestOneTenantOfOnePoolIsRestoredOverALiveServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Plugin: []string{"pools default outside"}})
	w.write("pools/outside", stack.Fields{"nameservers": "ns.example.org", "addresses": w.server.Addr().String()})
	w.write("tenants/tdemo", stack.Fields{"pools": "default,outside"})
	w.write("tenants/tdemo/keys/out", stack.Fields{"pool": "outside"})
	outside := *w
	outside.key = w.keyAt("tenants/tdemo/keys/out")
	other := stacktest.Onboard(t, w.site, "tother", nil)
	outside.update("add www." + zone + " 60 A 192.0.2.1")
	dir := w.backUp()

	w.update("delete www." + zone)
	outside.update("delete www." + zone)
	tool.NSUpdate{Server: w.server.Addr(), Key: other.Key}.Apply(t, "add new."+other.Zone+" 60 TXT stays")
	serial := w.serial()
	plan := w.run(0, "restore", dir, "-tenant", "TDemo", "-pool", "default", "-dry-run")
	assert.Contains(t, plan, fmt.Sprintf("pool default: %s: +1 -0, serial %d to %d\n", zone, serial, serial+1))
	require.Empty(t, w.records(zone))

	assert.Equal(t, strings.Replace(plan, "dry run: would change", "changed", 1),
		w.run(0, "restore", dir, "-tenant", "tdemo", "-pool", "default"))
	assert.Equal(t, []string{www}, w.records(zone))
	assert.Empty(t, outside.records(zone))
	assert.Equal(t, []string{`"stays"`}, tool.Dig(t, w.server.Addr(), "new."+other.Zone, "TXT").Values())
	ixfr := tool.Dig(t, w.server.Addr(), "-k", tool.KeyFile(t, w.key), zone, fmt.Sprint("IXFR=", serial)).Answer
	require.Len(t, ixfr, 5, "the new SOA, the old, the new, one record, and the new")
	assert.Equal(t, www, ixfr[3])

	w.run(0, "restore", dir, "-zone", zone)
	assert.Equal(t, []string{"www." + zone + " 60 IN A 192.0.2.1"}, outside.records(zone))
}

func TestAnEditedBackupIsTakenWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	dir := w.backUp()
	w.update("delete www." + zone)
	file, saved := zoneFile(dir, zone), read(t, zoneFile(dir, zone))
	edit := func(file, text string) { require.NoError(t, os.WriteFile(file, []byte(text), 0o600)) }

	edit(file, saved+"www.tother."+stack.Domain+". 60 A 192.0.2.1\n")
	assert.Contains(t, w.run(1, "restore", "-all", dir), file+": line 6: www.tother."+stack.Domain+". is outside the zone")
	edit(file, strings.Join(strings.SplitAfter(saved, "\n")[:3], ""))
	assert.Contains(t, w.run(1, "restore", "-all", dir), "cut short")
	require.NoError(t, os.Remove(file))
	assert.Contains(t, w.run(1, "restore", "-all", dir), "nothing was changed")
	assert.Contains(t, w.run(1, "restore", "-tenant", "tdemo", "-tenant", "tdmeo", dir), `-tenant "tdmeo" picks none`)
	assert.Contains(t, w.run(2, "restore", dir), "say what to restore")
	require.Empty(t, w.records(zone))

	asWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	manifest := filepath.Join(dir, "manifest.json")
	edit(manifest, asWindows(read(t, manifest)))
	edit(file, asWindows(saved+"API 5m a 10.20.129.7 ; by hand"))
	w.run(0, "restore", "-all", dir)
	assert.Equal(t, []string{"api." + zone + " 300 IN A 10.20.129.7", www}, w.records(zone))
	assert.Equal(t, []string{"api." + zone}, tool.Dig(t, w.server.Addr(), "-x", "10.20.129.7").Values())
}

func TestADeletedTenantGetsItsRecordsBackOnlyWhenTheOperatorSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	dir := w.backUp()
	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo"))
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	listed := regexp.MustCompile(`(?m)^tdemo +default +` + zone + ` +1 +\S+Z +\S+Z +(\d+)$`).FindStringSubmatch(w.run(0, "deleted"))
	require.NotNil(t, listed)
	assert.Contains(t, w.run(1, "undelete", "-tenant", "tdemo"), "give it to the tenant")

	w.onboardAgain()
	assert.Contains(t, w.run(1, "restore", "-all", dir), "add -adopt")
	require.Empty(t, w.records(zone))
	since := "since." + zone + ` 60 IN TXT "new"`
	w.update("add " + since)
	w.run(0, "undelete", "-tenant", "tdemo")
	assert.ElementsMatch(t, []string{www, since}, w.records(zone))
	assert.Equal(t, []string{"1." + reverse + " 60 IN PTR www." + zone}, w.records(reverse))

	w.onboardAgain()
	assert.Contains(t, w.run(1, "undelete", "-tenant", "tdemo"), "choose with -id")
	w.run(0, "undelete", "-id", listed[1])
	assert.Equal(t, []string{www}, w.records(zone))
	w.update("delete www." + zone)
	w.run(0, "restore", "-all", "-adopt", dir)
	assert.Equal(t, []string{www}, w.records(zone))
}
