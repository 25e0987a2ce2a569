package secondaries_test

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// inflate adds about 6 MB to the zone: more than its journal keeps, and more than the kernel buffers for a connection.
func (w *world) inflate() {
	w.t.Helper()
	texts := slices.Repeat([]string{strings.Repeat("x", 255)}, 200)
	for i := range 120 {
		require.NoError(w.t, w.replace(w.tenant, txt(fmt.Sprintf("m%d.%s", i, zone), texts...)))
	}
}

// beginTransfer asks for the zone. Its messages are read only as fast as the caller takes them.
func (w *world) beginTransfer() <-chan *dns.Envelope {
	w.t.Helper()
	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(w.server.Addr()))
	require.NoError(w.t, err)
	require.NoError(w.t, conn.SetReadBuffer(128<<10))
	request := new(dns.Msg).SetAxfr(zone)
	transfer := dns.Transfer{Conn: &dns.Conn{Conn: conn}, ReadTimeout: patience, TsigSecret: w.tenant.Key.Sign(request)}
	messages, err := transfer.In(request, "")
	require.NoError(w.t, err)
	return messages
}

// count sets two names, at the two ends of the zone, to a number.
func (w *world) count(n int) error {
	return w.replace(w.tenant, txt("a."+zone, strconv.Itoa(n)), txt("z."+zone, strconv.Itoa(n)))
}

// requireSnapshot reads the rest of a transfer, in which the count must agree with the serial. It returns the count.
func requireSnapshot(t *testing.T, first *dns.Envelope, rest <-chan *dns.Envelope, serialAtZero uint32) uint32 {
	t.Helper()
	require.NoError(t, first.Error)
	records := first.RR
	for message := range rest {
		require.NoError(t, message.Error)
		records = append(records, message.RR...)
	}
	require.Equal(t, records[0].String(), records[len(records)-1].String())
	count := records[0].(*dns.SOA).Serial - serialAtZero
	var counts []string
	for _, record := range records {
		if name := record.Header().Name; name == "a."+zone || name == "z."+zone {
			counts = append(counts, record.(*dns.TXT).Txt...)
		}
	}
	require.Equal(t, []string{fmt.Sprint(count), fmt.Sprint(count)}, counts)
	return count
}

func TestATransferIsOneSnapshotAndAStalledOneBlocksNoUpdate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.inflate()
	require.NoError(t, w.count(0))
	serialAtZero := w.serial(zone)

	stalled := w.beginTransfer()
	first := <-stalled
	require.NoError(t, w.count(1))
	await(t, w.server.Addr(), "z."+zone, dns.TypeTXT, `"1"`)
	require.Zero(t, requireSnapshot(t, first, stalled, serialAtZero))

	var stop atomic.Bool
	defer stop.Store(true)
	ended := make(chan error, 1)
	go func() {
		var err error
		for n := 2; err == nil && !stop.Load(); n++ {
			err = w.count(n)
			time.Sleep(time.Millisecond) // within max_update_rate
		}
		ended <- err
	}()
	for seen := map[uint32]bool{}; len(seen) < 3 && len(ended) == 0; {
		messages := w.beginTransfer()
		seen[requireSnapshot(t, <-messages, messages, serialAtZero)] = true
	}
	stop.Store(true)
	require.NoError(t, <-ended)
}

func TestIXFRGivesTheChangesOrNothingOrTheWholeZone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publish(w.tenant, "kept")
	require.NoError(t, w.count(0))
	from := w.serial(zone)
	require.NoError(t, w.replace(w.tenant, txt("a."+zone, "1")))
	w.publish(w.tenant, "new")

	// A record is its name's first label and its text, or for an SOA how far its serial is past from.
	since := func(serial uint32) []string {
		reply := tool.Dig(t, w.server.Addr(), "-k", tool.KeyFile(t, w.tenant.Key), zone, fmt.Sprintf("IXFR=%d", serial))
		require.True(t, reply.Verified())
		var records []string
		for _, line := range reply.Answer {
			parts := strings.Fields(line)
			label, _, _ := strings.Cut(parts[0], ".")
			if at, err := strconv.ParseUint(parts[min(6, len(parts)-1)], 10, 32); err == nil {
				records = append(records, fmt.Sprint(uint32(at)-from))
			} else {
				records = append(records, label+"="+strings.Trim(parts[4], `"`))
			}
		}
		return records
	}
	require.Equal(t, []string{"2", "0", "a=0", "1", "a=1", "1", "2", "new=new", "2"}, since(from))
	require.Equal(t, []string{"2"}, since(from+2))

	// The zone stays small, and its journal overflows.
	for i := range 40 {
		require.NoError(t, w.replace(w.tenant, txt("a."+zone, slices.Repeat([]string{fmt.Sprintf("%0255d", i)}, 200)...)))
	}
	require.NoError(t, w.replace(w.tenant, txt("a."+zone, "last")))
	require.ElementsMatch(t, []string{"43", "tdemo=ns1.mobile.example.net.", "a=last", "kept=kept", "new=new", "z=0", "43"}, since(from))
	require.Len(t, since(from+42), 6, "the journal keeps its newest change")
}
