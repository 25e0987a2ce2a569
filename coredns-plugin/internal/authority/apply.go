package authority

import (
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/notify"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// retention is how long the records of a deleted zone are kept.
const retention = 7 * 24 * time.Hour

// apply takes in one page: the zones first, then the saved feed, then the readers' view. The version is saved last, so
// after a crash at any step the page comes again, and applying it twice is harmless. It needs a.mu.
func (a *Authority) apply(p *pool, page *feed.Page) error {
	if page.Reset == feed.UnknownHistory {
		a.Log.Warningf("pool %s: OpenBao does not know the feed version that this server holds, so it was rebuilt or "+
			"restored, or is another one; reading the whole feed again, and deleting nothing that it leaves out", p.name)
	}
	pl := p.plan(page)
	newHead := pl.State.Pool != nil && (p.state.Pool == nil || headSpec(pl.State.Pool).Head(0) != headSpec(p.state.Pool).Head(0))
	newSource := pl.State.Pool != nil && p.state.Pool != nil && pl.State.Pool.UpdateServer != p.state.Pool.UpdateServer
	quiet := len(pl.Tenants) == 0 && len(pl.claims) == 0 && pl.Peers == nil && !newHead && !pl.needsCatalog() && !a.outdatesMark(pl)
	if quiet && pl.State.Version == p.state.Version {
		p.state = pl.State
		return nil
	}

	touched := map[*tenant]bool{}
	touch := func(all bool) {
		for id := range pl.Tenants {
			touched[p.tenant(id)] = true
		}
		if all {
			for _, t := range p.tenants {
				touched[t] = true
			}
		}
	}
	var made []*held
	var err error
	if !quiet {
		err = a.exclusively(func() error {
			if a.shared != nil { // other servers may have changed the zones
				pl = p.plan(page)
			}
			mark, otherHeads, err := a.checkFence(pl)
			if err != nil {
				return err
			}
			newHead = newHead || otherHeads
			zones, err := a.commitZones(pl, newHead, mark, touched)
			made = append(made, zones...)
			if touch(newHead); err == nil {
				err = a.commitDelegations(touched)
			}
			if err == nil {
				err = a.commitPointers(pl)
			}
			return err
		})
	}
	touch(newHead || newSource)
	if err == nil {
		err = a.Cache.Save(p.name, pl.Pool)
	}
	if err == nil {
		p.state = pl.State
	}
	// A revoked key must stop even if the disk takes no write.
	for id, record := range pl.Tenants {
		p.tenant(id).record = record
	}
	for t := range touched {
		a.regrant(p, t)
	}
	if pl.Peers != nil {
		p.peerRecords = pl.Peers
	}
	a.enlistPoolPeers(p)
	a.publish()
	a.announce(made)
	return err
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
