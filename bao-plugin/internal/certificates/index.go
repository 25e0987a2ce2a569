package certificates

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
)

// entry is what a record's name says of its certificate. Only contents and text change once it is in an index.
type entry struct {
	name     string
	serial   revocation.Serial
	issuedAt int64 // In nanoseconds.
	notAfter int64
	// names and request are the parts of the request's fingerprint.
	names, request string
	// issuer and key are IDs.
	issuer, key string
	// workload is a hash of the entity that asked under a role, or empty.
	workload string
	// contents is nil until the certificate itself has been seen.
	contents atomic.Pointer[contents]
	// text is what Browse searches. It is nil until the record has been seen, and stays so if it is long.
	text atomic.Pointer[string]
}

func (e *entry) format() string {
	name := fmt.Sprintf("%s.%d.%d.%s.%s.%s.%s.%s", string(e.serial), e.issuedAt, e.notAfter, e.names, e.request, e.issuer, e.key,
		e.workload)
	return strings.TrimSuffix(name, ".")
}

// parseName undoes format.
func parseName(name string) (*entry, bool) {
	parts := strings.Split(name, ".")
	if len(parts) != 7 && len(parts) != 8 {
		return nil, false
	}
	issuedAt, issuedErr := strconv.ParseInt(parts[1], 10, 64)
	notAfter, notAfterErr := strconv.ParseInt(parts[2], 10, 64)
	e := &entry{
		name: name, serial: revocation.Serial(parts[0]), issuedAt: issuedAt, notAfter: notAfter,
		names: parts[3], request: parts[4], issuer: parts[5], key: parts[6],
	}
	if len(parts) == 8 {
		e.workload = parts[7]
	}
	return e, issuedErr == nil && notAfterErr == nil
}

// expired counts the last second as valid, as RFC 5280 section 4.1.2.5 does.
func (e *entry) expired(now time.Time) bool { return e.notAfter < now.Unix() }

func (e *entry) revoked(revocations *revocation.State) bool {
	_, revoked := revocations.Find(e.issuer, e.serial)
	return revoked
}

func serialOrder(a, b *entry) int { return cmp.Compare(a.serial, b.serial) }
func endOrder(a, b *entry) int    { return cmp.Or(cmp.Compare(a.notAfter, b.notAfter), serialOrder(a, b)) }
func issueOrder(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.issuedAt, b.issuedAt), serialOrder(a, b))
}

// index is one tenant's certificates and barred keys.
type index struct {
	bySerial   []*entry
	byEnd      []*entry
	byNames    map[string][]*entry // Each in the order of issue.
	byWorkload map[string][]*entry // Each in the order of byEnd.
	newest     map[string]*entry   // By request.
	barred     map[string]*bar     // By key ID. A bar is nil until it is read.
}

func newIndex(entries []*entry, barred map[string]*bar) *index {
	x := &index{
		bySerial: slices.SortedFunc(slices.Values(entries), serialOrder), byEnd: slices.SortedFunc(slices.Values(entries), endOrder),
		byNames: map[string][]*entry{}, byWorkload: map[string][]*entry{}, newest: map[string]*entry{}, barred: barred,
	}
	for _, e := range slices.SortedFunc(slices.Values(entries), issueOrder) {
		x.byNames[e.names] = append(x.byNames[e.names], e)
		x.newest[e.request] = e
	}
	for _, e := range x.byEnd {
		if e.workload != "" {
			x.byWorkload[e.workload] = append(x.byWorkload[e.workload], e)
		}
	}
	return x
}

// add changes nothing if the entry is there.
func (x *index) add(e *entry) {
	x.bySerial, x.byEnd = with(x.bySerial, e, serialOrder), with(x.byEnd, e, endOrder)
	x.byNames[e.names] = with(x.byNames[e.names], e, issueOrder)
	if e.workload != "" {
		x.byWorkload[e.workload] = with(x.byWorkload[e.workload], e, endOrder)
	}
	if newest := x.newest[e.request]; newest == nil || e.issuedAt >= newest.issuedAt {
		x.newest[e.request] = e
	}
}

func (x *index) remove(e *entry) {
	x.bySerial, x.byEnd = without(x.bySerial, e, serialOrder), without(x.byEnd, e, endOrder)
	removeFromGroup(x.byNames, e.names, e, issueOrder)
	removeFromGroup(x.byWorkload, e.workload, e, endOrder)
	if newest := x.newest[e.request]; newest != nil && newest.serial == e.serial {
		delete(x.newest, e.request)
	}
}

func removeFromGroup(groups map[string][]*entry, key string, e *entry, order func(a, b *entry) int) {
	groups[key] = without(groups[key], e, order)
	if len(groups[key]) == 0 {
		delete(groups, key)
	}
}

func with(sorted []*entry, e *entry, order func(a, b *entry) int) []*entry {
	if i, found := slices.BinarySearchFunc(sorted, e, order); !found {
		return slices.Insert(sorted, i, e)
	}
	return sorted
}

func without(sorted []*entry, e *entry, order func(a, b *entry) int) []*entry {
	if i, found := slices.BinarySearchFunc(sorted, e, order); found {
		return slices.Delete(sorted, i, i+1)
	}
	return sorted
}

// after returns the part of sorted that follows e, which need not be in it.
func after(sorted []*entry, e *entry, order func(a, b *entry) int) []*entry {
	i, found := slices.BinarySearchFunc(sorted, e, order)
	if found {
		i++
	}
	return sorted[i:]
}

// find returns nil for an unknown serial number.
func (x *index) find(serial revocation.Serial) *entry {
	if i, found := slices.BinarySearchFunc(x.bySerial, &entry{serial: serial}, serialOrder); found {
		return x.bySerial[i]
	}
	return nil
}

// unexpired returns a part of a list that is in the order of byEnd.
func unexpired(byEnd []*entry, now time.Time) []*entry {
	return after(byEnd, &entry{notAfter: now.Unix()}, endOrder)
}

// expired returns the part that unexpired leaves.
func expired(byEnd []*entry, now time.Time) []*entry {
	return byEnd[:len(byEnd)-len(unexpired(byEnd, now))]
}

// snapshot is an index together with the revocations and the time, which decide the state of each certificate.
type snapshot struct {
	*index
	revocations *revocation.State
	now         time.Time
	currents    map[string]*entry // The results of current, by names.
}

// current returns the certificate in use for a set of names: the newest valid one, or else the expired one that ended
// last. A revoked one never counts, so the result may be nil.
func (s *snapshot) current(names string) *entry {
	current, known := s.currents[names]
	if known {
		return current
	}
	for _, e := range slices.Backward(s.byNames[names]) {
		if e.revoked(s.revocations) {
			continue
		}
		if current == nil || e.notAfter > current.notAfter {
			current = e
		}
		if !e.expired(s.now) {
			break
		}
	}
	s.currents[names] = current
	return current
}

// successor returns the certificate that has replaced e, or nil.
func (s *snapshot) successor(e *entry) *entry {
	if current := s.current(e.names); current != nil && issueOrder(current, e) > 0 {
		return current
	}
	return nil
}

// needsRenewal also holds for a certificate that has expired with no successor, for as long as it is kept.
func (s *snapshot) needsRenewal(e *entry) bool {
	return !revocation.PastRetention(e.notAfter, s.now) && !e.revoked(s.revocations) && s.successor(e) == nil
}
