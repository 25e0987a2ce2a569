package commit

import (
	"sync"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

// MaxQueue bounds the updates of one tenant that wait for the disk.
const MaxQueue = 512

// queue holds the jobs that wait. Each tenant has a lane, and the lanes take turns with one job each, so that a tenant
// who floods delays the others by little. The zero value is empty.
type queue struct {
	mu          sync.Mutex
	lanes       map[zoneset.TenantID]*lane // those that have a job, or are paused
	first, last *lane                      // those that wait for a turn, in order
	draining    bool                       // a goroutine is taking the jobs
	idle        chan struct{}              // closed when that goroutine ends; nil if nobody waits for it
}

type lane struct {
	first, last *Job
	length      int
	pauses      int  // It is paused until each of these has ended.
	inLine      bool // it is between queue.first and queue.last
	next        *lane
}

// add refuses an update if its lane is full. The server's own jobs, such as expiry, are few and always get in. If wasIdle
// is true, the caller must start a goroutine to take the jobs.
func (q *queue) add(j *Job) (added, wasIdle bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lane(j.Tenant)
	switch {
	case l.length >= MaxQueue && j.Origin.Cause == journal.Update:
		return false, false
	case l.length == 0:
		l.first = j
	default:
		l.last.next = j
	}
	l.last = j
	l.length++
	return true, q.offer(l)
}

func (q *queue) lane(tenant zoneset.TenantID) *lane {
	if q.lanes == nil {
		q.lanes = map[zoneset.TenantID]*lane{}
	}
	l := q.lanes[tenant]
	if l == nil {
		l = &lane{}
		q.lanes[tenant] = l
	}
	return l
}

// offer puts a lane that has a job in line, unless it is paused.
func (q *queue) offer(l *lane) (wasIdle bool) {
	if l.pauses > 0 {
		return false
	}
	if !l.inLine {
		q.goToBack(l)
	}
	wasIdle = !q.draining
	q.draining = true
	return wasIdle
}

// take returns the job whose turn it is, or nil.
func (q *queue) take() *Job {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.first != nil {
		l := q.first
		q.first, l.inLine = l.next, false
		if l.pauses > 0 {
			continue // resume puts it in line again.
		}
		j := l.first
		l.first = j.next
		l.length--
		if l.length > 0 {
			q.goToBack(l)
		} else {
			delete(q.lanes, j.Tenant)
		}
		return j
	}
	return nil
}

// pause keeps a tenant's jobs from being taken, until resume. They can still be added.
func (q *queue) pause(tenant zoneset.TenantID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lane(tenant).pauses++
}

// putBack undoes take, and pauses the job's lane.
func (q *queue) putBack(j *Job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lane(j.Tenant)
	if l.length == 0 {
		l.last = j
	}
	l.first, j.next = j, l.first
	l.length++
	l.pauses++
}

// resume ends a pause. wasIdle is as for add.
func (q *queue) resume(tenant zoneset.TenantID) (wasIdle bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lane(tenant)
	l.pauses--
	if l.length == 0 && l.pauses == 0 {
		delete(q.lanes, tenant)
		return false
	}
	return q.offer(l)
}

// stopIfEmpty reports whether the goroutine that takes the jobs must end.
func (q *queue) stopIfEmpty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.draining = q.first != nil
	if !q.draining && q.idle != nil {
		close(q.idle)
		q.idle = nil
	}
	return !q.draining
}

// whenIdle returns a channel that closes when no job is under way, or nil if none is now.
func (q *queue) whenIdle() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.draining && q.idle == nil {
		q.idle = make(chan struct{})
	}
	return q.idle
}

func (q *queue) goToBack(l *lane) {
	if q.first == nil {
		q.first = l
	} else {
		q.last.next = l
	}
	q.last = l
	l.next, l.inLine = nil, true
}
