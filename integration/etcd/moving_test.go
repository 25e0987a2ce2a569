package etcd_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// theMend is in the line that a server logs when its records are not etcd's.
const theMend = "etcd.*data_dir|data_dir.*etcd"

func (s *server) leaveEtcd() {
	s.t.Helper()
	s.Config.Plugin = nil
	s.restart()
}

func (s *server) joinEtcd() {
	s.t.Helper()
	s.Config.Plugin = []string{s.etcdLine()}
	s.restart()
}

// requireApart requires that a server keeps serving its own zone, changes nothing here or in etcd, and says why once.
func (w *world) requireApart(s *server, zone []string) {
	w.t.Helper()
	before := w.stored()
	s.awaitComplaint(theMend)
	for range 3 {
		require.Equal(w.t, servFail, s.send("udp", w.demo, set(w.demo, "apart", "apart")))
	}
	assert.Equal(w.t, zone, s.axfr(w.demo))
	assert.Equal(w.t, before, w.stored())
	assert.Len(w.t, s.complaints(theMend), 1)
}

func TestMovingToEtcdAndBackKeepsRecordsAndSerials(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	mover := w.stopped()
	mover.leaveEtcd()
	mover.awaitUpdates(w.demo)
	since := mover.serial(w.demo.Zone)
	mover.publish(w.demo, "alone")
	zone := mover.axfr(w.demo)
	require.Empty(t, w.stored())

	mover.joinEtcd()
	mover.awaitUpdates(w.demo)
	other := w.server()
	require.Equal(t, zone, w.agree(w.demo, mover, other))
	other.publish(w.demo, "shared")
	zone = w.agree(w.demo, other, mover)
	assert.Equal(t, mover.ixfr(w.demo, since), other.ixfr(w.demo, since))

	w.etcd.Members[0].Process.Kill()
	other.leaveEtcd()
	require.Equal(t, zone, other.axfr(w.demo))
	other.publish(w.demo, "alone-again")
	assert.Equal(t, since+3, other.serial(w.demo.Zone))
	zone = other.axfr(w.demo)

	// Its copy is no longer the log's.
	w.resumeEtcd()
	other.joinEtcd()
	w.requireApart(other, zone)
}

func TestAServerWithRecordsOfItsOwnStaysApartUntilItsDataDirIsMoved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	alone := w.stopped()
	alone.Config.Plugin = nil
	strangers := []*server{w.loner(alone), w.loner(w.stopped("etcd_prefix /elsewhere"))}
	member := w.stopped()
	member.restart()
	member.takeOver()
	member.publish(w.demo, "shared")

	for _, stranger := range strangers {
		stranger.publish(w.demo, "own")
		zone := stranger.axfr(w.demo)
		stranger.joinEtcd()
		w.requireApart(stranger, zone)
		member.apply(w.demo, set(w.demo, "later", stranger.Addr().String()))
		w.requireApart(stranger, zone)
		stranger.toOpenBao.Set(relay.None)
		stranger.awaitComplaint("holding back.*served from another store")

		stranger.moveDataDir()
		stranger.awaitUpdates(w.demo)
		w.agree(w.demo, member, stranger)
		stranger.requireText(w.demo, "own")
	}
}

func TestServersAheadOfARestoredEtcdKeepTheirRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(3)
	running, restarted, overtaken := servers[0], servers[1], servers[2]
	running.publish(w.demo, "old")
	member, snapshot := w.etcd.Members[0], filepath.Join(t.TempDir(), "snapshot")
	require.NoError(t, member.CopyTo(snapshot))
	w.resumeEtcd()
	running.awaitUpdates(w.demo)
	running.publish(w.demo, "acknowledged")
	zone := w.agree(w.demo, servers...)

	w.followFeed(servers...)
	overtaken.toEtcd.Set(relay.Cut)
	require.NoError(t, member.RestoreFrom(snapshot))
	w.resumeEtcd()
	restarted.restart()
	w.requireApart(running, zone)
	w.requireApart(restarted, zone)

	// The restored log grows past the others' place in it, with other commits.
	newcomer := w.stopped()
	newcomer.restart()
	newcomer.awaitComplaint("holding back.*an older copy")
	newcomer.takeOver()
	newcomer.requireText(w.demo, "acknowledged")
	for _, label := range []string{"one", "two", "three"} {
		newcomer.publish(w.demo, label)
	}
	overtaken.toEtcd.Set(relay.None)
	restarted.restart()
	for _, s := range servers {
		w.requireApart(s, zone)
	}

	// Nor does a checkpoint of that log replace what they have, although its serials are later.
	w.outgrowLog(newcomer)
	restarted.restart()
	w.requireApart(restarted, zone)
}

func TestAWipedEtcdIsSeededAgain(t *testing.T) {
	t.Parallel()
	for name, wipe := range map[string]func(*world){
		"a new cluster": func(w *world) {
			require.NoError(w.t, w.etcd.Members[0].Wipe())
			w.resumeEtcd()
		},
		"the keys deleted": func(w *world) { require.NoError(w.t, w.etcd.DeletePrefix(w.t.Context(), "/tenantzone/")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newSignedWorld(t, 1)
			servers := w.servers(3)
			behind := servers[2]
			behind.Process.Kill()
			servers[0].publish(w.demo, "kept")
			zone := w.agree(w.demo, servers[:2]...)

			wipe(w)
			for _, s := range servers[:2] {
				s.awaitUpdates(w.demo)
			}
			behind.restart()
			servers = append(servers, w.server())
			require.Equal(t, zone, w.agree(w.demo, servers...))
			servers[1].publish(w.demo, "after")
			w.agree(w.demo, servers...)
		})
	}
}

func TestAReloadKeepsEtcdAndRefusesToChangeIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(2)
	s := servers[0]
	for _, lines := range [][]string{nil, {s.etcdLine(), "etcd_prefix /other"}, {servers[1].etcdLine()}} {
		s.Config.Plugin = lines
		err := s.Reload(t.Context())
		require.ErrorIs(t, err, stack.ErrReloadRefused)
		require.ErrorContains(t, err, "restart")
	}
	s.Config.Plugin = []string{s.etcdLine()}
	require.NoError(t, s.Reload(t.Context()))
	s.publish(w.demo, "out")
	servers[1].awaitText(w.demo, "out", "out")
	servers[1].publish(w.demo, "in")
	s.awaitText(w.demo, "in", "in")

	s.Process.Stop()
	assert.NoError(t, s.Process.Wait())
}

func (s *server) moveDataDir() {
	s.t.Helper()
	s.Process.Kill()
	require.NoError(s.t, os.Rename(s.DataDir, s.DataDir+".old"))
	s.restart()
}
