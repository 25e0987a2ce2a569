package etcdstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// maxWaiting bounds the bytes that wait for the local copy, but for one commit.
const maxWaiting = 64 << 20

// replica is this server's place in the log: the local copy, the commits that wait to go into it, and whether etcd can
// be used. It never calls etcd.
type replica struct {
	ctx     context.Context // ends at Close
	local   store.Replica
	log     Logger
	arrived chan struct{}

	mu sync.Mutex
	progress
	zones   map[store.ID]localZone
	changed chan struct{} // closed, and replaced, when waiting grows or when checkpoint or down is set
}

// localZone is what a checkpoint is compared with, of a zone in the local copy.
type localZone struct {
	info   *store.Info
	serial uint32
}

// progress is how far a replica has come at one time.
type progress struct {
	applied    position // of the local copy
	waiting    []entry  // fetched, and not in the local copy yet
	checkpoint entry    // the newest known, without its body
	down       error    // why commits fail at once
}

// tip is the newest commit that this server has.
func (p progress) tip() position {
	if n := len(p.waiting); n > 0 {
		return p.waiting[n-1].position
	}
	return p.applied
}

func newReplica(ctx context.Context, local store.Replica, log Logger) (*replica, error) {
	r := &replica{
		ctx: ctx, local: local, log: log,
		arrived: make(chan struct{}, 1), changed: make(chan struct{}), zones: map[store.ID]localZone{},
	}
	text, err := local.Position()
	if err == nil && text != "" {
		r.applied, err = parsePosition([]byte(text))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the local copy's place in the log: %w", err)
	}
	return r, nil
}

// snapshot returns the progress so far. The caller may keep it, since entries that wait are never written to.
func (r *replica) snapshot() progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress
}

func (r *replica) localZones() map[store.ID]localZone {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.zones)
}

// load reads the local copy. Records that were made without etcd become the start of a log of their own, so that no
// other log is ever written over them.
func (r *replica) load(fn func(store.Info, *zone.Zone)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.local.Load(func(info store.Info, z *zone.Zone) {
		r.zones[info.ID] = localZone{&info, z.Head().Serial()}
		fn(info, z)
	})
	if err != nil || r.applied.inLog() || len(r.zones) == 0 {
		return err
	}
	r.applied = newLog()
	return r.local.CommitAt(store.Batch{}, r.applied.String())
}

// offer queues a commit, or a checkpoint, for catchUp.
func (r *replica) offer(e entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer signal(r.arrived)
	tip := r.tip()
	full := len(r.waiting) > 0 && tip.Bytes-r.waiting[0].Bytes+uint64(r.waiting[0].Size) > maxWaiting
	switch {
	case tip.inLog() && e.Seq <= tip.Seq:
		return nil
	case full, !e.isCheckpoint() && e.Seq != tip.Seq+1:
		return errMissed
	case !e.isCheckpoint() && e.Parent != tip.ID:
		return errDiverged
	}
	r.waiting = append(r.waiting, e)
	r.wake()
	return nil
}

// catchUp puts what waits into the local copy. Commits that came together share a sync, but a checkpoint starts a new one.
func (r *replica) catchUp(take func(store.Batch)) error {
	entries := r.snapshot().waiting
	for len(entries) > 0 {
		var commits []store.Batch
		all := store.Batch{Time: time.Now()}
		for _, e := range entries {
			if e.isCheckpoint() && len(commits) > 0 {
				break
			}
			batch, err := parseBody(e.body)
			if err != nil {
				return fmt.Errorf("commit %d: %w", e.Seq, err)
			}
			if e.isCheckpoint() {
				batch.Changes = append(r.forgottenSince(batch), batch.Changes...)
			}
			commits = append(commits, batch)
			all.Add(batch)
		}
		if err := r.apply(all, entries[len(commits)-1].position); err != nil {
			return err
		}
		for _, batch := range commits {
			take(batch)
		}
		entries = entries[len(commits):]
	}
	return nil
}

// forgottenSince returns the changes that remove the local zones which a checkpoint lacks. They were deleted and then
// forgotten in the part of the log that this server has missed.
func (r *replica) forgottenSince(checkpoint store.Batch) (changes []store.Change) {
	lacking := r.localZones()
	for _, c := range checkpoint.Changes {
		delete(lacking, c.ID)
	}
	for id, z := range lacking {
		info := *z.info
		info.DeletedAt, info.Purged, info.Forgotten = time.Now(), true, true
		changes = append(changes, store.Change{ID: id, Info: &info})
	}
	return changes
}

// apply puts commits that are in the log into the local copy.
func (r *replica) apply(batch store.Batch, at position) error {
	if err := r.local.CommitAt(batch, at.String()); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range batch.Changes {
		z := r.zones[c.ID]
		z.info = cmp.Or(c.Info, z.info)
		if c.Zone != nil {
			z.serial = c.Zone.Head().Serial()
		}
		if z.info == nil || z.info.Forgotten {
			delete(r.zones, c.ID)
		} else {
			r.zones[c.ID] = z
		}
	}
	r.applied = at
	// What still waits is copied, so that snapshots stay as they are and the applied bodies can be collected.
	var rest []entry
	for _, e := range r.waiting {
		if e.Seq > at.Seq {
			rest = append(rest, e)
		}
	}
	r.waiting = rest
	return nil
}

func (r *replica) setCheckpoint(e entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkpoint = e
	r.wake()
}

// setDown says why commits fail, or with nil that they work. It logs the first of a run of like faults.
func (r *replica) setDown(why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.ctx.Err() != nil:
	case why != nil && (r.down == nil || !sameFault(why, r.down)):
		r.log.Errorf("updates get SERVFAIL, and queries go on from the local copy: %v", why)
	case why == nil && r.down != nil:
		r.log.Infof("etcd is in use again")
	}
	r.down = why
	if why == nil {
		metrics.EtcdUp.WithLabelValues().Set(1)
	} else {
		metrics.EtcdUp.WithLabelValues().Set(0)
		r.wake()
	}
}

func sameFault(a, b error) bool {
	return errors.Is(a, errAway) && errors.Is(b, errAway) || a.Error() == b.Error()
}

// await returns store.ErrBehind once arrived is true, and store.ErrDown if etcd cannot be used before that.
func (r *replica) await(ctx context.Context, arrived func(progress) bool) error {
	for {
		r.mu.Lock()
		now, changed := r.progress, r.changed
		r.mu.Unlock()
		switch {
		case arrived(now):
			return store.ErrBehind
		case now.down != nil:
			return store.ErrDown
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// wake needs r.mu.
func (r *replica) wake() {
	close(r.changed)
	r.changed = make(chan struct{})
}

// signal wakes the reader of a channel that has room for one, and never waits.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
