package acmeclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/sethvargo/go-retry"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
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

// notBefore waits for the time that the CA last named in Retry-After, or else for a time that grows. No wait goes beyond end.
func notBefore(retryAt *time.Time, end time.Time) retry.Backoff {
	growing := retry.WithCappedDuration(longestWait, retry.NewExponential(firstWait))
	return retry.WithMaxDuration(time.Until(end), retry.BackoffFunc(func() (time.Duration, bool) {
		if wait := time.Until(*retryAt); wait > 0 {
			return wait, false
		}
		return growing.Next()
	}))
}

// call runs a step that is harmless to repeat. While the CA is unavailable or asks for a pause, it tries again until the
// client's timeout has passed, and never sooner than the CA has said.
func call[T any](ctx context.Context, c *Client, subject string, step func(context.Context) (T, error)) (result T, err error) {
	_, err = c.callWithin(ctx, c.timeout, subject, func(ctx context.Context) (err error) {
		result, err = step(ctx)
		return err
	})
	return result, err
}

// callWithin is call with a timeout of its own. It returns when the CA wants the next request, or zero.
func (c *Client) callWithin(
	ctx context.Context, timeout time.Duration, subject string, step func(context.Context) error,
) (time.Time, error) {
	end := time.Now().Add(timeout)
	if err := c.awaitPauses(ctx, subject, end); err != nil {
		return time.Time{}, err
	}
	var retryAt time.Time
	var notice sync.Once
	err := retry.Do(ctx, notBefore(&retryAt, end), func(ctx context.Context) error {
		var cause error
		retryAt, cause = try(ctx, step)
		failure := c.classify(ctx, cause)
		transient, isTransient := errors.AsType[transientError](cause)
		switch {
		case isTransient && retryAt.After(time.Now()):
			pause := c.pauseAfter(ctx, subject, transient, certstore.Pause{Until: retryAt, Cause: failure.Error()})
			if retryAt.After(end) {
				return pauseError(pause)
			}
		case isTransient && transient.status == http.StatusTooManyRequests && !retryAt.IsZero() && time.Now().Before(end):
			// The rate limit has ended already, so the usual wait will do.
		case !fault.Is(failure, fault.KindUnavailable) || !time.Now().Before(end):
			return failure // This is nil after a success.
		}
		notice.Do(func() { c.notice(fmt.Sprintf("%v; trying again for %s", failure, timeout)) })
		return retry.RetryableError(failure)
	})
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
		select {
		case <-time.After(time.Until(pause.Until)):
		case <-ctx.Done():
			return context.Cause(ctx)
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

// poll repeats fetch while pending holds, starting at retryAt. If the CA names a time beyond pollTimeout, it gets one last
// look at that limit: some name a whole day for work that takes seconds, and the next run would start a new order.
func (c *Client) poll(
	ctx context.Context, subject string, retryAt time.Time, pending func() bool, fetch func(context.Context) error,
) error {
	fresh := true // The caller has just heard from the CA, so the first round only waits.
	return retry.Do(ctx, notBefore(&retryAt, time.Now().Add(pollTimeout)), func(ctx context.Context) (err error) {
		if !fresh {
			retryAt, err = c.callWithin(ctx, c.timeout, subject, fetch)
		}
		fresh = false
		if err != nil || !pending() {
			return err
		}
		return retry.RetryableError(fault.Unavailable("the CA at %s did not finish within %s", c.acme.Directory, pollTimeout))
	})
}
