package zone

import (
	"cmp"
	"slices"

	"github.com/tenantzone/tenantzone/internal/rdata"
)

// Draft is the records of one name while they are edited.
type Draft struct {
	sets   []draftSet // in order of type, none empty
	before Node       // what the name has in the zone that is being edited
}

type draftSet struct {
	rrtype  uint16
	ttl     uint32
	records []Record // in canonical order
}

func unpackDraft(before, n Node) *Draft {
	d := &Draft{before: before}
	for s := range n.Sets() {
		unpacked := draftSet{rrtype: s.Type, ttl: s.TTL}
		for r := range s.Records() { // slices.Collect would allocate twice more, for each update.
			unpacked.records = append(unpacked.records, r)
		}
		d.sets = append(d.sets, unpacked)
	}
	return d
}

// keepSpelling gives each record the letter case that it had before. So deleting a record and adding it again in another
// case is not a change.
func (d *Draft) keepSpelling() {
	for set := range d.before.Sets() {
		i, ok := d.index(set.Type)
		if !ok {
			continue
		}
		for r := range set.Records() {
			if j, ok := d.sets[i].index(r.Data); ok {
				d.sets[i].records[j].Data = r.Data
			}
		}
	}
}

func (d *Draft) pack() Node {
	b := make([]byte, 0, 128) // Most nodes fit, and this stays on the stack.
	for _, s := range d.sets {
		b = appendSet(b, s.rrtype, s.ttl, s.records...)
	}
	return Node(b)
}

func (d *Draft) index(rrtype uint16) (int, bool) {
	return slices.BinarySearchFunc(d.sets, rrtype, func(s draftSet, t uint16) int { return cmp.Compare(s.rrtype, t) })
}

func (s *draftSet) index(data string) (int, bool) {
	return slices.BinarySearchFunc(s.records, data, func(r Record, data string) int {
		return rdata.Compare(s.rrtype, r.Data, data)
	})
}

// Types lists the types that are there.
func (d *Draft) Types() []uint16 {
	types := make([]uint16, len(d.sets))
	for i, s := range d.sets {
		types[i] = s.rrtype
	}
	return types
}

// Has reports whether there is a record of the type.
func (d *Draft) Has(rrtype uint16) bool {
	_, ok := d.index(rrtype)
	return ok
}

// TTL returns the TTL of a set, and whether the set is there.
func (d *Draft) TTL(rrtype uint16) (uint32, bool) {
	if i, ok := d.index(rrtype); ok {
		return d.sets[i].ttl, true
	}
	return 0, false
}

// Find returns the record that equals data.
func (d *Draft) Find(rrtype uint16, data string) (Record, bool) {
	if i, ok := d.index(rrtype); ok {
		if j, ok := d.sets[i].index(data); ok {
			return d.sets[i].records[j], true
		}
	}
	return Record{}, false
}

// Put adds a record, and gives its whole set the TTL (RFC 2181 §5.2). An equal record keeps its spelling and takes the
// rest of r.
func (d *Draft) Put(rrtype uint16, ttl uint32, r Record) {
	i, ok := d.index(rrtype)
	if !ok {
		d.sets = slices.Insert(d.sets, i, draftSet{rrtype: rrtype})
	}
	s := &d.sets[i]
	s.ttl = ttl
	if j, ok := s.index(r.Data); ok {
		r.Data = s.records[j].Data
		s.records[j] = r
	} else {
		s.records = slices.Insert(s.records, j, r)
	}
}

// PutSet puts every record of a set, which may be absent.
func (d *Draft) PutSet(set Set) {
	for r := range set.Records() {
		d.Put(set.Type, set.TTL, r)
	}
}

// Delete removes the record that equals data, if there is one.
func (d *Draft) Delete(rrtype uint16, data string) {
	if i, ok := d.index(rrtype); ok {
		s := &d.sets[i]
		if j, ok := s.index(data); ok {
			s.records = slices.Delete(s.records, j, j+1)
		}
		if len(s.records) == 0 {
			d.DeleteSet(rrtype)
		}
	}
}

// DeleteSet removes every record of the type.
func (d *Draft) DeleteSet(rrtype uint16) {
	if i, ok := d.index(rrtype); ok {
		d.sets = slices.Delete(d.sets, i, i+1)
	}
}

// Clear removes every record.
func (d *Draft) Clear() { d.sets = nil }

// DeleteFunc removes the records for which del is true.
func (d *Draft) DeleteFunc(del func(Record) bool) {
	for i := range d.sets {
		d.sets[i].records = slices.DeleteFunc(d.sets[i].records, del)
	}
	d.sets = slices.DeleteFunc(d.sets, func(s draftSet) bool { return len(s.records) == 0 })
}
