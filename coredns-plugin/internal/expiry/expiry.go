// Package expiry removes the records whose lease has ended.
package expiry

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/derived"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

const (
	sweepEvery = time.Second
	// parallel is how many tenants are swept at once, so that they share syncs.
	parallel = 64
)

// Sweeper looks after the zones of the served pools.
type Sweeper struct {
	Committer *commit.Committer
	Views     *views.Views
	Keys      *keyring.Ring
	Now       func() time.Time
}

// Run sweeps until ctx ends. A sweep does not wait for the one before, so a tenant with a long queue delays only itself.
func (s Sweeper) Run(ctx context.Context) {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	running := newSweeps()
	for {
		select {
		case <-ticker.C:
			s.start(running)
		case <-ctx.Done():
			_ = running.group.Wait()
			return
		}
	}
}

// Sweep removes all that has expired. What it cannot store waits for the next sweep.
func (s Sweeper) Sweep() {
	running := newSweeps()
	s.start(running)
	_ = running.group.Wait()
}

// sweeps is those under way, at most one for each tenant.
type sweeps struct {
	group   errgroup.Group
	tenants sync.Map
}

func newSweeps() *sweeps {
	var running sweeps
	running.group.SetLimit(parallel)
	return &running
}

// start begins a sweep for each tenant that has expired records, unless one is under way.
func (s Sweeper) start(running *sweeps) {
	now := s.Now()
	for _, v := range s.Views.All() {
		for z := range v.Pool.Leased() {
			if !hasExpired(z, now) || s.Keys.HoldsLeases(z.Tenant.ID, now) {
				continue
			}
			_, underWay := running.tenants.LoadOrStore(z.Tenant, true)
			if underWay {
				continue
			}
			running.group.Go(func() error {
				defer running.tenants.Delete(z.Tenant)
				for _, own := range z.Tenant.Zones() {
					s.sweepZone(own, now)
				}
				return nil
			})
		}
	}
}

// sweepZone goes through the tenant's lane in the queue, so a refresh that got there first saves its record. One job removes
// only so many records, so that the updates behind it do not wait long.
func (s Sweeper) sweepZone(z *zoneset.Zone, now time.Time) {
	decide := func(b *commit.Batch, _ time.Time) ([]commit.Edit, *refusal.Refusal) {
		if z.Deleted() {
			return nil, refusal.NotServed.Because("the zone was deleted")
		}
		result := update.Expire(b.Current(z), now)
		if z.Tenant.IsSite() {
			result = derived.WithServerAddresses(result, s.Keys.Settings(z.Tenant.ID.Pool))
		}
		return derived.WithPointers(b, commit.Edit{Zone: z, Result: result}), nil
	}
	for hasExpired(z, now) {
		refused := s.Committer.Do(&commit.Job{Tenant: z.Tenant.ID, Origin: journal.Origin{Cause: journal.Expiry}, Decide: decide})
		if refused != nil {
			return
		}
	}
}

func hasExpired(z *zoneset.Zone, now time.Time) bool {
	for range z.Records().Expired(now.Unix()) {
		return true
	}
	return false
}
