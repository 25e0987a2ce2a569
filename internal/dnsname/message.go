package dnsname

import (
	"encoding/binary"
	"errors"
)

// The ways in which a name in a message can be malformed.
var (
	ErrCutOff    = errors.New("the message ends in the middle of a field")
	ErrMalformed = errors.New("a name is too long, or has a bad label or compression pointer")
)

const (
	headerLen   = 12 // A compression pointer never leads into the message's header.
	maxLabel    = 63
	pointerBits = 0xc0
	// A name has at most 127 labels, so more pointers than this only waste the server's time.
	maxPointers = 128
)

// Decompress appends the name at message[off] to dst, in wire form and in the letter case that it came in. It also
// returns the offset that follows the name in the message (RFC 1035 §4.1.4).
func Decompress(dst, message []byte, off int) (out []byte, next int, err error) {
	// Each pointer must lead further back than the one before it, so that no name can loop.
	floor := off
	size, pointers := 0, 0
	for off < len(message) {
		length := int(message[off])
		switch {
		case length >= pointerBits:
			if off+2 > len(message) {
				return nil, 0, ErrCutOff
			}
			if next == 0 {
				next = off + 2
			}
			off = int(binary.BigEndian.Uint16(message[off:]) & 0x3fff)
			pointers++
			if off >= floor || off < headerLen || pointers > maxPointers {
				return nil, 0, ErrMalformed
			}
			floor = off
		case length > maxLabel || size+length+1 > MaxWire:
			return nil, 0, ErrMalformed
		case off+length+1 > len(message):
			return nil, 0, ErrCutOff
		default:
			dst = append(dst, message[off:off+length+1]...)
			size += length + 1
			off += length + 1
			if length == 0 {
				if next == 0 {
					next = off
				}
				return dst, next, nil
			}
		}
	}
	return nil, 0, ErrCutOff
}
