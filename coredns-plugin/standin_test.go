package tenantzone

import (
	"fmt"
	"io"
	golog "log"
	"math/rand/v2"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	tap "github.com/dnstap/golang-dnstap"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
)

// entries is the lines of a log, or the messages of a collector as text.
type entries struct {
	mu  sync.Mutex
	all []string
}

func (e *entries) Write(text []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.all = slices.AppendSeq(e.all, strings.Lines(string(text)))
	return len(text), nil
}

var logDuration = regexp.MustCompile(` \d+\.?\d*s\b`)

// of returns those that have a client's port, sorted, and without that port or a duration.
func (e *entries) of(client *dns.Conn) (found []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	port := fmt.Sprintf(":%d ", netip.MustParseAddrPort(client.LocalAddr().String()).Port())
	for _, entry := range e.all {
		if strings.Contains(entry, port) {
			found = append(found, logDuration.ReplaceAllString(strings.Replace(entry, port, ":PORT ", 1), " DURATION"))
		}
	}
	slices.Sort(found)
	return found
}

// collect runs a dnstap collector. Of a message's times it keeps only whether they are there.
func collect(t *testing.T, into *entries) (socket string) {
	socket = filepath.Join(t.TempDir(), "tap")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	read := func(conn net.Conn) {
		defer conn.Close()
		reader, err := tap.NewReader(conn, &tap.ReaderOptions{Bidirectional: true})
		if err != nil {
			return
		}
		decoder := tap.NewDecoder(reader, dns.MaxMsgSize)
		for frame := new(tap.Dnstap); decoder.Decode(frame) == nil; {
			m := frame.GetMessage()
			port := m.GetQueryPort()
			times := []bool{m.GetQueryTimeSec() > 0, m.QueryTimeNsec != nil, m.GetResponseTimeSec() > 0, m.ResponseTimeNsec != nil}
			m.QueryPort, m.QueryTimeSec, m.QueryTimeNsec, m.ResponseTimeSec, m.ResponseTimeNsec = nil, nil, nil, nil, nil
			rest, _ := proto.Marshal(frame)
			fmt.Fprintf(into, ":%d %s %v %x\n", port, m.GetType(), times, rest)
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go read(conn)
		}
	}()
	return socket
}

// logWithoutFlags does as CoreDNS's main does.
func logWithoutFlags(t *testing.T) {
	flags := golog.Flags()
	golog.SetFlags(0)
	t.Cleanup(func() { golog.SetFlags(flags) })
}

// withPlugins is bothPaths with more lines in each block.
func withPlugins(t *testing.T, lines string, signingKeys ...feed.SigningKey) *fuzzServer {
	logWithoutFlags(t)
	return newFuzzServer(t, strings.ReplaceAll(bothPaths, "errors;", "errors;"+lines+";"), signingKeys...)
}

