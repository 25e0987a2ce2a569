package outage_test

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// snapshot takes a Raft snapshot. The function that it returns restores that, and waits until the server has seen it.
func (w *world) snapshot() (restore func()) {
	w.t.Helper()
	ctx, system := context.WithoutCancel(w.t.Context()), w.site.Host.Root.API.Sys()
	var snapshot bytes.Buffer
	require.NoError(w.t, system.RaftSnapshotWithContext(ctx, &snapshot))
	return func() {
		w.t.Helper()
		w.polls(stack.PollOK)
		w.said()
		require.NoError(w.t, system.RaftSnapshotRestoreWithContext(ctx, &snapshot, false))
		stacktest.Eventually(w.t, "the server to notice the restore", func() error {
			if !strings.Contains(w.server.Process.Log()[w.logRead:], unknown) {
				return errors.New("its log does not say so")
			}
			return nil
		})
		w.polls(stack.PollOK)
	}
}

// write writes as the operator, and returns the key of the answer, if it has one.
func (w *world) write(path string, fields stack.Fields) stack.Key {
	w.t.Helper()
	response, err := w.site.Operator.Write(w.t.Context(), path, fields)
	require.NoError(w.t, err)
	key, err := stack.Decode[stack.Key](response)
	require.NoError(w.t, err)
	w.polls(stack.PollOK)
	return key
}

func (w *world) remove(path string) {
	w.t.Helper()
	require.NoError(w.t, w.site.Operator.Delete(w.t.Context(), path))
	w.polls(stack.PollOK)
}

func (w *world) works(key stack.Key, zone string) bool {
	w.t.Helper()
	return tool.Dig(w.t, w.server.Addr(), "-k", tool.KeyFile(w.t, key), zone, "SOA").Status == "NOERROR"
}

// diagnosis is doctor's findings on the restore.
func (w *world) diagnosis() string {
	w.t.Helper()
	doctor := exec.CommandContext(w.t.Context(), stacktest.Built(w.t, stack.CLIBinary), "doctor", "--mount", w.site.Mount,
		"--resolver", w.server.Addr().String(), "--timeout", "2s")
	doctor.Env = stack.Environ("BAO_ADDR="+w.site.Host.Addr, "BAO_TOKEN="+w.site.Operator.Token())
	output, _ := doctor.CombinedOutput() // it exits with 5
	return string(output)
}

func TestARestoredSnapshotRevivesNoSecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SiteWithoutCA(t, stacktest.OwnHost(t)), stack.CoreDNSConfig{})
	const keys = "tenants/tdemo/keys/"
	zone, gone := w.demo.Zone, w.onboard(w.site, "tgone")
	deletedKey, overlapping, untouched := w.write(keys+"deleted", nil), w.write(keys+"overlapping", nil), w.write(keys+"untouched", nil)
	peer := w.write("pools/default/peers/ns2", stack.Fields{"address": stacktest.Port(t).V4().String()})
	lease, err := w.demo.Write(t.Context(), "self/creds", nil)
	require.NoError(t, err)
	creds, err := stack.Decode[stack.Key](lease)
	require.NoError(t, err)
	ended := []stack.Key{w.demo.Key, deletedKey, gone.Key, peer, creds}
	for _, key := range ended {
		require.True(t, w.works(key, zone), key.Name)
	}
	restore := w.snapshot()

	w.write(keys+"default/rotate", stack.Fields{"overlap": 0})
	w.write(keys+"overlapping/rotate", stack.Fields{"overlap": "1h"})
	w.remove(keys + "deleted")
	w.remove("tenants/tgone")
	w.remove("pools/default/peers/ns2")
	require.NoError(t, w.site.Host.Root.API.Sys().RevokePrefixWithContext(t.Context(), w.site.Mount+"/self/creds"))
	stacktest.Eventually(t, "the lease to end", func() error {
		if w.works(creds, zone) {
			return errors.New("its key works")
		}
		return nil
	})
	restore()

	for range 2 {
		for _, key := range ended {
			require.False(t, w.works(key, zone), key.Name)
		}
		require.True(t, w.works(untouched, zone))
		require.True(t, w.works(overlapping, zone), "its overlap has not run out")
		w.crash()
		w.polls(stack.PollOK)
	}
	require.Contains(t, w.update(w.demo, "revived."+zone), "NOTAUTH(BADSIG)")
	require.Contains(t, w.server.Process.OwnLog(), "6 keys with secrets that were revoked")
	_, err = w.site.Operator.Read(t.Context(), "restored")
	require.NoError(t, err)
	require.Regexp(t, `failed +restored .*\n.*`+keys, w.diagnosis())

	rotated := w.write(keys+"default/rotate", stack.Fields{"overlap": "1h"})
	require.True(t, w.works(rotated, zone))
	require.False(t, w.works(w.demo.Key, zone), "an overlap is no way back")
	w.write(keys+"deleted", stack.Fields{"secret": deletedKey.Secret})
	require.True(t, w.works(deletedKey, zone), "the operator has imported it anew")
}

