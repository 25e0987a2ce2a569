package store

import (
	"encoding/binary"
	"time"
)

// ReceiptGrace is how long a receipt is kept after its message has expired. It covers a message that was verified in
// its last second and then waited for the disk, and small steps of the clock.
const ReceiptGrace = 2 * time.Minute

// MessageID names one signed message.
type MessageID struct {
	// Expires is the last Unix second in which the signature verifies: its time plus its fudge.
	Expires int64
	// MAC is the start of the signature. A MAC may be cut short, but never to less than this.
	MAC [16]byte
}

// Receipt is what became of a signed update. It keeps the message from being carried out a second time.
type Receipt struct {
	MessageID
	Rcode uint8
	// Effect is a digest of what an update that got NOERROR left in its zone.
	Effect uint32
}

// The sizes of the stored forms.
const (
	MessageIDSize = 6 + 16
	ReceiptSize   = MessageIDSize + 1 + 4
)

// Append adds the stored form, which sorts by expiry: 6 bytes of that, as in TSIG, and the MAC.
func (id MessageID) Append(b []byte) []byte {
	b = binary.BigEndian.AppendUint16(b, uint16(id.Expires>>32))
	b = binary.BigEndian.AppendUint32(b, uint32(id.Expires))
	return append(b, id.MAC[:]...)
}

// Append adds the stored form: that of the ID, then the rcode and the effect.
func (r Receipt) Append(b []byte) []byte {
	b = append(r.MessageID.Append(b), r.Rcode)
	return binary.BigEndian.AppendUint32(b, r.Effect)
}

// ParseReceipt reverses Append.
func ParseReceipt(b []byte) (r Receipt, ok bool) {
	if len(b) != ReceiptSize {
		return r, false
	}
	r.Expires = int64(binary.BigEndian.Uint64(b) >> 16)
	r.MAC = [16]byte(b[6:])
	r.Rcode = b[MessageIDSize]
	r.Effect = binary.BigEndian.Uint32(b[MessageIDSize+1:])
	return r, true
}
