package route53

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/backoff"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// requestsPerSecond is the limit for a whole account, so other clients can still cause throttling.
const requestsPerSecond = 5

// longestPause keeps one wrong header from stopping a command that watches for good.
const longestPause = 5 * time.Minute

// errPartial is a reply that lacks what every reply has. The SDK takes an empty body, or any XML, for an empty result.
var errPartial = errors.New("the reply is incomplete")

// stalePlan matches the refusals of a batch that was planned for another state of the zone. Route 53 has no code for them.
var stalePlan = regexp.MustCompile(`but it (was not found|already exists)|do not match the current values|` +
	`conflicting RRSet|conflicts with other records|other RRSets exist`)

// request calls send, which makes one request, until there is an answer or patience ends. action is the request's name in IAM.
// unanswered reports that some try may have reached the service, and got no clear answer.
func (b *Backend) request(ctx context.Context, action string, send func(context.Context) error) (unanswered bool, err error) {
	err = b.retry(ctx, func() error {
		err := b.refreshCredentials(ctx)
		if err != nil {
			return err
		}
		err = b.pace.Wait(ctx)
		if err != nil {
			return fault.Unavailable("no time is left to ask Route 53: %w", err)
		}
		tryCtx, cancel := context.WithTimeout(ctx, b.replyTimeout())
		defer cancel()
		err = send(tryCtx)
		if err == nil {
			return nil
		}
		unanswered = unanswered || mayHaveArrived(err)
		b.notBefore = time.Now().Add(min(retryAfter(err), longestPause))
		return b.explain(action, err)
	})
	return unanswered, err
}

// replyTimeout follows the patience, within what a healthy service needs and what is worth waiting for.
func (b *Backend) replyTimeout() time.Duration {
	return min(max(b.options.Patience, 10*time.Second), 30*time.Second)
}

// retry calls try again while it is Unavailable. Its pauses vary, since all the clients of an account are throttled together.
func (b *Backend) retry(ctx context.Context, try func() error) error {
	end := time.Now().Add(b.options.Patience)
	worthAnotherTry := func(err error) bool {
		return fault.Is(err, fault.KindUnavailable) && time.Now().Before(end) && b.notBefore.Before(end)
	}
	reported := false
	report := func(err error) {
		if !reported && b.options.Progress != nil {
			b.options.Progress(fmt.Sprintf("%v; trying again for up to %v", err, b.options.Patience))
		}
		reported = true
	}
	return backoff.WaitOut(ctx, worthAnotherTry, report, func() error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(b.notBefore)):
			return try()
		}
	})
}

// retryAfter reads AWS's own header, or else the one that a proxy would send.
func retryAfter(err error) time.Duration {
	header := headIn(err).header
	milliseconds, parseErr := strconv.ParseUint(header.Get("X-Amz-Retry-After"), 10, 32)
	if parseErr == nil {
		return time.Duration(milliseconds) * time.Millisecond
	}
	return backoff.RetryAfter(header)
}

// head is an HTTP response without its body.
type head struct {
	status int
	header http.Header
}

// headIn returns the head of the response behind an error, or an empty one.
func headIn(err error) head {
	failed, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failed.Response == nil || failed.Response.Response == nil {
		return head{}
	}
	return head{failed.Response.StatusCode, failed.Response.Header}
}

// codeAndMessage returns what the service said, if it answered with an error.
func codeAndMessage(err error) (code, message string) {
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return "", ""
	}
	if batch, ok := errors.AsType[*types.InvalidChangeBatch](err); ok && len(batch.Messages) > 0 {
		return refusal.ErrorCode(), strings.Join(batch.Messages, "; ")
	}
	return refusal.ErrorCode(), refusal.ErrorMessage()
}

// isBusy reports a request that was turned away unread.
func isBusy(err error) bool {
	code, _ := codeAndMessage(err)
	return code == "Throttling" || code == "ThrottlingException" || code == "PriorRequestNotComplete" ||
		headIn(err).status == http.StatusTooManyRequests
}

// isAway reports a request that got no whole answer.
func isAway(err error) bool {
	status := headIn(err).status
	if status >= 300 {
		return status >= 500 || status == http.StatusRequestTimeout
	}
	return status != 0 || errors.Is(err, errPartial) || errors.Is(err, context.DeadlineExceeded) ||
		errors.As(err, new(*smithyhttp.RequestSendError))
}

func isUntrusted(err error) bool { return errors.As(err, new(*tls.CertificateVerificationError)) }

func mayHaveArrived(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	neverConnected := ok && network.Op == "dial" || isUntrusted(err)
	return !neverConnected && !isBusy(err) && (isAway(err) || errors.Is(err, context.Canceled))
}

// explain gives an error of the SDK its kind and its mend. It wraps none, since their texts can hold credentials.
func (b *Backend) explain(action string, err error) error {
	code, message := codeAndMessage(err)
	said := b.printable(code + ": " + message)
	if code == "" || code == "UnknownError" {
		said = b.printable(err.Error())
	}
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case isBusy(err):
		return fault.Unavailable("Route 53 is busy (%s)", said)
	case isUntrusted(err):
		return fault.Usage("Route 53's certificate is not trusted (%s): behind a proxy, set AWS_CA_BUNDLE", said)
	case isAway(err):
		return fault.Unavailable("Route 53 gave no whole answer to %s (%s)", action, said)
	case headIn(err).status == 0:
		return fault.Usage("no request to Route 53 can be made (%s): check AWS_ENDPOINT_URL and AWS_REGION", said)
	case code == "InvalidChangeBatch" && stalePlan.MatchString(message):
		return fault.Refused("%w: %s", backend.ErrChanged, said)
	case code == "AccessDenied" || code == "AccessDeniedException":
		return fault.Refused("Route 53 refused (%s): the credentials' IAM policy must allow route53:%s", said, action)
	case headIn(err).status == http.StatusForbidden:
		return fault.Refused("Route 53 refused the credentials (%s): check the key, its expiry and this machine's clock", said)
	}
	return fault.Refused("Route 53 refused %s (%s)", action, said)
}
