package notify

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const fudge = 300

var errKey = errors.New("it does not accept the key, or its clock is wrong: give it the peer's configuration again, and check NTP")

// Target is how a secondary is reached.
type Target struct {
	Address netip.AddrPort
	Key     feed.Key
	// Source is the address that the secondary knows this server by. It is used if it is this machine's.
	Source netip.Addr
}

// ask sends a NOTIFY, or else asks for the serial. Only a reply that is signed with the peer's key counts.
func (t *Target) ask(ctx context.Context, zone dnsname.Name, announce bool, timeout time.Duration) (serial uint32, has bool, err error) {
	m := new(dns.Msg).SetQuestion(zone.String(), dns.TypeSOA)
	m.RecursionDesired = false
	if announce {
		m.Opcode, m.Authoritative = dns.OpcodeNotify, true
	}
	reply, err := t.exchange(ctx, "udp", m, t.Key.Secret, timeout)
	// During a rotation the secondary has either secret.
	if errors.Is(err, errKey) && len(t.Key.PreviousSecret) > 0 && time.Now().Before(t.Key.PreviousExpiresAt) {
		reply, err = t.exchange(ctx, "udp", m, t.Key.PreviousSecret, timeout)
	}
	if err != nil || announce || !reply.Authoritative || len(reply.Answer) == 0 {
		return 0, false, err
	}
	soa, isSOA := reply.Answer[0].(*dns.SOA)
	if !isSOA {
		return 0, false, nil
	}
	return soa.Serial, true, nil
}

func (t *Target) exchange(ctx context.Context, network string, question *dns.Msg, secret []byte, timeout time.Duration) (*dns.Msg, error) {
	encoded := base64.StdEncoding.EncodeToString(secret)
	m := question.Copy().SetTsig(t.Key.Name.String(), t.Key.Algorithm.String(), fudge, time.Now().Unix())
	raw, mac, err := dns.TsigGenerate(m, encoded, "", false)
	if err != nil {
		return nil, err
	}
	socket, err := t.dial(ctx, network, timeout)
	if err != nil {
		return nil, err
	}
	conn := &dns.Conn{Conn: socket}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	if _, err := conn.Write(raw); err != nil {
		return nil, err
	}
	for buf := make([]byte, dns.DefaultMsgSize); ; {
		n, err := conn.Read(buf)
		if err != nil {
			return nil, fmt.Errorf("check that it runs, and that %s reaches it: %w", strings.ToUpper(network), err)
		}
		reply := new(dns.Msg)
		if reply.Unpack(buf[:n]) != nil || reply.Id != m.Id || !reply.Response {
			continue
		}
		// The library verifies no NOTAUTH, which is how a secondary says that it lacks the zone. The zone stays stale.
		signature := reply.IsTsig()
		if signature != nil && signature.Error == 0 && reply.Rcode == dns.RcodeNotAuth {
			return new(dns.Msg), nil
		}
		// Knot answers about a catalog only over TCP.
		if signature == nil && reply.Rcode == dns.RcodeRefused && network == "udp" && m.Opcode == dns.OpcodeQuery {
			return t.exchange(ctx, "tcp", question, secret, timeout)
		}
		if signature == nil || signature.Error != 0 || dns.TsigVerify(buf[:n], encoded, mac, false) != nil {
			return nil, errKey
		}
		return reply, nil
	}
}

func (t *Target) dial(ctx context.Context, network string, timeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	if t.Source.IsValid() && t.Source.Is4() == t.Address.Addr().Is4() {
		bound, from := dialer, netip.AddrPortFrom(t.Source, 0)
		bound.LocalAddr = net.UDPAddrFromAddrPort(from)
		if network == "tcp" {
			bound.LocalAddr = net.TCPAddrFromAddrPort(from)
		}
		if conn, err := bound.DialContext(ctx, network, t.Address.String()); err == nil {
			return conn, nil
		}
	}
	return dialer.DialContext(ctx, network, t.Address.String())
}
