package authority

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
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
	if len(pl.Tenants) == 0 && len(pl.claims) == 0 && !newHead && pl.State.Version == p.state.Version {
		p.state = pl.State
		return nil
	}

	touched := map[*tenant]bool{}
	err := a.commitZones(pl, newHead, touched)
	if err == nil {
		err = a.commitPointers(pl)
	}
	if err == nil {
		err = a.Cache.Save(p.name, pl.Pool)
	}
	if err == nil {
		p.state = pl.State
	}
	// A revoked key must stop even if the disk takes no write.
	for id, record := range pl.Tenants {
		t := p.tenant(id)
		t.record, touched[t] = record, true
	}
	for t := range touched {
		p.regrant(t)
	}
	a.publish()
	return err
}

func headSpec(p *feed.Pool) zone.HeadSpec {
	return zone.HeadSpec{
		Nameservers: p.Nameservers, Primary: p.Primary, Hostmaster: p.Hostmaster,
		TTL: p.TTL, NegativeTTL: p.NegativeTTL, Refresh: p.Refresh, Retry: p.Retry, Expire: p.Expire,
	}
}

// commitZones makes, adopts and deletes zones and rewrites their heads, in one commit. It adds their owners to touched.
func (a *Authority) commitZones(pl *plan, newHead bool, touched map[*tenant]bool) error {
	p, now := pl.pool, a.Now()
	var locks writeLocks
	defer locks.release()

	var ended, kept, made []store.Change
	for name, c := range pl.claims {
		h, isHeld := p.zones.Get(name)
		last, hadLife := p.lastSerials[name]
		if isHeld {
			info := h.info
			if c == nil || c.empty {
				locks.take(h.owner)
				last, hadLife = h.data.Load().Head().Serial(), true
				info.DeletedAt = now
				ended = append(ended, store.Change{ID: h.id, Info: &info})
			} else if !c.grantedAt.Equal(info.GrantedAt) {
				info.GrantedAt = c.grantedAt
				kept = append(kept, store.Change{ID: h.id, Info: &info})
			}
		}
		if c != nil && c.empty {
			if pl.State.Pool == nil {
				return errors.New("the feed lists zones but no pool")
			}
			info := store.Info{ID: store.ID(rand.Uint64()), Pool: p.name, Name: name, Tenant: c.tenant, GrantedAt: c.grantedAt}
			head := headSpec(pl.State.Pool).Head(firstSerial(now, last, hadLife))
			made = append(made, store.Change{ID: info.ID, Info: &info, Zone: zone.New(name, head)})
		}
	}
	var heads batch
	if newHead {
		p.zones.Scan(func(name dnsname.Name, h *held) bool {
			if c, decided := pl.claims[name]; !decided || c != nil && !c.empty {
				locks.take(h.owner)
				edit := h.data.Load().Edit()
				edit.SetHead(headSpec(pl.State.Pool))
				heads.add(step{h, edit.Finish()}, journal.Origin{Time: now, Cause: journal.Pool})
			}
			return true
		})
	}
	if err := a.store(slices.Concat(ended, kept, made, heads.changes)); err != nil {
		return err
	}

	a.show(&heads)
	for _, c := range ended {
		h, _ := p.zones.Delete(c.Info.Name)
		h.retired, touched[h.owner] = true, true
		delete(h.owner.zones, c.Info.Name)
		if c.Info.Name == h.owner.id {
			h.owner.account.Store(newAccount())
			h.owner.autoPTR = false
		}
		p.remember(*c.Info, h.data.Load().Head().Serial())
		a.Log.Infof("pool %s: zone %s is deleted; its records are kept for 7 days", p.name, c.Info.Name)
	}
	for _, c := range kept {
		h, _ := p.zones.Get(c.Info.Name)
		h.info = *c.Info
	}
	for _, c := range made {
		locks.take(p.tenant(c.Info.Tenant))
		p.hold(*c.Info, c.Zone)
	}
	return nil
}

// writeLocks is the write locks of several tenants, which only the holder of Authority.mu may take.
type writeLocks struct{ taken map[*tenant]bool }

func (l *writeLocks) take(t *tenant) {
	if l.taken == nil {
		l.taken = map[*tenant]bool{}
	}
	if !l.taken[t] {
		t.write.Lock()
		l.taken[t] = true
	}
}

func (l *writeLocks) release() {
	for t := range l.taken {
		t.write.Unlock()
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
	var changes []store.Change
	var rest []store.Info
	for _, info := range p.retired {
		if info.Purged = due(info); info.Purged {
			changes = append(changes, store.Change{ID: info.ID, Info: &info})
		} else {
			rest = append(rest, info)
		}
	}
	if a.store(changes) == nil {
		p.retired = rest
	}
}
