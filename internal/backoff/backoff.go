// Package backoff knows how fast, and for how long, a client asks a server that is away again.
package backoff

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/sethvargo/go-retry"
)

const firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second

// Retry calls try again while its error is temporary, until patience has passed or ctx ends. With no patience it tries
// once. onRetry, if it is not nil, gets the first error that leads to another try.
func Retry(ctx context.Context, patience time.Duration, temporary func(error) bool, onRetry func(error), try func() error) error {
	end := time.Now().Add(patience)
	pauses := retry.WithMaxDuration(patience, retry.WithCappedDuration(longestPause, retry.NewExponential(firstPause)))
	return retry.Do(ctx, pauses, func(context.Context) error {
		err := try()
		if !temporary(err) {
			return err
		}
		if onRetry != nil && time.Now().Before(end) {
			onRetry(err)
			onRetry = nil
		}
		return retry.RetryableError(err)
	})
}

// WaitOut calls try again for as long as the server is busy, or until ctx ends. onRetry gets each such error. The pauses
// vary, so that the requests which were turned away together do not all come back together.
func WaitOut(ctx context.Context, busy func(error) bool, onRetry func(error), try func() error) error {
	const jitterPercent = 50
	// The jitter comes last, so that it also spreads the longest pauses.
	pauses := retry.WithJitterPercent(jitterPercent, retry.WithCappedDuration(longestPause, retry.NewExponential(firstPause)))
	return retry.Do(ctx, pauses, func(context.Context) error {
		err := try()
		if !busy(err) {
			return err
		}
		onRetry(err)
		return retry.RetryableError(err)
	})
}

// RetryAfter returns the wait that a reply asks for, in seconds or by a date (RFC 9110 §10.2.3). Anything else is no wait.
func RetryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err == nil {
		return time.Duration(seconds) * time.Second
	}
	date, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	return max(0, time.Until(date))
}
