package crash_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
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

// Each writer has slots names, and fills them in turn, so that the zone stays small.
const writers, slots = 8, 16

// writer sends numbered updates, one at a time. The zone's content follows from the number of its last one, so a lost
// update and half of one both show.
type writer struct {
	id          int
	acked, sent int
}

// records is what update n adds: a count, and a slot with a text and an address, which gets a PTR in another zone.
func (wr *writer) records(zone string, n int) (count, text, address dns.RR) {
	slot, number := fmt.Sprintf("s%d.w%d.%s", n%slots, wr.id, zone), strconv.Itoa(n)
	return &dns.TXT{Hdr: header(fmt.Sprintf("w%d.%s", wr.id, zone), dns.TypeTXT), Txt: []string{number}},
		&dns.TXT{Hdr: header(slot, dns.TypeTXT), Txt: []string{number, strings.Repeat("x", 200)}},
		&dns.A{Hdr: header(slot, dns.TypeA), A: net.IPv4(10, 20, 129, byte(wr.id*2*slots+n%(2*slots)))}
}

// run ends when the server does. It tells progress of each acknowledgement.
func (wr *writer) run(t *testing.T, w *world, progress chan<- struct{}) {
	client := dns.Client{Net: "tcp", Timeout: patience}
	conn, err := client.Dial(w.server.Addr().String())
	if err != nil {
		return
	}
	defer conn.Close()
	for {
		wr.sent = wr.acked + 1
		count, text, address := wr.records(w.tenant.Zone, wr.sent)
		m := new(dns.Msg).SetUpdate(w.tenant.Zone)
		m.RemoveName([]dns.RR{count, text})
		m.Insert([]dns.RR{count, text, address})
		client.TsigSecret = w.tenant.Key.Sign(m)
		reply, _, err := client.ExchangeWithConn(m, &dns.Conn{Conn: conn.Conn}) // a Conn would chain the MACs
		if err != nil || !assert.Equal(t, dns.RcodeSuccess, reply.Rcode) {
			return
		}
		wr.acked = wr.sent
		select {
		case progress <- struct{}{}:
		default:
		}
	}
}

// check returns how many records of each zone are the writer's. It goes on from the update that the zone has.
func (wr *writer) check(t *testing.T, forward, reverse version) (inForward, inReverse int) {
	has := func(v version, r dns.RR) bool { return v.records[r.String()] != nil }
	if count, _, _ := wr.records(forward.zone, wr.sent); has(forward, count) {
		wr.acked = wr.sent
	}
	wr.sent = wr.acked
	if wr.acked == 0 {
		return 0, 0
	}
	count, _, _ := wr.records(forward.zone, wr.acked)
	require.True(t, has(forward, count), "update %d of writer %d was acknowledged, and is lost", wr.acked, wr.id)
	for n := max(1, wr.acked-slots+1); n <= wr.acked; n++ {
		_, text, address := wr.records(forward.zone, n)
		name, err := dns.ReverseAddr(dns.Field(address, 1))
		require.NoError(t, err)
		pointer := &dns.PTR{Hdr: header(name, dns.TypePTR), Ptr: address.Header().Name}
		require.True(t, has(forward, text) && has(forward, address) && has(reverse, pointer), "update %d of writer %d is not whole", n,
			wr.id)
		inReverse++
	}
	return 1 + 2*inReverse, inReverse
}

// watchSerial returns the last serial that the server showed before it ended.
func (w *world) watchSerial(t *testing.T, last uint32) uint32 {
	for {
		reply, err := w.exchange(new(dns.Msg).SetQuestion(w.tenant.Zone, dns.TypeSOA), nil)
		if err != nil || !assert.Len(t, reply.Answer, 1) {
			return last
		}
		serial := reply.Answer[0].(*dns.SOA).Serial
		assert.GreaterOrEqual(t, int32(serial-last), int32(0), "the serial went back")
		last = serial
		time.Sleep(2 * time.Millisecond) // a pace that leaves the writers the processor
	}
}

// killDuringStart runs the server for a part of the time that a start takes.
func (w *world) killDuringStart(t *testing.T, after time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), after)
	defer cancel()
	if err := w.server.Start(ctx); err != nil {
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	w.server.Process.Kill()
}

