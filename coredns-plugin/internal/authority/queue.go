package authority

import (
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

// maxQueue bounds the updates of one tenant that wait for the disk.
const maxQueue = 512

// job is one change to a tenant's zones, which applies whole or not at all.
type job struct {
	origin journal.Origin
	// run reads the zones through the batch, and returns what it makes of them. It may be called more than once.
	run func(b *batch, now time.Time) ([]step, *refusal.Refusal)
	// done is called once the job is durable and visible, or has been refused. It must not block.
	done func(*refusal.Refusal)

	refused *refusal.Refusal
	next    *job // of the same tenant
}

// queue holds the jobs that wait while a batch is on its way to disk. Tenants take turns, a job each, so that one who
// floods delays the others by little.
type queue struct {
	mu          sync.Mutex
	first, last *line
	draining    bool
}

// line is one tenant's jobs. It is guarded by queue.mu, and is in the queue if it has any.
type line struct {
	first, last *job
	length      int
	next        *line
}

func (q *queue) join(l *line) {
	if q.first == nil {
		q.first = l
	} else {
		q.last.next = l
	}
	q.last, l.next = l, nil
}

// take returns the job whose turn it is, or nil.
func (q *queue) take() *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.first
	if l == nil {
		return nil
	}
	j := l.first
	q.first, l.first = l.next, j.next
	if l.length--; l.length > 0 {
		q.join(l)
	} else {
		l.last = nil
	}
	return j
}

// submit does not wait for the job.
func (a *Authority) submit(t *tenant, j *job) {
	q, l := &a.queue, &t.line
	q.mu.Lock()
	if l.length >= maxQueue && j.origin.Cause == journal.Update {
		q.mu.Unlock()
		j.done(refusal.Busy.Because("%d updates of this tenant are waiting: send fewer at once, and try again", maxQueue))
		return
	}
	defer q.mu.Unlock()
	if l.length++; l.length == 1 {
		l.first = j
		q.join(l)
	} else {
		l.last.next = j
	}
	l.last = j
	if !q.draining {
		q.draining = true
		go a.drain()
	}
}

func (a *Authority) drain() {
	for q, more := &a.queue, true; more; {
		for _, j := range a.commit() {
			j.done(j.refused)
		}
		q.mu.Lock()
		more = q.first != nil
		q.draining = more
		q.mu.Unlock()
	}
}

// await starts something that ends by calling done, and waits for that.
func await(start func(done func(*refusal.Refusal))) *refusal.Refusal {
	outcome := make(chan *refusal.Refusal, 1)
	start(func(no *refusal.Refusal) { outcome <- no })
	return <-outcome
}
