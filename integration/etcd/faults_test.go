package etcd_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

func TestAServerCatchesUpAfterItsWatchIsLost(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(w *world, s *server, commit func()){
		"closed": func(_ *world, s *server, commit func()) {
			s.toEtcd.Set(relay.Cut)
			commit()
		},
		"closed, and etcd compacted": func(w *world, s *server, commit func()) {
			s.toEtcd.Set(relay.Cut)
			commit()
			require.NoError(w.t, w.etcd.Compact(w.t.Context()))
		},
		"silent for good": func(_ *world, s *server, commit func()) {
			s.toEtcd.Strand()
			commit()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, 1)
			servers := w.servers(2)
			writer, reader := servers[0], servers[1]
			since := writer.serial(w.demo.Zone)
			fault(w, reader, func() {
				for i := range 5 {
					writer.publish(w.demo, fmt.Sprint("missed", i))
				}
				reader.requireText(w.demo, "missed4")
			})
			reader.toEtcd.Set(relay.None)
			reader.awaitText(w.demo, "missed4", "missed4")

			writer.publish(w.demo, "watched")
			reader.awaitText(w.demo, "watched", "watched")
			assert.Equal(t, writer.ixfr(w.demo, since), reader.ixfr(w.demo, since))
		})
	}
}

func TestAnUpdateWhoseReplyFromEtcdIsLostIsCommittedOnce(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(s *server, answered <-chan struct{}){
		"the connection closes": func(s *server, _ <-chan struct{}) { s.toEtcd.Set(relay.Cut) },
		"the reply is late":     func(_ *server, answered <-chan struct{}) { <-answered },
		"the server is killed":  func(s *server, _ <-chan struct{}) { s.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newSignedWorld(t, 1)
			servers := w.servers(2)
			unsure, other := servers[0], servers[1]
			unsure.publish(w.demo, "before")
			since := unsure.serial(w.demo.Zone)

			unsure.toEtcd.Set(relay.HoldReplies)
			var got answer
			answered := make(chan struct{})
			go func() {
				defer close(answered)
				got = unsure.send("tcp", w.demo, claim(w.demo, "name", "unsure"))
			}()
			other.awaitText(w.demo, "name", "unsure")
			// The prerequisite holds again, so a second try would go through.
			other.apply(w.demo, remove(w.demo, "name"))
			lose(unsure, answered)
			unsure.toEtcd.Set(relay.None)
			<-answered
			assert.Regexp(t, "^(NOERROR|SERVFAIL|no reply)", string(got))

			unsure.awaitUpdates(w.demo)
			unsure.publish(w.demo, "after")
			w.agree(w.demo, servers...)
			other.requireText(w.demo, "name")
			assert.Equal(t, since+3, other.serial(w.demo.Zone))
			assert.Equal(t, other.ixfr(w.demo, since), unsure.ixfr(w.demo, since))
		})
	}
}

func TestACommitThatReachesEtcdLateOverwritesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(2)
	late, other := servers[0], servers[1]
	since := late.serial(w.demo.Zone)

	late.toEtcd.Set(relay.BlackHole)
	require.Equal(t, servFail, late.send("udp", w.demo, claim(w.demo, "name", "late")))
	late.requireText(w.demo, "name")
	other.apply(w.demo, claim(w.demo, "name", "other"))
	late.toEtcd.Set(relay.None)

	late.awaitUpdates(w.demo)
	w.agree(w.demo, servers...)
	late.requireText(w.demo, "name", "other")
	assert.Equal(t, since+1, late.serial(w.demo.Zone))
}

