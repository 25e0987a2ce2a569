package wire

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Change is a record of an update section, whose class says what is to be done with it (RFC 2136 §2.5).
type Change struct {
	Owner       dnsname.Name
	Type, Class uint16
	TTL         uint32
	Data        string
}

// NewUpdate makes an unsigned update of a zone, with no prerequisites. It is never sent, and so may be of any size.
func NewUpdate(zone dnsname.Name, changes []Change) (*Message, error) {
	if len(changes) > math.MaxUint16 {
		return nil, errors.New("an update holds at most 65535 changes")
	}
	var header [HeaderLen]byte
	header[2] = dns.OpcodeUpdate << 3
	binary.BigEndian.PutUint16(header[4:], 1)
	binary.BigEndian.PutUint16(header[8:], uint16(len(changes)))
	raw := zone.AppendWire(header[:])
	raw = binary.BigEndian.AppendUint16(raw, dns.TypeSOA)
	raw = binary.BigEndian.AppendUint16(raw, dns.ClassINET)
	for _, c := range changes {
		if len(c.Data) > math.MaxUint16 {
			return nil, errors.New("a record holds at most 65535 bytes")
		}
		raw = c.Owner.AppendWire(raw)
		raw = binary.BigEndian.AppendUint16(raw, c.Type)
		raw = binary.BigEndian.AppendUint16(raw, c.Class)
		raw = binary.BigEndian.AppendUint32(raw, c.TTL)
		raw = binary.BigEndian.AppendUint16(raw, uint16(len(c.Data)))
		raw = append(raw, c.Data...)
	}
	return Parse(raw)
}
