package tenancy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/signing"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/internal/dnskey"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A pool's signing keys are in the pool's record. So each decision is one write, and moves the time of the pool in the feed.

// Reporter knows what the DNS servers have said.
type Reporter interface {
	SigningReports(ctx context.Context, pool string, life uint64) (signing.Reports, error)
}

// DNSSEC is the pools' signing keys. Pools.Write makes a pool's first.
type DNSSEC struct{ *db }

// Get returns where a pool stands. What the reports newly show is stored first, so that nobody is told what a restart would undo.
func (d DNSSEC) Get(ctx context.Context, name string) (signing.Pool, error) {
	reports, err := d.signingReports(ctx, name)
	if err != nil {
		return signing.Pool{}, err
	}
	pool, err := view(ctx, d.db, func(s *state) (signing.Pool, error) {
		return s.signingPool(name, reports, s.history.After(d.now()))
	})
	if err != nil || same(&pool.Keyring, new(pool.Settle())) {
		return pool, err
	}
	return d.decide(ctx, name, func(pool signing.Pool) (signing.Keyring, error) { return pool.Keyring, nil })
}

// Rotate starts a rollover.
func (d DNSSEC) Rotate(ctx context.Context, name string) (signing.Pool, error) {
	return d.decide(ctx, name, signing.Pool.Rotate)
}

// Retire lets the earlier keys go, or all of them if DNSSEC is off.
func (d DNSSEC) Retire(ctx context.Context, name string) (signing.Pool, error) {
	return d.decide(ctx, name, signing.Pool.Retire)
}

// Tidy stores what the reports show, also of pools that nobody asks about. That deletes the secrets of retired keys.
func (d DNSSEC) Tidy(ctx context.Context) error {
	names, err := view(ctx, d.db, func(s *state) ([]string, error) {
		hasNoKey := func(name string) bool { return len(s.pools[name].Keyring.Keys) == 0 }
		return slices.DeleteFunc(slices.Sorted(maps.Keys(s.pools)), hasNoKey), nil
	})
	for _, name := range names {
		_, failure := d.Get(ctx, name)
		err = errors.Join(err, failure)
	}
	return err
}

func (d DNSSEC) decide(ctx context.Context, name string, decision func(signing.Pool) (signing.Keyring, error)) (signing.Pool, error) {
	reports, err := d.signingReports(ctx, name)
	if err != nil {
		return signing.Pool{}, err
	}
	var pool signing.Pool
	err = d.changeSite(ctx, func(s *state, now time.Time) ([]write, error) {
		pool, err = s.signingPool(name, reports, now)
		if err != nil {
			return nil, err
		}
		pool.Keyring, err = decision(pool)
		if err != nil {
			return nil, err
		}
		pool.Keyring = pool.Settle()
		stored := s.pools[name]
		if same(&stored.Keyring, &pool.Keyring) {
			return nil, nil
		}
		stored.Keyring = pool.Keyring
		return []write{{PoolsPrefix + name, &stored}}, nil
	})
	return pool, err
}

// signingReports returns none for a pool that does not exist. The reporter may wait for storage, so it is not asked in a view.
func (d *db) signingReports(ctx context.Context, name string) (signing.Reports, error) {
	stored, err := view(ctx, d, func(s *state) (record, error) { return s.pools[name], nil })
	if stored.Pool == nil {
		return signing.Reports{}, err
	}
	return d.reporter.SigningReports(ctx, name, stored.CreatedSeq)
}

func (s *state) signingPool(name string, reports signing.Reports, now time.Time) (signing.Pool, error) {
	if err := s.requirePool(name); err != nil {
		return signing.Pool{}, err
	}
	return s.signingPoolAs(*s.pools[name].Pool, reports, now), nil
}

// signingPoolAs is signingPool for settings that may not be stored yet.
func (s *state) signingPoolAs(pool site.Pool, reports signing.Reports, now time.Time) signing.Pool {
	return signing.Pool{
		Name: pool.Name, Enabled: pool.DNSSEC, HasZones: s.hasSignableZone(pool),
		Keyring: s.pools[pool.Name].Keyring, Reports: reports, Now: now,
	}
}

// keyringAfter returns the keys that a pool has once it is stored with these settings.
func (s *state) keyringAfter(settings site.Pool, reports signing.Reports, now time.Time) (keyring signing.Keyring, err error) {
	pool := s.signingPoolAs(settings, reports, now)
	pool.Keyring, err = pool.Provide()
	if err != nil {
		return keyring, err
	}
	keyring = pool.Settle()
	return keyring, keyring.CheckExpire(settings.Expire)
}

func (s *state) hasSignableZone(pool site.Pool) bool {
	signable := func(zone hostname.Name) bool { return dnskey.Signable(dnsname.MustParse(zone.Absolute())) }
	for name := range s.tenants.inPool[pool.Name] {
		tenant := s.tenants.get(name)
		if slices.ContainsFunc(tenant.Zones(), func(zone hostname.Name) bool { return tenant.Serves(pool.Name, zone) && signable(zone) }) {
			return true
		}
	}
	return slices.ContainsFunc(pool.SiteZones, signable)
}

// Serves reports whether a zone is one of a pool's site zones, or a tenant's zone in that pool.
func (p Pools) Serves(ctx context.Context, pool string, zone hostname.Name) (bool, error) {
	return view(ctx, p.db, func(s *state) (bool, error) {
		if err := s.requirePool(pool); err != nil {
			return false, err
		}
		name, owned := s.tenants.ownerOf(zone, "")
		if !owned {
			return slices.Contains(s.pools[pool].Pool.SiteZones, zone), nil
		}
		tenant := s.tenants.get(name)
		return slices.Contains(tenant.Zones(), zone) && tenant.Serves(pool, zone), nil
	})
}
