// Package commit is the one way in which zones change. It puts changes in order, stores them, and only then makes them
// visible and tells its subscribers. It owns the write lock.
//
// A tenant's changes are jobs, which wait in a queue and share a sync (jobs.go). The server's own changes, such as new
// zones, use Exclusively.
package commit

import (
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/serverlog"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

// raceTime is how long a change is decided again and again while other servers keep committing first.
const raceTime = 10 * time.Second

// Event is a commit that is durable and visible.
type Event struct {
	zoneset.Delta
	// Local is false for another server's commit. The fields below are then empty.
	Local bool
	Batch store.Batch
	// Duration is how long the store took.
	Duration time.Duration
}

// Committer is safe for concurrent use.
type Committer struct {
	// Zones and Lineage mirror the store. Anyone may read them, and only the Committer changes them.
	// The Lineage is the store's identity and its position, which the engine records as the pool's mark.
	Zones   *zoneset.Set
	Lineage *lineage.Lineage
	// SigningKeys signs the changes to each pool's zones.
	SigningKeys SigningKeys

	store       store.Store
	shared      store.Shared // the same store if other servers write it too, and otherwise nil
	log         serverlog.Logger
	now         func() time.Time
	subscribers []func(Event)
	queue       queue

	// write is held from reading a zone until its next version is visible.
	write        sync.Mutex
	lostRace     bool // the last commit got store.ErrBehind
	storeFailing bool
	lastJobTime  time.Time
	jobBatch     Batch // is used again for each commit of jobs
}

// Open loads the zones from the store. The caller closes the store, once nothing uses the Committer.
func Open(s store.Store, log serverlog.Logger, now func() time.Time) (*Committer, error) {
	meta, err := s.Meta()
	if err != nil {
		return nil, err
	}
	var stored []store.Change
	err = s.Load(func(info store.Info, z *zone.Zone) {
		stored = append(stored, store.Change{ID: info.ID, Info: &info, Zone: z})
	})
	if err != nil {
		return nil, err
	}
	c := &Committer{Zones: zoneset.New(), Lineage: lineage.New(meta), store: s, log: log, now: now}
	c.shared, _ = s.(store.Shared)
	c.Zones.Apply(stored)
	return c, nil
}

// Subscribe has a function called after every commit, in order. It must be called before the first commit. A subscriber
// runs under the write lock, so it must be quick and must not commit. It must not keep the event's Batch.
func (c *Committer) Subscribe(subscriber func(Event)) {
	c.subscribers = append(c.subscribers, subscriber)
}

// Shared reports whether other servers write to the same store.
func (c *Committer) Shared() bool { return c.shared != nil }

// Exclusively runs change while no other change can be made, on the newest state of the store. It may commit several
// batches. If another server commits first, change must return commit's error, and is run again.
func (c *Committer) Exclusively(change func(commit func(*Batch) error) error) error {
	c.write.Lock()
	defer c.write.Unlock()
	err := whileBehind(func() error {
		if err := c.catchUp(); err != nil {
			return err
		}
		return change(c.commit)
	})
	if c.lostRace {
		// The other servers stand back for a server that lost a race, and must learn that it needs no commit after all.
		_ = c.confirm()
	}
	return err
}

// Between runs read between two commits.
func (c *Committer) Between(read func()) {
	c.write.Lock()
	defer c.write.Unlock()
	read()
}

// Identify gives the store its identity, if it has none: it is new, or was written by a release without identities.
func (c *Committer) Identify() error {
	identified := func() bool { return c.Lineage.Mark().Store != "" }
	if identified() {
		return nil
	}
	return c.Exclusively(func(commit func(*Batch) error) error {
		if identified() {
			return nil // Another server's commit has come.
		}
		var b Batch
		b.SetMeta(c.Lineage.Next())
		return commit(&b)
	})
}

// whileBehind calls attempt again while another server commits first.
func whileBehind(attempt func() error) error {
	for start := time.Now(); ; {
		err := attempt()
		if !errors.Is(err, store.ErrBehind) || time.Since(start) > raceTime {
			return err
		}
	}
}

// commit signs a batch, stores it with one sync, and publishes it. The caller holds the write lock.
//
// A crash before the sync loses only what nobody has seen or been promised. A crash after it keeps changes whose authors
// will ask again, and they then get their answer from the receipts.
func (c *Committer) commit(b *Batch) error {
	if b.contents.Empty() {
		return nil
	}
	if err := c.sign(b, c.now()); err != nil {
		return err
	}
	stored := b.contents
	// The store's position moves in the same commit, so that an older copy of the store is known to be one.
	stored.Meta = c.Lineage.Next()
	maps.Copy(stored.Meta, b.contents.Meta)
	stored.Time = c.now()

	start := time.Now()
	if err := c.writeToStore(stored); err != nil {
		return err
	}
	c.publish(stored, Event{Local: true, Batch: stored, Duration: time.Since(start)})
	return nil
}

func (c *Committer) writeToStore(b store.Batch) error {
	err := c.store.Commit(b)
	c.lostRace = errors.Is(err, store.ErrBehind)
	if c.lostRace || errors.Is(err, store.ErrDown) {
		return err // The etcd store reports these itself.
	}
	c.noteStore(err)
	return err
}

// publish makes a durable batch visible, this server's or another's.
func (c *Committer) publish(b store.Batch, event Event) {
	event.Delta = c.Zones.Apply(b.Changes)
	// The position follows the zones, since a pool that is held back is served as soon as the position is far enough.
	c.Lineage.Stored(b.Meta)
	for _, subscriber := range c.subscribers {
		subscriber(event)
	}
}

// noteStore logs the start and the end of a run of failures. The caller holds the write lock.
func (c *Committer) noteStore(err error) {
	failing := err != nil
	if failing == c.storeFailing {
		return
	}
	c.storeFailing = failing
	if failing {
		c.log.Errorf("updates get SERVFAIL, and queries go on: %v", err)
	} else {
		c.log.Infof("the store takes updates again")
	}
}