func TestUpdatesGoOnWithAnyOneMemberAway(t *testing.T) {
	t.Parallel()
	w := newSignedWorld(t, 3)
	servers := w.servers(3)
	ctx, round := t.Context(), 0
	// An update in the middle of an election may fail, and so is sent until it is taken.
	everyServerWrites := func(after string) {
		began, failed := time.Now(), 0
		for range 3 {
			for i, s := range servers {
				round++
				label := fmt.Sprint("round", round)
				s.eventually("an update "+after, func() error {
					if answer := s.send("udp", w.demo, set(w.demo, label, label)); answer != noError {
						failed++
						require.Equal(t, servFail, answer)
						return fmt.Errorf("server %d answers %s", i, answer)
					}
					return nil
				})
				servers[(i+1)%3].awaitText(w.demo, label, label)
			}
		}
		t.Logf("%s: 9 updates took %s, with %d SERVFAIL", after, time.Since(began), failed)
	}
	since := servers[0].serial(w.demo.Zone)

	require.NoError(t, w.etcd.MoveLeader(ctx))
	everyServerWrites("after a handover")

	leader, err := w.etcd.Leader(ctx)
	require.NoError(t, err)
	w.etcd.Isolate(leader, relay.BlackHole)
	everyServerWrites("with the old leader cut off from its peers")
	successor, err := w.etcd.Leader(ctx)
	require.NoError(t, err)
	require.NotSame(t, leader, successor)
	w.etcd.Isolate(leader, relay.None)
	w.resumeEtcd()

	successor.Process.Kill()
	everyServerWrites("with the leader killed")

	w.agree(w.demo, servers...)
	assert.Equal(t, since+uint32(round), servers[0].serial(w.demo.Zone))
}

func TestWithNoQuorumQueriesGoOnAndUpdatesFail(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3)
	revoked, err := stack.Decode[stack.Key](w.write("tenants/tdemo/keys/revoked", nil))
	require.NoError(t, err)
	servers := w.servers(2)
	running, restarted := servers[0], servers[1]
	running.publish(w.demo, "kept")
	zone := w.agree(w.demo, servers...)

	w.etcd.Members[0].Process.Kill()
	w.etcd.Members[1].Process.Kill()
	restarted.restart()
	for _, s := range servers {
		s.requireText(w.demo, "kept", "kept")
		for range 100 { // The log is to have one complaint for them all.
			require.Equal(t, servFail, s.send("udp", w.demo, set(w.demo, "unsure", "unsure")))
		}
		assert.Equal(t, servFail, s.send("udp", w.demo, probe(w.demo)), "a prerequisite that holds here may not hold elsewhere")
		assert.Equal(t, servFail, s.send("udp", w.demo, claim(w.demo, "kept", "again")), "nor need one that fails here")
		transferred, err := s.transfer(revoked, new(dns.Msg).SetAxfr(w.demo.Zone))
		require.NoError(t, err)
		assert.Equal(t, zone, transferred)
		assert.Len(t, s.complaints("etcd"), 1, strings.Join(s.complaints(""), "\n"))
	}

	// A key that is revoked meanwhile stops, and a tenant that comes is not forgotten.
	meanwhile := w.onboard("tmeanwhile", 2)
	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo/keys/revoked"))
	for _, s := range servers {
		s.eventually("the revoked key to stop", func() error {
			if _, err := s.transfer(revoked, new(dns.Msg).SetAxfr(w.demo.Zone)); err == nil {
				return errors.New("it still transfers")
			}
			return nil
		})
	}
	w.resumeEtcd()
	for i, s := range servers {
		s.awaitUpdates(meanwhile)
		s.publish(w.demo, fmt.Sprint("back", i))
	}
	w.agree(w.demo, servers...)
}

func TestAFullEtcdIsReportedOnceAndUntilItHasRoom(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	s := w.server()
	s.publish(w.demo, "kept")
	up := func() float64 {
		value, err := s.Metric(t.Context(), "coredns_tenantzone_etcd_up", nil)
		require.NoError(t, err)
		return value
	}

	require.NoError(t, w.etcd.SetFull(t.Context(), true))
	for range 4 {
		require.Equal(t, servFail, s.send("udp", w.demo, set(w.demo, "more", "more")))
		w.followFeed(s) // time enough to read etcd, which still works
		require.Zero(t, up())
	}
	assert.Len(t, s.complaints("defragment"), 1)
	joining := w.stopped()
	joining.restart()
	joining.awaitText(w.demo, "kept", "kept")

	require.NoError(t, w.etcd.SetFull(t.Context(), false))
	s.awaitUpdates(w.demo)
	s.publish(w.demo, "more")
	assert.Equal(t, 1.0, up())
}
