package acmeclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

const (
	// Without Retry-After, the wait between two requests doubles from firstWait to longestWait.
	firstWait, longestWait = 250 * time.Millisecond, 8 * time.Second

	// pollTimeout bounds the wait for one validation, and for the signature.
	pollTimeout = 2 * time.Minute
)

// A pause is about a subject, since a CA's rate limit for some names must not hold up the renewal of others.
const (
	aboutEverything  = "everything"
	aboutAccount     = "account"
	aboutRenewalInfo = "renewal information"
)

// Pauses keeps what a CA has said in Retry-After from one run to the next.
type Pauses interface {
	// Get returns the pause about a subject, if one is in force.
	Get(subject string) (certstore.Pause, bool)
	Put(ctx context.Context, subject string, pause certstore.Pause) error
}

func newBackOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstWait, Multiplier: 2, MaxInterval: longestWait}
}

// call runs a step that is harmless to repeat. While the CA is away or asks for a pause, it tries again until
// the client's timeout has passed, and never sooner than the CA has said.
func (c *Client) call(ctx context.Context, subject string, step func(context.Context) error) error {
	_, err := c.callWithin(ctx, c.timeout, subject, step)
	return err
}

// callWithin is call that also returns when the CA wants the next request, or zero.
func (c *Client) callWithin(
	ctx context.Context, timeout time.Duration, subject string, step func(context.Context) error,
) (time.Time, error) {
	end := time.Now().Add(timeout)
	if err := c.awaitPauses(ctx, subject, end); err != nil {
		return time.Time{}, err
	}
	waits := newBackOff()
	noticed := false
	var retryAt time.Time
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		var cause error
		retryAt, cause = try(ctx, step)
		failure := c.classify(ctx, cause)
		transient, isTransient := errors.AsType[transientError](cause)
		wait := min(waits.NextBackOff(), time.Until(end))
		switch {
		case isTransient && retryAt.After(time.Now()):
			pause := c.pauseAfter(ctx, subject, transient, certstore.Pause{Until: retryAt, Cause: failure.Error()})
			if retryAt.After(end) {
				return none, backoff.Permanent(pauseError(pause))
			}
			wait = time.Until(retryAt)
		case isTransient && transient.status == http.StatusTooManyRequests && !retryAt.IsZero() && time.Now().Before(end):
			// The rate limit has ended already, so the usual wait will do.
		case !fault.Is(failure, fault.KindUnavailable) || !time.Now().Before(end):
			return none, backoff.Permanent(failure) // This is nil after a success.
		}
		if !noticed {
			noticed = true
			c.notice(fmt.Sprintf("%v; trying again for %s", failure, timeout))
		}
		return none, &backoff.RetryAfterError{Duration: wait}
	}, backoff.WithMaxElapsedTime(0))
	return retryAt, err
}

// pauseAfter keeps the pause that came with a failure, for later calls and later runs.
func (c *Client) pauseAfter(ctx context.Context, subject string, failure transientError, pause certstore.Pause) certstore.Pause {
	pause.RateLimit = failure.status == http.StatusTooManyRequests
	// Renewal information may be served apart from the rest, and its failure must not stop a renewal.
	if failure.status == http.StatusServiceUnavailable && subject != aboutRenewalInfo {
		subject = aboutEverything
	}
	c.savePause(ctx, subject, pause)
	return pause
}

func (c *Client) savePause(ctx context.Context, subject string, pause certstore.Pause) {
	if err := c.pauses.Put(ctx, subject, pause); err != nil {
		c.notice(fmt.Sprintf("the next run may ask the CA at %s too soon: %v", c.acme.Directory, err))
	}
}

// awaitPauses waits for the pauses about a subject to pass, or fails at once if one lasts beyond end.
func (c *Client) awaitPauses(ctx context.Context, subject string, end time.Time) error {
	for _, about := range []string{aboutEverything, subject} {
		pause, paused := c.pauses.Get(about)
		if !paused {
			continue
		}
		if pause.Until.After(end) {
			return pauseError(pause)
		}
		if err := sleepUntil(ctx, pause.Until); err != nil {
			return err
		}
	}
	return nil
}

func pauseError(pause certstore.Pause) error {
	kind := fault.Unavailable
	if pause.RateLimit {
		kind = fault.Refused
	}
	return kind("%s; it is not asked again before %s, as it wishes", pause.Cause, pause.Until.UTC().Format(time.RFC3339))
}

// poll repeats look while pending holds, starting at retryAt. If the CA names a time beyond pollTimeout, it gets one last
// look at that limit: some name a whole day for work that takes seconds, and the next run would start a new order.
func (c *Client) poll(
	ctx context.Context, subject string, retryAt time.Time, pending func() bool, fetch func(context.Context) error,
) error {
	end := time.Now().Add(pollTimeout)
	waits := newBackOff()
	for pending() {
		if !time.Now().Before(end) {
			return fault.Unavailable("the CA at %s did not finish within %s", c.acme.Directory, pollTimeout)
		}
		delay := time.Until(retryAt)
		if delay <= 0 {
			delay = waits.NextBackOff()
		}
		err := sleepUntil(ctx, time.Now().Add(min(delay, time.Until(end))))
		if err != nil {
			return err
		}
		retryAt, err = c.callWithin(ctx, c.timeout, subject, fetch)
		if err != nil {
			return err
		}
	}
	return nil
}

func sleepUntil(ctx context.Context, when time.Time) error {
	select {
	case <-time.After(time.Until(when)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
