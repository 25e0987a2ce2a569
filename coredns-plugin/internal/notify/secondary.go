// Package notify tells a secondary of changes (RFC 1996) until it has them, and knows how far it is behind.
package notify

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Pace is how often a secondary is asked.
type Pace struct {
	// Gap is the least time between two rounds of messages. The changes within it share a NOTIFY.
	Gap time.Duration
	// Timeout is the wait for a reply.
	Timeout time.Duration
	// Retry is the first wait before asking again. It doubles up to Silent for a secondary that does not answer, and
	// up to Stale for a zone that it answers about and does not fetch.
	Retry, Silent, Stale time.Duration
}

// DefaultPace is the product's.
var DefaultPace = Pace{Gap: 100 * time.Millisecond, Timeout: 2 * time.Second, Retry: time.Second, Silent: 10 * time.Second, Stale: 5 * time.Minute}

const (
	inFlight  = 32
	roundSize = 1024 // so that a new change does not wait behind the check of a whole pool
)

// Secondary is what is known of one peer. It is safe for concurrent use.
type Secondary struct {
	pace   Pace
	serial func(zone dnsname.Name) (serial uint32, served bool)
	report func(error)
	target atomic.Pointer[Target]
	wake   chan struct{}
	stop   chan struct{}

	mu       sync.Mutex
	behind   map[dnsname.Name]*debt
	silences int // rounds in a row with no answer
	resume   time.Time
}

// debt is a zone whose newest version the secondary is not known to have.
type debt struct {
	since    time.Time
	due      time.Time
	announce bool // the next message is a NOTIFY; otherwise it asks for the serial
	changes  int  // tells whether the zone changed while a message was out
	rounds   int
}

// New returns a Secondary that waits for Run. serial gives a zone's present serial. report is told when the secondary
// stops answering, and, with nil, when it answers again.
func New(target Target, pace Pace, serial func(dnsname.Name) (uint32, bool), report func(error)) *Secondary {
	s := &Secondary{
		pace: pace, serial: serial, report: report,
		wake: make(chan struct{}, 1), stop: make(chan struct{}), behind: map[dnsname.Name]*debt{},
	}
	s.Retarget(target)
	return s
}

// Retarget takes a new key or source.
func (s *Secondary) Retarget(target Target) { s.target.Store(&target) }

// Stop ends Run for good. Call it once.
func (s *Secondary) Stop() { close(s.stop) }

// Changed notes a new version of a zone, which must be visible already.
func (s *Secondary) Changed(zone dnsname.Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.owe(zone)
	d.announce, d.due, d.rounds = true, time.Time{}, 0
	d.changes++
}

// Check notes a zone that the secondary should have or get by itself. It is told only if it then turns out to be behind.
func (s *Secondary) Check(zone dnsname.Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owe(zone).changes++
}

func (s *Secondary) owe(zone dnsname.Name) *debt {
	if s.behind[zone] == nil {
		now := time.Now()
		s.behind[zone] = &debt{since: now, due: now.Add(s.pace.Retry)}
	}
	s.poke()
	return s.behind[zone]
}

func (s *Secondary) poke() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Fetched notes that the secondary was sent a zone as it stood at a time.
func (s *Secondary) Fetched(zone dnsname.Name, serial uint32, asOf time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.resume.IsZero() { // it is back
		s.resume = time.Time{}
		s.poke()
	}
	if d := s.behind[zone]; d != nil && !s.settle(zone, serial) && asOf.After(d.since) {
		d.since = asOf
	}
}

// settle needs s.mu. Changed follows the publishing of a version and takes s.mu too, so no change can be missed.
func (s *Secondary) settle(zone dnsname.Name, theirs uint32) bool {
	ours, served := s.serial(zone)
	if served && ours != theirs {
		return false
	}
	delete(s.behind, zone)
	return true
}

// Lag returns how many zones the secondary is not known to have the newest version of, and for how long at most.
func (s *Secondary) Lag() (zones int, longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for zone, d := range s.behind {
		if _, served := s.serial(zone); served {
			zones, longest = zones+1, max(longest, now.Sub(d.since))
		}
	}
	return zones, longest
}

// Run sends messages until ctx ends or Stop is called. It may be called again after it has returned.
func (s *Secondary) Run(ctx context.Context) {
	pause := func(wake <-chan struct{}, timer <-chan time.Time) bool {
		select {
		case <-wake:
		case <-timer:
		case <-ctx.Done():
			return false
		case <-s.stop:
			return false
		}
		return true
	}
	for going := true; going; {
		due, next := s.due()
		switch {
		case len(due) > 0:
			s.round(ctx, due)
			going = pause(nil, time.After(s.pace.Gap))
		case next.IsZero():
			going = pause(s.wake, nil)
		default:
			going = pause(nil, time.After(min(s.pace.Gap, time.Until(next)))) && pause(s.wake, time.After(time.Until(next)))
		}
	}
}

// errand is one message to send.
type errand struct {
	zone dnsname.Name
	debt
}

// due returns the messages for now, NOTIFY first, or else when the next is due.
func (s *Secondary) due() (errands []errand, next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.Before(s.resume) {
		return nil, s.resume
	}
	var checks []errand
	for zone, d := range s.behind {
		switch {
		case d.due.After(now):
			if next.IsZero() || d.due.Before(next) {
				next = d.due
			}
		case d.announce && len(errands) < roundSize:
			errands = append(errands, errand{zone, *d})
		case len(checks) < roundSize:
			checks = append(checks, errand{zone, *d})
		}
	}
	return append(errands, checks[:min(len(checks), roundSize-len(errands))]...), next
}

// round gives up early on a secondary that answers nothing.
func (s *Secondary) round(ctx context.Context, errands []errand) {
	var answered atomic.Bool
	var failure atomic.Pointer[error]
	var group errgroup.Group
	group.SetLimit(inFlight)
	for _, e := range errands {
		if failure.Load() != nil && !answered.Load() {
			break
		}
		group.Go(func() error {
			if sent, err := s.run(ctx, e); err != nil {
				failure.Store(&err)
			} else if sent {
				answered.Store(true)
			}
			return nil
		})
	}
	_ = group.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	switch err := failure.Load(); {
	case ctx.Err() != nil:
	case answered.Load():
		if s.silences > 0 {
			s.report(nil)
		}
		s.silences = 0
	case err != nil:
		if s.silences == 0 {
			s.report(*err)
		}
		s.resume = time.Now().Add(doubled(s.pace.Retry, s.silences, s.pace.Silent))
		s.silences++
	}
}

func (s *Secondary) run(ctx context.Context, e errand) (sent bool, err error) {
	var theirs uint32
	var has bool
	if _, sent = s.serial(e.zone); sent {
		theirs, has, err = s.target.Load().ask(ctx, e.zone, e.announce, s.pace.Timeout)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.behind[e.zone]
	switch {
	case d == nil || (has || !sent) && s.settle(e.zone, theirs) || d.changes != e.changes:
	case err != nil:
		d.due = time.Now().Add(s.pace.Retry)
	case e.announce: // any answer ends the retries of a NOTIFY (§3.6), but only the serial ends the debt
		d.announce, d.due = false, time.Now().Add(doubled(s.pace.Retry, d.rounds, s.pace.Stale))
		d.rounds++
	default:
		d.announce = true
	}
	return sent, err
}

func doubled(first time.Duration, times int, most time.Duration) time.Duration {
	return min(first<<min(times, 16), most)
}
