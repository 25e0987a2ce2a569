// Package restore takes copies of zones for a backup, and puts copies back: those of a backup, and the kept records of a
// deleted zone. It also ends the holding back of a pool. It owns no state.
package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/provision"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

// commandPollWait is how long an operator's command waits for the next page from OpenBao.
const commandPollWait = 10 * time.Second

// Restorer is safe for concurrent use.
type Restorer struct {
	Committer   *commit.Committer
	Provisioner *provision.Provisioner
	Keys        *keyring.Ring
	Views       *views.Views
	Polls       *poller.Group
	Store       store.Store // only for the records of deleted zones
	Now         func() time.Time
}

// Copy is one version of a zone, and whose it was.
type Copy struct {
	Info store.Info
	Zone *zone.Zone
}

// Snapshot returns the tenants' zones of every pool as they are between two commits. It copies no record.
func (r *Restorer) Snapshot() (at time.Time, copies []Copy) {
	r.Committer.Between(func() {
		at = r.Now()
		for _, p := range r.Committer.Zones.Pools() {
			for z := range p.Index().Zones() {
				copies = append(copies, Copy{z.Info(), z.Records()})
			}
		}
	})
	slices.SortFunc(copies, func(x, y Copy) int { return compareInfos(x.Info, y.Info) })
	return at, copies
}

// Deleted lists the deleted zones whose records are still kept. Of several lives of a zone, the newest is last.
func (r *Restorer) Deleted() (infos []store.Info) {
	for _, p := range r.Committer.Zones.Pools() {
		infos = append(infos, p.Index().Deleted()...)
	}
	infos = slices.DeleteFunc(infos, func(info store.Info) bool { return info.Catalog })
	slices.SortFunc(infos, compareInfos)
	return infos
}

// Kept reads the records of a deleted zone.
func (r *Restorer) Kept(info store.Info) (Copy, error) {
	z, err := r.Store.Records(info)
	if err != nil {
		return Copy{}, fmt.Errorf("reading the records of %s: %w", info.Name, err)
	}
	return Copy{info, z}, nil
}

// Purge drops the kept records of deleted zones, and gives their disk back. It passes over zones that have none.
func (r *Restorer) Purge(ctx context.Context, zones []store.Info) error {
	chosen := map[store.ID]bool{}
	for _, info := range zones {
		chosen[info.ID] = true
	}
	err := r.Committer.Purge(func(info store.Info) bool { return chosen[info.ID] })
	if err != nil {
		return fmt.Errorf("%w; nothing was dropped", err)
	}
	if err := r.Store.Reclaim(ctx); err != nil {
		return fmt.Errorf("the records are dropped, but their disk is not free yet: the store frees it in its own time: %w", err)
	}
	return nil
}

// KeptUntil is when the records of a deleted zone may be dropped.
func KeptUntil(info store.Info) time.Time { return info.DeletedAt.Add(zoneset.Retention) }

func compareInfos(x, y store.Info) int {
	return cmp.Or(cmp.Compare(x.Pool, y.Pool), cmp.Compare(x.Tenant, y.Tenant), cmp.Compare(x.Name, y.Name),
		x.DeletedAt.Compare(y.DeletedAt))
}
