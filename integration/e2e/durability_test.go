package e2e_test

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// load is a stream of updates to tdemo's zone, each for a new name. A writer ends at its first failure.
type load struct {
	stopping atomic.Bool
	writers  sync.WaitGroup

	mu           sync.Mutex
	acknowledged []string
	failures     []error
}

// startLoad starts one writer for each of networks.
func (w *world) startLoad(t *testing.T, prefix string, networks ...string) *load {
	t.Helper()
	l := &load{}
	for writer, network := range networks {
		l.writers.Go(func() {
			for i := 0; !l.stopping.Load(); i++ {
				name := fmt.Sprintf("%s-%d-%d.%s", prefix, writer, i, demoZone)
				reply, err := w.goUpdate(network, w.demo.Key, name, time.Now())
				if err == nil && reply.Rcode != dns.RcodeSuccess {
					err = fmt.Errorf("%s: %s", name, dns.RcodeToString[reply.Rcode])
				}
				if l.note(name, err); err != nil {
					return
				}
				time.Sleep(10 * time.Millisecond) // a pace that keeps inside a tenant's limits
			}
		})
	}
	t.Cleanup(l.stop)
	l.await(t, 20)
	return l
}

func (l *load) note(name string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.failures = append(l.failures, err)
	} else {
		l.acknowledged = append(l.acknowledged, name)
	}
}

func (l *load) progress() (int, []error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acknowledged), l.failures
}

// await returns after n more updates are acknowledged, and requires that none has failed.
func (l *load) await(t *testing.T, n int) {
	t.Helper()
	before, _ := l.progress()
	stacktest.Eventually(t, "updates to be acknowledged", func() error {
		count, failures := l.progress()
		require.Empty(t, failures)
		if count < before+n {
			return fmt.Errorf("%d of %d", count-before, n)
		}
		return nil
	})
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.writers.Wait()
}

// requireAnswered asks for every name that a stopped load had acknowledged.
func (w *world) requireAnswered(t *testing.T, l *load) {
	t.Helper()
	client := dns.Client{Timeout: 10 * time.Second}
	for _, name := range l.acknowledged {
		reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(name, dns.TypeA), w.server.Addr().String())
		require.NoError(t, err)
		require.Len(t, reply.Answer, 1, "%s was acknowledged, and is lost", name)
	}
}

func TestAcknowledgedUpdatesSurviveSIGKILLWithOpenBaoSealed(t *testing.T) {
	t.Parallel()
	ctx, host := t.Context(), stacktest.OwnHost(t)
	w := newSite(t, host)
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{AppRole: true})
	w.publishes(t, w.demo, "kept")
	w.publishes(t, w.demo, "deleted")
	w.as(w.demo).Apply(t, "update add 1."+demoReverse+" 60 PTR kept."+demoZone)

	require.NoError(t, host.Seal(ctx))
	require.NoError(t, w.server.WaitPolls(ctx, stack.PollFailed, 2))
	w.as(w.demo).Apply(t, "update delete deleted."+demoZone)
	w.publishes(t, w.other, "while-sealed")

	for round := range 3 {
		// Over TCP a writer learns of the crash at once.
		l := w.startLoad(t, fmt.Sprintf("round%d", round), "tcp", "tcp", "tcp", "tcp")
		serial := w.serial(t, demoZone)
		l.await(t, 5)
		w.server.Process.Kill()
		require.NoError(t, w.server.Start(ctx))
		l.stop()

		w.requireAnswered(t, l)
		requireLater(t, w.serial(t, demoZone), serial)
		w.answers(t, w.demo, "kept")
		w.answers(t, w.other, "while-sealed")
		require.Equal(t, []string{"kept." + demoZone}, w.dig(t, "-x", "10.20.129.1").Values())
		require.Equal(t, "NXDOMAIN", w.dig(t, "deleted."+demoZone).Status)

		w.publishes(t, w.demo, fmt.Sprintf("after%d", round))
		require.Equal(t, refused, w.as(w.other).Send(t, addA(demoZone, "trespass", "10.20.130.1")...))
		require.NotEmpty(t, tool.Transfer(t, w.server.Addr(), w.demo.Key, demoZone).Answer)
	}
	polls, err := w.server.Polls(ctx, stack.PollOK)
	require.NoError(t, err)
	require.Zero(t, polls, "the host was to be sealed all along")

	// Provisioning comes back by itself, after an unseal and after a crash of the host.
	before := w.contents(t)
	require.NoError(t, host.Unseal(ctx))
	w.followsFeed(t, "tunsealed")
	require.NoError(t, host.Restart(ctx))
	w.followsFeed(t, "trestarted")
	require.ElementsMatch(t, before, w.contents(t))
}

func TestAReloadGoodOrBrokenLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.other, "kept")
	base := w.server.Config

	taken := stacktest.Port(t)
	occupant, err := net.Listen("tcp", taken.V4().String())
	require.NoError(t, err)
	defer occupant.Close()

	steps := []struct {
		name string
		edit func(*stack.CoreDNSConfig)
		// complaint is what the log must say of a broken Corefile.
		complaint string
	}{
		{"unchanged", func(*stack.CoreDNSConfig) {}, ""},
		{"another plugin", func(c *stack.CoreDNSConfig) { c.Block = []string{"cache"} }, ""},
		{"another login", func(c *stack.CoreDNSConfig) { c.AppRole = true }, ""},
		{"an unknown directive", func(c *stack.CoreDNSConfig) { c.Block = []string{"nonesuch"} }, "nonesuch"},
		{"an unknown option", func(c *stack.CoreDNSConfig) { c.Plugin = []string{"nonesuch 1"} }, "nonesuch"},
		{"a bad plugin before ours", func(c *stack.CoreDNSConfig) { c.Block = []string{"acl {", "nonesuch", "}"} }, "nonesuch"},
		{"a bad plugin after ours", func(c *stack.CoreDNSConfig) { c.Block = []string{"forward ."} }, "forward"},
		{"a port in use", func(c *stack.CoreDNSConfig) {
			c.After = []string{fmt.Sprintf("example.org:%d {", taken.Number()), "bind 127.0.0.1", "}"}
		}, "address already in use"},
		{"good again", func(*stack.CoreDNSConfig) {}, ""},
	}
	for i, step := range steps {
		passed := t.Run(step.name, func(t *testing.T) {
			l := w.startLoad(t, fmt.Sprintf("step%d", i), "udp", "udp", "tcp", "tcp")
			w.server.Config = base
			step.edit(&w.server.Config)
			err := w.server.Reload(t.Context())
			if step.complaint == "" {
				require.NoError(t, err)
			} else {
				require.ErrorIs(t, err, stack.ErrReloadRefused)
				require.ErrorContains(t, err, step.complaint)
			}
			l.await(t, 20)
			l.stop()

			require.Empty(t, l.failures)
			w.requireAnswered(t, l)
			w.answers(t, w.other, "kept")
			require.NotEmpty(t, w.dig(t, "+tcp", "kept."+otherZone).Answer)
			w.followsFeed(t, fmt.Sprintf("tstep%d", i))
		})
		require.True(t, passed, "each step builds on the last")
	}

	before := w.contents(t)
	w.restartWithoutFeed(t)
	require.ElementsMatch(t, before, w.contents(t))
}

func TestTheReloadPluginAppliesAnEditedCorefile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Block: []string{"reload 2s 1s"}})
	w.publishes(t, w.demo, "kept")

	w.server.Config.Block = append(w.server.Config.Block, "log")
	require.NoError(t, w.server.WriteCorefile())
	stacktest.Eventually(t, "the added log plugin to see a query", func() error {
		w.answers(t, w.demo, "kept")
		if !strings.Contains(w.server.Process.Log(), "A IN kept."+demoZone) {
			return fmt.Errorf("the log has no query for kept.%s", demoZone)
		}
		return nil
	})
	w.publishes(t, w.demo, "after")
	w.followsFeed(t, "tafter")
}

func TestSIGTERMEndsTheServerCleanlyAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.demo, "kept")
	before := w.contents(t)

	w.server.Process.Stop()
	require.NoError(t, w.server.Process.Wait())
	require.NoError(t, w.server.Start(t.Context()))
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	require.ElementsMatch(t, before, w.contents(t))
}
