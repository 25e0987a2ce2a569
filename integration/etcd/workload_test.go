package etcd_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

var registers = []string{"red", "green", "blue"}

const (
	// Each write also adds a record under this name, so the zone shows at the end which writes were committed.
	receipts = "receipts"
	// giveUp is how long a client waits for a reply.
	giveUp = 3 * time.Second
	// slowOperation is the progress that an operation makes if it waited in vain. Without that, a fault that stops every
	// server would last for hundreds of timeouts.
	slowOperation = 100
)

// workload is two clients of each server, one by UDP and one by TCP, that read and write the registers.
type workload struct {
	*world
	servers  []*server
	began    time.Time
	stopping atomic.Bool
	clients  sync.WaitGroup
	// written counts each server's acknowledged writes.
	written []atomic.Int64

	mu      sync.Mutex
	history []operation
	// progress is the clock of the faults. It counts the operations that have ended.
	progress   int
	progressed sync.Cond
}

func (w *world) resetRegisters(s *server) {
	w.t.Helper()
	for _, register := range registers {
		s.apply(w.demo, set(w.demo, register, initial))
	}
}

func (w *world) startWorkload(seed uint64, servers []*server) *workload {
	l := &workload{world: w, servers: servers, began: time.Now(), written: make([]atomic.Int64, len(servers))}
	l.progressed.L = &l.mu
	for id := range 2 * len(servers) {
		l.clients.Go(func() { l.run(id, rand.New(rand.NewPCG(seed, uint64(id)))) })
	}
	w.t.Cleanup(l.stop)
	return l
}

func (l *workload) run(id int, random *rand.Rand) {
	own, network := l.servers[id/2], []string{"udp", "tcp"}[id%2]
	var serial uint32
	for n := 0; !l.stopping.Load(); n++ {
		l.browse(random)
		op := operation{register: registers[random.IntN(len(registers))]}
		kind := random.IntN(5)
		if kind > 0 {
			// Any server's answer is a guess worth testing, and a stale one most of all.
			reply, err := l.servers[random.IntN(len(l.servers))].query("udp", op.register+"."+l.demo.Zone, dns.TypeTXT, giveUp/30)
			if err != nil || !assert.Len(l.t, reply.Answer, 1, "half of an update shows") {
				continue
			}
			op.expect = texts(reply)[0]
		}
		if kind < 3 {
			op.value = fmt.Sprintf("c%d-%d", id, n)
		}
		op = l.perform(own, network, op)
		if op.outcome != applied || op.value == "" {
			continue
		}
		l.written[id/2].Add(1)
		if reply, err := own.query("udp", op.value+"."+receipts+"."+l.demo.Zone, dns.TypeTXT, giveUp); err == nil {
			assert.Len(l.t, reply.Answer, 1, "server %d does not show %s, which it acknowledged", id/2, op.value)
		}
		if reply, err := own.query("udp", l.demo.Zone, dns.TypeSOA, giveUp); err == nil {
			now := reply.Answer[0].(*dns.SOA).Serial
			assert.Greater(l.t, now, serial, "the serial of server %d", id/2)
			serial = now
		}
	}
}

// browse makes a few plain queries, so that a server is sometimes alone in writing.
func (l *workload) browse(random *rand.Rand) {
	s := l.servers[random.IntN(len(l.servers))]
	for range random.IntN(16) {
		reply, err := s.query("udp", registers[random.IntN(len(registers))]+"."+l.demo.Zone, dns.TypeTXT, giveUp/30)
		if err != nil || !assert.Len(l.t, reply.Answer, 1, "half of an update shows") {
			return
		}
	}
}

// addBulk has another tenant write so much that the log is trimmed every few seconds, also under a server that is away.
func (l *workload) addBulk() {
	tenant := l.onboard("tbulk", 2)
	for _, s := range l.servers {
		l.clients.Go(func() {
			for n := 0; l.awaitProgress(10); n++ {
				s.sendWithin(giveUp, "tcp", tenant, set(tenant, fmt.Sprint("port", s.Addr().Port()), bulky(n)))
			}
		})
	}
}

func (l *workload) perform(s *server, network string, op operation) operation {
	m := new(dns.Msg).SetUpdate(l.demo.Zone)
	if op.value != "" {
		m = set(l.demo, op.register, op.value)
		m.Insert(text(l.demo, op.value+"."+receipts, op.value))
	}
	if op.expect != "" {
		m.Used(text(l.demo, op.register, op.expect))
	}
	op.called = time.Since(l.began)
	got := s.sendWithin(giveUp, network, l.demo, m)
	op.returned = time.Since(l.began)
	switch got {
	case noError:
		op.outcome = applied
	case nxRRset:
		op.outcome = failed
	default:
		op.outcome = unknown
		assert.Regexp(l.t, "^(SERVFAIL|no reply)", string(got))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = append(l.history, op)
	l.progress++
	if got == servFail || strings.Contains(string(got), "timeout") {
		l.progress += slowOperation
	}
	l.progressed.Broadcast()
	return op
}

// awaitProgress returns true once progress has risen by n, or false if the workload stops first.
func (l *workload) awaitProgress(n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for goal := l.progress + n; l.progress < goal && !l.stopping.Load(); {
		l.progressed.Wait()
	}
	return !l.stopping.Load()
}

// awaitWrites returns once every server has acknowledged n more writes.
func (l *workload) awaitWrites(n int64) {
	l.t.Helper()
	for i := range l.servers {
		want := l.written[i].Load() + n
		stacktest.Eventually(l.t, fmt.Sprintf("server %d to take writes", i), func() error {
			if missing := want - l.written[i].Load(); missing > 0 {
				return fmt.Errorf("%d are missing", missing)
			}
			return nil
		})
	}
}

func (l *workload) stop() {
	l.mu.Lock()
	l.stopping.Store(true)
	l.progressed.Broadcast()
	l.mu.Unlock()
	l.clients.Wait()
}

// finish stops the clients, adds a read of each register on each server, and returns the values that were committed.
func (l *workload) finish() (committed map[string]bool) {
	l.t.Helper()
	l.stop()
	committed = map[string]bool{}
	for _, s := range l.servers {
		s.awaitUpdates(l.demo)
		for _, register := range registers {
			values, err := s.lookUp(l.demo, register)
			require.NoError(l.t, err)
			require.Len(l.t, values, 1)
			l.perform(s, "tcp", operation{register: register, expect: values[0]})
		}
		for _, line := range s.axfr(l.demo) {
			if value, _, ok := strings.Cut(line, "."+receipts+"."); ok {
				committed[value] = true
			}
		}
	}
	return committed
}
