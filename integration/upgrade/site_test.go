package upgrade_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// followGuide runs the commands under a heading of the guide, in a release's directory.
func (w *world) followGuide(heading string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), "sh", "-ec", stacktest.Recipes(w.t, "guides/upgrade.md", heading, "sh")[0])
	cmd.Dir = w.t.TempDir()
	require.NoError(w.t, os.Symlink(filepath.Dir(stacktest.Built(w.t, stack.CLIBinary)), filepath.Join(cmd.Dir, "bin")))
	return w.run(0, cmd)
}

func TestASiteOfTheFirstReleaseIsUpgradedUnderLoadAndLosesNothing(t *testing.T) {
	t.Parallel()
	w, server, stored := loadFixture(t)
	require.NoError(t, server.Start(t.Context()))
	load := startLoad(t, server, w.defaultKey("tdemo"))
	load.advance()
	tenant := stacktest.Onboard(t, w.site, "tnew", nil)
	lease, err := tenant.Read(t.Context(), "self/creds")
	require.NoError(t, err)
	revokeLease := func() error {
		_, err := tenant.API.Logical().WriteWithContext(t.Context(), "sys/leases/revoke/"+lease.LeaseID, fields{"sync": true})
		return err
	}
	require.Equal(t, http.StatusForbidden, stack.Status(revokeLease()), "the earlier policy lacks this path")

	w.followGuide("## The engine")
	w.runs(presentEngine(t))
	require.NoError(t, server.WaitPolls(t.Context(), stack.PollOK, 2))
	load.advance()
	require.NoError(t, revokeLease())
	require.Contains(t, w.upgrade(0), "no change")

	load.restarting.Store(true)
	server.Process.Stop()
	server.Config.Launcher = nil
	require.NoError(t, server.Start(t.Context()))
	load.advance()
	load.restarting.Store(false)

	w.restart()
	w.runs(presentEngine(t))
	require.NoError(t, server.WaitPolls(t.Context(), stack.PollOK, 2))
	load.advance()
	load.stop()
	t.Logf("%d updates and %d queries", load.added.Load(), load.asked.Load())

	for path, answer := range stored.Answers {
		assert.Subset(t, w.read(mount+"/"+path).Data, answer, path)
	}
	for n := range load.added.Load() {
		stored.Zones["tdemo"][demoZone] = append(stored.Zones["tdemo"][demoZone], loadRecord(n))
	}
	for name, zones := range stored.Zones {
		for zone, records := range zones {
			require.NotEmpty(t, records)
			now := tool.Transfer(t, server.Addr(), w.defaultKey(name), zone).Answer
			assert.ElementsMatch(t, withoutSOA(records), withoutSOA(now), zone)
			assert.GreaterOrEqual(t, serial(t, now), serial(t, records), zone)
		}
	}
	w.checkCA(stored)
	_, err = w.host.Root.Read(t.Context(), mount+"/restored")
	assert.Equal(t, http.StatusNotFound, stack.Status(err), "an upgrade is not taken for a restore")
}

func withoutSOA(records []string) []string {
	return slices.DeleteFunc(slices.Clone(records), func(record string) bool { return strings.Contains(record, " IN SOA ") })
}

// serial takes a transfer, which starts with the SOA.
func serial(t *testing.T, records []string) uint64 {
	t.Helper()
	number, err := strconv.ParseUint(strings.Fields(records[0])[6], 10, 32)
	require.NoError(t, err)
	return number
}

// checkCA requires that the stored CA still signs, and still lists what was revoked.
func (w *world) checkCA(stored storedSite) {
	w.t.Helper()
	signed := w.sign("new")
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), DNSName: "new." + demoZone}
	options.Roots.AppendCertsFromPEM([]byte(stored.Root))
	options.Intermediates.AppendCertsFromPEM([]byte(strings.Join(signed.Strings("ca_chain"), "\n")))
	block, _ := pem.Decode([]byte(signed.Text("certificate")))
	leaf, err := x509.ParseCertificate(block.Bytes)
	require.NoError(w.t, err)
	_, err = leaf.Verify(options)
	require.NoError(w.t, err)

	der, err := w.site.Operator.File(w.t.Context(), "crl")
	require.NoError(w.t, err)
	crl, err := x509.ParseRevocationList(der)
	require.NoError(w.t, err)
	require.Len(w.t, crl.RevokedCertificateEntries, 1)
	listed := fmt.Sprintf("%x", crl.RevokedCertificateEntries[0].SerialNumber.Bytes())
	require.Equal(w.t, strings.ReplaceAll(stored.Revoked, ":", ""), listed)
}
