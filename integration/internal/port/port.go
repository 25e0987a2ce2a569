// Package port reserves loopback ports for servers that bind them later, and perhaps more than once.
package port

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
)

// Ports come from below the ephemeral range, so the kernel never gives one to a client while its server is down.
// A reservation is a listener on the port's twin, span higher, which other processes see and which ends with its owner.
const (
	first = 12000
	span  = 10000
)

// Port is free for UDP and TCP on 127.0.0.1, and on ::1 where the machine has it.
type Port struct {
	number uint16
	twin   net.Listener
}

// Reserve finds a port that no other caller, in any process, gets until Release.
func Reserve() (*Port, error) {
	for range 1000 {
		number := uint16(first + rand.IntN(span))
		twin, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback4, number+span)))
		if err != nil {
			continue
		}
		p := &Port{number: number, twin: twin}
		if bindable(p.V4()) && (!HasIPv6() || bindable(p.V6())) {
			return p, nil
		}
		p.Release()
	}
	return nil, errors.New("found no free port on 127.0.0.1: is the loopback interface up?")
}

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Number is the port alone.
func (p *Port) Number() uint16 { return p.number }

// V4 is the port on 127.0.0.1.
func (p *Port) V4() netip.AddrPort { return netip.AddrPortFrom(loopback4, p.number) }

// V6 is the port on ::1.
func (p *Port) V6() netip.AddrPort { return netip.AddrPortFrom(netip.IPv6Loopback(), p.number) }

// Release ends the reservation. It may be called again.
func (p *Port) Release() { discard(p.twin) }

// HasIPv6 reports whether ::1 can be bound.
func HasIPv6() bool { return bindable(netip.AddrPortFrom(netip.IPv6Loopback(), 0)) }

func bindable(addr netip.AddrPort) bool {
	tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return false
	}
	defer discard(tcp)
	udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr))
	if err != nil {
		return false
	}
	discard(udp)
	return true
}

func discard(socket io.Closer) { _ = socket.Close() }
