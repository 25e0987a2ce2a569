// Package cookie makes and checks DNS cookies (RFC 7873), in the form that servers of different makers can share
// (RFC 9018). Nothing that a request calls allocates or takes a lock.
package cookie

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/dchest/siphash"
	"github.com/miekg/dns"
)

const (
	clientSize           = 8
	minServer, maxServer = 8, 32 // RFC 7873 §4
	hashedSize           = 16    // the client's cookie, then version, reserved bytes and time (RFC 9018 §4)
	version              = 1

	// Size is the length of the option's data in a reply: the client's cookie and ours.
	Size = hashedSize + 8

	maxAge, maxAhead = 3600, 300 // seconds (RFC 9018 §4.3)
)

// State is what a request's cookie proves. The cases are those of RFC 7873 §5.2.
type State uint8

// Only Valid shows that the client receives what is sent to its address.
const (
	Absent State = iota
	Malformed
	ClientOnly
	Invalid // too old, or not made for this client by one of our secrets
	Valid
)

// Answerable reports whether the reply carries a cookie.
func (s State) Answerable() bool { return s >= ClientOnly }

// Check reads the data of a request's OPT record. If the state is answerable, reply is the data of the option to send
// back, with a fresh server cookie.
func (s *Secrets) Check(options []byte, client netip.Addr, now time.Time) (state State, reply [Size]byte) {
	sent, state := find(options)
	if !state.Answerable() {
		return state, reply
	}
	seconds := uint32(now.Unix())
	if s.made(sent, client, seconds) {
		state = Valid
	}
	copy(reply[:], sent[:clientSize])
	reply[clientSize] = version
	binary.BigEndian.PutUint32(reply[hashedSize-4:], seconds)
	binary.LittleEndian.PutUint64(reply[hashedSize:], s.all[0].hash(reply[:hashedSize], client))
	return state, reply
}

// find returns the first cookie, since later ones are ignored (RFC 7873 §5.2). A server cookie is Invalid until checked.
func find(options []byte) ([]byte, State) {
	const header = 4
	for len(options) > 0 {
		if len(options) < header {
			return nil, Malformed
		}
		code, size := binary.BigEndian.Uint16(options), int(binary.BigEndian.Uint16(options[2:]))
		options = options[header:]
		switch {
		case size > len(options):
			return nil, Malformed
		case code != dns.EDNS0COOKIE:
			options = options[size:]
		case size == clientSize:
			return options[:size], ClientOnly
		case size >= clientSize+minServer && size <= clientSize+maxServer:
			return options[:size], Invalid
		default:
			return nil, Malformed
		}
	}
	return nil, Absent
}

func (s *Secrets) made(sent []byte, client netip.Addr, now uint32) bool {
	if len(sent) != Size || sent[clientSize] != version {
		return false
	}
	// The time is a serial number (RFC 1982), so the difference holds when it wraps.
	if age := int32(now - binary.BigEndian.Uint32(sent[hashedSize-4:])); age > maxAge || age < -maxAhead {
		return false
	}
	for _, key := range s.all {
		if key.hash(sent[:hashedSize], client) == binary.LittleEndian.Uint64(sent[hashedSize:]) {
			return true
		}
	}
	return false
}

// hash is that of RFC 9018 §4.4.
func (k secret) hash(fields []byte, client netip.Addr) uint64 {
	var buf [hashedSize + 16]byte
	address := client.As16()
	own := address[:]
	if client.Unmap().Is4() {
		own = own[12:]
	}
	input := append(append(buf[:0], fields...), own...)
	return siphash.Hash(binary.LittleEndian.Uint64(k[:]), binary.LittleEndian.Uint64(k[8:]), input)
}

// AppendOption appends the whole option, for the data of a reply's OPT record.
func AppendOption(dst []byte, reply [Size]byte) []byte {
	return append(append(dst, 0, dns.EDNS0COOKIE, 0, Size), reply[:]...)
}
