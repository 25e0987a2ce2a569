package cloudflare

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	sdk "github.com/cloudflare/cloudflare-go"
	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/backoff"
	"github.com/tenantzone/tenantzone/internal/fault"
)

const (
	// Cloudflare allows 1,200 requests in 5 minutes. The burst is taken off the steady rate, so that no 5 minutes have more.
	burst             = 120
	requestsPerSecond = (1200.0 - burst) / 300

	requestTimeout = time.Minute
	maxReplyBytes  = 64 << 20
	maxMessage     = 500
)

var (
	// errTurnedAway is a request that was not carried out, and may be sent again.
	errTurnedAway = errors.New("did not take the request")
	// errNoReply is a request that may have been carried out.
	errNoReply = errors.New("gave no usable reply")
	// errInvalid is a request that was refused for what it holds.
	errInvalid = errors.New("refused the request")
)

// staleCodes are Cloudflare's error codes for a record that no longer exists, and for one that already does.
var staleCodes = []int{81044, 81057, 81058}

// client paces requests, repeats those that are safe to repeat, and gives each error its kind.
type client struct {
	access
	// raw is the library's Raw. If a field held the library's client, the linker would keep all of its methods, which take megabytes.
	raw       func(ctx context.Context, method, path string, body []byte) (sdk.RawResponse, error)
	transport *transport
	patience  time.Duration
	progress  func(string)
	limiter   *rate.Limiter
	// notBefore is the end of the wait that Cloudflare last asked for. It outlasts the call that gave up on it.
	notBefore time.Time
}

func newClient(access access, options Options) (*client, error) {
	next := &http.Transport{IdleConnTimeout: requestTimeout}
	if access.baseURL.Scheme == "https" { // A proxy would take plain HTTP off the machine.
		next.Proxy = http.ProxyFromEnvironment
	}
	c := &client{
		access: access, transport: &transport{next: next}, patience: options.Patience, progress: options.Progress,
		limiter: rate.NewLimiter(requestsPerSecond, burst),
	}
	// A redirect would take the header with a global key to any host.
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	settings := []sdk.Option{
		sdk.BaseURL(access.baseURL.String()),
		sdk.UserAgent("tenantctl"),
		sdk.HTTPClient(&http.Client{Transport: c.transport, CheckRedirect: noRedirects}),
		// The library's retry ignores Retry-After, and sends a POST again whose reply was lost. Its limiter has no burst.
		sdk.UsingRetryPolicy(0, 0, 0),
		sdk.UsingRateLimit(math.MaxFloat64),
	}
	var api *sdk.API
	var err error
	if access.email == "" {
		api, err = sdk.NewWithAPIToken(access.secret, settings...)
	} else {
		api, err = sdk.New(access.secret, access.email, settings...)
	}
	c.raw = func(ctx context.Context, method, path string, body []byte) (sdk.RawResponse, error) {
		return api.Raw(ctx, method, path, body, nil)
	}
	return c, err
}

// call returns the reply to a request that succeeded. It sends a write again only if that was certainly not carried out.
func (c *client) call(ctx context.Context, method, path string, body []byte) (sdk.RawResponse, error) {
	deadline := time.Now().Add(c.patience)
	repeatable := func(err error) bool {
		return errors.Is(err, errTurnedAway) || errors.Is(err, errNoReply) && method == http.MethodGet
	}
	var reply sdk.RawResponse
	err := c.retry(ctx, repeatable, func() error {
		err := c.awaitTurn(ctx, deadline)
		if err != nil {
			return err
		}
		reply, err = c.send(ctx, method, path, body)
		if repeatable(err) && c.transport.retryAfter > 0 && c.notBefore.After(deadline) {
			return c.tooLongToWait()
		}
		return err
	})
	return reply, err
}

func (c *client) retry(ctx context.Context, temporary func(error) bool, try func() error) error {
	again := func(err error) bool { return ctx.Err() == nil && temporary(err) }
	return backoff.Retry(ctx, c.patience, again, func(err error) { c.say("%v; trying again for up to %v", err, c.patience) }, try)
}

func (c *client) say(format string, args ...any) {
	if c.progress != nil {
		c.progress(fmt.Sprintf(format, args...))
	}
}

