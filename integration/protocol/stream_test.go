package protocol_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// streamWorld serves the same zones by TCP and by TLS.
type streamWorld struct {
	*world
	tlsAddr netip.AddrPort
	dir     string
}

// newStreamWorld gives both server blocks the lines of block, and each has patient timeouts unless those say otherwise.
func newStreamWorld(t *testing.T, plugin []string, block ...string) *streamWorld {
	t.Helper()
	w := &streamWorld{tlsAddr: stacktest.Port(t).V4(), dir: t.TempDir()}
	newCertificate(t, w.dir)
	w.world = newWorld(t, stack.CoreDNSConfig{Plugin: plugin})
	w.reload(t, block...)
	return w
}

func (w *streamWorld) reload(t *testing.T, block ...string) {
	t.Helper()
	w.server.Config.Block = slices.Concat(patientTimeouts, block)
	w.server.Config.After = slices.Concat([]string{
		fmt.Sprintf("tls://.:%d {", w.tlsAddr.Port()), stack.Bind(), "errors", "prometheus " + w.server.MetricsAddr().String(),
		fmt.Sprintf("tls %q %q", filepath.Join(w.dir, "cert.pem"), filepath.Join(w.dir, "key.pem")),
	}, w.server.Config.Block, []string{"tenantzone", "}"})
	require.NoError(t, w.server.Reload(t.Context()))
}

// eachStream runs a test over TCP and then over TLS. server is the label of the metrics.
func (w *streamWorld) eachStream(t *testing.T, test func(t *testing.T, connect func() client, server string)) {
	t.Run("TCP", func(t *testing.T) {
		test(t, func() client { return w.dial(t, "tcp") }, "dns://"+w.server.Addr().String())
	})
	t.Run("TLS", func(t *testing.T) {
		connect := func() client {
			c, _ := dialTLS(t, w.tlsAddr, filepath.Join(w.dir, "cert.pem"), "dot")
			return c
		}
		test(t, connect, "tls://"+w.tlsAddr.String())
	})
}

// write sends bytes as they are. Over TLS they get a record of their own.
func (c client) write(t *testing.T, stream []byte) {
	t.Helper()
	_, err := c.Conn.Conn.Write(stream)
	require.NoError(t, err)
}

