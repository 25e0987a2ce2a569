package connection

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenantzone/tenantzone/api"
)

// LeaseTTL is short, so that a run which is killed leaves little behind.
const LeaseTTL = 10 * time.Minute

// RenewalDelay is when to renew a lease that has this long left. It is a minute at most, because a lease ends with the token
// that got it, and the token of an AppRole login is renewed only when it is used.
func RenewalDelay(left time.Duration) time.Duration {
	return min(max(left/3, time.Second), time.Minute)
}

// lease is a key from creds that is renewed in the background.
type lease struct {
	api.Creds
	// endsAt is in Unix nanoseconds.
	endsAt       atomic.Int64
	stopRenewing context.CancelFunc
}

func (l *lease) left() time.Duration { return time.Until(time.Unix(0, l.endsAt.Load())) }

// renew returns when ctx or the lease has ended, or OpenBao has refused. Whoever then needs a key takes another.
func (l *lease) renew(ctx context.Context, client *api.Client) {
	for l.left() > 0 {
		select {
		case <-ctx.Done():
			return
		case <-time.After(RenewalDelay(l.left())):
		}
		asked := time.Now()
		granted, err := client.RenewLease(ctx, l.LeaseID, api.SecondsOf(LeaseTTL))
		switch {
		case err == nil:
			l.endsAt.Store(asked.Add(granted.Duration()).UnixNano())
		case !api.IsTemporary(err):
			return
		}
	}
}

// leases is all that the provider has taken. One that was replaced stays until the end, since an update may be using it.
type leases struct {
	mu  sync.Mutex
	all []*lease
}

// keep starts to renew a key that was just issued.
func (s *leases) keep(ctx context.Context, client *api.Client, creds api.Creds) *lease {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	l := &lease{Creds: creds, stopRenewing: stop}
	l.endsAt.Store(creds.ExpiresAt.UnixNano())
	go l.renew(ctx, client)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, l)
	return l
}

// revokeAll tries once, since a lease that is left ends by itself.
func (s *leases) revokeAll(ctx context.Context, client *api.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var revoking sync.WaitGroup
	for _, l := range s.all {
		l.stopRenewing()
		revoking.Go(func() { _ = client.WithoutRetry().RevokeLease(ctx, l.LeaseID) })
	}
	revoking.Wait()
	s.all = nil
}
