package dnsmasq

import (
	"cmp"
	"net/netip"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// Lease is an address, the client that has it, and the name that it asked for.
type Lease struct {
	Addr netip.Addr `json:"address"`
	MAC  string     `json:"mac,omitempty"`
	DUID string     `json:"duid,omitempty"`
	Name string     `json:"name,omitempty"`
	// Guest is the same for all leases of one client under one name.
	Guest string `json:"guest,omitempty"`
	// File is the lease file that last listed the lease, and Expires the Unix time that it gave, or 0 for none.
	File    string `json:"file,omitempty"`
	Expires int64  `json:"expires,omitempty"`
}

func newLease(addr netip.Addr, mac, duid string) Lease {
	duid = strings.ToLower(duid)
	return Lease{Addr: addr, MAC: cmp.Or(strings.ToLower(mac), macOf(duid)), DUID: duid}
}

func (l Lease) sameClient(other Lease) bool {
	return (l.MAC != "" && l.MAC == other.MAC) || (l.DUID != "" && l.DUID == other.DUID)
}

// Table is what the events have said so far. dnsmasq gives a name to the last
// client that asks for it, so its own list cannot tell who had it first.
type Table struct {
	// Leases have names. Of those with one name, the guest of the first one has the name.
	Leases []Lease `json:"leases"`
	// Pending maps a name that DNS may not show yet to its latest event.
	Pending map[string]uint64 `json:"pending"`
	Events  uint64            `json:"events"`
	// Outage is when a server was last found away.
	Outage time.Time `json:"outage,omitzero"`
}

// Apply takes in an event, and leaves each name that it touches pending.
func (t *Table) Apply(event Event) {
	t.Events++
	index := indexLeases(t.Leases)
	t.markPending(event.Lease.Name)
	t.markPending(index.apply(event))
	t.Leases = index.leases()
}

func (t *Table) markPending(name string) {
	if t.Pending == nil {
		t.Pending = map[string]uint64{}
	}
	if name != "" {
		t.Pending[name] = t.Events
	}
}

// Settle records that DNS shows these names as they were at the given event.
func (t *Table) Settle(names []string, event uint64) {
	for _, name := range names {
		if t.Pending[name] <= event {
			delete(t.Pending, name)
		}
	}
}

// Replace makes the table agree with a list of all leases, and returns how many it
// has spared that the list lacks. It leaves no further name pending, since
// whoever has such a list looks at every name.
func (t *Table) Replace(all []Event, spare func(Lease) bool) (spared int) {
	index := indexLeases(t.Leases)
	live := map[netip.Addr]bool{}
	for _, event := range all {
		live[event.Lease.Addr] = true
	}
	for _, lease := range t.Leases {
		switch {
		case live[lease.Addr]:
		case spare(lease):
			spared++
		default:
			index.apply(Event{Lease: lease, Ended: true})
		}
	}
	for _, event := range all {
		index.apply(event)
	}
	t.Leases = index.leases()
	return spared
}

// Hosts returns each name with the addresses of the guest that holds it, and
// the leases that wait for a name until its holder has gone.
func (t *Table) Hosts() (hosts []syncer.Host, waiting []Lease) {
	position := map[string]int{}
	for _, lease := range t.Leases {
		i, taken := position[lease.Name]
		switch {
		case !taken:
			position[lease.Name] = len(hosts)
			hosts = append(hosts, syncer.Host{Name: lease.Name, ID: lease.Guest, Addrs: []netip.Addr{lease.Addr}})
		case hosts[i].ID == lease.Guest:
			hosts[i].Addrs = append(hosts[i].Addrs, lease.Addr)
		default:
			waiting = append(waiting, lease)
		}
	}
	return hosts, waiting
}
