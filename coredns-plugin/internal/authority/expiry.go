package authority

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	expireEvery    = time.Second
	expireParallel = 64 // zones at once, so that they share syncs
)

func (a *Authority) keepExpiring(ctx context.Context) {
	ticker := time.NewTicker(expireEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			a.expire()
		case <-ctx.Done():
			return
		}
	}
}

// expire removes the records whose lease has ended. What it cannot store waits for the next call.
func (a *Authority) expire() {
	now := a.Now()
	due := func(h *held) bool {
		for range h.data.Load().Expired(now.Unix()) {
			return true
		}
		return false
	}
	var group errgroup.Group
	group.SetLimit(expireParallel)
	for _, p := range *a.view.Load() {
		p.zones.Scan(func(_ dnsname.Name, h *held) bool {
			if due(h) {
				group.Go(func() error {
					for due(h) && a.expireSome(h, now) == nil {
					}
					return nil
				})
			}
			return true
		})
	}
	_ = group.Wait()
}

// expireSome goes through the tenant's queue, so a refresh that got there first saves its record.
func (a *Authority) expireSome(h *held, now time.Time) *refusal.Refusal {
	run := func(b *batch, _ time.Time) ([]step, *refusal.Refusal) {
		if h.retired {
			return nil, refusal.NotServed.Because("the zone was deleted")
		}
		return withPointers(b, step{h, update.Expire(b.current(h), now)}), nil
	}
	return await(func(done func(*refusal.Refusal)) {
		a.submit(h.owner, &job{origin: journal.Origin{Cause: journal.Expiry}, run: run, done: done})
	})
}
