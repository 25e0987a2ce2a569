package keyring

import (
	"net/netip"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/revoked"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// Key is a TSIG key as the feed last gave it. It never changes: news from the feed makes a new one.
type Key struct {
	// Peer is the address of the secondary whose key this is. It is not valid for any other key.
	Peer netip.AddrPort

	spec  *feed.Key
	owner dnsname.Name // the tenant's own zone, or the root
	// The ring keeps a tenant's keys without their grant, so that a change to the tenant costs nothing for each key. Verify
	// hands out a copy that has it.
	grant *grant
	// voucherKey is the engine's public key, or nil. It too is only in the copy.
	voucherKey []byte
	// These are set for a secret that had ended before the engine was restored from a snapshot.
	revived, previousRevived *revoked.Ending
}

// Name is the key's name in a signature.
func (k *Key) Name() dnsname.Name { return k.spec.Name }

// Tenant says whose key it is. For a peer of the whole pool, the name is the root.
func (k *Key) Tenant() zoneset.TenantID {
	return zoneset.TenantID{Pool: k.grant.pool.Name, Name: k.owner}
}

// OfPool reports whether the key is that of a peer of the whole pool, which may read every zone of it.
func (k *Key) OfPool() bool { return k.grant.tenant == nil }

// OfSite reports whether the key is the operator's, for the pool's site zones.
func (k *Key) OfSite() bool { return feed.IsSiteOwner(k.owner) }

// IsPeer reports whether the key is a secondary's, which only reads.
func (k *Key) IsPeer() bool { return k.Peer.IsValid() }

// MayTransfer reports whether the key may read whole zones.
func (k *Key) MayTransfer() bool { return k.IsPeer() || k.spec.Transfer }

// Scope is the names and types that the key may change.
func (k *Key) Scope() scope.Scope { return k.spec.Scope }

// Account is shared by all the keys of a tenant.
func (k *Key) Account() *Account { return k.grant.account }

// Limit is the max_records and the max_bytes of the key's tenant, where 0 is none.
func (k *Key) Limit() zone.Usage {
	return zone.Usage{Records: k.grant.tenant.MaxRecords, Bytes: k.grant.tenant.ByteLimit()}
}

// Terms returns what an update that this key signed may touch, and the lease that its records get.
func (k *Key) Terms(asked update.Lease, now time.Time) update.Terms {
	return update.Terms{Scope: k.spec.Scope, Lease: k.Lease(asked), Now: now}
}

// Lease is what records get when this key adds them.
func (k *Key) Lease(asked update.Lease) update.Lease { return asked.AtMost(k.spec.ExpireRecordsAfter) }

// Zone returns the key's zone of that name. The refusal is the same whether or not another tenant has such a zone.
// A suspended tenant's key has none.
func (k *Key) Zone(name dnsname.Name) (*zoneset.Zone, *refusal.Refusal) {
	if refused := k.CheckActive(); refused != nil {
		return nil, refused
	}
	index := k.grant.pool.Index()
	z := index.Zone(name)
	if !k.OfPool() {
		if z == nil || !k.grant.covers(z) {
			return nil, k.Foreign(name)
		}
		return z, nil
	}
	if index.Catalog != nil && index.Catalog.Name == name {
		return index.Catalog, nil
	}
	if z == nil {
		return nil, refusal.ForeignZone.Because("%s is not a zone of pool %s: use the zones that its catalog lists", name,
			k.grant.pool.Name)
	}
	return z, nil
}

// Zones returns all the zones of the key's tenant, or of the pool for a peer of that.
func (k *Key) Zones() []*zoneset.Zone {
	if k.OfPool() {
		return slices.Collect(k.grant.pool.Index().Zones())
	}
	t := k.grant.pool.Index().Tenant(k.grant.tenant.Zone)
	if t == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Zones()), func(z *zoneset.Zone) bool { return !k.grant.covers(z) })
}

// DeletedZones returns the zones that the key's tenant has lost and whose records are kept. None is an earlier namesake's.
func (k *Key) DeletedZones() []store.Info {
	index := k.grant.pool.Index()
	own := index.Zone(k.grant.tenant.Zone)
	if own == nil || !k.grant.covers(own) {
		return nil
	}
	return index.DeletedBy(own.ID)
}

// Foreign is the refusal for a zone that a tenant's key does not have.
func (k *Key) Foreign(name dnsname.Name) *refusal.Refusal {
	// A client that computes the ordinary reverse name ends up at a zone above the classless one (RFC 2317).
	for _, z := range k.grant.zones {
		if z.Name == name || !z.Name.Within(name) {
			continue
		}
		if _, classless := reverse.Classless(z.Name); classless {
			return refusal.ForeignZone.Because("%s is not a zone of key %s, whose network is smaller than a /24: "+
				"write PTRs in its zone %s, or leave them to auto_ptr", name, k.Name(), z.Name)
		}
	}
	example := k.grant.tenant.Zone
	if k.OfSite() && len(k.grant.zones) > 0 {
		example = k.grant.zones[0].Name
	}
	return refusal.ForeignZone.Because("%s is not a zone of key %s: use one of the key's zones, such as %s", name, k.Name(), example)
}

// CheckPeerAddress refuses a peer's key from any address but the peer's. Other keys pass.
func (k *Key) CheckPeerAddress(source netip.Addr) *refusal.Refusal {
	if !k.IsPeer() || k.Peer.Addr() == source {
		return nil
	}
	return refusal.Source.Because("key %s is for the peer at %s, and this came from %s: "+
		"set the secondary's transfer source, or the peer's address", k.Name(), k.Peer.Addr(), source)
}

// CheckUpdateSource refuses a tenant's update from outside its allow_update_from.
func (k *Key) CheckUpdateSource(source netip.Addr) *refusal.Refusal {
	allowed := k.grant.tenant.AllowUpdateFrom
	if len(allowed) == 0 || slices.ContainsFunc(allowed, func(p netip.Prefix) bool { return p.Contains(source) }) {
		return nil
	}
	return refusal.Source.Because("%s is outside the tenant's allow_update_from: send from there, or ask the operator", source)
}
