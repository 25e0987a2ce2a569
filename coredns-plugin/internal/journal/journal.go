// Package journal is the stored account of one change to a zone: enough for an incremental transfer, and for telling
// the tenant who changed what.
package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/history"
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
	Signing Cause = 7 // DNSSEC: the whole step of a signed zone, for transfers, and no part of any history
)

var causeNames = map[Cause]string{
	Update: "update", Pool: "pool", Expiry: "expiry", AutoPTR: "auto_ptr", Zones: "zones", Restore: "restore", Signing: "signing",
}

func (c Cause) String() string { return causeNames[c] }

// Origin is who made a change, and when. Key and Source are set where a tenant did.
type Origin struct {
	Time   time.Time
	Cause  Cause
	Key    dnsname.Name
	Source netip.Addr
	// Command is the number by which a client marked several updates as one change, or 0.
	Command uint64
	// Person is nil unless the update had a good voucher.
	Person *history.Person
}

// Entry is the step from one serial to the next.
type Entry struct {
	Origin
	From, To       uint32
	Removed, Added []zone.RR

	// Stripped means that the signing records were left out, so that the entry is of no use for a transfer.
	Stripped bool
	// Dropped is set for a Mark.
	Dropped bool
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

// Size is about the bytes that the entry's records take.
func (e Entry) Size() (bytes int) {
	for _, list := range [][]zone.RR{e.Removed, e.Added} {
		for _, rr := range list {
			bytes += len(rr.Owner) + len(rr.Data)
		}
	}
	return bytes
}

// HasRecords is false for an entry that changed only the SOA.
func (e Entry) HasRecords() bool { return len(e.Removed)+len(e.Added) > 0 }

// Without returns a copy that lacks some records.
func (e Entry) Without(unwanted func(zone.RR) bool) Entry {
	e.Removed = slices.DeleteFunc(slices.Clone(e.Removed), unwanted)
	e.Added = slices.DeleteFunc(slices.Clone(e.Added), unwanted)
	return e
}

// NeedsWholeZone reports whether a secondary cannot take this step as an increment. The journal does not keep the old fields of
// an SOA. And where a restore stepped over lost serials, the secondary may have the same serial from the lost store.
func (e Entry) NeedsWholeZone() bool {
	return e.Cause == Pool || e.Cause == Restore && e.To != zone.NextSerial(e.From)
}

// Mark returns what stands in a history for this entry and all before it, once they are dropped.
func (e Entry) Mark() Entry { return Entry{Origin: e.Origin, Dropped: true} }

// ChangeID is the same for all the entries of one update, or of one command that took several, on every server.
func (o Origin) ChangeID() string {
	what := o.Command
	if what == 0 {
		what = uint64(o.Time.UnixNano())
	}
	// A client chooses its command's number. So the sender counts too, or it could add to another's change.
	b := appendText(binary.BigEndian.AppendUint64([]byte{byte(o.Cause), byte(flag(o.Command != 0, 1))}, what), o.Key)
	if o.Person != nil {
		b = o.Person.AppendText(b)
	}
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:8])
}
