package feedlog

import (
	"net/netip"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// everyPool stands for all pools, present and future, in a departure.
const everyPool = "*"

// A tenant can make and delete zones without end, so a notice that is both this old and behind this many others goes.
// A server that was away for all that time keeps the zone as an orphan.
const (
	noticeRetention = 30 * 24 * time.Hour
	keptNotices     = 500
)

// nowhere is the sources of a suspended tenant's updates: only the broadcast address, from which nothing comes. So a server
// that does not know of suspensions refuses them too. Leaving out the keys would make it take their secrets for revoked.
var nowhere = []netip.Prefix{netip.MustParsePrefix("255.255.255.255/32")}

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

type poolZone struct {
	pool string
	zone hostname.Name
}

func (e Event) poolZone() poolZone { return poolZone{e.Pool, e.Zone} }

// Ledger is the times that the feed reports for one tenant name. It outlives the tenant. Its methods leave the
// receiver as it is.
type Ledger struct {
	// Grants is when the tenant was given each zone that it has.
	Grants []Event `json:"held,omitempty"`
	// Lost is when each zone was last taken from the tenant, in the pools that it is still in.
	Lost []Event `json:"lost,omitempty"`
	// Departures is when a tenant of this name last left each pool.
	Departures []Departure `json:"departures,omitempty"`
}

// Update returns the ledger after the tenant has been given exactly its zones in exactly its pools.
func (l Ledger) Update(tenant site.Tenant, now time.Time) Ledger {
	return l.update(tenant.Zone, tenant.Pools, tenant.ZonesIn, now)
}

// UpdateSiteZones returns the ledger after a pool has been given exactly these site zones.
func (l Ledger) UpdateSiteZones(pool string, zones []hostname.Name, now time.Time) Ledger {
	return l.update(hostname.Name{}, []string{pool}, func(string) []hostname.Name { return zones }, now)
}

func (l Ledger) update(ownZone hostname.Name, pools []string, zonesIn func(pool string) []hostname.Name, now time.Time) Ledger {
	since := make(map[poolZone]time.Time, len(l.Grants))
	for _, grant := range l.Grants {
		since[grant.poolZone()] = grant.At
	}
	next := Ledger{Departures: l.Departures}
	for _, pool := range pools {
		for _, zone := range zonesIn(pool) {
			at, had := since[poolZone{pool, zone}]
			if !had {
				at = now
			}
			delete(since, poolZone{pool, zone})
			next.Grants = append(next.Grants, Event{pool, zone, at})
		}
	}
	for _, lost := range l.Lost {
		if _, again := since[lost.poolZone()]; !again && slices.Contains(pools, lost.Pool) {
			next.Lost = append(next.Lost, lost)
		}
	}
	for _, grant := range l.Grants {
		_, gone := since[grant.poolZone()]
		switch {
		case !gone:
		case slices.Contains(pools, grant.Pool):
			next.Lost = append(next.Lost, Event{grant.Pool, grant.Zone, now})
		case grant.Zone == ownZone:
			next.Departures = addDeparture(next.Departures, Departure{Event{grant.Pool, grant.Zone, now}, grant.At})
		}
	}
	for len(next.Lost) > keptNotices && now.Sub(next.Lost[0].At) > noticeRetention { // They are in order of time.
		next.Lost = next.Lost[1:]
	}
	return next
}

// Delete returns the ledger after the tenant that owns zone has been deleted. If the ledger holds no zones, nobody
// knows where the tenant may be served, so the notice goes to every pool.
func (l Ledger) Delete(zone hostname.Name, now time.Time) Ledger {
	if len(l.Grants) == 0 {
		return Ledger{Departures: addDeparture(l.Departures, Departure{Event: Event{everyPool, zone, now}})}
	}
	return l.Update(site.Tenant{Zone: zone}, now)
}

// addDeparture adds a departure, and drops the earlier ones that it covers.
func addDeparture(departures []Departure, event Departure) []Departure {
	return append(slices.DeleteFunc(slices.Clone(departures), func(old Departure) bool {
		return old.Zone == event.Zone && (old.Pool == event.Pool || event.Pool == everyPool)
	}), event)
}

// Entries returns what a pool's feed says of a tenant name: nothing if it was never there, and otherwise one entry
// for each own zone that the name has had. tenant is nil if there is none now. The entries have no keys and no peers.
func (l Ledger) Entries(pool, name string, tenant *site.Tenant, updatedAt time.Time) []feed.Tenant {
	var entries []feed.Tenant
	entryFor := func(zone hostname.Name) *feed.Tenant {
		own := WireName(zone.Absolute())
		i := slices.IndexFunc(entries, func(entry feed.Tenant) bool { return entry.Zone == own })
		if i < 0 {
			i = len(entries)
			entries = append(entries, feed.Tenant{Name: name, Zone: own, UpdatedAt: updatedAt})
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
	entry.Suspended, entry.LeasesHeldUntil = tenant.Suspended, tenant.LeasesHeldUntil
	if tenant.Suspended {
		entry.AllowUpdateFrom = nowhere
	}
	entry.MaxRecords, entry.MaxUpdateRate = tenant.MaxRecords, tenant.MaxUpdateRate
	if tenant.MaxBytes != feed.DefaultMaxBytes {
		entry.MaxBytes = new(tenant.MaxBytes)
	}
	entry.Zones, entry.DeletedZones = l.ZonesIn(pool)
	return entries
}

// ZonesIn returns the zones that are held in a pool, and those that were lost there.
func (l Ledger) ZonesIn(pool string) (zones []feed.Zone, deleted []feed.DeletedZone) {
	for _, grant := range l.Grants {
		if grant.Pool == pool {
			zones = append(zones, feed.Zone{Name: WireName(grant.Zone.Absolute()), CreatedAt: grant.At})
		}
	}
	for _, lost := range l.Lost {
		if lost.Pool == pool {
			deleted = append(deleted, feed.DeletedZone{Name: WireName(lost.Zone.Absolute()), DeletedAt: lost.At})
		}
	}
	return zones, deleted
}
