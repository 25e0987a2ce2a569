package provision

import (
	"bytes"
	"cmp"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/derived"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// apply takes in one page: first the zones, then the saved feed, then the keys. The page's version is saved with the feed,
// so after a crash at any earlier step the page comes again, and applying it twice is harmless.
func (p *pool) apply(page *feed.Page) error {
	pl := p.plan(page)
	hasNews := len(pl.Tenants) > 0 || len(pl.claims) > 0 || pl.Peers != nil || pl.newHead || pl.needsCatalog() || p.outdatesFence(pl)
	sameVoucherKey := bytes.Equal(pl.State.VoucherKey(), p.known.State.VoucherKey()) // It comes with no new version.
	if !hasNews && len(pl.Keys) == 0 && sameVoucherKey && pl.State.Version == p.known.State.Version {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.known.State = pl.State
		return nil
	}

	var commitErr error
	if hasNews { // A page with keys alone does not wait for the store.
		pl, commitErr = p.commitPage(page, pl)
	}
	if commitErr != nil {
		pl.State = p.known.State
	}
	// The keys are saved even if the zones were not, and handed on even if they were not saved. A revoked key must stop
	// when the disk takes no write.
	saveErr := p.save(pl.Pool)
	if saveErr != nil {
		pl.State = p.known.State
	}
	p.handOn(pl.Pool)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.publishView()
	return cmp.Or(commitErr, saveErr)
}

func (p *pool) plan(page *feed.Page) *plan {
	return newPlan(planInput{p.name, &p.known, p.contested, p.Keys.Revoked(p.name), p.uses, p.zones.Index()}, page)
}

// commitPage stores what a page does to the zones. It returns the plan that it acted on.
func (p *pool) commitPage(page *feed.Page, pl *plan) (*plan, error) {
	// These outlast a lost race, since the attempt may have stored the zones, and not yet what is derived from them.
	newHead := pl.newHead
	affected := map[dnsname.Name]bool{}

	err := p.Committer.Exclusively(func(commitBatch func(*commit.Batch) error) error {
		if p.Committer.Shared() { // Other servers may have changed the zones.
			pl = p.plan(page)
		}
		fence, otherHeads, err := p.checkFence(pl)
		if err != nil {
			return err
		}
		newHead = newHead || otherHeads

		zones := zoneChanges{plan: pl, signingKeys: p.Committer.SigningKeys.Of(p.name), now: p.Now()}
		if err := zones.prepare(newHead, fence); err != nil {
			return err
		}
		if err := commitBatch(&zones.batch); err != nil {
			return err
		}
		for _, z := range zones.deleted {
			affected[z.Tenant.ID.Name] = true
			p.Log.Infof("pool %s: zone %s is deleted; its records are kept for 7 days", p.name, z.Name)
		}
		for _, info := range zones.purged {
			p.Log.Infof("pool %s: the kept records of zone %s are dropped, to make room for its tenant's later deletions",
				p.name, info.Name)
		}
		for name := range pl.Tenants {
			affected[name] = true
		}
		if newHead {
			for t := range p.zones.Index().Tenants() {
				affected[t.ID.Name] = true
			}
		}
		return commitBatch(p.deriveRecords(pl, affected))
	})
	return pl, err
}

// deriveRecords brings the delegations and the PTR records of some tenants in line with the zones that they have now.
func (p *pool) deriveRecords(pl *plan, tenants map[dnsname.Name]bool) *commit.Batch {
	var b commit.Batch
	index, now := p.zones.Index(), p.Now()
	for name := range tenants {
		t := index.Tenant(name)
		if t == nil || t.IsSite() {
			continue
		}
		derived.SyncDelegations(&b, t, journal.Origin{Time: now, Cause: journal.Zones})
		if record := pl.Tenants[name]; record != nil {
			derived.SetAutoPTR(&b, t, record.AutoPTR, journal.Origin{Time: now, Cause: journal.AutoPTR})
		}
	}
	return &b
}

// handOn makes a change to the feed take effect: here, for the peers, and for the keys.
func (p *pool) handOn(changed feedcache.Pool) {
	p.Peers.Update(p.name, changed)
	p.Keys.Update(p.name, changed)
	p.holdKeys(changed.Keys)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.known.State = changed.State
	if changed.Peers != nil {
		p.known.Peers = changed.Peers
	}
	for name, record := range changed.Tenants {
		p.suspects[name] = true
		delete(p.contested, name)
		p.expect(p.known.Tenants[name], -1)
		p.expect(record, +1)
		if record == nil {
			delete(p.known.Tenants, name)
			continue
		}
		p.known.Tenants[name] = record
		if len(record.Contested) > 0 {
			p.contested[name] = true
		}
	}
}

// save adds to the saved feed. What an earlier call could not save goes with it.
func (p *pool) save(changed feedcache.Pool) error {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.unsaved.Add(changed)
	if err := p.Cache.Save(p.name, p.unsaved); err != nil {
		return err
	}
	p.unsaved = feedcache.Pool{}
	p.saved = changed.State
	return nil
}

// saveProgress saves what changes between pages with news: the store's position, and the engine's stamp.
func (p *pool) saveProgress() {
	p.notePosition()
	state := p.known.State
	if p.unsaved.Tenants != nil || state.Mark.Position != p.saved.Mark.Position || !state.Stamp.Equal(p.saved.Stamp) {
		_ = p.save(feedcache.Pool{State: state}) // The next poll tries again, and the store logs a disk that is full.
	}
}

// tidy drops the records of zones that were deleted long enough ago, and the revoked secrets of leases that have run out.
func (p *pool) tidy() {
	p.purgeExpired()
	secrets := p.Keys.Revoked(p.name)
	if expired := secrets.Expired(p.Now()); len(expired) > 0 {
		p.Keys.Update(p.name, feedcache.Pool{Revoked: expired})
		p.unsaved.Add(feedcache.Pool{Revoked: expired})
	}
}