// requireClosed requires that the server has closed the connection, with nothing more sent.
func (c client) requireClosed(t *testing.T) {
	t.Helper()
	require.NoError(t, c.SetReadDeadline(time.Now().Add(patience)))
	n, err := io.Copy(io.Discard, c.Conn.Conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Zero(t, n)
}

// countsOf returns the prometheus plugin's series for one server, but for those that depend on time.
func countsOf(t *testing.T, text, server string) map[string]float64 {
	all := map[string]float64{}
	for line := range strings.Lines(text) {
		timed := strings.Contains(line, "duration_seconds") && !strings.Contains(line, "duration_seconds_count")
		if strings.HasPrefix(line, "coredns_dns_") && strings.Contains(line, fmt.Sprintf("server=%q", server)) && !timed {
			var series string
			var value float64
			_, err := fmt.Sscan(line, &series, &value)
			require.NoError(t, err, line)
			all[series] = value
		}
	}
	return all
}

// mixedQueries has plain queries with replies of all sizes, among others that only the chain answers.
func mixedQueries(t *testing.T) (queries [][]byte) {
	options := [][]dns.EDNS0{
		nil,
		{&dns.EDNS0_TCP_KEEPALIVE{Code: dns.EDNS0TCPKEEPALIVE}},
		{&dns.EDNS0_PADDING{Padding: make([]byte, 31)}},
		{&dns.EDNS0_PADDING{Padding: make([]byte, 600)}},
		{&dns.EDNS0_PADDING{Padding: make([]byte, 5000)}},
		{&dns.EDNS0_NSID{Code: dns.EDNS0NSID}},
	}
	random := rand.New(rand.NewPCG(3, 3))
	labels := []string{"small", "SmAlL", "missing", "over-512", "over-1232", "under-4096", "over-4096", "over-16384", "many"}
	for i := range 600 {
		m := question(labels[random.IntN(len(labels))])
		if i%50 == 49 {
			m.Question[0].Name = "unserved.test."
		}
		m.Id = uint16(i)
		m.Question[0].Qtype = []uint16{dns.TypeTXT, dns.TypeTXT, dns.TypeMX, dns.TypeANY}[random.IntN(4)]
		if random.IntN(3) > 0 {
			m.SetEdns0(512, random.IntN(2) == 0)
			if i < 300 { // The second half has long runs of plain queries.
				m.IsEdns0().Option = options[random.IntN(len(options))]
			}
		}
		queries = append(queries, pack(t, m))
	}
	return queries
}

// pipeline writes the queries as one stream that is cut at random places, and returns the replies.
func (c client) pipeline(t *testing.T, queries [][]byte) (replies [][]byte) {
	t.Helper()
	var stream []byte
	for _, raw := range queries {
		stream = append(stream, counted(raw)...)
	}
	written := make(chan error, 1)
	go func() {
		random := rand.New(rand.NewPCG(4, 4))
		var err error
		for len(stream) > 0 && err == nil {
			size := min(len(stream), 1+random.IntN(1<<random.IntN(14)))
			_, err = c.Conn.Conn.Write(stream[:size])
			stream = stream[size:]
		}
		written <- err
	}()
	for range queries {
		replies = append(replies, slices.Clone(c.receive(t)))
	}
	require.NoError(t, <-written)
	return replies
}

func TestStreamsGetTheSameBytesAndCountsByBothPaths(t *testing.T) {
	t.Parallel()
	// The rate limit would hold back nearly all of these replies by UDP.
	w := newStreamWorld(t, []string{"rate_limit 1"}, "nsid here")
	records := []dns.RR{
		text("small", 9), text("over-512", 600), text("over-1232", 1500), text("under-4096", 3900), text("over-4096", 4100),
		text("over-16384", 17000),
	}
	for i := range 90 {
		header := dns.RR_Header{Name: "many." + zone, Rrtype: dns.TypeMX, Class: dns.ClassINET, Ttl: 60}
		records = append(records, &dns.MX{Hdr: header, Mx: fmt.Sprintf("mail%d.%s", i, zone)})
	}
	w.dial(t, "tcp").apply(t, w.key, records...)
	queries := mixedQueries(t)

	fastReplies, fastCounts := map[string][][]byte{}, map[string]map[string]float64{}
	// A new process counts from nothing.
	restart := func(t *testing.T, fastPath string) {
		w.server.Process.Stop()
		w.server.Config.Plugin = []string{"rate_limit 1", "fast_path " + fastPath}
		require.NoError(t, w.server.Start(t.Context()))
		require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	}
	// The chain counts after it has answered, and the server reads on only after that: so the end shows that all is counted.
	measure := func(t *testing.T, c client, server string) ([][]byte, map[string]float64) {
		replies := c.pipeline(t, queries)
		require.NoError(t, c.Conn.Conn.(interface{ CloseWrite() error }).CloseWrite())
		c.requireClosed(t)
		metrics, err := w.server.MetricsText(t.Context())
		require.NoError(t, err)
		return replies, countsOf(t, metrics, server)
	}
	restart(t, "on")
	w.eachStream(t, func(t *testing.T, connect func() client, server string) {
		fastReplies[server], fastCounts[server] = measure(t, connect(), server)
		answered, err := w.server.Metric(t.Context(), "coredns_dns_requests_total", stack.Labels{"server": server, "proto": "tcp"})
		require.NoError(t, err)
		assert.EqualValues(t, len(queries), answered)
	})
	assert.NotContains(t, w.server.Process.OwnLog(), "the fast path is off")

	restart(t, "off")
	w.eachStream(t, func(t *testing.T, connect func() client, server string) {
		replies, counts := measure(t, connect(), server)
		for i, want := range replies {
			require.Equal(t, want, fastReplies[server][i], "%s", unpack(t, queries[i]))
			m := unpack(t, want)
			require.EqualValues(t, i, m.Id)
			require.False(t, m.Truncated)
		}
		assert.Equal(t, counts, fastCounts[server])
	})
}

// The chain would write each reply by itself, which over TLS is a record of its own, and so a read.
func TestPlainQueriesOnAStreamSkipTheChainAndShareAWrite(t *testing.T) {
	t.Parallel()
	w := newStreamWorld(t, nil)
	const count = 5
	burst := slices.Repeat(counted(pack(t, question("missing"))), count)
	w.eachStream(t, func(t *testing.T, connect func() client, _ string) {
		c := connect()
		size := 2 + len(c.exchange(t, pack(t, question("missing"))))
		for range 3 { // Together they are less than one turn's worth.
			c.write(t, burst)
			n, err := c.Conn.Conn.Read(make([]byte, dns.MaxMsgSize))
			require.NoError(t, err)
			require.Equal(t, count*size, n)
		}
	})
}

func TestAPlainQueryMayBeSplitAtAnyByte(t *testing.T) {
	t.Parallel()
	w := newStreamWorld(t, nil)
	w.dial(t, "tcp").apply(t, w.key, text("split", 1))
	raw := pack(t, question("split").SetEdns0(1232, false))
	want, frame := w.dial(t, "udp").exchange(t, raw), counted(raw)
	w.eachStream(t, func(t *testing.T, connect func() client, _ string) {
		c := connect()
		for cut := 1; cut < len(frame); cut++ {
			// The reply to the whole request must not wait for the rest of the next.
			for _, part := range [][]byte{slices.Concat(frame, frame[:cut]), frame[cut:]} {
				c.write(t, part)
				require.Equal(t, want, c.receive(t))
			}
		}
	})
	t.Run("inside a TLS record", func(t *testing.T) {
		socket := &heldConn{Conn: dial(t, new(net.Dialer), "tcp", w.tlsAddr).Conn.Conn}
		secure := tls.Client(socket, trusting(t, filepath.Join(w.dir, "cert.pem")))
		require.NoError(t, secure.HandshakeContext(t.Context()))
		c := client{&dns.Conn{Conn: secure}}
		socket.hold = true
		const overhead = 22 // of a record in TLS 1.3
		for cut := 1; cut < len(frame)+overhead; cut++ {
			c.write(t, frame)
			c.write(t, frame)
			records := socket.held
			socket.held = nil
			for _, part := range [][]byte{records[:len(records)/2+cut], records[len(records)/2+cut:]} {
				_, err := socket.Conn.Write(part)
				require.NoError(t, err)
				require.Equal(t, want, c.receive(t))
			}
		}
	})
}

// heldConn keeps what is written while hold is set.
type heldConn struct {
	net.Conn
	hold bool
	held []byte
}

func (c *heldConn) Write(p []byte) (int, error) {
	if !c.hold {
		return c.Conn.Write(p)
	}
	c.held = append(c.held, p...)
	return len(p), nil
}

func TestPlainQueriesKeepTheirPlacesAroundAnUpdate(t *testing.T) {
	t.Parallel()
	w := newStreamWorld(t, nil)
	w.eachStream(t, func(t *testing.T, connect func() client, server string) {
		var requests [][]byte
		for i := range 40 {
			label := fmt.Sprint(server[:3], i)
			update, _ := w.key.sign(t, pack(t, adding(text(label, 1))))
			requests = append(requests, pack(t, question(label)), update, pack(t, question(label)))
		}
		for i, raw := range connect().pipeline(t, requests) {
			require.Equal(t, requests[i][:2], raw[:2], "the ID")
			requireRcode(t, []int{dns.RcodeNameError, dns.RcodeSuccess, dns.RcodeSuccess}[i%3], unpack(t, raw))
		}
	})
}

func TestAConnectionEndsAfterItsLastAllowedQuery(t *testing.T) {
	t.Parallel()
	w := newStreamWorld(t, nil, "timeouts {", "maxtcpqueries 5", "}")
	w.eachStream(t, func(t *testing.T, connect func() client, _ string) {
		c := connect()
		c.write(t, slices.Repeat(counted(pack(t, question("missing"))), 8))
		for range 5 {
			requireRcode(t, dns.RcodeNameError, unpack(t, c.receive(t)))
		}
		c.requireClosed(t)
	})
}

func TestAReloadAppliesToThePlainQueriesOfAnOpenConnection(t *testing.T) {
	t.Parallel()
	w := newStreamWorld(t, nil)
	w.eachStream(t, func(t *testing.T, connect func() client, _ string) {
		c, raw := connect(), pack(t, question("missing"))
		requireRcode(t, dns.RcodeNameError, unpack(t, c.exchange(t, raw)))
		w.reload(t, "acl {", "block", "}")
		requireRcode(t, dns.RcodeRefused, unpack(t, c.exchange(t, raw)))
		w.reload(t, "log . \"asked {name} by {proto}\"")
		logged := func() int { return strings.Count(w.server.Process.Log(), "asked missing."+zone+" by tcp") }
		before := logged()
		requireRcode(t, dns.RcodeNameError, unpack(t, c.exchange(t, raw)))
		require.Eventually(t, func() bool { return logged() == before+1 }, patience, 10*time.Millisecond)
		w.reload(t)
	})
}

func TestAPipelineThatTricklesOrIsNotReadIsClosed(t *testing.T) {
	t.Parallel()
	w := newStreamWorld(t, nil, "timeouts {", "write 1s", "idle 1s", "}")
	w.dial(t, "tcp").apply(t, w.key, text("large", 3900))
	frame := counted(pack(t, question("large")))
	w.eachStream(t, func(t *testing.T, connect func() client, _ string) {
		untilClosed := func(c client, stream []byte, pause time.Duration) error {
			err := c.SetWriteDeadline(time.Now().Add(patience))
			for ; err == nil; time.Sleep(pause) {
				_, err = c.Conn.Conn.Write(stream)
			}
			return err
		}
		trickling := connect()
		trickling.write(t, slices.Concat(frame, []byte{0xff, 0xff}))
		require.Len(t, unpack(t, trickling.receive(t)).Answer, 1)
		assert.NotErrorIs(t, untilClosed(trickling, []byte{0}, 50*time.Millisecond), os.ErrDeadlineExceeded)
		assert.NotErrorIs(t, untilClosed(connect(), slices.Repeat(frame, 100), 0), os.ErrDeadlineExceeded)
	})
}
