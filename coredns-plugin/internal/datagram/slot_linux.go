package datagram

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	unix.Msghdr
	length uint32
}

// slot is what a message's header points to. A reply uses its request's.
type slot struct {
	control [128]byte // first, so that it is aligned
	data    unix.Iovec
	name    [unix.SizeofSockaddrInet6]byte // a sockaddr_in6 or, at its start, a sockaddr_in
}

func (s *slot) toReceive(data []byte) unix.Msghdr {
	return s.header(data, len(s.name), len(s.control))
}

func (s *slot) toSend(data []byte, local netip.Addr) unix.Msghdr {
	nameLen, controlLen := unix.SizeofSockaddrInet6, 0
	if s.isIPv4() {
		nameLen = unix.SizeofSockaddrInet4
	}
	// The interface stays 0, so that routing picks it.
	if local.Is4() {
		var info [unix.SizeofInet4Pktinfo]byte
		*(*[4]byte)(info[4:]) = local.As4()
		controlLen = s.setControl(0, unix.IPPROTO_IP, unix.IP_PKTINFO, info[:])
	} else if local.Is6() {
		var info [unix.SizeofInet6Pktinfo]byte
		*(*[16]byte)(info[:]) = local.As16()
		controlLen = s.setControl(0, unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, info[:])
	}
	return s.header(data, nameLen, controlLen)
}

func (s *slot) header(data []byte, nameLen, controlLen int) unix.Msghdr {
	s.data.Base = unsafe.SliceData(data)
	s.data.SetLen(len(data))
	h := unix.Msghdr{Name: &s.name[0], Namelen: uint32(nameLen), Iov: &s.data, Iovlen: 1, Control: &s.control[0]}
	h.SetControllen(controlLen)
	return h
}

// setControl writes a control message at an offset, and returns that of the next.
func (s *slot) setControl(at int, level, kind int32, data []byte) (end int) {
	h := (*unix.Cmsghdr)(unsafe.Pointer(&s.control[at]))
	h.Level, h.Type = level, kind
	h.SetLen(unix.CmsgLen(len(data)))
	copy(s.control[at+unix.CmsgLen(0):], data)
	return at + unix.CmsgSpace(len(data))
}

func (s *slot) isIPv4() bool { return binary.NativeEndian.Uint16(s.name[:]) == unix.AF_INET }

// peer reads what the kernel has filled in.
func (s *slot) peer(h *unix.Msghdr) (p Peer) {
	address := netip.AddrFrom4([4]byte(s.name[4:]))
	if !s.isIPv4() {
		address = netip.AddrFrom16([16]byte(s.name[8:]))
		if scope := binary.NativeEndian.Uint32(s.name[24:]); scope != 0 {
			address = address.WithZone(strconv.Itoa(int(scope)))
		}
	}
	p.Addr = netip.AddrPortFrom(address, binary.BigEndian.Uint16(s.name[2:]))

	for rest := s.control[:h.Controllen]; len(rest) > 0; {
		c, data, next, err := unix.ParseOneSocketControlMessage(rest)
		rest = next
		switch {
		case err != nil:
			return p
		case c.Level == unix.IPPROTO_IP && c.Type == unix.IP_PKTINFO && len(data) >= unix.SizeofInet4Pktinfo:
			p.local = netip.AddrFrom4([4]byte(data[4:])) // the interface's own address, where the request was a broadcast
			return p
		case c.Level == unix.IPPROTO_IPV6 && c.Type == unix.IPV6_PKTINFO && len(data) >= unix.SizeofInet6Pktinfo:
			p.local = netip.AddrFrom16([16]byte(data)).Unmap()
		}
	}
	return p
}

func (s *slot) setPeer(to netip.AddrPort) {
	clear(s.name[:])
	binary.BigEndian.PutUint16(s.name[2:], to.Port())
	if to.Addr().Is4() {
		binary.NativeEndian.PutUint16(s.name[:], unix.AF_INET)
		*(*[4]byte)(s.name[4:]) = to.Addr().As4()
		return
	}
	binary.NativeEndian.PutUint16(s.name[:], unix.AF_INET6)
	*(*[16]byte)(s.name[8:]) = to.Addr().As16()
	if zone := to.Addr().Zone(); zone != "" {
		scope, _ := strconv.Atoi(zone) // peer wrote it
		binary.NativeEndian.PutUint32(s.name[24:], uint32(scope))
	}
}
