package zone

import (
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Edit collects changes to a zone, which stays as it is.
type Edit struct {
	base   *Zone
	head   Head
	drafts map[dnsname.Name]*Draft
	// raisedTo is the serial that the next version is to have, or 0 for the usual step of one.
	raisedTo uint32
}

// Edit starts a change.
func (z *Zone) Edit() *Edit {
	return &Edit{base: z, head: z.head, drafts: map[dnsname.Name]*Draft{}}
}

// SetHead replaces the SOA and the apex NS set, all but the serial.
func (e *Edit) SetHead(spec HeadSpec) { e.head = spec.Head(e.base.head.Serial()) }

// RaiseSerial gives the next version this serial, which must be after the zone's and not 0. Of several the latest counts.
func (e *Edit) RaiseSerial(serial uint32) {
	if e.raisedTo == 0 || SerialAfter(serial, e.raisedTo) {
		e.raisedTo = serial
	}
}

// At returns the tenant's records at a name within the zone, to read and change.
func (e *Edit) At(name dnsname.Name) *Draft {
	d := e.drafts[name]
	if d == nil {
		node := e.base.Node(name)
		d = unpackDraft(node, node)
		e.drafts[name] = d
	}
	return d
}

// RR is a whole record.
type RR struct {
	Owner dnsname.Name
	Type  uint16
	TTL   uint32
	Data  string
}

// Write is one name's records before and after an edit. An empty Node is a name with none.
type Write struct {
	Name          dnsname.Name
	Before, After Node
}

// Result is the net effect of an edit.
type Result struct {
	Before, After *Zone
	// Writes is what the store must keep. It can be there without Removed or Added, as when a lease is renewed.
	Writes []Write
	// Removed and Added are what a client can see. The serial moves only if there is one, the head changes, or it is raised.
	Removed, Added []RR

	raisedTo uint32 // the edit's, for Reopen
}

// Changed reports whether there is anything to store.
func (r Result) Changed() bool { return r.After != r.Before }

// SerialMoved reports whether any answer changed. A renewed lease alone changes none.
func (r Result) SerialMoved() bool { return r.After.head != r.Before.head }

// Finish makes the next version of the zone.
func (e *Edit) Finish() Result {
	r := Result{Before: e.base, After: e.base, raisedTo: e.raisedTo}
	for _, name := range slices.Sorted(maps.Keys(e.drafts)) {
		d := e.drafts[name]
		d.keepSpelling()
		if w := (Write{name, d.before, d.pack()}); w.Before != w.After {
			r.Writes = append(r.Writes, w)
			r.diff(w)
		}
	}
	r.diff(Write{e.base.apex, Node(e.base.head).withoutSOA(), Node(e.head).withoutSOA()})
	if len(r.Writes) == 0 && e.head == e.base.head && e.raisedTo == 0 {
		return r
	}

	head := e.head
	if e.raisedTo != 0 {
		head = e.head.WithSerial(e.raisedTo)
	} else if len(r.Removed) > 0 || len(r.Added) > 0 || e.head != e.base.head {
		head = e.head.WithSerial(NextSerial(e.head.Serial()))
	}
	r.After = e.base.With(head, r.Writes)
	return r
}

// With returns the version that has this head and these writes, of which only Name and After count.
func (z *Zone) With(head Head, writes []Write) *Zone {
	b := z.Build()
	b.zone.head = head
	for _, w := range writes {
		b.Put(w.Name[len(z.apex):], w.After)
	}
	return b.Zone()
}

// Reopen returns an edit that has made the result's writes, and can make more as part of the same change.
func (r Result) Reopen() *Edit {
	e := r.Before.Edit()
	e.raisedTo = r.raisedTo
	for _, w := range r.Writes {
		e.drafts[w.Name] = unpackDraft(w.Before, w.After)
	}
	return e
}

// withoutSOA cuts the SOA off a head, which leaves the NS set.
func (n Node) withoutSOA() Node { return n[:setHeader+be32(string(n[6:]))] }

func (r *Result) diff(w Write) {
	if w.Before == w.After {
		return
	}
	r.Removed = appendMissing(r.Removed, w.Name, w.Before, w.After)
	r.Added = appendMissing(r.Added, w.Name, w.After, w.Before)
}

// appendMissing appends the records of from that other does not have with the same TTL and spelling.
func appendMissing(list []RR, name dnsname.Name, from, other Node) []RR {
	for set := range from.Sets() {
		otherSet := other.Set(set.Type)
		if otherSet == set {
			continue
		}
		kept := map[string]bool{}
		for r := range otherSet.Records() {
			kept[r.Data] = otherSet.TTL == set.TTL
		}
		for r := range set.Records() {
			if !kept[r.Data] {
				list = append(list, RR{name, set.Type, set.TTL, r.Data})
			}
		}
	}
	return list
}
