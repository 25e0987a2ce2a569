// Package resign takes each zone through the DNSSEC steps that no update brings about: the first signing, renewals, rollovers
// and the end of signing. Package signer decides them. Each is an ordinary small commit, so updates go on in between.
package resign

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/derived"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

const (
	lookEvery = time.Second
	// parallel is how many zones take steps at once. They share syncs, and an update waits for at most a step of each.
	parallel = 4
	// headStart is how long the other servers on a shared store get to hear of a new key, without which they would refuse the
	// zone's updates. A server that takes an update has read the feed within the last 1.5 s.
	headStart = 2 * time.Second
)

// Resigner looks after the zones of the served pools.
type Resigner struct {
	Committer *commit.Committer
	Views     *views.Views
	Now       func() time.Time
}

// Run takes the steps as they become due, until ctx ends.
func (r Resigner) Run(ctx context.Context) {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	var w workers
	w.group.SetLimit(parallel)
	for {
		select {
		case <-ticker.C:
			r.start(ctx, &w, func(*zone.Zone) bool { return true })
		case <-ctx.Done():
			_ = w.group.Wait()
			return
		}
	}
}

// RenewStale returns once no signature has ended or is about to, unless the store or a missing key prevents that.
func (r Resigner) RenewStale(ctx context.Context) {
	var w workers
	w.group.SetLimit(parallel)
	r.start(ctx, &w, func(z *zone.Zone) bool { return signer.Stale(z, r.Now()) })
	_ = w.group.Wait()
}

// workers is those under way, at most one for each zone.
type workers struct {
	group errgroup.Group
	zones sync.Map
}

// start also looks after a pool that is held back, which may begin to answer at any moment. It has a worker take
// the steps of each zone that has one due, for as long as the zone is wanted.
func (r Resigner) start(ctx context.Context, w *workers, wanted func(*zone.Zone) bool) {
	for _, v := range r.Views.All() {
		keys := r.Committer.SigningKeys.Of(v.Pool.Name)
		if keys == nil {
			continue
		}
		next, now := chooser(v.Pool, keys, r.Committer.Shared(), r.Now()), r.Now()
		for z := range v.Pool.Index().Zones() {
			if next(z.Records(), keys, now) == signer.None || !wanted(z.Records()) || ctx.Err() != nil {
				continue
			}
			_, underWay := w.zones.LoadOrStore(z, true)
			if underWay {
				continue
			}
			w.group.Go(func() error {
				defer w.zones.Delete(z)
				for more := true; more && ctx.Err() == nil && wanted(z.Records()); {
					more = r.takeStep(v.Pool, z)
				}
				return nil
			})
		}
	}
}

// chooser returns how this server may choose steps. One that shares its store with a server that has read a later state of
// the pool would undo that one's steps.
func chooser(pool *zoneset.Pool, keys *signer.Keys, shared bool, now time.Time) func(*zone.Zone, *signer.Keys, time.Time) signer.Step {
	if shared && now.Sub(keys.HeardAt).Abs() < headStart {
		return signer.Upkeep
	}
	if catalog := pool.Index().Catalog; catalog != nil {
		if fence := catalog.Info().Feed; fence != nil && fence.PoolTime.After(keys.DecidedAt) {
			return signer.Upkeep
		}
	}
	return signer.Next
}

// takeStep reports whether the zone has another step due. What it cannot store waits for the next look.
func (r Resigner) takeStep(pool *zoneset.Pool, z *zoneset.Zone) (more bool) {
	decide := func(b *commit.Batch, now time.Time) ([]commit.Edit, *refusal.Refusal) {
		more = false
		keys, records := r.Committer.SigningKeys.Of(pool.Name), b.Current(z)
		next := chooser(pool, keys, r.Committer.Shared(), now)
		step := next(records, keys, now)
		if step == signer.None || z.Deleted() {
			return nil, nil
		}
		edit := commit.Edit{Zone: z}
		edit.Result, edit.Resign = step.Take(records, keys, now)
		more = next(edit.After, keys, now) != signer.None
		return derived.WithParentDS(b, pool.Index(), edit), nil
	}
	refused := r.Committer.Do(&commit.Job{Tenant: z.Tenant.ID, Origin: journal.Origin{Cause: journal.Signing}, Decide: decide})
	return more && refused == nil
}
