package rfc2136

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
)

const (
	fudge          = 300 // seconds, as RFC 8945 §10 advises
	defaultTimeout = 10 * time.Second
)

// Client talks to one server, over TCP. It is safe for concurrent use.
type Client struct {
	// Server is a host or an address, with or without a port.
	Server string
	Key    Key
	// Voucher, if set, is what OpenBao gave with the key. It puts the caller's entity into the server's history.
	Voucher string
	// Command, if set, makes the updates that share it one change there.
	Command uint64
	// Unsigned is for a dry run that has no Key, and for a server that does not know it.
	// Such a client can only ask what anyone may, and no reply is verified.
	Unsigned bool
	// Timeout bounds the wait for each message. Zero is 10 seconds.
	Timeout time.Duration
	// RetryFor is how long a server that is away or busy is tried again. OnRetry, if set, gets the first such error.
	RetryFor time.Duration
	OnRetry  func(error)
	// Connections, if set, lets queries and transfers share connections.
	Connections *Connections
}

// HostPort gives a server's address DNS's port, unless it has one.
func HostPort(server string) string {
	if _, _, err := net.SplitHostPort(server); err == nil {
		return server
	}
	if addr, err := netip.ParseAddr(strings.Trim(server, "[]")); err == nil {
		server = addr.String()
	}
	return net.JoinHostPort(server, "53")
}

func (c Client) retry(ctx context.Context, try func() error) error {
	return fault.Retry(ctx, c.RetryFor, c.OnRetry, try)
}

// errNoReply marks a request that may have been carried out, though no reply came.
var errNoReply = errors.New("no reply")

// roundTrip sends one request, and passes each verified reply to handle until that wants no more, or fails.
func (c Client) roundTrip(ctx context.Context, request *dns.Msg, handle func(*dns.Msg) (more bool, err error)) error {
	m := request.Copy()
	m.Id = dns.Id()
	m.Compress = true
	m.RecursionDesired = false
	if m.IsEdns0() == nil {
		m.SetEdns0(dns.DefaultMsgSize, false) // With EDNS, a refusal can carry its reason (RFC 8914).
	}
	wire, mac, err := c.encode(m)
	if err != nil {
		return err
	}
	if len(wire) > dns.MaxMsgSize {
		return fault.Usage("the request takes %d bytes, and a DNS message holds %d", len(wire), dns.MaxMsgSize)
	}

	// An update always gets a new connection. On an old one, silence would not show whether the server had read it.
	connections := c.Connections
	if m.Opcode == dns.OpcodeUpdate {
		connections = nil
	}
	call := call{Client: c, id: m.Id, wire: wire, mac: mac, handle: handle, connections: connections}
	if socket := connections.take(c.Server); socket != nil {
		err := call.over(ctx, socket)
		closedMeanwhile := call.replies == 0 && fault.Is(err, fault.KindUnavailable) && !errors.Is(err, os.ErrDeadlineExceeded)
		if !closedMeanwhile {
			return err
		}
	}
	socket, err := (&net.Dialer{Timeout: c.timeout()}).DialContext(ctx, "tcp", HostPort(c.Server))
	if err != nil {
		return c.unreachable(ctx, err)
	}
	return call.over(ctx, socket)
}

func (c Client) timeout() time.Duration { return cmp.Or(c.Timeout, defaultTimeout) }

// call is one request on its way.
type call struct {
	Client
	id          uint16
	wire        []byte
	mac         string // It is that of the request, and then of the latest reply.
	handle      func(*dns.Msg) (more bool, err error)
	connections *Connections
	replies     int
}

// over makes the call on a socket, which it then closes or keeps for the next.
func (c *call) over(ctx context.Context, socket net.Conn) error {
	stopWatching := context.AfterFunc(ctx, func() { socket.Close() })
	err := c.converse(ctx, &dns.Conn{Conn: socket})
	stillOpen := stopWatching()
	if err != nil || !stillOpen {
		socket.Close()
		return err
	}
	c.connections.keep(c.Server, socket)
	return nil
}

func (c *call) converse(ctx context.Context, conn *dns.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(c.timeout())) // If this fails, so does the write.
	if _, err := conn.Write(c.wire); err != nil {
		return c.unreachable(ctx, err)
	}
	for {
		raw, err := conn.ReadMsgHeader(nil)
		if err != nil {
			return c.unreachable(ctx, fmt.Errorf("%w: %w", errNoReply, err))
		}
		c.replies++
		reply, masked, err := unpackReply(raw)
		if err != nil || !reply.Response || reply.Id != c.id {
			return fmt.Errorf("%s does not answer as a DNS server: check its address and port", c.Server)
		}
		if !c.Unsigned {
			if err := c.verify(reply, masked, c.mac, c.replies == 1); err != nil {
				return err
			}
			c.mac = reply.IsTsig().MAC
		}
		more, err := c.handle(reply)
		if !more || err != nil {
			return err
		}
		_ = conn.SetDeadline(time.Now().Add(c.timeout()))
	}
}

func (c Client) encode(m *dns.Msg) (wire []byte, mac string, err error) {
	if c.Unsigned {
		wire, err = m.Pack()
	} else {
		if err := c.Key.Check(); err != nil {
			return nil, "", fault.Usage("%w", err)
		}
		wire, mac, err = c.sign(m)
	}
	if err != nil {
		return nil, "", fault.Usage("the request cannot be encoded: %w", err)
	}
	return wire, mac, nil
}

func (c Client) sign(m *dns.Msg) (wire []byte, mac string, err error) {
	now := time.Now().Unix()
	if err := c.identify(m, now); err != nil {
		return nil, "", err
	}
	m.SetTsig(dns.CanonicalName(c.Key.Name), dns.CanonicalName(c.Key.Algorithm), fudge, now)
	return dns.TsigGenerate(m, c.Key.Secret, "", false)
}

func (c Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.Unavailable("the DNS server %s does not answer over TCP: %w", c.Server, err)
}

// verify checks a reply's signature. A reply without a good one can make a request fail, but never succeed.
func (c Client) verify(reply *dns.Msg, masked maskedReply, priorMAC string, first bool) error {
	signature := reply.IsTsig()
	switch {
	case signature != nil && signature.Error != dns.RcodeSuccess:
		return c.rejectedKey(signature)
	case reply.Rcode == dns.RcodeNotAuth: // The library does not verify such a reply.
		return c.refusal(reply)
	case signature == nil && reply.Rcode == dns.RcodeServerFailure:
		return c.refusal(reply)
	case signature == nil:
		return fmt.Errorf("the reply of %s (%s) is not signed, so it cannot be trusted: "+
			"check that this is the zone's primary server, and that no proxy is in the way", c.Server, describe(reply))
	}
	switch err := masked.verify(c.Key, priorMAC, first); {
	case errors.Is(err, dns.ErrTime):
		return c.clockSkew(int64(signature.TimeSigned))
	case err != nil:
		return fmt.Errorf("the reply of %s has a wrong signature, so it cannot be trusted: something on the way changes or forges it",
			c.Server)
	}
	return nil
}

// Exchange returns the verified reply to a request, whatever its rcode. It tries once.
func (c Client) Exchange(ctx context.Context, request *dns.Msg) (reply *dns.Msg, err error) {
	err = c.roundTrip(ctx, request, func(m *dns.Msg) (bool, error) {
		reply = m
		return false, nil
	})
	return reply, err
}
