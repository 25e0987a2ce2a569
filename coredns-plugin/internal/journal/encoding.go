package journal

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// ErrDamaged means that stored bytes are not an entry.
var ErrDamaged = errors.New("damaged journal entry")

// These flags share a number with the cause. They and the long form of the sender lie where v0.1.0 reads past them, since
// servers of two releases share one log in etcd during an upgrade.
const (
	strippedFlag = 1 << (8 + iota)
	droppedFlag
)

// addressSize is that of the address in a sender's long form, and the most that its short form has.
const addressSize = 16

// Encode packs the entry as unsigned varints and length-prefixed strings:
//
//	time cause+flags key sender from to count (owner type TTL data)... count (owner type TTL data)...
//
// The sender is the source address alone, or that in 16 bytes and then: command [operator entityID entityName].
// Owners are kept without the apex.
func (e Entry) Encode(apex dnsname.Name) []byte {
	b := make([]byte, 0, 128)
	b = binary.AppendUvarint(b, uint64(e.Time.UnixNano()))
	b = binary.AppendUvarint(b, uint64(e.Cause)|flag(e.Stripped, strippedFlag)|flag(e.Dropped, droppedFlag))
	b = appendText(b, e.Key)
	if e.Command == 0 && e.Person == nil {
		b = appendText(b, e.Source.AsSlice())
	} else {
		b = appendText(b, e.longSender())
	}
	b = binary.AppendUvarint(b, uint64(e.From))
	b = binary.AppendUvarint(b, uint64(e.To))
	for _, list := range [][]zone.RR{e.Removed, e.Added} {
		b = binary.AppendUvarint(b, uint64(len(list)))
		for _, rr := range list {
			b = appendText(b, rr.Owner[len(apex):])
			b = binary.AppendUvarint(b, uint64(rr.Type))
			b = binary.AppendUvarint(b, uint64(rr.TTL))
			b = appendText(b, rr.Data)
		}
	}
	return b
}

func (o Origin) longSender() []byte {
	address := o.Source.As16()
	b := binary.AppendUvarint(address[:], o.Command)
	if o.Person == nil {
		return b
	}
	b = binary.AppendUvarint(b, flag(o.Person.Operator, 1))
	return appendText(appendText(b, o.Person.EntityID), o.Person.EntityName)
}

func flag(set bool, bit uint64) uint64 {
	if set {
		return bit
	}
	return 0
}

func appendText[T ~string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// TimeOf returns the time of an encoded entry, without reading the rest.
func TimeOf(b []byte) time.Time {
	d := decoder{rest: b}
	return time.Unix(0, int64(d.number()))
}

// Decode reverses Encode.
func Decode(b []byte, apex dnsname.Name) (Entry, error) {
	d := decoder{rest: b}
	var e Entry
	e.Time = time.Unix(0, int64(d.number())).UTC()
	cause := d.number()
	e.Cause, e.Stripped, e.Dropped = Cause(cause), cause&strippedFlag != 0, cause&droppedFlag != 0
	e.Key = dnsname.Name(d.text())
	senderOK := e.readSender(d.bytes())
	e.From, e.To = uint32(d.number()), uint32(d.number())
	for _, list := range []*[]zone.RR{&e.Removed, &e.Added} {
		for n := d.number(); n > 0 && !d.failed; n-- {
			*list = append(*list, zone.RR{
				Owner: apex + dnsname.Name(d.text()), Type: uint16(d.number()), TTL: uint32(d.number()), Data: d.text(),
			})
		}
	}
	if d.failed || !senderOK || len(d.rest) > 0 {
		return Entry{}, ErrDamaged
	}
	return e, nil
}

func (o *Origin) readSender(b []byte) (ok bool) {
	if len(b) <= addressSize {
		o.Source, _ = netip.AddrFromSlice(b)
		return true
	}
	if address := netip.AddrFrom16([addressSize]byte(b)); address != netip.IPv6Unspecified() {
		o.Source = address.Unmap()
	}
	d := decoder{rest: b[addressSize:]}
	o.Command = d.number()
	if len(d.rest) > 0 {
		o.Person = &history.Person{Operator: d.number() == 1, EntityID: d.text(), EntityName: d.text()}
	}
	return !d.failed
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) bytes() []byte {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.failed = true
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) text() string { return string(d.bytes()) }
