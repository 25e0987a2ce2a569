package acmeclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// refusal is a problem document (RFC 8555 §6.7).
type refusal struct{ acme.Problem }

func (r refusal) Error() string {
	text := fmt.Sprintf("%s (%s)", r.Detail, strings.TrimPrefix(r.Type, acme.ProblemTypeNamespace))
	for _, sub := range r.Subproblems {
		text += fmt.Sprintf("; %s: %s", sub.Identifier.Value, sub.Detail)
	}
	return strings.TrimSpace(text + " " + r.Instance)
}

// refusedAs returns the type of the CA's problem, or nothing.
func refusedAs(err error) string {
	r, _ := errors.AsType[refusal](err)
	return r.Type
}

// dogtagRefusals are what FreeIPA's CA reports as a fault of its own, in an error page, by the problem that each stands for.
var dogtagRefusals = map[string]*regexp.Regexp{
	acme.ProblemTypeBadCSR:                regexp.MustCompile(`Key Type \w+ Not Matched`),
	acme.ProblemTypeBadSignatureAlgorithm: regexp.MustCompile(`Unsupported JWS algorithm: \w+`),
}

// classify turns an error of the library into one for the user.
func (c *Client) classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ca := "the CA at " + c.acme.Directory
	if failure, ok := errors.AsType[transientError](err); ok {
		return classifyTransient(ca, failure)
	}
	problem, refused := errors.AsType[acme.Problem](err)
	if ofOrder, ok := errors.AsType[*acme.Problem](err); ok && ofOrder != nil {
		problem, refused = *ofOrder, true
	}
	switch {
	case refused && problem.Status >= 500:
		return fault.Unavailable("%s failed: %w", ca, refusal{problem})
	case refused:
		return fault.Refused("%s refused: %w", ca, refusal{problem})
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.Usage("%s does not speak TLS: check --directory", ca)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Usage("%s is not trusted: give its root in --directory-ca: %w", ca, untrusted)
	}
	if unreachable, ok := errors.AsType[*url.Error](err); ok {
		return fault.Unavailable("%s cannot be reached: %w", ca, unreachable.Err)
	}
	text := strings.Join(strings.Fields(err.Error()), " ")
	return fmt.Errorf("%s does not answer as ACME requires: check --directory: %.300s", ca, text)
}

func classifyTransient(ca string, failure transientError) error {
	if failure.status == http.StatusTooManyRequests {
		return fault.Refused("%s refused: %w", ca, failure)
	}
	for kind, pattern := range dogtagRefusals {
		if detail := pattern.FindString(failure.page); detail != "" {
			return fault.Refused("%s refused: %w", ca, refusal{acme.Problem{Type: kind, Detail: detail}})
		}
	}
	return fault.Unavailable("%s failed: %w", ca, failure)
}

var (
	compromisedKey = regexp.MustCompile(`(?i)key.*(forbidden|compromised|blocked)`)
	namesRSA       = regexp.MustCompile(`\bRSA\b`)
)

// refusesKey reports whether the CA turned an order down for its key, in words that match a pattern.
func refusesKey(err error, words *regexp.Regexp) bool {
	r, _ := errors.AsType[refusal](err)
	return (r.Type == acme.ProblemTypeBadCSR || r.Type == acme.ProblemTypeBadPublicKey) && words.MatchString(r.Detail)
}

// KeyCompromised reports whether the CA turned an order down because its key is known to be compromised.
func KeyCompromised(err error) bool { return refusesKey(err, compromisedKey) }

// WantsRSA reports whether the CA turned an order down for its key, and spoke of RSA.
func WantsRSA(err error) bool { return refusesKey(err, namesRSA) }

// RefusesAlgorithm reports whether the CA takes no signature by the account's type of key.
func RefusesAlgorithm(err error) bool { return refusedAs(err) == acme.ProblemTypeBadSignatureAlgorithm }

// RefusesAccount reports whether the CA does not know the account, or does not let it do what was asked.
func RefusesAccount(err error) bool {
	kind := refusedAs(err)
	return kind == acme.ProblemTypeAccountDoesNotExist || kind == acme.ProblemTypeUnauthorized
}
