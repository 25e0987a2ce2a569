package transport

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/connlimit"
)

// connection is one TCP or TLS client.
type connection struct {
	net.Conn
	socket       net.Conn // below any TLS: closing it never blocks
	from         netip.AddrPort
	writeTimeout time.Duration
	broken       atomic.Bool // a write has failed
	place        *connlimit.Conn

	// Only the connection's own goroutine uses the rest.
	small       [dns.MinMsgSize]byte // holds the latest request, if it fits
	nextTimeout time.Duration        // for the next request; 0 once its deadline is set
	batch       *batch               // nil while no reply is waiting to be written
	sinceTurn   int                  // counts the queries that the fast path has answered
}

// newConnection puts the read buffer below TLS, which hands over one record at a time. So with TLS too, the socket is
// read only when every request that has come is used up.
func newConnection(socket net.Conn, r *Route) *connection {
	c := &connection{socket: socket, writeTimeout: r.Server.WriteTimeout}
	if from, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		c.from = from.AddrPort()
	}
	c.Conn = bufferedConn{socket, bufio.NewReader(readerFunc(c.readSocket))}
	if r.TLS != nil {
		c.Conn = tls.Server(c.Conn, r.TLS)
	}
	return c
}

type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func (b bufferedConn) Read(p []byte) (int, error) { return b.in.Read(p) }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (c *connection) source() netip.Addr { return c.from.Addr() }

// readSocket is the one place that waits for the client, who may in turn be waiting for the replies so far.
func (c *connection) readSocket(p []byte) (int, error) {
	c.flush()
	if c.nextTimeout != 0 {
		// One deadline covers the whole message, and the handshake, so a client cannot hold on by sending slowly.
		_ = c.socket.SetDeadline(time.Now().Add(c.nextTimeout))
		c.nextTimeout = 0
	}
	return c.socket.Read(p)
}

// nextRequest returns a request that the next call may overwrite.
func (c *connection) nextRequest(timeout time.Duration) ([]byte, error) {
	c.nextTimeout = timeout
	return readRequest(c.Conn, c.small[:])
}

// readRequest reads into room. Past that it takes memory as the bytes come, and not for the length that the client announces.
func readRequest(in io.Reader, room []byte) ([]byte, error) {
	prefix := room[:2]
	if _, err := io.ReadFull(in, prefix); err != nil {
		return nil, err
	}
	raw := room[:0]
	for size := int(binary.BigEndian.Uint16(prefix)); len(raw) < size; {
		have := len(raw)
		raw = append(raw, make([]byte, min(size-have, max(have, largeRequest)))...)
		if _, err := io.ReadFull(in, raw[have:]); err != nil {
			return nil, err
		}
	}
	return raw, nil
}

// flush writes the fast path's replies, and gives their batch back.
func (c *connection) flush() {
	if c.batch == nil {
		return
	}
	if len(c.batch.replies) > 0 {
		_ = c.write(c.batch.replies) // A failure shows in broken.
	}
	c.batch.release()
	c.batch = nil
}

func (c *connection) send(msg []byte) error {
	if len(msg) > dns.MaxMsgSize {
		return dns.ErrBuf
	}
	return c.write(appendFramed(make([]byte, 0, 2+len(msg)), msg))
}

func (c *connection) write(framed []byte) error {
	_ = c.SetWriteDeadline(time.Now().Add(c.writeTimeout))
	_, err := c.Write(framed)
	if err != nil {
		c.broken.Store(true)
		_ = c.socket.Close() // part of a message may be out, so nothing can follow it
	}
	c.place.Touch()
	return err
}

// appendFramed appends a message with its length in front (RFC 1035 §4.2.2).
func appendFramed(stream, msg []byte) []byte {
	stream = binary.BigEndian.AppendUint16(stream, uint16(len(msg)))
	return append(stream, msg...)
}
