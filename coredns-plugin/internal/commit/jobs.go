package commit

import (
	"runtime/debug"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

// A batch closes at any of these bounds, so that its first job does not wait long for its sync.
const (
	maxBatchJobs  = 1024
	maxBatchBytes = 256 << 10
	maxBatchTime  = 5 * time.Millisecond
)

const (
	// An update that takes longer than slowJob makes its tenant rest for twice the excess. Turns alone would let
	// a tenant whose every update is slow hold the write lock nearly all the time.
	slowJob = 10 * time.Millisecond
	// maxYield is the longest that Yield waits, so that a stream of updates cannot stop a transfer.
	maxYield = 5 * time.Millisecond
)

// Job is one change to a tenant's zones, which is made whole or not at all.
type Job struct {
	Tenant zoneset.TenantID
	// Origin goes into the journal. The Committer sets its time.
	Origin journal.Origin
	// Decide reads the zones through the batch, and returns what it makes of them. It runs under the write lock, and again
	// if another server commits first, or once a large change has been signed ahead.
	Decide func(b *Batch, now time.Time) ([]Edit, *refusal.Refusal)
	// Done is called once, when the change is durable and visible or has been refused. It must not block.
	Done func(*refusal.Refusal)

	outcome   *refusal.Refusal
	presigned signer.Memo // is nil until the job has been signed ahead
	next      *Job        // in the tenant's lane
}

// Submit puts a job in the queue, and does not wait for it.
func (c *Committer) Submit(j *Job) {
	added, wasIdle := c.queue.add(j)
	if !added {
		j.Done(refusal.Busy.Because("%d updates of this tenant are waiting: send fewer at once, and try again", MaxQueue))
	}
	if wasIdle {
		go c.drain()
	}
}

// Do submits a job that has no Done, and waits for its outcome.
func (c *Committer) Do(j *Job) *refusal.Refusal {
	outcome := make(chan *refusal.Refusal, 1)
	j.Done = func(refused *refusal.Refusal) { outcome <- refused }
	c.Submit(j)
	return <-outcome
}

// Yield lets the jobs that are under way go first. A long read calls it between its steps.
func (c *Committer) Yield() {
	idle := c.queue.whenIdle()
	if idle == nil {
		return
	}
	select {
	case <-idle:
	case <-time.After(maxYield):
	}
}

// Receipt returns what became of a signed message, in this batch or an earlier one. It is for a Job's Decide.
func (c *Committer) Receipt(b *Batch, id store.MessageID) (r store.Receipt, found bool, refused *refusal.Refusal) {
	if i, ok := b.receipts[id]; ok {
		return b.contents.Receipts[i], true, nil
	}
	r, found, err := c.store.Receipt(id)
	if err != nil {
		c.noteStore(err)
		return r, false, refusal.Store.Because("the server cannot read its store: try again, and tell the operator")
	}
	return r, found, nil
}

// drain commits batch after batch until no job waits. The jobs that arrive during one sync share the next.
func (c *Committer) drain() {
	for {
		var jobs []*Job
		err := whileBehind(func() (err error) {
			jobs, err = c.commitJobs(jobs)
			return err
		})
		for _, j := range jobs {
			if err != nil { // A refusal too may rest on a change that is now lost.
				j.outcome = refusal.Store.Because("the server cannot write to its store: try again, and tell the operator")
			}
			j.Done(j.outcome)
		}
		if c.queue.stopIfEmpty() {
			return
		}
	}
}

// commitJobs decides the jobs of a lost race and then those that wait, each on the result of the one before, and commits
// them as one batch. It returns all the jobs that it took.
func (c *Committer) commitJobs(jobs []*Job) ([]*Job, error) {
	c.write.Lock()
	defer c.write.Unlock()
	catchUpErr := c.catchUp()

	b := &c.jobBatch
	defer b.reset()
	now, start := c.now(), time.Now()
	for _, j := range jobs {
		c.decide(j, b, now, false)
	}
	for len(jobs) == 0 || len(jobs) < maxBatchJobs && b.hasRoom() && time.Since(start) < maxBatchTime {
		j := c.queue.take()
		if j == nil {
			break
		}
		began, sizeBefore := time.Now(), b.size
		postponed := c.decide(j, b, now, j.presigned == nil)
		if postponed {
			continue
		}
		jobs = append(jobs, j)
		if b.size-sizeBefore >= maxBatchBytes || j.presigned != nil {
			// This job ends the batch and is most of it, so the time to store and to log the batch counts as its own.
			defer c.restIfSlow(j, began)
			break
		}
		c.restIfSlow(j, began)
	}

	switch {
	case catchUpErr != nil:
		return jobs, catchUpErr // The jobs were taken all the same, so that they get their SERVFAIL.
	case b.contents.Empty():
		return jobs, c.confirm()
	}
	return jobs, c.commit(b)
}

// restIfSlow passes over the other jobs of a slow update's tenant for a while.
func (c *Committer) restIfSlow(j *Job, began time.Time) {
	excess := time.Since(began) - slowJob
	if excess <= 0 || j.Origin.Cause != journal.Update {
		return
	}
	c.queue.pause(j.Tenant)
	time.AfterFunc(2*excess, func() { c.resume(j.Tenant) })
}

// resume ends a pause of a tenant's lane. It may take the jobs itself, so it is for a goroutine that has nothing else to do.
func (c *Committer) resume(tenant zoneset.TenantID) {
	wasIdle := c.queue.resume(tenant)
	if wasIdle {
		c.drain()
	}
}

func (b *Batch) hasRoom() bool { return b.size < maxBatchBytes && b.namesToSign < maxNamesToSign }

// decide adds a job to a batch. If it may, it postpones a job that has many names to sign, which is then in the queue again.
func (c *Committer) decide(j *Job, b *Batch, now time.Time, mayPostpone bool) (postponed bool) {
	defer c.survivePanic(j)
	j.Origin.Time = c.uniqueTime(now)
	receipts := len(b.contents.Receipts)
	edits, refused := j.Decide(b, now)
	j.outcome = refused

	names, noKey := c.signingCost(edits)
	switch {
	case noKey != nil:
		b.dropReceipts(receipts) // So a retry is tried anew.
		j.outcome = noKey
		return false
	case names > maxNamesToSign && mayPostpone:
		b.dropReceipts(receipts)
		c.signAhead(j, edits, now)
		return true
	case j.presigned != nil:
		b.addPresigned(j.presigned)
	}
	b.namesToSign += names
	for _, e := range edits {
		b.Add(e, j.Origin)
	}
	return false
}

// survivePanic is deferred around a job's work. A bug that one tenant finds must not stop the others.
func (c *Committer) survivePanic(j *Job) {
	if fault := recover(); fault != nil {
		c.log.Errorf("panic in an update: %v\n%s", fault, debug.Stack())
		j.outcome = refusal.Store.Because("the server failed on this update: tell the operator")
	}
}

// uniqueTime is now, or a few nanoseconds more. The history tells the jobs of one batch apart by that. The caller holds the
// write lock.
func (c *Committer) uniqueTime(now time.Time) time.Time {
	ahead := c.lastJobTime.Sub(now.Round(0))
	if ahead >= 0 && ahead < time.Millisecond { // Any more is a clock that has stepped back.
		now = now.Add(ahead + 1)
	}
	c.lastJobTime = now.Round(0) // It is the wall clock that is stored.
	return now
}
