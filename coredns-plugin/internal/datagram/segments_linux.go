package datagram

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// A client that has many updates in flight gets many replies after each sync. Those of one size go through the network stack as
// one buffer, which the kernel or the device cuts into datagrams at the end (UDP_SEGMENT in udp(7)). The client sees no difference.
const (
	// minSegments leaves ordinary traffic to the ordinary way.
	minSegments = 4
	// maxSegments is the limit of the first kernels that can do it.
	maxSegments = 64
	// maxSegmentSize fits every MTU, as the kernel requires.
	maxSegmentSize = 512
)

// canSegment must be asked first: a kernel before 4.18 would ignore the request, and send one large datagram.
func canSegment(fd int) bool {
	_, err := unix.GetsockoptInt(fd, unix.SOL_UDP, unix.UDP_SEGMENT)
	return err == nil
}

// countAlike returns how many of the first replies could be segments of one buffer. There must be one.
func countAlike(replies []Reply) int {
	first, count := replies[0], 1
	if len(first.Data) == 0 || len(first.Data) > maxSegmentSize {
		return count
	}
	for count < min(len(replies), maxSegments) && replies[count].To == first.To && len(replies[count].Data) == len(first.Data) {
		count++
	}
	return count
}

// sendSegments reports whether it has sent replies that are alike. If not, it has sent none. The box must be empty.
func (s *batched) sendSegments(box *outbox, replies []Reply) bool {
	box.segments = box.segments[:0]
	for _, r := range replies {
		box.segments = append(box.segments, r.Data...)
	}
	box.add(Reply{Data: box.segments, To: replies[0].To})
	var size [2]byte
	binary.NativeEndian.PutUint16(size[:], uint16(len(replies[0].Data)))
	header := &box.out[0].Msghdr
	header.SetControllen(box.slots[0].setControl(int(header.Controllen), unix.SOL_UDP, unix.UDP_SEGMENT, size[:]))

	err := s.flush(box)
	if errors.Is(err, unix.EIO) { // The device computes no checksums, or there is IPsec.
		s.segments.Store(false)
	}
	return err == nil
}
