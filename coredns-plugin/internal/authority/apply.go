package authority

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/notify"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// retention is how long the records of a deleted zone are kept.
const retention = 7 * 24 * time.Hour

// apply takes in one page: the zones first, then the saved feed, then the readers' view. The version is saved last, so
// after a crash at any step the page comes again, and applying it twice is harmless. Only the pool's follower calls it.
func (a *Authority) apply(p *pool, page *feed.Page) error {
	a.mu.Lock()
	e, err := a.applyToZones(p, page)
	a.mu.Unlock()
	if e == nil {
		return err
	}
	// Updates on etcd take a.mu, so it is not held across these syncs. The keys are saved even if the zones were not.
	err = cmp.Or(err, a.save(p, e.plan.Pool))

	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		p.state = e.plan.State
	}
	a.applyToKeys(e) // a revoked key must stop even if the disk takes no write
	return err
}

// pageEffect is what a page has done to the zones, and has yet to do to the keys.
type pageEffect struct {
	plan       *plan
	allTenants bool // whether it concerns also those that the page does not name
	touched    map[*tenant]bool
	made       []*held
}

// touch adds the tenants that the page concerns. It needs a.mu.
func (e *pageEffect) touch() {
	p := e.plan.pool
	for id := range e.plan.Tenants {
		e.touched[p.tenant(id)] = true
	}
	if e.allTenants {
		for _, t := range p.tenants {
			e.touched[t] = true
		}
	}
}

// applyToZones returns nil for a page with no news. After an error, the plan keeps the old version. It needs a.mu.
func (a *Authority) applyToZones(p *pool, page *feed.Page) (*pageEffect, error) {
	pl := p.plan(page)
	// A full listing checks every head, since the store may be older than the saved feed.
	newHead := pl.State.Pool != nil &&
		(page.Reset != "" || p.state.Pool == nil || headSpec(pl.State.Pool).Head(0) != headSpec(p.state.Pool).Head(0))
	newSource := pl.State.Pool != nil && p.state.Pool != nil && pl.State.Pool.UpdateServer != p.state.Pool.UpdateServer
	quiet := len(pl.Tenants) == 0 && len(pl.claims) == 0 && pl.Peers == nil && !newHead && !pl.needsCatalog() && !a.outdatesMark(pl)
	if quiet && pl.State.Version == p.state.Version {
		p.state = pl.State
		return nil, nil
	}

	e := &pageEffect{plan: pl, allTenants: newHead, touched: map[*tenant]bool{}}
	var err error
	if !quiet {
		err = a.exclusively(func() error { return a.commitPage(e, page) })
	}
	if err != nil {
		e.plan.State = p.state
	}
	e.allTenants = e.allTenants || newSource
	return e, err
}

// commitPage needs both locks.
func (a *Authority) commitPage(e *pageEffect, page *feed.Page) error {
	if a.shared != nil { // other servers may have changed the zones
		e.plan = e.plan.pool.plan(page)
	}
	mark, otherHeads, err := a.checkFence(e.plan)
	if err != nil {
		return err
	}
	e.allTenants = e.allTenants || otherHeads
	made, err := a.commitZones(e.plan, e.allTenants, mark, e.touched)
	if err != nil {
		return err
	}
	e.made = append(e.made, made...)
	e.touch()
	if err := a.commitDelegations(e.touched); err != nil {
		return err
	}
	return a.commitPointers(e.plan)
}

// applyToKeys needs a.mu.
func (a *Authority) applyToKeys(e *pageEffect) {
	pl, p := e.plan, e.plan.pool
	e.touch()
	p.revoked.Apply(pl.Revoked)
	for id, record := range pl.Tenants {
		p.tenant(id).record = record
	}
	for t := range e.touched {
		a.regrant(p, t)
	}
	if pl.Peers != nil {
		p.peerRecords = pl.Peers
	}
	a.enlistPoolPeers(p)
	a.publish()
	a.announce(e.made)
}

// save adds to the saved feed. What an earlier call could not save goes with it. Only the pool's follower calls it.
func (a *Authority) save(p *pool, changed feedcache.Pool) error {
	a.saving.Lock()
	defer a.saving.Unlock()
	p.unsaved.Add(changed)
	if err := a.Cache.Save(p.name, p.unsaved); err != nil {
		return err
	}
	p.unsaved, p.saved = feedcache.Pool{}, changed.State
	return nil
}

// saveProgress saves what changes between pages with news: the store's position, and the engine's stamp.
func (a *Authority) saveProgress(p *pool) {
	a.mu.Lock()
	a.notePosition(p)
	state := p.state
	a.mu.Unlock()
	if p.unsaved.Tenants != nil || state.Mark.Position != p.saved.Mark.Position || !state.Stamp.Equal(p.saved.Stamp) {
		_ = a.save(p, feedcache.Pool{State: state}) // the next poll tries again, and the store logs a disk that is full
	}
}

// announce tells the peers of new zones, and starts to look after new peers. It needs a.mu.
func (a *Authority) announce(made []*held) {
	for _, h := range made {
		h.tell((*notify.Secondary).Check)
	}
	work := a.polling.Load()
	for _, name := range a.served {
		p := a.pool(name)
		if work != nil {
			work.watch(p.unwatched)
		}
		p.unwatched = nil
	}
}

func headSpec(p *feed.Pool) zone.HeadSpec {
	return zone.HeadSpec{
		Nameservers: p.Nameservers, Primary: p.Primary, Hostmaster: p.Hostmaster,
		TTL: p.TTL, NegativeTTL: p.NegativeTTL, Refresh: p.Refresh, Retry: p.Retry, Expire: p.Expire,
	}
}

// firstSerial starts a zone at the clock, which also keeps it ahead after the loss of the store, or after the last
// serial of a zone of the same name where that is later.
func firstSerial(now time.Time, last uint32, hadLife bool) uint32 {
	serial := uint32(now.Unix())
	if hadLife && !zone.SerialAfter(serial, last) {
		serial = last
	}
	return zone.NextSerial(serial)
}

// purge drops the records of zones that were deleted long enough ago. It needs a.mu.
func (a *Authority) purge(p *pool) {
	due := func(info store.Info) bool { return a.Now().Sub(info.DeletedAt) > retention }
	if !slices.ContainsFunc(p.retired, due) {
		return
	}
	_ = a.exclusively(func() error { // what fails waits for the next time
		var changes []store.Change
		var rest []store.Info
		for _, info := range p.retired {
			if info.Purged = due(info); info.Purged {
				changes = append(changes, store.Change{ID: info.ID, Info: &info})
			} else {
				rest = append(rest, info)
			}
		}
		err := a.store(changes)
		if err == nil {
			p.retired = rest
		}
		return err
	})
}