func TestBothPathsLogAlike(t *testing.T) {
	const rules = `acl a.z.test b.z.test {;allow type A TXT net 127.0.0.0/8;block net 192.0.2.0/24 ::/0;filter type MX;};` +
		`acl a.Z.test c.z.test {;block type A AAAA net 127.0.0.1;allow;};` +
		`log a.z.test "denial {common}" {;class denial;};log B.z.test "error {combined}" {;class error;};` +
		`log c.z.test "success {{remote}:{port} } {Name} {>id}{name} {" {;class success;};log`
	keys := []feed.SigningKey{dnstest.SigningKey(t, frozenTime)}
	for name, signingKeys := range map[string][]feed.SigningKey{"unsigned": nil, "signed": keys, "over TCP": keys} {
		t.Run(name, func(t *testing.T) {
			var lines, messages entries
			socket := collect(t, &messages)
			s := withPlugins(t, rules+";dnstap "+socket+" full;dnstap "+socket+" {;identity second;extra text;}", signingKeys...)
			if name == "over TCP" {
				s.compareOverTCP(t)
			}
			golog.SetOutput(io.MultiWriter(s, &lines))
			w := world{rand.New(rand.NewPCG(9, 9))}
			const rounds, each = 12, 100
			fast := 0
			for range rounds {
				s.reset(t)
				require.Nil(t, s.apply(t, dnstest.Update(t, dnstest.Origin, "add loop.b CNAME loop.b."+dnstest.Origin)))
				s.compare(t, dnstest.Pack(t, new(dns.Msg).SetQuestion("loop.b."+dnstest.Origin, dns.TypeA)))
				for range oneOf(w, 3, 15, 60) {
					s.apply(t, dnstest.Update(t, dnstest.Origin, w.record())) // some are refused
				}
				for range each {
					query := w.query()
					if w.IntN(10) == 0 {
						query.Question[0].Name = fmt.Sprintf(`x\%03d\010[INFO].%s`, w.IntN(256), dnstest.Origin)
					}
					_, wasFast := s.compare(t, dnstest.Pack(t, query))
					if wasFast {
						fast++
					}
				}
			}
			assert.Greater(t, fast, rounds*each/2)
			s.requireSameCounts(t, 15)
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				require.GreaterOrEqual(c, len(messages.of(s.other)), 4*fast)
				require.Equal(c, messages.of(s.other), messages.of(s.udp))
				require.Equal(c, lines.of(s.other), lines.of(s.udp))
			}, 5*time.Second, 100*time.Millisecond)
			logged := strings.Join(lines.of(s.udp), "")
			for _, kind := range []string{"denial ", "error ", "success {127.0.0.1:PORT } {Name} ", "127.0.0.1:PORT - "} {
				assert.Contains(t, logged, "\n[INFO] "+kind)
			}
			assert.Contains(t, logged, " REFUSED ")
		})
	}
}

func TestTheChainLogsASignedAnswerThatIsRewritten(t *testing.T) {
	s := withPlugins(t, "log;rewrite ttl z.test 5", dnstest.SigningKey(t, frozenTime))
	var lines entries
	golog.SetOutput(io.MultiWriter(s, &lines))
	s.send(t, s.udp, dnstest.Pack(t, new(dns.Msg).SetQuestion(dnstest.Origin, dns.TypeSOA).SetEdns0(1232, true)))
	reply, _ := s.receive(t, s.udp)
	require.Len(t, reply.Answer, 2)
	assert.EqualValues(t, 5, reply.Answer[1].Header().Ttl)
	require.Eventually(t, func() bool { return len(lines.of(s.udp)) == 1 }, time.Minute, 10*time.Millisecond)
}

// heldWriter is a standard output that nobody reads until it is closed.
type heldWriter chan struct{}

func (h heldWriter) Write(text []byte) (int, error) {
	<-h
	return len(text), nil
}

func TestABlockedLogStopsNoReaderAndLosesNoLine(t *testing.T) {
	s := withPlugins(t, `log . ":{port} `+strings.Repeat("-", 10_000)+`"`)
	var lines entries
	held := make(heldWriter)
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	golog.SetOutput(io.MultiWriter(held, &lines))

	query := dnstest.Pack(t, new(dns.Msg).SetQuestion(dnstest.Origin, dns.TypeNS))
	asked := 0
	for before := chained.Load(); chained.Load() == before; asked++ {
		require.Less(t, asked, 1000, "the backlog has no limit")
		s.send(t, s.udp, query)
		s.receive(t, s.udp)
	}
	assert.Greater(t, asked, 100)
	release()
	require.Eventually(t, func() bool { return len(lines.of(s.udp)) == asked }, time.Minute, 10*time.Millisecond)
}

func TestACLAndLogAllocateNothing(t *testing.T) {
	s := withPlugins(t, "acl {;block net 192.0.2.0/24;allow net 127.0.0.0/8;};log")
	golog.SetOutput(io.Discard)
	requireNoAllocation(t, s)
}
