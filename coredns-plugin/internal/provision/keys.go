package provision

import (
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// This file is the part of a plan that follows tenants' keys. Its work is in step with the keys that a page speaks of.

// takeTenants plans the page's entries, and what each means for the keys that the server has of its tenant.
func (pl *plan) takeTenants(page *feed.Page) {
	restarts := map[dnsname.Name]bool{}
	for _, changes := range page.Keys {
		restarts[changes.Zone] = changes.Restart
	}
	for _, t := range page.Tenants {
		old := pl.record(t.Zone)
		record := pl.take(t)
		if record == nil {
			continue
		}
		whole := page.Format == feed.WholeTenants
		goesOn := old != nil && sameTenant(&old.Tenant, &t)
		if whole || !goesOn {
			pl.dropKeys(t.Zone)
		}
		pl.putKeys(t.Zone, t.Keys)

		// The engine sends only the keys that changed, and cannot know that this server passed over the others.
		hasEarlierKeys := goesOn && old.Listed && !old.Keyless
		record.Keyless = !whole && !restarts[t.Zone] && !hasEarlierKeys
		if record.Keyless && !slices.Contains(page.Unreadable, t.Zone) { // A listing would bring the same unreadable keys.
			pl.State.Version = ""
		}
	}
}

// sameTenant tells a tenant from a namesake. An entry that the first release saved has no ID.
func sameTenant(old, t *feed.Tenant) bool {
	if old.ID != "" {
		return old.ID == t.ID
	}
	return slices.ContainsFunc(old.Zones, func(before feed.Zone) bool {
		return before.Name == t.Zone && slices.ContainsFunc(t.Zones, func(z feed.Zone) bool {
			return z.Name == t.Zone && z.CreatedAt.Equal(before.CreatedAt)
		})
	})
}

// takeKeyChanges passes over the keys of a tenant whose entry was passed over, or could not be read.
func (pl *plan) takeKeyChanges(changes feed.KeyChanges) {
	id := changes.Zone
	record := pl.record(id)
	if record == nil || !record.Listed || record.Keyless {
		return
	}
	if changes.Inventory != nil {
		pl.takeInventory(id, changes.Inventory)
	}
	for _, name := range changes.Deleted {
		if pl.known.Keys[id][name] != nil {
			pl.Keys.Set(id, name, nil)
		}
	}
	pl.putKeys(id, changes.Changed)
}

func (pl *plan) takeInventory(id dnsname.Name, inventory *feed.Inventory) {
	stays := make(map[dnsname.Name]bool, len(inventory.Names))
	for _, name := range inventory.Names {
		stays[name] = true
	}
	for name := range pl.known.Keys[id] {
		if !stays[name] && inventory.Covers(name) {
			pl.Keys.Set(id, name, nil)
		}
	}
}

func (pl *plan) putKeys(id dnsname.Name, specs []feed.Key) {
	for _, spec := range specs {
		pl.Keys.Set(id, spec.Name, &feedcache.Key{Spec: spec, History: pl.State.History})
	}
}

func (pl *plan) dropKeys(id dnsname.Name) {
	delete(pl.Keys, id)
	for name := range pl.known.Keys[id] {
		pl.Keys.Set(id, name, nil)
	}
}

// makeKeyless leaves a tenant its zones and none of its keys.
func (pl *plan) makeKeyless(id dnsname.Name) {
	if old := pl.record(id); old != nil {
		record := *old
		record.Peers, record.Keyless = nil, true
		pl.Tenants[id] = &record
		pl.dropKeys(id)
	}
}

// secretUses counts the keys of a tenant that have each secret. The operator can import one secret into several.
type secretUses map[tenantsSecret]int

type tenantsSecret struct {
	tenant dnsname.Name
	secret string
}

// add counts a key, which may be nil, in or out.
func (u secretUses) add(tenant dnsname.Name, key *feedcache.Key, count int) {
	if key == nil {
		return
	}
	use := tenantsSecret{tenant, string(key.Spec.Secret)}
	u[use] += count
	if u[use] == 0 {
		delete(u, use)
	}
}

// secretsOfUntouchedKeys returns those secrets of some keys that a key which the plan does not touch has too.
func (pl *plan) secretsOfUntouchedKeys(id dnsname.Name, keys []feed.Key) (secrets [][]byte) {
	touched := secretUses{}
	for name := range pl.Keys[id] {
		touched.add(id, pl.known.Keys[id][name], 1)
	}
	for _, key := range keys {
		for _, secret := range [][]byte{key.Secret, key.PreviousSecret} {
			if use := (tenantsSecret{id, string(secret)}); pl.uses[use] > touched[use] {
				secrets = append(secrets, secret)
			}
		}
	}
	return secrets
}

// holdKeys brings the keys that the next plan starts from in line with a change.
func (p *pool) holdKeys(changed feedcache.Keys) {
	held := p.known.Keys
	for tenant, keys := range changed {
		for name, key := range keys {
			p.uses.add(tenant, held[tenant][name], -1)
			p.uses.add(tenant, key, 1)
			if key == nil {
				delete(held[tenant], name)
			} else {
				held.Set(tenant, name, key)
			}
		}
		if len(held[tenant]) == 0 {
			delete(held, tenant)
		}
	}
}