func (c *client) awaitTurn(ctx context.Context, deadline time.Time) error {
	wait := time.Until(c.notBefore)
	if wait > 0 {
		if c.notBefore.After(deadline) {
			return c.tooLongToWait()
		}
		c.say("waiting %v, as Cloudflare asks", wait.Round(time.Second))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.limiter.Wait(ctx)
}

func (c *client) tooLongToWait() error {
	return fault.Unavailable("Cloudflare takes no more requests for %v, and the timeout is %v: try again then, or raise --timeout",
		time.Until(c.notBefore).Round(time.Second), c.patience)
}

// send tries once.
func (c *client) send(ctx context.Context, method, path string, body []byte) (sdk.RawResponse, error) {
	c.transport.status, c.transport.retryAfter = 0, 0
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.raw(limited, method, path, body)
	status := c.transport.status
	if err == nil && reply.Success && status == http.StatusOK {
		return reply, nil
	}
	if c.transport.retryAfter > 0 {
		c.notBefore = time.Now().Add(c.transport.retryAfter)
	}
	if status == 0 {
		return reply, c.unanswered(ctx, err)
	}
	if refusal, ok := errors.AsType[*sdk.Error](err); ok {
		reply.Errors = refusal.Errors
	}
	return reply, c.failure(status, reply.Errors)
}

func (c *client) unanswered(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%w: Cloudflare %w", ctx.Err(), errNoReply)
	}
	// The cause is kept as text alone, so that no caller can reach what safe takes out.
	cause := c.safe(err.Error())
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Usage("the certificate of Cloudflare's API is not trusted: %s; check %s, and SSL_CERT_FILE", cause, baseURLVariable)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && (failed.Op == "dial" || failed.Op == "proxyconnect") {
		return fault.Unavailable("Cloudflare %w: %s", errTurnedAway, cause)
	}
	return fault.Unavailable("Cloudflare %w: %s", errNoReply, cause)
}

// failure explains a reply that is not a success.
func (c *client) failure(status int, reasons []sdk.ResponseInfo) error {
	text := fmt.Sprintf("HTTP %d", status)
	for _, reason := range reasons {
		text += fmt.Sprintf(", %s (code %d)", strings.TrimSuffix(reason.Message, "."), reason.Code)
	}
	text = c.safe(text)
	hasCode := func(codes ...int) bool {
		return slices.ContainsFunc(reasons, func(reason sdk.ResponseInfo) bool { return slices.Contains(codes, reason.Code) })
	}
	const malformedCredentials = 6003 // It comes with the status 400.
	switch {
	case status == http.StatusTooManyRequests:
		return fault.Unavailable("Cloudflare %w: there were too many (%s)", errTurnedAway, text)
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status < 300 && len(reasons) == 0:
		return fault.Unavailable("Cloudflare %w: %s", errNoReply, text)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, hasCode(malformedCredentials):
		return fault.Refused("Cloudflare refused the credentials: %s; they must be valid, with Zone Read and DNS Edit for the zone", text)
	case len(reasons) == 0:
		return fault.Usage("the server does not answer as Cloudflare's API does (%s): check %s", text, baseURLVariable)
	case hasCode(staleCodes...):
		return fault.Refused("%w: Cloudflare says %s", backend.ErrChanged, text)
	}
	return fault.Refused("Cloudflare %w: %s", errInvalid, text)
}

// safe makes a server's text fit for a message: one short line, without the secret.
func (c *client) safe(text string) string {
	printable := func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}
	return fmt.Sprintf("%.*s", maxMessage, strings.Map(printable, strings.ReplaceAll(text, c.secret, "[secret]")))
}

// transport keeps what the library drops of the latest reply. It also reads each body itself, since the library reads a body of any
// size, and leaves that of a 429 or a 5xx open.
type transport struct {
	next       http.RoundTripper
	status     int
	retryAfter time.Duration
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, reply.Body, maxReplyBytes))
	reply.Body.Close()
	if err != nil {
		return nil, err
	}
	if !json.Valid(body) {
		if reply.StatusCode == http.StatusOK {
			return nil, errors.New("the reply is cut short, or is not JSON")
		}
		body = nil
	}
	t.status, t.retryAfter = reply.StatusCode, backoff.RetryAfter(reply.Header)
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, nil
}
