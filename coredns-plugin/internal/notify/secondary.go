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
var DefaultPace = Pace{
	Gap: 100 * time.Millisecond, Timeout: 2 * time.Second, Retry: time.Second, Silent: 10 * time.Second, Stale: 5 * time.Minute,
}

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
	behind   map[dnsname.Name]*staleZone
	silences int // rounds in a row with no answer
	resume   time.Time
}

// staleZone is a zone whose newest version the secondary is not known to have.
type staleZone struct {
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
		wake: make(chan struct{}, 1), stop: make(chan struct{}), behind: map[dnsname.Name]*staleZone{},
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
	z := s.markStale(zone)
	z.announce, z.due, z.rounds = true, time.Time{}, 0
	z.changes++
}

// Check notes a zone that the secondary should have or get by itself. It is told only if it then turns out to be behind.
func (s *Secondary) Check(zone dnsname.Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markStale(zone).changes++
}

func (s *Secondary) markStale(zone dnsname.Name) *staleZone {
	if s.behind[zone] == nil {
		now := time.Now()
		s.behind[zone] = &staleZone{since: now, due: now.Add(s.pace.Retry)}
	}
	s.wakeUp()
	return s.behind[zone]
}

func (s *Secondary) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Fetched notes that the secondary was sent a zone as it stood at a time.
func (s *Secondary) Fetched(zone dnsname.Name, serial uint32, asOf time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.resume.IsZero() { // It answers again.
		s.resume = time.Time{}
		s.wakeUp()
	}
	switch z := s.behind[zone]; {
	case z == nil:
	case s.isCurrent(zone, serial):
		delete(s.behind, zone)
	case asOf.After(z.since):
		z.since = asOf
	}
}

// isCurrent reports whether the secondary needs nothing more of a zone. The caller holds s.mu.
// Changed follows the publishing of a version and takes s.mu too, so no change can be missed.
func (s *Secondary) isCurrent(zone dnsname.Name, theirs uint32) bool {
	ours, served := s.serial(zone)
	return !served || ours == theirs
}

// Lag returns how many zones the secondary is not known to have the newest version of, and for how long at most.
func (s *Secondary) Lag() (zones int, longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for zone, z := range s.behind {
		if _, served := s.serial(zone); served {
			zones, longest = zones+1, max(longest, now.Sub(z.since))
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

// message is one message to send.
type message struct {
	zone dnsname.Name
	staleZone
}

// due returns the messages for now, NOTIFY first, or else when the next is due.
func (s *Secondary) due() (messages []message, next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.Before(s.resume) {
		return nil, s.resume
	}
	var checks []message
	for zone, z := range s.behind {
		switch {
		case z.due.After(now):
			if next.IsZero() || z.due.Before(next) {
				next = z.due
			}
		case z.announce && len(messages) < roundSize:
			messages = append(messages, message{zone, *z})
		case len(checks) < roundSize:
			checks = append(checks, message{zone, *z})
		}
	}
	return append(messages, checks[:min(len(checks), roundSize-len(messages))]...), next
}

// round gives up early on a secondary that answers nothing.
func (s *Secondary) round(ctx context.Context, messages []message) {
	var answered atomic.Bool
	var failure atomic.Pointer[error]
	var group errgroup.Group
	group.SetLimit(inFlight)
	for _, m := range messages {
		if failure.Load() != nil && !answered.Load() {
			break
		}
		group.Go(func() error {
			if sent, err := s.send(ctx, m); err != nil {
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

// send reports whether it sent anything, which it does not for a zone that is no longer served.
func (s *Secondary) send(ctx context.Context, m message) (sent bool, err error) {
	var theirs uint32
	var has bool
	_, sent = s.serial(m.zone)
	if sent {
		theirs, has, err = s.target.Load().ask(ctx, m.zone, m.announce, s.pace.Timeout)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	z := s.behind[m.zone]
	switch {
	case z == nil: // A transfer has ended meanwhile.
	case (has || !sent) && s.isCurrent(m.zone, theirs):
		delete(s.behind, m.zone)
	case z.changes != m.changes: // The zone has changed again, and is due anew.
	case err != nil:
		z.due = time.Now().Add(s.pace.Retry)
	case m.announce: // any answer ends the retries of a NOTIFY (§3.6), but only the serial shows that it has the zone
		z.announce, z.due = false, time.Now().Add(doubled(s.pace.Retry, z.rounds, s.pace.Stale))
		z.rounds++
	default:
		z.announce = true
	}
	return sent, err
}

func doubled(first time.Duration, times int, most time.Duration) time.Duration {
	return min(first<<min(times, 16), most)
}
