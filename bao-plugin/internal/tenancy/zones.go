package tenancy

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// A tenant's zones are in its record, and a Raft entry holds 1 MiB. Further zones may fill only half of that, so that a
// tenant cannot crowd out the operator's writes.
const (
	roomForZones  = 512 << 10
	roomForTenant = 960 << 10
)

// Actor is who acts for a tenant.
type Actor struct {
	Tenant string
	// Caller is nil if the host's ACL has decided.
	Caller *site.Caller
}

// WriteZone lets edit change a further zone, or a new one, and stores it if it meets the rules. Taking it out of a pool
// needs force. The caller must not have a session with the tenant.
func (t Tenants) WriteZone(
	ctx context.Context, actor Actor, name hostname.Name, force bool, edit func(*site.Zone) error,
) (site.Tenant, error) {
	old, unlock, err := t.lockZones(ctx, actor)
	if err != nil {
		return site.Tenant{}, err
	}
	defer unlock()

	tenant := *old.Tenant
	zone, _ := tenant.FurtherZone(name)
	if err := edit(&zone); err != nil {
		return site.Tenant{}, err
	}
	if err := tenant.PutZone(zone); err != nil {
		return site.Tenant{}, err
	}
	release, err := t.zones.claim(ctx, gainedZones(old.Tenant, tenant))
	if err != nil {
		return site.Tenant{}, err
	}
	defer release()
	t.layout.RLock()
	defer t.layout.RUnlock()
	now, err := t.checkZones(ctx, tenant, name)
	if refusal.Is(err) && actor.Caller != nil {
		// One answer for every cause, so that a tenant learns neither who is there nor under which name.
		err = refusal.Invalid("zone %s is not free: a name at, above or below it is in use: choose another name, or ask the operator", name)
	}
	if err != nil {
		return site.Tenant{}, err
	}
	return tenant, t.storeZones(ctx, old, tenant, force, now)
}

// DeleteZone deletes a further zone, if there is one, after revoking the certificates that need it. The caller must not
// have a session with the tenant.
func (t Tenants) DeleteZone(ctx context.Context, actor Actor, name hostname.Name) error {
	old, unlock, err := t.lockZones(ctx, actor)
	if err != nil {
		return err
	}
	defer unlock()

	tenant := *old.Tenant
	if err := tenant.DropZone(name); err != nil {
		return err
	}
	now, err := view(ctx, t.db, func(s *state) (time.Time, error) { return s.history.After(t.now()), nil })
	if err != nil {
		return err
	}
	return t.storeZones(ctx, old, tenant, true, now)
}

// lockZones locks a tenant for one of its administrators, or for the operator, and returns its record.
func (t Tenants) lockZones(ctx context.Context, actor Actor) (old record, unlock func(), err error) {
	unlock, err = t.lockTenant(ctx, actor.Tenant)
	if err != nil {
		return record{}, nil, err
	}
	old, err = t.tenantRecord(ctx, actor.Tenant)
	switch {
	case err != nil:
	case actor.Caller != nil && (old.Tenant == nil || !old.Tenant.Admits(*actor.Caller)):
		err = refusal.Forbidden("entity %s does not administer a tenant named %s: "+
			"ask the operator to add it to the tenant's entity_ids", actor.Caller.EntityID, actor.Tenant)
	case old.Tenant == nil:
		err = noTenant(actor.Tenant)
	case actor.Caller != nil && old.Tenant.Suspended:
		err = old.Tenant.CheckActive()
	default:
		return old, unlock, nil
	}
	unlock()
	return record{}, nil, err
}

func (t Tenants) storeZones(ctx context.Context, old record, tenant site.Tenant, force bool, now time.Time) error {
	if same(old.Tenant, &tenant) {
		return nil
	}
	next := tenantWrite(old, tenant, now)
	if len(tenant.FurtherZones) >= len(old.Tenant.FurtherZones) {
		if err := checkRoom(old, *next.record, roomForZones); err != nil {
			return err
		}
	}
	if err := t.revokeLost(ctx, *old.Tenant, tenant, force); err != nil {
		return err
	}
	return t.commitAt(ctx, now, []write{next})
}

// gainedZones returns the zones that a tenant has, and did not have before. old is nil for a new tenant.
func gainedZones(old *site.Tenant, tenant site.Tenant) []hostname.Name {
	had := map[hostname.Name]bool{}
	if old != nil {
		for _, zone := range old.Zones() {
			had[zone] = true
		}
	}
	return slices.DeleteFunc(tenant.Zones(), func(zone hostname.Name) bool { return had[zone] })
}

// checkZones checks that zones are free, and returns the time of their grant, which is after any earlier owner lost them.
// Networks overlap exactly when their reverse zones do, so this also keeps indexes and networks apart.
func (t Tenants) checkZones(ctx context.Context, tenant site.Tenant, zones ...hostname.Name) (time.Time, error) {
	return view(ctx, t.db, func(s *state) (time.Time, error) {
		for _, zone := range zones {
			if err := s.checkFree(tenant, zone); err != nil {
				return time.Time{}, err
			}
		}
		return s.history.After(t.now()), nil
	})
}

// checkRoom refuses a change that makes a tenant's record grow past a size.
func checkRoom(old, next record, room int) error {
	size := func(r record) int {
		text, _ := json.Marshal(record{Tenant: r.Tenant, Ledger: r.Ledger}) // If this fails, so does storing it.
		return len(text)
	}
	if grown := size(next); grown > room && grown > size(old) {
		return refusal.Invalid("tenant %s would need over %d KiB for its zones in each pool, their notes, "+
			"and the zones deleted in the last 30 days: use fewer zones or pools, or shorter notes", next.Tenant.Name, room>>10)
	}
	return nil
}

// checkFree refuses a zone that holds one of the site's servers, or overlaps a zone of another tenant in any pool.
func (s *state) checkFree(tenant site.Tenant, zone hostname.Name) error {
	for name, pool := range s.pools {
		for _, host := range pool.Pool.Hosts() {
			if host.Within(zone) {
				return refusal.Invalid("zone %s holds %s, a name server of pool %s: choose another name, or rename the server", zone, host,
					name)
			}
		}
	}
	if err := s.checkHoldsNoSiteZone(zone); err != nil {
		return err
	}
	if _, further := tenant.FurtherZone(zone); further {
		for _, host := range s.config.OutsideHosts() {
			if host.Within(zone) {
				return refusal.Invalid("zone %s holds %s, the host of a URL in config: choose another name, or change the URL", zone, host)
			}
		}
	}
	other, taken := s.tenants.ownerOf(zone, tenant.Name)
	if !taken {
		other, taken = s.tenants.beneath.other(zone, tenant.Name)
	}
	if taken {
		return overlap(tenant, *s.tenants.get(other), zone)
	}
	return nil
}

func overlap(tenant, other site.Tenant, zone hostname.Name) error {
	switch {
	case !slices.Contains(tenant.ReverseZones, zone):
		return refusal.Invalid("zone %s equals, holds or lies inside a zone of tenant %s: "+
			"choose another name, or delete that zone first", zone, other.Name)
	case tenant.Index != nil && other.Index != nil && *tenant.Index == *other.Index:
		return refusal.Invalid("index: %d belongs to tenant %s: choose a free index", *tenant.Index, other.Name)
	}
	return refusal.Invalid("zone %s overlaps a zone of tenant %s: choose an index and networks that no other tenant has", zone, other.Name)
}
