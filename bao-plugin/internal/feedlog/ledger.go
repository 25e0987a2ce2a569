package feedlog

import (
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// everyPool stands for all pools, present and future, in a departure.
const everyPool = "*"

// A tenant can make and delete zones without end, so a notice that is both this old and behind this many others goes.
// A server that was away for all that time keeps the zone as an orphan.
const (
	noticeLife  = 30 * 24 * time.Hour
	keptNotices = 500
)

// Event is the time that something happened to a zone in a pool.
type Event struct {
	Pool string        `json:"pool"`
	Zone hostname.Name `json:"zone"`
	At   time.Time     `json:"at"`
}

// Departure is the time that a tenant left a pool. Zone is that tenant's own zone, which differs between namesakes if the
// domain has changed.
type Departure struct {
	Event
	// Granted is when the tenant had been given its own zone there. It is zero if the engine did not know the tenant.
	Granted time.Time `json:"granted,omitzero"`
}

type place struct {
	pool string
	zone hostname.Name
}

func (e Event) place() place { return place{e.Pool, e.Zone} }

// Ledger is the times that the feed reports for one tenant name. It outlives the tenant. Its methods leave the
// receiver as it is.
type Ledger struct {
	// Held is when the tenant was given each zone that it has.
	Held []Event `json:"held,omitempty"`
	// Lost is when each zone was last taken from the tenant, in the pools that it is still in.
	Lost []Event `json:"lost,omitempty"`
	// Departures is when a tenant of this name last left each pool.
	Departures []Departure `json:"departures,omitempty"`
}

// Place returns the ledger after the tenant has been given exactly its zones in exactly its pools.
func (l Ledger) Place(tenant site.Tenant, now time.Time) Ledger {
	since := make(map[place]time.Time, len(l.Held))
	for _, held := range l.Held {
		since[held.place()] = held.At
	}
	next := Ledger{Departures: l.Departures}
	for _, pool := range tenant.Pools {
		for _, zone := range tenant.ZonesIn(pool) {
			at, had := since[place{pool, zone}]
			if !had {
				at = now
			}
			delete(since, place{pool, zone})
			next.Held = append(next.Held, Event{pool, zone, at})
		}
	}
	for _, lost := range l.Lost {
		if _, again := since[lost.place()]; !again && slices.Contains(tenant.Pools, lost.Pool) {
			next.Lost = append(next.Lost, lost)
		}
	}
	for _, held := range l.Held {
		_, gone := since[held.place()]
		switch {
		case !gone:
		case slices.Contains(tenant.Pools, held.Pool):
			next.Lost = append(next.Lost, Event{held.Pool, held.Zone, now})
		case held.Zone == tenant.Zone:
			next.Departures = depart(next.Departures, Departure{Event{held.Pool, held.Zone, now}, held.At})
		}
	}
	for len(next.Lost) > keptNotices && now.Sub(next.Lost[0].At) > noticeLife { // They are in order of time.
		next.Lost = next.Lost[1:]
	}
	return next
}

// Delete returns the ledger after the tenant that owns zone has been deleted. If the ledger holds no zones, nobody
// knows where the tenant may be served, so the notice goes to every pool.
func (l Ledger) Delete(zone hostname.Name, now time.Time) Ledger {
	if len(l.Held) == 0 {
		return Ledger{Departures: depart(l.Departures, Departure{Event: Event{everyPool, zone, now}})}
	}
	return l.Place(site.Tenant{Zone: zone}, now)
}

// depart adds a departure, and drops the earlier ones that it covers.
func depart(departures []Departure, event Departure) []Departure {
	return append(slices.DeleteFunc(slices.Clone(departures), func(old Departure) bool {
		return old.Zone == event.Zone && (old.Pool == event.Pool || event.Pool == everyPool)
	}), event)
}

// Entries returns what a pool's feed says of a tenant name: nothing if it was never there, and otherwise one entry
// for each own zone that the name has had. tenant is nil if there is none now.
func (l Ledger) Entries(pool, name string, tenant *site.Tenant, keys []site.Key, updatedAt time.Time) []Tenant {
	var entries []Tenant
	entryFor := func(zone hostname.Name) *Tenant {
		i := slices.IndexFunc(entries, func(entry Tenant) bool { return entry.Zone == zone.Absolute() })
		if i < 0 {
			i = len(entries)
			entries = append(entries, Tenant{Name: name, Zone: zone.Absolute(), UpdatedAt: updatedAt})
		}
		return &entries[i]
	}
	for _, departure := range l.Departures { // They are in order of time.
		if departure.Pool == pool || departure.Pool == everyPool {
			notice := entryFor(departure.Zone)
			notice.DeletedAt, notice.DeletedGrant = departure.At, departure.Granted
		}
	}
	if tenant == nil || !slices.Contains(tenant.Pools, pool) {
		return entries
	}
	entry := entryFor(tenant.Zone)
	entry.ID = tenant.ID.String()
	entry.AllowUpdateFrom, entry.AutoPTR = tenant.AllowUpdateFrom, tenant.AutoPTR
	entry.MaxRecords, entry.MaxUpdateRate = tenant.MaxRecords, tenant.MaxUpdateRate
	for _, held := range l.Held {
		if held.Pool == pool {
			entry.Zones = append(entry.Zones, Zone{held.Zone.Absolute(), held.At})
		}
	}
	for _, lost := range l.Lost {
		if lost.Pool == pool {
			entry.DeletedZones = append(entry.DeletedZones, DeletedZone{lost.Zone.Absolute(), lost.At})
		}
	}
	for _, key := range keys {
		if key.Pool == pool {
			entry.Keys = append(entry.Keys, NewKey(key))
		}
	}
	return entries
}
