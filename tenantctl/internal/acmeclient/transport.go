package acmeclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
)

// maxErrorPage is how much of a failure's body is read.
const maxErrorPage = 64 << 10

// attempt is one call of the ACME library. The library hides the headers of replies, and repeats a failed request at once
// whatever they say. So the transport notes them here, and ends the call where the CA must be left alone.
type attempt struct {
	stop context.CancelCauseFunc
	// retryAt is what the last reply's Retry-After names, or zero.
	retryAt time.Time
}

type attemptKey struct{}

// try runs a step once. It also returns when the CA wants the next request, or zero.
func try(ctx context.Context, step func(context.Context) error) (retryAt time.Time, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	current := &attempt{stop: stop}
	err = step(context.WithValue(ctx, attemptKey{}, current))
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return current.retryAt, err
}

// transientError is a reply with the status 429 or 5xx.
type transientError struct {
	status int
	// problem has no Type if the reply is not a problem document. Then page has its text.
	problem acme.Problem
	page    string
}

func (s transientError) Error() string {
	if s.problem.Type != "" {
		return refusal{s.problem}.Error()
	}
	return fmt.Sprintf("HTTP %d (%s)", s.status, http.StatusText(s.status))
}

// transport serves the requests of an attempt. It also limits replies, which the library reads whole.
type transport struct{ http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	current, ok := request.Context().Value(attemptKey{}).(*attempt)
	if !ok {
		return nil, errors.New("an ACME request was made outside an attempt")
	}
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	current.retryAt = parseRetryAfter(response.Header, time.Now())
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode < http.StatusInternalServerError {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
		return response, nil
	}
	failure := readTransient(response)
	current.stop(failure)
	return nil, failure
}

func readTransient(response *http.Response) transientError {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorPage)) // The status is enough to go on.
	failure := transientError{status: response.StatusCode}
	isProblem := strings.Contains(response.Header.Get("Content-Type"), "problem+json")
	if !isProblem || json.Unmarshal(body, &failure.problem) != nil {
		failure.page = string(body)
	}
	return failure
}

// parseRetryAfter reads seconds or a date (RFC 9110 section 10.2.3). It returns zero for anything else, and never a time
// beyond certstore.LongestPause.
func parseRetryAfter(header http.Header, now time.Time) time.Time {
	text := header.Get("Retry-After")
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return now.Add(min(time.Duration(seconds)*time.Second, certstore.LongestPause))
	}
	date, err := http.ParseTime(text)
	if err != nil {
		return time.Time{}
	}
	// The date is by the CA's clock, which may differ from this machine's.
	sent, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		sent = now
	}
	return now.Add(min(max(date.Sub(sent), 0), certstore.LongestPause))
}