// killer kills a server under the writers, again and again, and checks the tenant's zones after each start.
type killer struct {
	*world
	writers []*writer
	// forward and reverse are as the last start found them. The sizes are those from before any writer.
	forward, reverse         version
	forwardSize, reverseSize int
	// seen is the last serial that the server showed.
	seen      uint32
	startTime time.Duration

	updates, inFlight, keptInFlight, increments int
}

func newKiller(t *testing.T, w *world) *killer {
	k := &killer{world: w, forward: w.axfr(t, w.tenant.Zone), reverse: w.axfr(t, w.tenant.ReverseZones[0])}
	k.forwardSize, k.reverseSize = k.forward.size(), k.reverse.size()
	for id := range writers {
		k.writers = append(k.writers, &writer{id: id})
	}
	return k
}

// killUnderLoad kills the server once an update has been acknowledged and await has returned. progress tells of the later ones.
func (k *killer) killUnderLoad(t *testing.T, await func(progress <-chan struct{})) {
	var running sync.WaitGroup
	defer running.Wait()
	defer k.server.Process.Kill()
	progress := make(chan struct{}, 1500)
	for _, wr := range k.writers {
		running.Go(func() { wr.run(t, k.world, progress) })
	}
	running.Go(func() { k.seen = k.watchSerial(t, k.forward.serial) })
	awaitUpdates(t, progress, 1)
	await(progress)
}

func awaitUpdates(t *testing.T, progress <-chan struct{}, n int) {
	for range n {
		select {
		case <-progress:
		case <-time.After(patience):
			t.Fatal("no update is acknowledged")
		}
	}
}

func (k *killer) restartAndCheck(t *testing.T) {
	// The log has a line for each update, and a start reads all of it.
	require.NoError(t, os.Truncate(filepath.Join(k.server.DataDir, "..", "coredns.log"), 0))
	began := time.Now()
	require.NoError(t, k.server.Start(t.Context()))
	k.startTime = time.Since(began)

	forward, reverse := k.axfr(t, k.forward.zone), k.axfr(t, k.reverse.zone)
	inForward, inReverse := k.forwardSize, k.reverseSize
	k.updates = 0
	for _, wr := range k.writers {
		acked := wr.acked
		k.inFlight += wr.sent - acked
		f, r := wr.check(t, forward, reverse)
		inForward, inReverse = inForward+f, inReverse+r
		k.keptInFlight += wr.acked - acked
		k.updates += wr.acked
	}
	require.Equal(t, inForward, forward.size())
	require.Equal(t, inReverse, reverse.size())
	require.GreaterOrEqual(t, int32(forward.serial-k.seen), int32(0), "the serial went back")
	require.Positive(t, int32(reverse.serial-k.reverse.serial))
	require.False(t, k.forward.proofs > 0 && forward.proofs == 0 || k.reverse.proofs > 0 && reverse.proofs == 0, "the signatures are gone")
	if k.follow(t, k.forward, forward) && k.follow(t, k.reverse, reverse) {
		k.increments++
	}
	k.forward, k.reverse = forward, reverse
}

func TestSoakSIGKILLUnderLoadLosesNothingAndHalvesNothing(t *testing.T) {
	t.Parallel()
	kills, mostUpdates := 4, 300
	if stacktest.Soak() {
		kills, mostUpdates = 100, 1500
	}
	for seed, name := range []string{"unsigned", "signed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, random, signed := newWorld(t), rand.New(rand.NewPCG(8, uint64(seed))), name == "signed"
			w.setPool(t, stack.Fields{"dnssec": signed})
			w.start(t)
			k := newKiller(t, w)
			require.Equal(t, signed, k.forward.proofs > 0 && k.reverse.proofs > 0)
			firstSerial, startKills := k.forward.serial, 0

			for kill := range kills {
				k.killUnderLoad(t, func(progress <-chan struct{}) {
					awaitUpdates(t, progress, random.IntN(mostUpdates))
					time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond) // to anywhere in a commit
				})
				if kill%4 == 3 {
					w.killDuringStart(t, time.Duration(random.Float64()*float64(k.startTime)))
					startKills++
				}
				k.restartAndCheck(t)
				require.EqualValues(t, k.updates, k.forward.serial-firstSerial, "each update has one serial")
			}
			require.Positive(t, k.increments, "no IXFR was incremental")
			t.Logf("%d kills under load and %d during a start: %d updates, none lost; %d of %d in flight were kept, whole; "+
				"%d IXFRs across a kill", kills, startKills, k.updates, k.keptInFlight, k.inFlight, k.increments)
		})
	}
}
