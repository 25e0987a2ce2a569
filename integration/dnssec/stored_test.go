package dnssec_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const proofTypes = `\b(RRSIG|NSEC3|NSEC3PARAM|DNSKEY|CDS|CDNSKEY)\b`

// command runs one of the server's own commands, and requires success.
func (w *world) command(name string, args ...string) {
	w.t.Helper()
	args = slices.Concat([]string{"tenantzone", name, "-data-dir", w.server.DataDir}, args)
	out, err := exec.CommandContext(w.t.Context(), stacktest.Built(w.t, stack.CoreDNSBinary), args...).CombinedOutput()
	require.NoError(w.t, err, "%v\n%s", args, out)
}

func (w *world) backUp() (dir string) {
	w.t.Helper()
	dir = filepath.Join(w.t.TempDir(), "backup")
	w.command("backup", dir)
	return dir
}

// filesIn returns the content of each file below a folder, by its path there.
func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	}))
	return files
}

func TestBackupsOfAnUnsignedAndASignedPoolRestoreIntoASignedOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t), nil)
	w.onboard(nil)
	w.add(siteZone, "router 1 A 192.0.2.1")
	w.add(childZone, "www 1 A 10.20.99.33")
	w.add(ownZone, "far 1 NS ns.test.", "far 1 DS 1 13 2 "+strings.Repeat("4A", 32), "*.a.b 1 TXT wild", "version 1 TXT unsigned")
	unsigned := w.backUp()
	w.write(poolPath, fields{"dnssec": true})
	w.awaitState("on")
	w.add(ownZone, "signed 1 TXT signed")
	signed := w.backUp()
	for path, content := range filesIn(t, signed) {
		assert.NotRegexp(t, proofTypes, content, path)
	}

	for _, c := range []struct {
		backup, marker string
		lost           bool
	}{{unsigned, "NXDOMAIN", false}, {signed, `"signed"`, false}, {unsigned, "NXDOMAIN", true}, {signed, `"signed"`, true}} {
		w.add(ownZone, "later 1 TXT later")
		if c.lost {
			w.server.Process.Kill()
			require.NoError(t, os.RemoveAll(w.server.DataDir))
			require.NoError(t, w.server.Start(t.Context()))
			require.NoError(t, w.server.WaitFirstPoll(t.Context()))
		}
		w.command("restore", "-all", c.backup)

		// The parents still have their DS records, so the first answers must validate.
		resolver := w.validatorOf(w.server.Addr())
		requireSecure(t, resolver, "signed."+ownZone, dns.TypeTXT, c.marker)
		requireSecure(t, resolver, "later."+ownZone, dns.TypeTXT, "NXDOMAIN")
		requireSecure(t, resolver, "x.a.b."+ownZone, dns.TypeTXT, `"wild"`)
		requireSecure(t, resolver, "far."+ownZone, dns.TypeDS, "4A4A")
		requireSecure(t, resolver, "router."+siteZone, dns.TypeA, "192.0.2.1")
		requireSecure(t, resolver, "33.99."+siteReverse, dns.TypePTR, "www."+childZone)
		w.requireVerified(allZones...)
	}
}

func TestSignaturesCountTowardNoLimitAndShowInNoHistory(t *testing.T) {
	t.Parallel()
	const limit = 10
	// fill adds records until the tenant is at a limit, and returns how many it took.
	fill := func(w *world) (added int) {
		update := tool.NSUpdate{Server: w.server.Addr(), Key: w.tenant.Key}
		for update.Send(t, "zone "+ownZone, fmt.Sprintf("add h%d.deep.%s 1 TXT text", added, ownZone)) == "" {
			added++
			require.LessOrEqual(t, added, limit)
		}
		return added
	}
	limits := fields{"max_records": limit, "max_bytes": 2000}
	plain := newWorld(t, stacktest.SharedHost(t), nil)
	plain.onboard(limits)
	w := newWorld(t, stacktest.SharedHost(t), fields{"dnssec": true})
	w.onboard(limits)
	added := fill(w)
	require.Positive(t, added)
	assert.Equal(t, fill(plain)-1, added, "the child zone's DS counts, as its NS does")

	// A tenant that is at its limit is renewed all the same.
	end := w.signaturesEnd()
	w.write(poolPath, fields{"expire": "2400h"})
	w.awaitSignaturesPast(end + 50*24*60*60)
	w.requireVerified(ownZone)

	history := tool.Dig(t, w.server.Addr(), "+tcp", "-k", tool.KeyFile(t, w.tenant.Key), "history."+ownZone, "CH", "TXT").Text
	assert.Equal(t, added, strings.Count(history, "(+1 -0): add h"), history)
	assert.NotRegexp(t, proofTypes, history)
	assert.NotContains(t, history, "by=signing")
	assert.NotRegexp(t, proofTypes, w.server.Process.Log())
}

func TestThePrivateKeyIsOnlyInTheFeedAndInKeysDB(t *testing.T) {
	t.Parallel()
	w := signedWorld(t)
	w.add(ownZone, "www 60 A 10.20.129.1")
	w.write(poolPath+"/dnssec/rotate", nil)
	w.settle()
	response, err := w.site.DNS.Read(t.Context(), "dns/feed/default", [2]string{"format", "2"})
	require.NoError(t, err)
	page, err := stack.Decode[feed.Page](response)
	require.NoError(t, err)
	require.Len(t, page.DNSSEC.Keys, 2)

	places := filesIn(t, w.backUp())
	places["metrics"], err = w.server.MetricsText(t.Context())
	require.NoError(t, err)
	places["a transfer"] = strings.Join(w.transfer(ownZone), "\n")
	for _, path := range []string{poolPath, poolPath + "/dnssec", poolPath + "/dnssec/ds", "delegations", "tenants/tdemo/ds"} {
		places[path] = fmt.Sprint(w.read(path).Data)
	}
	for _, path := range []string{"self", "self/ds", "self/keys/default"} {
		answer, err := w.tenant.Read(t.Context(), path)
		require.NoError(t, err)
		places[path] = fmt.Sprint(answer.Data)
	}
	_, err = w.tenant.Read(t.Context(), "dns/feed/default", [2]string{"format", "2"})
	require.ErrorContains(t, err, "permission denied")
	w.server.Process.Stop()
	places["the server's log"], places["the host's log"] = w.server.Process.Log(), w.site.Host.Process.Log()
	for path, content := range filesIn(t, w.server.DataDir) {
		places["data_dir/"+path] = content
	}
	require.Contains(t, places, "data_dir/feed.db")

	for _, key := range page.DNSSEC.Keys {
		forms := []string{
			string(key.Private), fmt.Sprintf("%d", key.Private),
			base64.RawStdEncoding.EncodeToString(key.Private), hex.EncodeToString(key.Private),
		}
		var found []string
		for place, content := range places {
			if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(content, form) }) {
				found = append(found, place)
			}
		}
		assert.Equal(t, []string{"data_dir/keys.db"}, found)
	}
}
