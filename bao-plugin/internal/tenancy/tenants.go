package tenancy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Revoker ends the certificates that a change of a tenant no longer allows. Each method may be called again.
type Revoker interface {
	// RevokeOutside revokes the tenant's certificates that name anything outside its zones and networks. It is called
	// before the tenant is stored, with the tenant locked.
	RevokeOutside(ctx context.Context, tenant site.Tenant) error
	// RevokeAll revokes the certificates of a tenant that has been deleted.
	RevokeAll(ctx context.Context, tenant site.TenantID) error
	// RevokeOrphans revokes the certificates of every tenant that is not among those that all returns.
	RevokeOrphans(ctx context.Context, all func(context.Context) ([]*site.Tenant, error)) error
}

// Tenants is the tenants and their zones. A change locks the tenant, so it cannot be made within a Session.
type Tenants struct {
	*db
	revoker Revoker
}

// RevokeOrphans revokes what deleted tenants have left. It finishes a deletion that was cut short.
func (t Tenants) RevokeOrphans(ctx context.Context) error {
	return t.revoker.RevokeOrphans(ctx, t.All)
}

// All returns the tenants, in order of name. The caller must not change them.
func (t Tenants) All(ctx context.Context) ([]*site.Tenant, error) {
	return view(ctx, t.db, func(s *state) ([]*site.Tenant, error) { return s.tenants.all(), nil })
}

// Get returns a tenant, or nil if there is none. The caller must not change it.
func (t Tenants) Get(ctx context.Context, name string) (*site.Tenant, error) {
	return view(ctx, t.db, func(s *state) (*site.Tenant, error) { return s.tenants.get(name), nil })
}

// Names returns, in order, up to limit of the tenants' names that sort after one. A limit of 0 is none.
func (t Tenants) Names(ctx context.Context, after string, limit int) ([]string, error) {
	return view(ctx, t.db, func(s *state) ([]string, error) { return s.tenants.namesAfter(after, limit), nil })
}

// Write lets edit change a tenant, or a new one, and stores it if it meets the rules. Taking a zone away needs
// force, and revokes the certificates that name it. The creds of an administrator that it takes out are deleted.
func (t Tenants) Write(ctx context.Context, name string, force bool, edit func(*site.Tenant) error) (site.Tenant, error) {
	unlock, err := t.lockTenant(ctx, name)
	if err != nil {
		return site.Tenant{}, err
	}
	defer unlock()

	old, err := t.tenantRecord(ctx, name)
	if err != nil {
		return site.Tenant{}, err
	}
	tenant := site.NewTenant(name)
	if old.Tenant != nil {
		tenant = *old.Tenant
	}
	if err := edit(&tenant); err != nil {
		return site.Tenant{}, err
	}
	tenant.DateSuspension(t.now())
	if err := t.inspect(ctx, func(s *state) error { return s.resolveTenant(old.Tenant, &tenant) }); err != nil {
		return site.Tenant{}, err
	}
	release, err := t.zones.claim(ctx, gainedZones(old.Tenant, tenant))
	if err != nil {
		return site.Tenant{}, err
	}
	defer release()
	now, err := t.checkZones(ctx, tenant, tenant.Zones()...)
	if err != nil {
		return site.Tenant{}, err
	}
	next := tenantWrite(old, tenant, now)
	if err := checkRoom(old, *next.record, roomForTenant); err != nil {
		return site.Tenant{}, err
	}
	if old.Tenant != nil {
		if err := t.endWhatIsLost(ctx, *old.Tenant, tenant, force); err != nil {
			return site.Tenant{}, err
		}
	}

	// That may have taken long, so the site is kept from changing only from here on.
	t.layout.RLock()
	defer t.layout.RUnlock()
	if err := t.checkAgain(ctx, tenant); err != nil {
		return site.Tenant{}, err
	}
	if old.Tenant == nil {
		return tenant, t.onboard(ctx, next, now)
	}
	return tenant, t.replace(ctx, *old.Tenant, next, now)
}

// endWhatIsLost ends the certificates and the creds that a change no longer allows. They go before the tenant's write, so
// that none outlives its zone or its administrator, wherever the writes stop.
func (t Tenants) endWhatIsLost(ctx context.Context, old, tenant site.Tenant, force bool) error {
	if err := t.revokeLost(ctx, old, tenant, force); err != nil {
		return err
	}
	return t.removeCreds(ctx, tenant.Name, func(key site.Key) bool { return tenant.EndsCreds(key, old) })
}

// checkAgain refuses a tenant that no longer fits the settings and the pools, which the operator may have written meanwhile.
func (t Tenants) checkAgain(ctx context.Context, tenant site.Tenant) error {
	again := tenant
	if err := t.inspect(ctx, func(s *state) error { return s.resolveTenant(&tenant, &again) }); err != nil {
		return err
	}
	if !same(&tenant, &again) {
		return refusal.Invalid("config was changed while tenant %s was being written: send the request again", tenant.Name)
	}
	_, err := t.checkZones(ctx, tenant, tenant.Zones()...)
	return err
}

func (t Tenants) tenantRecord(ctx context.Context, name string) (record, error) {
	return view(ctx, t.db, func(s *state) (record, error) { return s.tenants.records[name], nil })
}

