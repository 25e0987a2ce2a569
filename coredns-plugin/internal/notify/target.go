package notify

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feed"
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
	reply, err := t.exchange(ctx, m, t.Key.Secret, timeout)
	// During a rotation the secondary has either secret.
	if errors.Is(err, errKey) && len(t.Key.PreviousSecret) > 0 && time.Now().Before(t.Key.PreviousExpiresAt) {
		reply, err = t.exchange(ctx, m, t.Key.PreviousSecret, timeout)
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

func (t *Target) exchange(ctx context.Context, question *dns.Msg, secret []byte, timeout time.Duration) (*dns.Msg, error) {
	encoded := base64.StdEncoding.EncodeToString(secret)
	m := question.Copy().SetTsig(t.Key.Name.String(), t.Key.Algorithm.String(), fudge, time.Now().Unix())
	raw, mac, err := dns.TsigGenerate(m, encoded, "", false)
	if err != nil {
		return nil, err
	}
	conn, err := t.dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	if _, err := conn.Write(raw); err != nil {
		return nil, err
	}
	for buf := make([]byte, dns.DefaultMsgSize); ; {
		n, err := conn.Read(buf)
		if err != nil {
			return nil, fmt.Errorf("check that it runs, and that UDP reaches it: %w", err)
		}
		reply := new(dns.Msg)
		if reply.Unpack(buf[:n]) != nil || reply.Id != m.Id || !reply.Response {
			continue
		}
		// The library verifies no NOTAUTH, which is how a secondary says that it lacks the zone. Such a reply ends no debt.
		signature := reply.IsTsig()
		if signature != nil && signature.Error == 0 && reply.Rcode == dns.RcodeNotAuth {
			return new(dns.Msg), nil
		}
		if signature == nil || signature.Error != 0 || dns.TsigVerify(buf[:n], encoded, mac, false) != nil {
			return nil, errKey
		}
		return reply, nil
	}
}

func (t *Target) dial() (*net.UDPConn, error) {
	to := net.UDPAddrFromAddrPort(t.Address)
	if t.Source.IsValid() && t.Source.Is4() == t.Address.Addr().Is4() {
		if conn, err := net.DialUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(t.Source, 0)), to); err == nil {
			return conn, nil
		}
	}
	return net.DialUDP("udp", nil, to)
}
