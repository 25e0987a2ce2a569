package provision

import (
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/revoked"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// This file is the part of a plan that guards against an engine which was restored from a snapshot, and so lists tenants
// and secrets that have ended since.

// predatesHolder reports whether a grant of a tenant's own zone is older than the records that the zone has.
func (pl *plan) predatesHolder(tenant dnsname.Name, grantedAt time.Time) bool {
	c := pl.claim(tenant)
	return c != nil && c.tenant == tenant && !grantedAt.IsZero() && grantedAt.Before(c.heldSince)
}

// isEarlierHolder reports whether an entry is of a tenant that had this name before the one whose records are here.
func (pl *plan) isEarlierHolder(t feed.Tenant) bool {
	if id := pl.holderID(t.Zone); id != "" && id == t.ID {
		return false // It left the pool and came back, and so has a later grant.
	}
	return slices.ContainsFunc(t.Zones, func(z feed.Zone) bool { return z.Name == t.Zone && pl.predatesHolder(t.Zone, z.CreatedAt) })
}

// holderID is the ID of the tenant whose records a zone has, or "". On etcd, this server's saved feed may be of an
// earlier tenant than the zone is.
func (pl *plan) holderID(tenant dnsname.Name) string {
	record, c := pl.record(tenant), pl.claim(tenant)
	if record == nil || c == nil {
		return ""
	}
	if !slices.ContainsFunc(record.Zones, func(z feed.Zone) bool { return z.Name == tenant && z.CreatedAt.Equal(c.grantedAt) }) {
		return ""
	}
	return record.ID
}

// setContested leaves a tenant as the orphan that it is, and notes what the feed claims of it.
func (pl *plan) setContested(id dnsname.Name, zones []dnsname.Name) {
	record := feedcache.Tenant{Tenant: feed.Tenant{Zone: id}}
	if old := pl.record(id); old != nil {
		record = *old
	}
	record.Listed, record.Contested = false, zones
	pl.Tenants[id] = &record
}

// retakeContested gives tenants the zones that their later holders have lost. The feed has no reason to list them again.
func (pl *plan) retakeContested() {
	var waiting []*feedcache.Tenant
	for id := range pl.contested {
		if _, named := pl.Tenants[id]; !named {
			waiting = append(waiting, pl.known.Tenants[id])
		}
	}
	for _, record := range pl.Tenants {
		waiting = append(waiting, record)
	}
	for _, record := range waiting {
		if record != nil && record.Listed && len(record.Contested) > 0 {
			pl.take(record.Tenant)
		}
	}
}

// noteRevoked finds the secrets that the page ends. One that is only missing from another history was not revoked, and
// must work again if the right snapshot is restored.
func (pl *plan) noteRevoked(page *feed.Page) {
	secrets := revoked.Page{Known: pl.secrets, Time: page.Time}
	secrets.AfterRestore = pl.known.State.AfterRestore || page.Reset == feed.UnknownHistory
	ofThisHistory := func(listed bool, floor time.Time) bool {
		return page.Reset != feed.UnknownHistory && (listed || floor.IsZero())
	}
	compare := func(id dnsname.Name) {
		old, record := pl.known.Tenants[id], pl.record(id)
		var before, after []feed.Key
		for name, key := range pl.Keys[id] {
			held := pl.known.Keys[id][name]
			if held != nil && (record == nil || page.Reset != feed.UnknownHistory && held.History == pl.State.History) {
				before = append(before, held.Spec)
			}
			if key != nil {
				after = append(after, key.Spec)
			}
		}
		if old != nil && (record == nil || ofThisHistory(old.Listed, old.Floor)) {
			before = appendPeerKeys(before, old.Peers)
		}
		if record != nil {
			after = appendPeerKeys(after, record.Peers)
		}
		secrets.Compare(id, before, after, pl.secretsOfUntouchedKeys(id, slices.Concat(before, after)))
	}
	for id := range pl.Tenants {
		compare(id)
	}
	for id := range pl.Keys {
		if _, compared := pl.Tenants[id]; !compared {
			compare(id)
		}
	}
	if pl.Peers != nil {
		var before, after []feed.Key
		for name, old := range pl.known.Peers {
			if _, stays := pl.Peers[name]; !stays || ofThisHistory(old.Listed, old.Floor) {
				before = append(before, old.Key)
			}
		}
		for _, peer := range pl.Peers {
			after = append(after, peer.Key)
		}
		secrets.Compare(dnsname.Root, before, after, nil)
	}
	pl.Revoked = secrets.Changes
}

func appendPeerKeys(keys []feed.Key, peers []feed.Peer) []feed.Key {
	for _, peer := range peers {
		keys = append(keys, peer.Key)
	}
	return keys
}