func TestARestoredSnapshotGivesNoRecordToAnEarlierHolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SiteWithoutCA(t, stacktest.OwnHost(t)), stack.CoreDNSConfig{})
	w.onboard(w.site, "tname")
	stacktest.Onboard(t, w.site, "tagain", nil)
	w.remove("tenants/tagain")
	restore := w.snapshot()

	w.remove("tenants/tname")
	// The snapshot has an earlier holder of the first name, a deletion of the second, and nothing of the third.
	namesake, again, later := w.onboard(w.site, "tname"), w.onboard(w.site, "tagain"), w.onboard(w.site, "tlater")
	const network, pointer = "10.20.129.0/24", "1.129.20.10.in-addr.arpa."
	w.write("tenants/tdemo", stack.Fields{"index": 2, "force": true})
	w.write("tenants/tlater", stack.Fields{"networks": network})
	tool.NSUpdate{Server: w.server.Addr(), Key: later.Key}.Apply(t, "add "+pointer+" 60 PTR "+later.Zone)
	restore()

	earlier := *namesake
	earlier.Key = w.write("tenants/tname/keys/new", nil)
	for range 2 {
		require.Contains(t, w.update(&earlier, "taken."+namesake.Zone), "NOTAUTH")
		for _, tenant := range []*stack.Tenant{namesake, again, later, w.demo} {
			w.publish(tenant)
		}
		require.Equal(t, []string{later.Zone}, tool.Dig(t, w.server.Addr(), pointer, "PTR").Values())
		require.Contains(t, tool.NSUpdate{Server: w.server.Addr(), Key: w.demo.Key}.Send(t, "delete "+pointer), "REFUSED")
		w.crash()
		w.polls(stack.PollOK)
	}
	require.Contains(t, w.server.Process.OwnLog(), "2 zones for an earlier holder")
	require.Regexp(t, `failed +restored .*tname`, w.diagnosis())

	// The mend: the earlier holder goes, and the later one is written again.
	w.remove("tenants/tname")
	w.publish(namesake)
	for name, orphan := range map[string]*stack.Tenant{"tname": namesake, "tagain": again} {
		adopted := stacktest.Onboard(t, w.site, name, nil)
		w.published[adopted] = w.published[orphan]
		w.publish(adopted)
	}

	// A zone that its later holder loses goes to the tenant that the engine has it for, empty.
	w.remove("tenants/tlater")
	w.requireDropped(later)
	require.Equal(t, "NXDOMAIN", tool.Dig(t, w.server.Addr(), pointer, "PTR").Status)
	tool.NSUpdate{Server: w.server.Addr(), Key: w.demo.Key}.Apply(t, "add "+pointer+" 60 PTR "+w.demo.Zone)
	require.Equal(t, 1, w.orphanZones(), "the reverse zone of index 2")
}
