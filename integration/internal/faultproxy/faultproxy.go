// Package faultproxy stands between a client and a back end of zones. It counts the requests, and fails the ones that a test names.
package faultproxy

import "sync"

// Kind is what a request is for.
type Kind int

// The kinds.
const (
	// Other is a login, the search for a zone, or a single question.
	Other Kind = iota
	// Page asks for a zone's records, or for a part of them.
	Page
	// Write changes records.
	Write
)

// Fault is what happens to a request.
type Fault int

// The faults.
const (
	None Fault = iota
	// Lost closes the connection, and does not pass the request on.
	Lost
	// Applied passes the request on, and closes the connection in place of the reply.
	Applied
	// Cut passes the request on, and ends the reply half-way.
	Cut
	// Throttled answers as the back end does when it gets too many requests.
	Throttled
)

func (f Fault) String() string { return [...]string{"none", "lost", "applied", "cut", "throttled"}[f] }

// Plan says which requests fail.
type Plan struct {
	// Fault is for the Nth request of the Kind, counted from 1.
	Fault Fault
	Kind  Kind
	Nth   int
	// Lasts fails each later request of the Kind too, so that no retry helps. After one that was Applied, they are Lost.
	Lasts bool
}

// Proxy is safe for concurrent use. The zero value passes everything on.
type Proxy struct {
	mu     sync.Mutex
	plan   Plan
	counts [Write + 1]int
}

// Set replaces the plan, and counts from 0 again. The zero Plan fails nothing.
func (p *Proxy) Set(plan Plan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan = plan
	clear(p.counts[:])
}

// Count is how many requests of a kind have come since Set.
func (p *Proxy) Count(kind Kind) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[kind]
}

// admit counts a request, and returns its fate.
func (p *Proxy) admit(kind Kind) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts[kind]++
	later := p.counts[kind] > p.plan.Nth
	switch {
	case kind != p.plan.Kind, p.counts[kind] < p.plan.Nth, later && !p.plan.Lasts:
		return None
	case later && p.plan.Fault == Applied:
		return Lost
	}
	return p.plan.Fault
}
