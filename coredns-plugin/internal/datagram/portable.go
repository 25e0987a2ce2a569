package datagram

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// portable moves one datagram at a time, on any system.
type portable struct {
	*net.UDPConn
	wildcard bool
	reader   sync.WaitGroup
}

func listenPortable(address string) (Socket, error) {
	conn, wildcard, err := bind(address)
	if err != nil {
		return nil, err
	}
	return &portable{UDPConn: conn, wildcard: wildcard}, nil
}

func (s *portable) Serve(newHandler func() Handler, failed func(error)) {
	s.reader.Go(func() {
		handle, r := newHandler(), new(Request)
		data, control, room := make([]byte, maxRequest), make([]byte, 256), make([]byte, 0, MaxReply)
		for {
			n, controlLen, _, from, err := s.ReadMsgUDPAddrPort(data, control)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				failed(err)
				time.Sleep(failurePause)
				continue
			}
			*r = Request{Data: data[:n], From: Peer{Addr: from}, At: time.Now()}
			if s.wildcard {
				r.From.local = destination(control[:controlLen])
			}
			if reply := handle(r, room); reply != nil {
				_ = s.send(reply, r.From) // the client may be gone
			}
		}
	})
}

func destination(control []byte) netip.Addr {
	var v4 ipv4.ControlMessage
	var v6 ipv6.ControlMessage
	// If neither can be parsed, the system picks the reply's source.
	_ = v4.Parse(control)
	_ = v6.Parse(control)
	if local, ok := netip.AddrFromSlice(v4.Dst); ok {
		return local.Unmap()
	}
	local, _ := netip.AddrFromSlice(v6.Dst)
	return local.Unmap()
}

func (s *portable) Send(replies ...Reply) (err error) {
	for _, r := range replies {
		err = cmp.Or(s.send(r.Data, r.To), err)
	}
	return err
}

func (s *portable) send(reply []byte, to Peer) error {
	var control []byte
	if to.local.Is4() {
		control = (&ipv4.ControlMessage{Src: to.local.AsSlice()}).Marshal()
	} else if to.local.Is6() {
		control = (&ipv6.ControlMessage{Src: to.local.AsSlice()}).Marshal()
	}
	_, _, err := s.WriteMsgUDPAddrPort(reply, control, to.Addr)
	return err
}

func (s *portable) Close() {
	_ = s.UDPConn.Close()
	s.reader.Wait()
}
