package etcd_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/etcd"
	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// victims is what a fault may strike.
type victims struct {
	*world
	server *server
	leader *etcd.Member
}

// fault begins a failure, and returns what ends it.
type fault struct {
	name  string
	begin func(victims) (end func())
}

var faults = []fault{
	{"a server is killed", func(v victims) func() {
		v.server.Process.Kill()
		return v.server.restart
	}},
	{"a server is paused", func(v victims) func() {
		require.NoError(v.t, v.server.Process.Signal(syscall.SIGSTOP))
		return func() { require.NoError(v.t, v.server.Process.Signal(syscall.SIGCONT)) }
	}},
	{"a server is cut off while etcd compacts", func(v victims) func() {
		v.server.toEtcd.Set(relay.Cut)
		return func() {
			require.NoError(v.t, v.etcd.Compact(v.t.Context()))
			v.server.toEtcd.Set(relay.None)
		}
	}},
	{"a server is in a black hole", func(v victims) func() {
		v.server.toEtcd.Set(relay.BlackHole)
		return func() { v.server.toEtcd.Set(relay.None) }
	}},
	{"a server's replies are lost", func(v victims) func() {
		v.server.toEtcd.Set(relay.HoldReplies)
		return func() {
			v.server.toEtcd.Set(relay.Cut)
			v.server.toEtcd.Set(relay.None)
		}
	}},
	{"the leader is killed", func(v victims) func() {
		v.leader.Process.Kill()
		return v.resumeEtcd
	}},
	{"the leader is in a black hole", func(v victims) func() { return v.isolate(v.leader, relay.BlackHole) }},
	{"a follower is cut off", func(v victims) func() { return v.isolate(v.etcd.Next(v.leader), relay.Cut) }},
	{"two members and a server are killed", func(v victims) func() {
		v.leader.Process.Kill()
		v.etcd.Next(v.leader).Process.Kill()
		v.server.restart()
		return v.resumeEtcd
	}},
}

func (v victims) isolate(m *etcd.Member, fault relay.Fault) (end func()) {
	v.etcd.Isolate(m, fault)
	return func() {
		v.etcd.Isolate(m, relay.None)
		v.resumeEtcd()
	}
}

func TestSoakUpdatesAreLinearizableUnderKillsAndPartitions(t *testing.T) {
	t.Parallel()
	// A fault's length is counted in the clients' operations, so a slow machine sees as much happen during it as a fast one.
	seeds, passes, longest := 1, 1, 600
	if stacktest.Soak() {
		seeds, passes, longest = 6, 2, 1600
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			build := newSignedWorld
			if seed%3 == 2 {
				build = newWorld
			}
			w, random := build(t, 3), rand.New(rand.NewPCG(seed, 0))
			servers := w.servers(3)
			w.resetRegisters(servers[0])
			w.agree(w.demo, servers...)
			since := servers[0].serial(w.demo.Zone)

			l := w.startWorkload(seed, servers)
			bulk := seed%2 == 1
			if bulk {
				l.addBulk()
			}
			l.awaitWrites(10)
			for _, i := range random.Perm(passes * len(faults)) {
				leader, err := w.etcd.Leader(t.Context())
				require.NoError(t, err)
				f, length := faults[i%len(faults)], random.IntN(longest)
				struck := servers[random.IntN(len(servers))]
				end := f.begin(victims{w, struck, leader})
				l.awaitProgress(length)
				end()
				ended := time.Now()
				l.awaitWrites(5)
				t.Logf("%s for %d operations; all were writing %s later", f.name, length, time.Since(ended).Round(time.Millisecond))
				w.verifyIfSigned(w.demo, struck)
			}
			committed := l.finish()

			w.agree(w.demo, servers...)
			assert.Equal(t, since+uint32(len(committed)), servers[0].serial(w.demo.Zone), "each write raises the serial once")
			checkpoints := 0
			for _, s := range servers {
				checkpoints += strings.Count(s.Process.Log(), "wrote a checkpoint")
			}
			t.Logf("%d checkpoints were written", checkpoints)
			assert.True(t, !bulk || checkpoints > 1, "the log was never trimmed")
			outcomes, surprises := map[outcome]int{}, 0
			for _, op := range l.history {
				outcomes[op.outcome]++
				if op.outcome != unknown && op.value != "" {
					require.Equal(t, op.outcome == applied, committed[op.value], "whether %+v was committed", op)
				} else if committed[op.value] {
					surprises++
				}
			}
			t.Logf("%d operations: %d applied, %d failed their prerequisite, %d unknown, of which %d were committed",
				len(l.history), outcomes[applied], outcomes[failed], outcomes[unknown], surprises)
			assert.Len(t, outcomes, 3, "the run must see every outcome")
			assert.Equal(t, porcupine.Ok, check(l.history, committed))
		})
	}
}

func TestTheCheckerRejectsServersThatShareNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := []*server{w.loner(w.stopped()), w.loner(w.stopped("etcd_prefix /other"))}
	for _, s := range servers {
		w.resetRegisters(s)
	}
	l := w.startWorkload(0, servers)
	l.awaitWrites(20)
	committed := l.finish()
	assert.Equal(t, porcupine.Illegal, check(l.history, committed))
}
