package overload_test

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// The bytes between samples of the heap: the runtime's own, and few enough to show a small leak.
const defaultSampling, fineSampling = 512 << 10, 16 << 10

// ownHeap estimates the bytes in use but for Pebble's memory tables and block cache. Those have fixed limits, and take
// longer than any test to reach them.
func (w *world) ownHeap(t *testing.T, sampling float64) int {
	t.Helper()
	_, samples, _ := strings.Cut(w.heapProfile(t), "\n")
	var total float64
	for sample := range strings.SplitSeq(samples, "\n\n") {
		var count, bytes float64
		_, err := fmt.Sscanf(sample, "%f: %f [", &count, &bytes)
		if err == nil && count > 0 && !strings.Contains(sample, "/internal/manual.New") {
			total += bytes / (1 - math.Exp(-bytes/count/sampling))
		}
	}
	require.Positive(t, total)
	return int(total)
}

// round is a little of everything at once. It leaves the zones no larger than the rounds before it did.
func (w *world) round(n int) error {
	loud, quiet, name := w.loud, w.quiet, fmt.Sprintf("h%d.", n%20)
	expect := func(c client, network string, m *dns.Msg, rcode int) func() error {
		return func() error {
			_, err := c.exchange(network, m, rcode)
			return err
		}
	}
	ask := func(name string, qtype uint16) *dns.Msg { return new(dns.Msg).SetQuestion(name, qtype) }
	address := &dns.A{
		Hdr: dns.RR_Header{Name: name + loud.Zone, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 60}, A: net.IPv4(10, 20, 129, byte(n)),
	}
	leased := quiet.replacing(text(fmt.Sprintf("lease%d.%s", n%50, quiet.Zone), "soon gone"))
	leased.SetEdns0(1232, false).IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_UL{Code: dns.EDNS0UL, Lease: 2}}
	history := ask("history."+loud.Zone, dns.TypeTXT)
	history.Question[0].Qclass = dns.ClassCHAOS
	stranger := client{&stack.Tenant{Key: stack.Key{Name: fmt.Sprintf("k%d.", n), Secret: loud.Key.Secret}}, loud.server}
	trespass := quiet.replacing(text(name+quiet.Zone, "not mine"))

	work := []func() error{
		func() error { return loud.publish("udp", address) },
		func() error { return quiet.publish("udp", text("u"+name+quiet.Zone, fmt.Sprint(n))) },
		func() error {
			return quiet.publish("tcp", text("t"+name+quiet.Zone, fmt.Sprint(n), strings.Repeat("x", 255)))
		},
		expect(quiet, "udp", quiet.sign(leased), dns.RcodeSuccess),
		expect(loud, "udp", loud.sign(trespass), dns.RcodeRefused),
		expect(loud, "tcp", trespass, dns.RcodeRefused),
		expect(stranger, "udp", stranger.sign(trespass), dns.RcodeNotAuth),
		expect(loud, "udp", loud.sign(ask(loud.Zone, dns.TypeSOA)), dns.RcodeSuccess),
		expect(loud, "udp", ask(fmt.Sprintf("z%d.example.", n), dns.TypeSOA), dns.RcodeRefused),
		expect(loud, "tcp", loud.sign(history), dns.RcodeSuccess),
		func() error { return quiet.transfer(new(dns.Msg).SetAxfr(quiet.Zone)) },
		func() error {
			reply, err := loud.exchange("udp", ask(loud.Zone, dns.TypeSOA), dns.RcodeSuccess)
			if err != nil {
				return err
			}
			return loud.transfer(new(dns.Msg).SetIxfr(loud.Zone, reply.Answer[0].(*dns.SOA).Serial-5, "ns.", "mail."))
		},
		func() error {
			conn, err := net.Dial("tcp", loud.server)
			if err != nil {
				return err
			}
			_, err = conn.Write(promise)
			return errors.Join(err, conn.Close())
		},
	}
	for i := range 40 {
		work = append(work, expect(quiet, "udp", ask(fmt.Sprintf("no%d-%d.%s", n, i, quiet.Zone), dns.TypeA).SetEdns0(1232, false),
			dns.RcodeNameError))
	}
	failures := make([]error, len(work))
	var all sync.WaitGroup
	for i, do := range work {
		all.Go(func() { failures[i] = do() })
	}
	all.Wait()
	return errors.Join(failures...)
}

// provision is what an operator does now and then.
func (w *world) provision(t *testing.T) {
	t.Helper()
	brief := client{stacktest.Onboard(t, w.site, "tbrief", stack.Fields{"index": 3}), w.loud.server}
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	require.NoError(t, brief.publish("udp", text("a."+brief.Zone, "brief")))
	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tbrief"))
	_, err := w.quiet.Write(t.Context(), "self/creds", stack.Fields{"ttl": "5s"})
	require.NoError(t, err)
	require.NoError(t, w.server.Reload(t.Context()))
}

func TestSoakMixedLoadGrowsNeitherGoroutinesNorHeap(t *testing.T) {
	t.Parallel()
	const stages, warmUp, pace = 5, 1, 125 * time.Millisecond
	length, provisionEvery := 5*time.Second, time.Second
	if stacktest.Soak() {
		length, provisionEvery = 10*time.Minute, 15*time.Second
	}
	w := newWorld(t, stack.CoreDNSConfig{
		Launcher: []string{"env", fmt.Sprint("GODEBUG=memprofilerate=", fineSampling)},
		Plugin:   []string{"cookies", "rate_limit 10000"},
	})

	var heap, goroutines, rounds int
	for stage := 1; stage <= stages; stage++ {
		var provisionAt time.Time
		for end := time.Now().Add(length / stages); time.Now().Before(end); rounds++ {
			if time.Now().After(provisionAt) {
				w.provision(t)
				provisionAt = time.Now().Add(provisionEvery)
			}
			next := time.After(pace)
			require.NoError(t, w.round(rounds))
			<-next
		}
		w.heapProfile(t) // a pool gives up its memory in the second collection
		now := w.ownHeap(t, fineSampling)
		if stage == warmUp {
			heap, goroutines = now, w.goroutines(t)
		}
		t.Logf("stage %d: %d requests, %d goroutines, a heap of %d KiB without Pebble's buffers and %d KiB with them, %d s of CPU",
			stage, w.metric(t, "coredns_dns_requests_total", nil), w.awaitGoroutines(t, goroutines), now>>10, w.heap(t)>>10,
			w.metric(t, "process_cpu_seconds_total", nil))
		assert.Less(t, now-heap, mib)
	}
	assert.NotContains(t, w.server.Process.Log(), "[ERROR]")
}
