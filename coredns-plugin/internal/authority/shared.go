package authority

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/notify"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// raceTime is how long a change is decided again and again while other servers keep committing first.
const raceTime = 10 * time.Second

// keepCatchingUp takes in what other servers commit.
func (a *Authority) keepCatchingUp(ctx context.Context) {
	for {
		var retry <-chan time.Time
		if a.catchUp() != nil {
			retry = time.After(time.Second)
		}
		select {
		case <-a.shared.News():
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

func (a *Authority) catchUp() error {
	if a.shared == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.write.Lock()
	defer a.write.Unlock()
	return a.takeNews()
}

// takeNews needs both locks.
func (a *Authority) takeNews() error {
	if a.shared == nil {
		return nil
	}
	err := a.shared.CatchUp(a.take)
	if err != nil {
		a.noteStore(err)
	}
	return err
}

// exclusively runs change with the updates held up, and again if another server commits first. It needs a.mu.
func (a *Authority) exclusively(change func() error) error {
	a.write.Lock()
	defer a.write.Unlock()
	for start := time.Now(); ; {
		err := a.takeNews()
		if err == nil {
			err = change()
		}
		if !errors.Is(err, store.ErrBehind) || time.Since(start) > raceTime {
			if a.lostRace { // the other servers are waiting for a commit that is no longer needed
				_ = a.confirm()
			}
			return err
		}
	}
}

// confirm checks that what was decided without a change rests on the newest state. It needs a.write.
func (a *Authority) confirm() error {
	if a.shared == nil {
		return nil
	}
	return a.commitToStore(store.Batch{})
}

// take makes another server's commit, or a checkpoint, the state here. It needs both locks.
func (a *Authority) take(batch store.Batch) {
	changes := batch.Changes
	a.lineage.Stored(batch.Meta)
	touched := map[*tenant]*pool{}
	var made, changed []*held
	reshaped := len(a.heldPools()) > 0 // this may be the commit that such a pool waits for
	for _, c := range changes {        // first, since a new zone may take the name
		if c.Info != nil && !c.Info.DeletedAt.IsZero() {
			a.takeDeletion(c, touched)
			reshaped = true
		}
	}
	for _, c := range changes {
		h := a.byID[c.ID]
		switch {
		case c.Info != nil && !c.Info.DeletedAt.IsZero(), h == nil && (c.Info == nil || c.Zone == nil):
			continue
		case h == nil:
			h = a.hold(*c.Info, c.Zone.With(c.Zone.Head(), c.Writes))
			made = append(made, h)
		case c.Zone != nil:
			before := h.data.Load()
			base := before
			if c.Whole {
				base = c.Zone
			}
			if h.data.Store(base.With(c.Zone.Head(), c.Writes)); before.Head() != c.Zone.Head() {
				changed = append(changed, h)
			}
		}
		if c.Info == nil {
			continue
		}
		if c.Info.AutoPTR != h.info.AutoPTR {
			h.owner.autoPTR = c.Info.AutoPTR
		}
		if h.info, h.children = *c.Info, c.Info.Children; !c.Info.Catalog {
			touched[h.owner] = h.pool
		}
		reshaped = true
	}

	if reshaped {
		for t, p := range touched {
			a.regrant(p, t)
		}
		a.publish()
		a.announce(made)
	}
	for _, h := range changed {
		h.tell((*notify.Secondary).Changed)
	}
}

func (a *Authority) takeDeletion(c store.Change, touched map[*tenant]*pool) {
	p, last := a.pool(c.Info.Pool), c.Zone
	if h := a.byID[c.ID]; h != nil {
		if a.release(h); !h.info.Catalog {
			touched[h.owner] = p
		}
		if last == nil {
			last = h.data.Load()
		}
	}
	p.retired = slices.DeleteFunc(p.retired, func(info store.Info) bool { return info.ID == c.ID })
	if last != nil { // if not, it is the purge of a zone that was remembered before
		p.remember(*c.Info, last.Head().Serial())
	}
}

// errOldPage means that another server has acted on a later page of the feed.
var errOldPage = errors.New("another server has read a newer feed than OpenBao gives this one: " +
	"check that all servers name the same OpenBao, and the clocks of its nodes")

// checkFence keeps a page from undoing what another server made of a later one. It returns the mark to store with the
// page's changes, or nil, and whether the heads may be of another state of the pool. It needs a.mu.
func (a *Authority) checkFence(pl *plan) (mark *store.FeedMark, otherHeads bool, err error) {
	if a.shared == nil || pl.State.Pool == nil {
		return nil, false, nil
	}
	mark = &store.FeedMark{Version: pl.State.Version, Time: pl.State.Heard, PoolTime: pl.State.Pool.UpdatedAt}
	last := pl.pool.mark()
	switch {
	case last == nil:
		return mark, false, nil
	case last.Version == mark.Version:
		return nil, false, nil
	// A mark from a clock that was far ahead must not stop all provisioning until then.
	case mark.Time.Before(last.Time) && last.Time.Before(a.Now().Add(time.Hour)):
		return nil, false, errOldPage
	}
	return mark, !last.PoolTime.Equal(mark.PoolTime), nil
}

// outdatesMark reports whether the pool has changed since the mark. Another server may then have seen, or be about to
// see, a change that was taken back before this one looked.
func (a *Authority) outdatesMark(pl *plan) bool {
	mark := pl.pool.mark()
	return a.shared != nil && mark != nil && pl.State.Pool != nil && pl.State.Pool.UpdatedAt.After(mark.PoolTime)
}

// mark is kept with the catalog, which every pool has.
func (p *pool) mark() *store.FeedMark {
	if p.catalog == nil {
		return nil
	}
	return p.catalog.info.Feed
}

// lags reports whether other servers have acted on pages that this one has not read.
func (p *pool) lags() bool {
	mark := p.mark()
	return mark != nil && mark.Time.After(p.state.Heard)
}
