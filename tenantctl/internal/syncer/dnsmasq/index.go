package dnsmasq

import (
	"cmp"
	"net/netip"
	"slices"
)

// leaseIndex holds a table's leases while events change them, so that an event costs the same however many there are.
type leaseIndex struct {
	slots  []*slot
	byAddr map[netip.Addr]*slot
	// byClient has the leases of one client under one name. The last that has not ended is one of the earliest in rank.
	byClient map[client][]*slot
}

// slot is a lease, and its place in the table. A guest's further lease gets the rank of an earlier one, and so stands beside it.
type slot struct {
	Lease
	rank  int
	ended bool
}

// client is a name, with one of the two IDs of a client that asks for it.
type client struct{ name, mac, duid string }

func (l Lease) clients() []client {
	var clients []client
	if l.MAC != "" {
		clients = append(clients, client{name: l.Name, mac: l.MAC})
	}
	if l.DUID != "" {
		clients = append(clients, client{name: l.Name, duid: l.DUID})
	}
	return clients
}

func indexLeases(leases []Lease) *leaseIndex {
	x := &leaseIndex{slots: make([]*slot, len(leases)), byAddr: map[netip.Addr]*slot{}, byClient: map[client][]*slot{}}
	for i, lease := range slices.Backward(leases) {
		x.slots[i] = &slot{Lease: lease, rank: i}
		x.note(x.slots[i])
	}
	return x
}

func (x *leaseIndex) note(s *slot) {
	x.byAddr[s.Addr] = s
	for _, c := range s.clients() {
		x.byClient[c] = append(x.byClient[c], s)
	}
}

// apply takes in an event, and returns the name that its address had before.
func (x *leaseIndex) apply(event Event) (earlierName string) {
	lease := event.Lease
	if known := x.byAddr[lease.Addr]; known != nil {
		earlierName = known.Name
		// A lease that is left without a name has lost it to another guest, or is
		// about to get a new one. Either way it keeps what it has.
		keepsName := lease.Name == known.Name || (lease.Name == "" && event.Refusal == "")
		if !event.Ended && known.sameClient(lease) && keepsName {
			known.File, known.Expires = lease.File, lease.Expires
			return earlierName
		}
		known.ended = true
		delete(x.byAddr, lease.Addr)
	}
	if !event.Ended && lease.Name != "" {
		x.add(lease)
	}
	return earlierName
}

func (x *leaseIndex) add(lease Lease) {
	added := &slot{Lease: lease, rank: len(x.slots)}
	added.Guest = cmp.Or(lease.MAC, lease.DUID, lease.Addr.String())
	for _, c := range lease.clients() {
		if other := x.earliest(c); other != nil && other.rank < added.rank {
			added.rank, added.Guest = other.rank, other.Guest
		}
	}
	x.slots = append(x.slots, added)
	x.note(added)
}

// earliest returns nil for a client that has no lease.
func (x *leaseIndex) earliest(c client) *slot {
	for slots := x.byClient[c]; len(slots) > 0; slots = x.byClient[c] {
		last := slots[len(slots)-1]
		if !last.ended {
			return last
		}
		x.byClient[c] = slots[:len(slots)-1]
	}
	return nil
}

// leases returns those that have not ended, in the table's order.
func (x *leaseIndex) leases() []Lease {
	slots := slices.DeleteFunc(slices.Clone(x.slots), func(s *slot) bool { return s.ended })
	slices.SortStableFunc(slots, func(a, b *slot) int { return cmp.Compare(a.rank, b.rank) })
	leases := make([]Lease, len(slots))
	for i, s := range slots {
		leases[i] = s.Lease
	}
	return leases
}
