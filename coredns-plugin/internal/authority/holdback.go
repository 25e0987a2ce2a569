package authority

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A pool is held back while the store does not cover the mark in its saved state. Its zones then get SERVFAIL, since
// NXDOMAIN from an empty or old store would be believed, and would make secondaries drop their good copies. The server
// goes on following the feed, so that there are zones for a backup to be restored into.

var gapTexts = map[lineage.Gap]string{
	lineage.NewStore: "the pool was served from another store than this server's",
	lineage.Behind:   "this server's store is an older copy, and lacks changes that were served",
}

const holdBackMend = "If the records are lost, run `coredns tenantzone restore DIRECTORY -all`, or `coredns tenantzone start-empty` " +
	"to go on without them. If another server still serves the pool, stop this one: only servers on one etcd can share a pool"

// gap is why the pool is held back, or lineage.None.
func (p *pool) gap() lineage.Gap {
	if v := p.shown.Load(); v != nil {
		return v.gap
	}
	return lineage.None
}

func (v *poolView) refusal() *refusal.Refusal {
	return refusal.HeldBack.Because("the server holds back, since %s: the operator must restore the records, or run start-empty", gapTexts[v.gap])
}

// HeldBack says why a name gets no answer, if it is in a pool that is held back.
func (a *Authority) HeldBack(name dnsname.Name, by Asker) *refusal.Refusal {
	for _, v := range *a.view.Load() {
		if v.gap != lineage.None && v.shows(by) && v.concerns(name) {
			return v.refusal()
		}
	}
	return nil
}

func (v *poolView) concerns(name dnsname.Name) bool {
	if v.holder(name) != nil || v.catalog != nil && name.Within(v.catalog.name) {
		return true
	}
	for ; name != dnsname.Root; name = name.Parent() {
		if v.missing[name] {
			return true
		}
	}
	return false
}

// checkServed refuses a key whose pool is held back.
func (a *Authority) checkServed(key *Key) *refusal.Refusal {
	for _, v := range *a.view.Load() {
		if v.gap != lineage.None && v.name == key.grant.pool {
			return v.refusal()
		}
	}
	return nil
}

// CheckServing fails while a pool is held back.
func (a *Authority) CheckServing() error {
	for _, v := range *a.view.Load() {
		if v.gap != lineage.None {
			return fmt.Errorf("pool %s is held back, since %s", v.name, gapTexts[v.gap])
		}
	}
	return nil
}

// missingZones is the zones that the feed lists and the store lacks, as after its loss with OpenBao away. The feed
// will not bring back the orphans among them. It needs a.mu.
func (p *pool) missingZones(withOrphans bool) map[dnsname.Name]bool {
	missing := map[dnsname.Name]bool{}
	for _, t := range p.tenants {
		if t.record == nil || !t.record.Listed && !withOrphans {
			continue
		}
		for _, z := range t.record.Zones {
			if _, ok := p.zones.Get(z.Name); !ok {
				missing[z.Name] = true
			}
		}
	}
	if p.catalog == nil && p.state.Pool != nil && p.state.Pool.CatalogZone != dnsname.Root {
		missing[p.state.Pool.CatalogZone] = true
	}
	return missing
}

// noteGap tells the log and the peers that a pool's gap has changed. It needs a.mu.
func (a *Authority) noteGap(p *pool, gap lineage.Gap) {
	switch {
	case gap == lineage.None:
		a.Log.Infof("pool %s: no longer holding back", p.name)
		for _, r := range p.allPeers() {
			r.checkAll()
		}
	case a.shared != nil && a.lineage.Mark().Store == "":
		a.Log.Warningf("pool %s: holding back, so its zones get SERVFAIL, until this server has read their records from etcd", p.name)
	default:
		a.Log.Errorf("pool %s: holding back, so its zones get SERVFAIL: %s. %s", p.name, gapTexts[gap], holdBackMend)
	}
}

// judge compares the store with the engine's mark. It needs a.mu.
func (a *Authority) judge(p *pool, mark feed.Mark) {
	gap := a.lineage.Compare(p.name, mark)
	if gap != lineage.None && a.shared != nil {
		// The store is the log in etcd, and this server's copy may only lag.
		err := a.exclusively(a.confirm)
		gap = a.lineage.Compare(p.name, mark)
		if err != nil && gap == lineage.Behind {
			return // a server that is cut off from etcd goes on from its copy
		}
	}
	if gap == lineage.None {
		p.follows = mark.Position
		return
	}
	p.state.Mark, p.follows = mark, ""
	if gap != p.gap() {
		a.publish()
	}
}

// notePosition makes the store's own position the mark to cover. So the loss of records/ alone is noticed with OpenBao
// away. It needs a.mu.
func (a *Authority) notePosition(p *pool) {
	own := a.lineage.Mark()
	if p.gap() == lineage.None && own.Position != p.state.Mark.Position {
		own.At = p.state.Heard
		p.state.Mark = own
	}
}

// identify gives a store that has never been written to, or only by a release without identities, its first commit. It
// needs a.mu.
func (a *Authority) identify() {
	if a.lineage.Mark().Store != "" {
		return
	}
	_ = a.exclusively(func() error { // the store has logged its fault, and the next poll tries again
		if a.lineage.Mark().Store != "" {
			return nil // another server's commit has come
		}
		return a.commitToStore(store.Batch{Meta: a.lineage.Next()})
	})
}

// heldPools needs a.mu.
func (a *Authority) heldPools() (pools []*pool) {
	for _, p := range a.pools {
		if p.gap() != lineage.None && slices.Contains(a.served, p.name) {
			pools = append(pools, p)
		}
	}
	slices.SortFunc(pools, func(x, y *pool) int { return cmp.Compare(x.name, y.name) })
	return pools
}
