// Package turns makes a tenant's requests wait for each other, and for no other tenant's.
package turns

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// The bounds of one Line.
const (
	// MaxRunning lets some of a tenant's requests be signed while Raft commits the writes of others together.
	MaxRunning = 16
	// MaxRunningBeside applies instead while another tenant is active. Its writes then wait behind few others in Raft's log.
	MaxRunningBeside = 3
	// activeFor is how long a tenant counts as active after a request.
	activeFor = time.Minute
	// MaxWaiting is generous, because a request that waits costs less than one that is refused and sent again.
	MaxWaiting = 1024
	// MaxWaitingPerCaller leaves room for the tenant's other callers.
	MaxWaitingPerCaller = MaxWaiting / 4
)

// Kind is whose requests a Line holds.
type Kind int

// Each tenant has a line of each kind, so that neither the tenant nor a stranger can keep the others out.
const (
	// Members is the tenant's administrators, workloads and ACME accounts.
	Members Kind = iota
	// Operators is those whom the host's ACL alone has admitted.
	Operators
	// Strangers is those who have shown no token and no account's signature.
	Strangers
)

// Line names a queue.
type Line struct {
	Tenant site.TenantID
	Kind   Kind
}

// Queues is the lines that are in use. The zero Queues is ready for concurrent use.
type Queues struct {
	mu    sync.Mutex
	lines map[Line]*queue
	// latest is the newest request, and earlier is the newest of any other tenant.
	latest, earlier arrival
}

type arrival struct {
	tenant site.TenantID
	at     time.Time
}

type queue struct {
	running, waiting int
	// callers is those who have a request waiting. The first is served next, and then goes to the back.
	callers []*caller
}

type caller struct {
	name string
	// tickets has one for each waiting request, in order. Closing it starts the request.
	tickets []chan struct{}
}

var (
	errCallerBusy = refusal.New(api.CodeBusy, "this caller has %d requests waiting for their turn, which is the most: "+
		"send fewer at once, and send this one again in a moment", MaxWaitingPerCaller)
	errTenantBusy = refusal.New(api.CodeBusy, "the tenant has %d requests waiting for their turn, which is the most: "+
		"send this one again in a moment", MaxWaiting)
)

// Wait returns when it is a request's turn, which the request ends by calling done. A line's callers are served in
// rotation, however many requests each has sent. Wait refuses if the line is full, and gives up when ctx ends.
func (q *Queues) Wait(ctx context.Context, line Line, callerName string) (done func(), err error) {
	ticket, err := q.join(line, callerName)
	if err != nil {
		return nil, err
	}
	select {
	case <-ticket:
		return func() { q.finish(line) }, nil
	case <-ctx.Done():
		if !q.withdraw(line, callerName, ticket) {
			q.finish(line) // Its turn came at the same time.
		}
		return nil, ctx.Err()
	}
}

func (q *Queues) join(line Line, callerName string) (chan struct{}, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lines == nil {
		q.lines = map[Line]*queue{}
	}
	if q.lines[line] == nil {
		q.lines[line] = &queue{}
	}
	if q.latest.tenant != line.Tenant {
		q.earlier = q.latest
	}
	q.latest = arrival{line.Tenant, time.Now()}
	own, ticket := q.lines[line], make(chan struct{})
	i := own.find(callerName)
	switch {
	case own.running < q.places(line) && own.waiting == 0:
		own.running++
		close(ticket)
		return ticket, nil
	case own.waiting >= MaxWaiting:
		return nil, errTenantBusy
	case i < 0:
		own.callers = append(own.callers, &caller{callerName, []chan struct{}{ticket}})
	case len(own.callers[i].tickets) >= MaxWaitingPerCaller:
		return nil, errCallerBusy
	default:
		own.callers[i].tickets = append(own.callers[i].tickets, ticket)
	}
	own.waiting++
	return ticket, nil
}

// places is how many requests of a line may be in progress now.
func (q *Queues) places(line Line) int {
	other := q.latest
	if other.tenant == line.Tenant {
		other = q.earlier
	}
	if time.Since(other.at) < activeFor {
		return MaxRunningBeside
	}
	return MaxRunning
}

func (q *queue) find(callerName string) int {
	return slices.IndexFunc(q.callers, func(c *caller) bool { return c.name == callerName })
}

// finish passes a turn on to the next caller.
func (q *Queues) finish(line Line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	own := q.lines[line]
	own.running--
	for own.waiting > 0 && own.running < q.places(line) {
		own.startNext()
	}
	if own.running == 0 {
		delete(q.lines, line)
	}
}

func (q *queue) startNext() {
	next := q.callers[0]
	close(next.tickets[0])
	q.waiting--
	q.running++
	q.callers, next.tickets = q.callers[1:], next.tickets[1:]
	if len(next.tickets) > 0 {
		q.callers = append(q.callers, next)
	}
}

// withdraw takes a request out of its line, and reports whether it was still waiting.
func (q *Queues) withdraw(line Line, callerName string, ticket chan struct{}) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	own := q.lines[line]
	i := own.find(callerName)
	if i < 0 || !slices.Contains(own.callers[i].tickets, ticket) {
		return false
	}
	own.waiting--
	own.callers[i].tickets = slices.DeleteFunc(own.callers[i].tickets, func(other chan struct{}) bool { return other == ticket })
	if len(own.callers[i].tickets) == 0 {
		own.callers = slices.Delete(own.callers, i, i+1)
	}
	return true
}