// replace stores a change to a tenant that exists.
func (t Tenants) replace(ctx context.Context, old site.Tenant, next write, now time.Time) error {
	tenant := *next.record.Tenant
	var writes []write
	if !same(&old, &tenant) {
		writes = append(writes, next)
	}
	// The default key follows a tenant that leaves its pool. If this write is lost, a retry makes it. Other keys
	// stay behind and work nowhere, because in another pool they would reach records that they were not made for.
	err := t.inspect(ctx, func(s *state) error {
		if key, found := s.keys.byTenant[tenant.Name][site.DefaultKey]; found && !slices.Contains(tenant.Pools, key.Pool) {
			key.Pool = tenant.Pools[0]
			writes = append(writes, keyWrite(key))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return t.commitAt(ctx, now, writes)
}

// revokeLost prepares any change that may take a zone or a network from a tenant. It needs the tenant's lock. The
// revocations go before the tenant's write, so that no certificate outlives its zone or network, wherever the writes stop.
func (t Tenants) revokeLost(ctx context.Context, old, tenant site.Tenant, force bool) error {
	loss := tenant.CheckKeepsZones(old)
	if loss == nil || !force {
		return loss
	}
	if tenant.Footprint().Covers(old.Footprint()) {
		return nil // As when a child zone goes: its names are still the tenant's.
	}
	return t.revoker.RevokeOutside(context.WithoutCancel(ctx), tenant)
}

func (t Tenants) onboard(ctx context.Context, first write, now time.Time) error {
	tenant := *first.record.Tenant
	key := site.NewKey(tenant, site.DefaultKey)
	if err := key.Complete(tenant); err != nil {
		return err
	}
	release, err := t.claimKeyName(ctx, key, func(other site.Key) error {
		return refusal.Invalid("the TSIG name %s, which this tenant's default key needs, belongs to key %s of %s: "+
			"choose another name for the tenant, or delete that key or give it another key_name",
			key.KeyName, other.Name, site.DescribeOwner(other.Tenant))
	})
	if err != nil {
		return err
	}
	defer release()
	// The key goes first: it has no effect until a tenant with its ID is stored, and a retry overwrites it.
	return t.commitAt(ctx, now, []write{keyWrite(key), first})
}

func tenantWrite(old record, tenant site.Tenant, now time.Time) write {
	return write{tenantPrefix + tenant.Name, &record{Tenant: &tenant, Ledger: old.Ledger.Update(tenant, now)}}
}

// resolveTenant chooses a tenant's pool, derives its zones, and checks it against the settings and the pools.
func (s *state) resolveTenant(old, tenant *site.Tenant) error {
	if err := s.choosePool(old, tenant); err != nil {
		return err
	}
	config, err := s.requireConfig()
	if err != nil {
		return err
	}
	if err := tenant.Resolve(config); err != nil {
		return err
	}
	for _, pool := range tenant.Pools {
		if err := s.requirePool(pool); err != nil {
			return fmt.Errorf("pools: %w", err)
		}
	}
	return nil
}

// choosePool chooses a pool when pool_attributes change, and only then: a change to the pools' own attributes moves nobody.
func (s *state) choosePool(old, tenant *site.Tenant) error {
	if len(tenant.PoolAttributes) == 0 || old != nil && maps.Equal(old.PoolAttributes, tenant.PoolAttributes) {
		return nil
	}
	var pools []site.Pool
	for _, name := range slices.Sorted(maps.Keys(s.pools)) {
		pools = append(pools, *s.pools[name].Pool)
	}
	return tenant.ChoosePool(pools)
}

// Delete deletes a tenant, its keys and its roles, and then revokes its certificates. It leaves a notice for the
// DNS servers even if it knows no such tenant, because they may hold one from before a rebuild or a restore.
func (t Tenants) Delete(ctx context.Context, name string) error {
	removed, err := t.remove(ctx, name)
	if err != nil {
		return err
	}
	if removed == nil {
		// This may repeat a deletion that was cut short, and only a search of all tenants finds what that has left.
		return t.RevokeOrphans(context.WithoutCancel(ctx))
	}
	return t.revoker.RevokeAll(context.WithoutCancel(ctx), removed.ID)
}

// remove returns the tenant that had the name, or nil.
func (t Tenants) remove(ctx context.Context, name string) (removed *site.Tenant, err error) {
	unlock, err := t.lockTenant(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()

	var now time.Time
	var notice record
	var erasures []write
	err = t.inspect(ctx, func(s *state) error {
		config, err := s.requireConfig()
		if err != nil {
			return err
		}
		zone, err := config.ZoneOf(name)
		if err != nil {
			return err
		}
		removed, now = s.tenants.get(name), s.history.After(t.now())
		notice.Ledger = s.tenants.records[name].Ledger.Delete(zone, now)
		roles := slices.Sorted(maps.Keys(s.roles.byTenant[name]))
		erasures = append(s.keys.erase(name, s.keys.recordNames(name)), eraseRoles(name, roles)...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	// The notice goes first and ends the tenant. Keys that outlast it are left over, and a retry removes them.
	if err := t.commitAt(ctx, now, []write{{tenantPrefix + name, &notice}}); err != nil {
		return nil, err
	}
	return removed, t.eraseAll(ctx, erasures)
}
