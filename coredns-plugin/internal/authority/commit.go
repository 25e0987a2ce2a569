package authority

import (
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

// step is a job's change to one zone.
type step struct {
	zone *held
	zone.Result
}

// commit runs waiting jobs in order, each on the result of the last, and stores them with one sync. A crash before the
// sync loses only what nobody saw or was promised. One after it keeps changes whose authors will ask again, which is harmless.
func (a *Authority) commit() (jobs []*job) {
	a.write.Lock()
	defer a.write.Unlock()

	var b batch
	now := a.Now()
	for start := time.Now(); len(jobs) < maxBatchJobs && time.Since(start) < maxBatchTime; {
		j := a.queue.take()
		if j == nil {
			break
		}
		j.origin.Time, jobs = now, append(jobs, j)
		a.run(j, &b)
	}
	if err := a.store(b.changes); err != nil {
		// A refusal too may rest on a change that is now lost.
		for _, j := range jobs {
			j.refused = refusal.Store.Because("the server cannot write to its store: try again, and tell the operator")
		}
		return jobs
	}
	a.show(&b)
	return jobs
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

// store commits, and logs the first of a run of failures.
func (a *Authority) store(changes []store.Change) error {
	if len(changes) == 0 {
		return nil
	}
	start := time.Now()
	err := a.Store.Commit(changes)
	metrics.CommitDuration.Observe(time.Since(start).Seconds())
	if failed := err != nil; a.storeFailing.Swap(failed) != failed && failed {
		a.Log.Errorf("updates get SERVFAIL, and queries go on: %v", err)
	}
	return err
}

// batch is the changes of one commit. Authority.write must be held from first use until show.
type batch struct {
	zones   []*held
	changes []store.Change // one for each of zones
	index   map[*held]int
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
			lines = append(lines, history.Changed(c.Zone.Apex(), e).Text())
		}
	}
	if len(lines) > 0 {
		a.Log.InfoLines(lines)
	}
}
