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
	lanes       map[zoneset.TenantID]*lane // those that have a job
	first, last *lane                      // the same, in the order of their turns
	draining    bool                       // a goroutine is taking the jobs
}

type lane struct {
	first, last *Job
	length      int
	next        *lane
}

// add refuses an update if its lane is full. The server's own jobs, such as expiry, are few and always get in. If wasIdle
// is true, the caller must start a goroutine to take the jobs.
func (q *queue) add(j *Job) (added, wasIdle bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[j.Tenant]
	switch {
	case l == nil:
		if q.lanes == nil {
			q.lanes = map[zoneset.TenantID]*lane{}
		}
		l = &lane{first: j}
		q.lanes[j.Tenant] = l
		q.goToBack(l)
	case l.length >= MaxQueue && j.Origin.Cause == journal.Update:
		return false, false
	default:
		l.last.next = j
	}
	l.last = j
	l.length++

	wasIdle = !q.draining
	q.draining = true
	return true, wasIdle
}

// take returns the job whose turn it is, or nil.
func (q *queue) take() *Job {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.first
	if l == nil {
		return nil
	}
	q.first = l.next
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

// stopIfEmpty reports whether the goroutine that takes the jobs must end.
func (q *queue) stopIfEmpty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.draining = q.first != nil
	return !q.draining
}

func (q *queue) goToBack(l *lane) {
	if q.first == nil {
		q.first = l
	} else {
		q.last.next = l
	}
	q.last = l
	l.next = nil
}
