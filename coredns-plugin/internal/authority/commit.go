package authority

import (
	"errors"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/notify"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// A batch closes at either bound, so that its first job does not wait long for its sync.
const (
	maxBatchJobs = 1024
	maxBatchTime = 5 * time.Millisecond
)

// maxLogLines is how many go to the log in one write. A restore can have a million records to tell of.
const maxLogLines = 1024

// step is a job's change to one zone.
type step struct {
	zone *held
	zone.Result
}

// commit settles a batch of the waiting jobs.
func (a *Authority) commit() (jobs []*job) {
	err := store.ErrBehind
	for start := time.Now(); errors.Is(err, store.ErrBehind) && time.Since(start) < raceTime; {
		jobs, err = a.attempt(jobs, a.catchUp())
	}
	if err != nil {
		// A refusal too may rest on a change that is now lost.
		for _, j := range jobs {
			j.refused = refusal.Store.Because("the server cannot write to its store: try again, and tell the operator")
		}
	}
	return jobs
}

// attempt runs jobs and then waiting ones in order, each on the result of the last, and stores them with one sync. A
// crash before the sync loses only what nobody saw or was promised. One after it keeps changes whose authors will ask
// again, and get their answer from the receipt. Given a fault, it stores nothing.
func (a *Authority) attempt(jobs []*job, fault error) ([]*job, error) {
	a.write.Lock()
	defer a.write.Unlock()

	var b batch
	now, start := a.Now(), time.Now()
	for i := 0; i < len(jobs) || i == 0 || i < maxBatchJobs && time.Since(start) < maxBatchTime; i++ {
		if i == len(jobs) {
			j := a.queue.take()
			if j == nil {
				break
			}
			jobs = append(jobs, j)
		}
		jobs[i].origin.Time = now
		a.run(jobs[i], &b)
	}
	switch {
	case fault != nil:
		return jobs, fault
	case b.toStore().Empty():
		return jobs, a.confirm()
	}
	if err := a.storeBatch(b.toStore()); err != nil {
		return jobs, err
	}
	a.show(&b)
	return jobs, nil
}

func (a *Authority) run(j *job, b *batch) {
	defer func() {
		if r := recover(); r != nil { // a fault that one tenant finds must not stop the others
			a.Log.Errorf("panic in an update: %v\n%s", r, debug.Stack())
			j.refused = refusal.Store.Because("the server failed on this update: tell the operator")
		}
	}()
	var steps []step
	steps, j.refused = j.run(b, j.origin.Time)
	for _, s := range steps {
		b.add(s, j.origin)
	}
}

// store commits, unless there is nothing to. It needs a.write.
func (a *Authority) store(changes []store.Change) error {
	return a.storeBatch(store.Batch{Changes: changes})
}

// storeBatch is store for more than zones. It moves the store's position in the same commit.
func (a *Authority) storeBatch(b store.Batch) error {
	if b.Empty() {
		return nil
	}
	defer func(start time.Time) { metrics.CommitDuration.Observe(time.Since(start).Seconds()) }(time.Now())
	meta := a.lineage.Next()
	maps.Copy(meta, b.Meta)
	b.Meta, b.Time = meta, a.Now()
	return a.commitToStore(b)
}

func (a *Authority) commitToStore(b store.Batch) error {
	err := a.Store.Commit(b)
	if err == nil {
		a.lineage.Stored(b.Meta)
	}
	if a.lostRace = errors.Is(err, store.ErrBehind); !a.lostRace && !errors.Is(err, store.ErrDown) {
		a.noteStore(err)
	}
	return err
}

// noteStore logs the start and the end of a run of failures.
func (a *Authority) noteStore(err error) {
	switch failed := err != nil; {
	case a.storeFailing.Swap(failed) == failed:
	case failed:
		a.Log.Errorf("updates get SERVFAIL, and queries go on: %v", err)
	default:
		a.Log.Infof("the store takes updates again")
	}
}

// batch is the changes of one commit. Authority.write must be held from first use until show.
type batch struct {
	zones   []*held
	changes []store.Change // one for each of zones
	index   map[*held]int

	receipts     []store.Receipt
	receiptIndex map[store.MessageID]int
	meta         map[string]string
}

func (b *batch) toStore() store.Batch {
	return store.Batch{Changes: b.changes, Receipts: b.receipts, Meta: b.meta}
}

// current is a zone as the batch leaves it so far.
func (b *batch) current(h *held) *zone.Zone {
	if i, ok := b.index[h]; ok {
		return b.changes[i].Zone
	}
	return h.data.Load()
}

func (b *batch) add(s step, origin journal.Origin) {
	if !s.Changed() {
		return
	}
	i, ok := b.index[s.zone]
	if !ok {
		if b.index == nil {
			b.index = map[*held]int{}
		}
		i, b.index[s.zone] = len(b.zones), len(b.zones)
		b.zones, b.changes = append(b.zones, s.zone), append(b.changes, store.Change{ID: s.zone.id})
	}
	c := &b.changes[i]
	c.Zone, c.Writes = s.After, append(c.Writes, s.Writes...)
	if s.Visible() {
		c.Journal = append(c.Journal, journal.NewEntry(origin, s.Result))
	}
}

// storeWithInfos commits and shows a batch together with new infos of zones. It needs a.mu and a.write.
func (a *Authority) storeWithInfos(b *batch, infos map[*held]*store.Info) error {
	changes := slices.Clip(b.changes)
	for h, info := range infos {
		changes = append(changes, store.Change{ID: h.id, Info: info})
	}
	if err := a.store(changes); err != nil {
		return err
	}
	a.show(b)
	for h, info := range infos {
		h.info, h.children = *info, info.Children
	}
	return nil
}

// show publishes a batch that is stored, and tells the peers and the log.
func (a *Authority) show(b *batch) {
	for i, h := range b.zones {
		h.data.Store(b.changes[i].Zone)
		if len(b.changes[i].Journal) > 0 {
			h.tell((*notify.Secondary).Changed)
		}
	}
	var lines []string
	for _, c := range b.changes {
		for _, e := range c.Journal {
			for line := range history.LogLines(c.Zone.Apex(), e) {
				if len(lines) == maxLogLines {
					a.Log.InfoLines(lines)
					lines = lines[:0]
				}
				lines = append(lines, line)
			}
		}
	}
	if len(lines) > 0 {
		a.Log.InfoLines(lines)
	}
}
