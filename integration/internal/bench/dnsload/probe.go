package dnsload

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"
)

// Lost is the latency of a query that had no reply by then.
const Lost = time.Second

const maxBurst = 5

// Probe asks Questions, at most 65,536, at an even rate whatever comes back, checks the rcodes, and returns each latency.
// The kernel stamps a reply as it arrives, so the time that this process takes to read it does not count.
func Probe(ctx context.Context, server netip.AddrPort, names []string, perSecond int) ([]time.Duration, error) {
	queries := make([][]byte, len(names))
	for i, name := range names {
		m := new(dns.Msg).SetQuestion(name, dns.TypeA).SetEdns0(1232, false)
		m.Id = uint16(i)
		var err error
		if queries[i], err = m.Pack(); err != nil {
			return nil, err
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)
	if err := errors.Join(
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1),
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUF, 4<<20),
		unix.Connect(socket, &unix.SockaddrInet4{Addr: server.Addr().As4(), Port: int(server.Port())}),
	); err != nil {
		return nil, err
	}
	p := probe{socket: socket, names: names, latencies: make([]time.Duration, len(names))}
	p.sent = make([]time.Time, 0, len(names))
	gap, due := time.Second/time.Duration(perSecond), time.Now()
	for i := 0; p.answered < len(names) && (i < len(names) || time.Since(p.sent[len(names)-1]) < Lost); i++ {
		due = due.Add(gap)
		sleepUntil(due)
		// After a stall of this process, catching up would be a burst that the server is blamed for.
		if late := time.Since(due); late > maxBurst*gap {
			due = due.Add(late)
		}
		if i < len(names) {
			p.latencies[i], p.sent = Lost, append(p.sent, time.Now())
			if _, err := unix.Write(socket, queries[i]); err != nil {
				return nil, err
			}
		}
		if err := errors.Join(p.drain(), ctx.Err()); err != nil {
			return nil, err
		}
	}
	return p.latencies, nil
}

type probe struct {
	socket         int
	names          []string
	sent           []time.Time
	latencies      []time.Duration
	answered       int
	reply, control [512]byte
}

// drain takes the replies that have come.
func (p *probe) drain() error {
	for {
		n, controlSize, _, _, err := unix.Recvmsg(p.socket, p.reply[:], p.control[:], unix.MSG_DONTWAIT)
		if errors.Is(err, unix.EAGAIN) {
			return nil
		}
		if err != nil {
			return err
		}
		i := int(binary.BigEndian.Uint16(p.reply[:]))
		if n < headerSize || i >= len(p.sent) {
			return fmt.Errorf("a reply answers no query: %x", p.reply[:n])
		}
		want := dns.RcodeSuccess
		if misses(i, MissOneIn) {
			want = dns.RcodeNameError
		}
		if got := rcodeOf(p.reply[:]); got != want {
			return fmt.Errorf("%s got %s, and should have got %s", p.names[i], dns.RcodeToString[got], dns.RcodeToString[want])
		}
		arrived, err := stamp(p.control[:controlSize])
		if err != nil {
			return err
		}
		p.latencies[i] = min(arrived.Sub(p.sent[i]), Lost)
		p.answered++
	}
}

func stamp(control []byte) (time.Time, error) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) != 1 {
		return time.Time{}, errors.Join(errors.New("the kernel gave a reply no timestamp"), err)
	}
	var at unix.Timeval
	err = binary.Read(bytes.NewReader(messages[0].Data), binary.NativeEndian, &at)
	return time.Unix(at.Unix()), err
}

// sleepUntil is finer than time.Sleep, which can take a millisecond.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		timeout := unix.NsecToTimeval(int64(left))
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // a signal only ends it early
	}
}
