package acmeclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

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

// call runs a step that is harmless to repeat. While the CA is away or asks for a pause, it tries again for as long as
// the client's patience lasts, and never sooner than the CA has said.
func (c *Client) call(ctx context.Context, subject string, step func(context.Context) error) error {
	_, err := c.callWithin(ctx, c.patience, subject, step)
	return err
}

// callWithin is call that also returns when the CA wants the next request, or zero.
func (c *Client) callWithin(
	ctx context.Context, patience time.Duration, subject string, step func(context.Context) error,
) (time.Time, error) {
	end := time.Now().Add(patience)
	if err := c.sitOut(ctx, subject, end); err != nil {
		return time.Time{}, err
	}
	for wait := firstWait; ; wait = min(2*wait, longestWait) {
		retryAt, cause := try(ctx, step)
		err := c.sort(ctx, cause)
		failure, isSetback := errors.AsType[setback](cause)
		next := time.Now().Add(min(wait, time.Until(end)))
		switch {
		case isSetback && retryAt.After(time.Now()):
			pause := c.remember(ctx, subject, failure, certstore.Pause{Until: retryAt, Cause: err.Error()})
			if retryAt.After(end) {
				return time.Time{}, pauseError(pause)
			}
			next = retryAt
		case isSetback && failure.status == http.StatusTooManyRequests && !retryAt.IsZero() && time.Now().Before(end):
			// The rate limit has ended already, so the usual wait will do.
		case !fault.Is(err, fault.KindUnavailable) || !time.Now().Before(end):
			return retryAt, err
		}
		if wait == firstWait {
			c.notice(fmt.Sprintf("%v; trying again for %s", err, patience))
		}
		if err := sleepUntil(ctx, next); err != nil {
			return time.Time{}, err
		}
	}
}

// remember keeps the pause that came with a failure, for later calls and later runs.
func (c *Client) remember(ctx context.Context, subject string, failure setback, pause certstore.Pause) certstore.Pause {
	pause.RateLimit = failure.status == http.StatusTooManyRequests
	// Renewal information may be served apart from the rest, and its failure must not stop a renewal.
	if failure.status == http.StatusServiceUnavailable && subject != aboutRenewalInfo {
		subject = aboutEverything
	}
	c.keep(ctx, subject, pause)
	return pause
}

func (c *Client) keep(ctx context.Context, subject string, pause certstore.Pause) {
	if err := c.pauses.Put(ctx, subject, pause); err != nil {
		c.notice(fmt.Sprintf("the next run may ask the CA at %s too soon: %v", c.acme.Directory, err))
	}
}

// sitOut waits for the pauses about a subject to pass, or fails at once if one lasts beyond end.
func (c *Client) sitOut(ctx context.Context, subject string, end time.Time) error {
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
	ctx context.Context, subject string, retryAt time.Time, pending func() bool, look func(context.Context) error,
) error {
	end := time.Now().Add(pollTimeout)
	for wait := firstWait; pending(); wait = min(2*wait, longestWait) {
		if !time.Now().Before(end) {
			return fault.Unavailable("the CA at %s did not finish within %s", c.acme.Directory, pollTimeout)
		}
		delay := time.Until(retryAt)
		if delay <= 0 {
			delay = wait
		}
		err := sleepUntil(ctx, time.Now().Add(min(delay, time.Until(end))))
		if err != nil {
			return err
		}
		retryAt, err = c.callWithin(ctx, c.patience, subject, look)
		if err != nil {
			return err
		}
	}
	return nil
}

func sleepUntil(ctx context.Context, moment time.Time) error {
	select {
	case <-time.After(time.Until(moment)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
