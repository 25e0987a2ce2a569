package dnsload

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

// InFlight is how many updates are under way at once. Each is in a lane of its own: lane l sends updates l, l+InFlight
// and so on, one after the other. Lanes share no name, so the order in which a server applies them does not matter.
const InFlight = 64

const (
	headerSize  = 12
	resendAfter = 2 * time.Second
	patience    = time.Minute
)

// addressesUsed makes each update's address differ from the 16 million before it.
var addressesUsed atomic.Int64

// Updates is signed messages that go round the zones. Each replaces one host's address by a new one, so it changes the
// zone and keeps its size. A server should get them only once, and within five minutes.
type Updates struct {
	tenants      []Tenant
	first        int // how many went round the zones before these
	firstAddress int
	messages     [][]byte
}

// SignUpdates makes n updates for each lane. Each tenant needs InFlight records or more.
func SignUpdates(tenants []Tenant, n int) (*Updates, error) { return signUpdates(tenants, 0, n) }

// Next makes n more updates for each lane, which go on round the zones and their hosts from where these end.
func (u *Updates) Next(n int) (*Updates, error) {
	return signUpdates(u.tenants, u.first+len(u.messages), n)
}

func signUpdates(tenants []Tenant, first, n int) (*Updates, error) {
	n *= InFlight
	u := &Updates{tenants: tenants, first: first, firstAddress: int(addressesUsed.Add(int64(n))) - n, messages: make([][]byte, n)}
	now := time.Now().Unix()
	for i := range u.messages {
		t, record := tenants[(first+i)%len(tenants)], []dns.RR{u.record(i)}
		m := new(dns.Msg).SetUpdate(t.Zone())
		m.Id, m.Compress = uint16(i), true
		m.RemoveRRset(record)
		m.Insert(record)
		var err error
		if u.messages[i], _, err = dns.TsigGenerate(m.SetTsig(t.KeyName(), dns.HmacSHA256, fudge, now), t.Secret, "", false); err != nil {
			return nil, err
		}
	}
	return u, nil
}

// record is what update i leaves. Its name comes again after a multiple of InFlight, and so in the same lane.
func (u *Updates) record(i int) *dns.A {
	t, n := u.tenants[(u.first+i)%len(u.tenants)], u.firstAddress+i
	host := (u.first + i) / len(u.tenants) % InFlight * t.Records / InFlight
	return address(t.Host(host), net.IPv4(10, byte(n>>16), byte(n>>8), byte(n)))
}

// Flood is what came of sending Updates.
type Flood struct {
	// Accepted counts the replies, all NOERROR, and Resent the updates that were sent again for lack of one.
	Accepted, Resent int
	// Took is the time from the first update to the last reply.
	Took time.Duration
	// RanOut says that a lane reached the end of its updates.
	RanOut bool

	last [InFlight]*dns.A
}

type lane struct {
	update int
	sent   time.Time // zero once the lane has ended
}

// Send sends updates over UDP until stop closes or a lane has no more, and waits for the replies.
func (u *Updates) Send(ctx context.Context, server netip.AddrPort, stop <-chan struct{}) (Flood, error) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server))
	if err != nil {
		return Flood{}, err
	}
	defer conn.Close()

	var flood Flood
	var lanes [InFlight]lane
	for i := range lanes {
		lanes[i] = lane{update: i, sent: time.Unix(0, 0)}
	}
	began, reply := time.Now(), make([]byte, dns.MaxMsgSize)
	flood.Resent = -InFlight // the first round of sending overdue updates starts the lanes
	for open, overdue := InFlight, true; open > 0; {
		if overdue {
			if time.Since(began)-flood.Took > patience {
				return Flood{}, fmt.Errorf("%d updates got no reply", open)
			}
			sent, err := u.sendOverdue(conn, &lanes)
			if err := errors.Join(err, ctx.Err(), conn.SetReadDeadline(time.Now().Add(resendAfter/4))); err != nil {
				return Flood{}, err
			}
			flood.Resent += sent
		}
		n, err := conn.Read(reply)
		if overdue = errors.Is(err, os.ErrDeadlineExceeded); overdue {
			continue
		}
		if err != nil {
			return Flood{}, err
		}
		id := binary.BigEndian.Uint16(reply)
		l := &lanes[id%InFlight]
		if n < headerSize || l.sent.IsZero() || uint16(l.update) != id {
			continue // the second reply to one that was sent again
		}
		if rcode := rcodeOf(reply); rcode != dns.RcodeSuccess {
			return Flood{}, fmt.Errorf("the update of %s got %s", u.record(l.update).Hdr.Name, dns.RcodeToString[rcode])
		}
		now := time.Now()
		flood.Accepted++
		flood.Took = now.Sub(began)
		flood.RanOut = flood.RanOut || l.update+InFlight >= len(u.messages)
		if flood.RanOut || closed(stop) {
			flood.last[id%InFlight], l.sent = u.record(l.update), time.Time{}
			open--
			continue
		}
		*l = lane{update: l.update + InFlight, sent: now}
		if _, err := conn.Write(u.messages[l.update]); err != nil {
			return Flood{}, err
		}
	}
	return flood, nil
}

func (u *Updates) sendOverdue(conn *net.UDPConn, lanes *[InFlight]lane) (sent int, err error) {
	for i, l := range lanes {
		if !l.sent.IsZero() && time.Since(l.sent) > resendAfter {
			lanes[i].sent = time.Now()
			if _, err := conn.Write(u.messages[l.update]); err != nil {
				return 0, err
			}
			sent++
		}
	}
	return sent, nil
}

// Check requires that the server has what each lane's last update left.
func (f Flood) Check(ctx context.Context, server netip.AddrPort) error {
	for _, record := range f.last {
		if err := Expect(ctx, server, record); err != nil {
			return fmt.Errorf("after an accepted update: %w", err)
		}
	}
	return nil
}

func rcodeOf(reply []byte) int { return int(reply[3] & 0xf) }

func closed(stop <-chan struct{}) bool {
	select {
	case <-stop:
		return true
	default:
		return false
	}
}
