// Package journal is the stored account of one change to a zone: enough for an incremental transfer, and for telling
// the tenant who changed what.
package journal

import (
	"encoding/binary"
	"errors"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Cause is what made a change. The numbers are stored.
type Cause byte

// The causes.
const (
	Update  Cause = 1 // a tenant's message
	Pool    Cause = 2 // a change to the pool's name servers or SOA fields
	Expiry  Cause = 3 // the end of a lease
	AutoPTR Cause = 4 // auto_ptr was turned on or off, or has a new reverse zone
	Zones   Cause = 5 // another zone was made or deleted, which this one lists, delegates or has PTRs for
	Restore Cause = 6 // the operator put back records, from a backup or a deleted zone
)

func (c Cause) String() string {
	return map[Cause]string{Update: "update", Pool: "pool", Expiry: "expiry", AutoPTR: "auto_ptr", Zones: "zones", Restore: "restore"}[c]
}

// Origin is who made a change, and when. Key and Source are set where a tenant did.
type Origin struct {
	Time   time.Time
	Cause  Cause
	Key    dnsname.Name
	Source netip.Addr
}

// Entry is the step from one serial to the next.
type Entry struct {
	Origin
	From, To       uint32
	Removed, Added []zone.RR
}

// NewEntry describes a result that moved the serial.
func NewEntry(o Origin, r zone.Result) Entry {
	return Entry{Origin: o, From: r.Before.Head().Serial(), To: r.After.Head().Serial(), Removed: r.Removed, Added: r.Added}
}

// Increments yields the records of an incremental transfer whose changes lead to z (RFC 1995 §4).
func Increments(z *zone.Zone, changes []Entry) iter.Seq[zone.RR] {
	return func(yield func(zone.RR) bool) {
		newest := z.SOA(z.Head().Serial())
		if !yield(newest) {
			return
		}
		for _, e := range changes {
			for _, rr := range slices.Concat([]zone.RR{z.SOA(e.From)}, e.Removed, []zone.RR{z.SOA(e.To)}, e.Added) {
				if !yield(rr) {
					return
				}
			}
		}
		yield(newest)
	}
}

// ErrDamaged means that stored bytes are not an entry.
var ErrDamaged = errors.New("damaged journal entry")

// Encode packs the entry as unsigned varints and length-prefixed strings, in the order of its fields. Owners are kept
// without the apex.
func (e Entry) Encode(apex dnsname.Name) []byte {
	b := make([]byte, 0, 128)
	number := func(n uint64) { b = binary.AppendUvarint(b, n) }
	text := func(s string) { number(uint64(len(s))); b = append(b, s...) }

	number(uint64(e.Time.UnixNano()))
	number(uint64(e.Cause))
	text(string(e.Key))
	text(string(e.Source.AsSlice()))
	number(uint64(e.From))
	number(uint64(e.To))
	for _, list := range [][]zone.RR{e.Removed, e.Added} {
		number(uint64(len(list)))
		for _, rr := range list {
			text(string(rr.Owner[len(apex):]))
			number(uint64(rr.Type))
			number(uint64(rr.TTL))
			text(rr.Data)
		}
	}
	return b
}

// TimeOf returns the time of an encoded entry, without reading the rest.
func TimeOf(b []byte) time.Time {
	d := decoder{rest: b}
	return time.Unix(0, int64(d.number()))
}

// Size is about the bytes that the entry's records take.
func (e Entry) Size() (bytes int) {
	for _, list := range [][]zone.RR{e.Removed, e.Added} {
		for _, rr := range list {
			bytes += len(rr.Owner) + len(rr.Data)
		}
	}
	return bytes
}

// Decode reverses Encode.
func Decode(b []byte, apex dnsname.Name) (Entry, error) {
	d := decoder{rest: b}
	var e Entry
	e.Time = time.Unix(0, int64(d.number())).UTC()
	e.Cause = Cause(d.number())
	e.Key = dnsname.Name(d.text())
	e.Source, _ = netip.AddrFromSlice([]byte(d.text()))
	e.From, e.To = uint32(d.number()), uint32(d.number())
	for _, list := range []*[]zone.RR{&e.Removed, &e.Added} {
		for n := d.number(); n > 0 && !d.failed; n-- {
			*list = append(*list, zone.RR{
				Owner: apex + dnsname.Name(d.text()), Type: uint16(d.number()), TTL: uint32(d.number()), Data: d.text(),
			})
		}
	}
	if d.failed || len(d.rest) > 0 {
		return Entry{}, ErrDamaged
	}
	return e, nil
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

func (d *decoder) text() string {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.failed = true
		return ""
	}
	s := string(d.rest[:n])
	d.rest = d.rest[n:]
	return s
}
