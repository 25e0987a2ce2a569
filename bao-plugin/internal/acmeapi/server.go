// Package acmeapi is the engine's ACME server (RFC 8555 and RFC 9773). It joins the protocol in acme to the tenants, the
// stored accounts and the certificates. Every authorization is valid from the start, because an account is bound to a
// tenant that owns its names.
package acmeapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

// Server answers ACME requests. Set every exported field before its first use. It is safe for concurrent use.
type Server struct {
	Settings  tenancy.Settings
	Accounts  Accounts
	Issuers   *issuers.Store
	Inventory *certificates.Inventory
	Signer    certificates.Signer
	Revoker   certificates.Revoker
	Queues    *turns.Queues
	// LogFault gets the errors that are not the client's to mend, and that it is not shown.
	LogFault func(error)

	nonces acme.Nonces
	// A tenant's lock in verifying is held while a signature is tried against several keys of one of its accounts.
	verifying turns.Locks[site.TenantID]
}

// Request is an HTTP request, as much of it as a host passes on.
type Request struct {
	Method string
	// Path is relative to the mount, and ID is the part of it that IDPlaceholder stands for.
	Path, ID string
	Body     acme.Envelope
	// RemoteAddr is empty if it is not known.
	RemoteAddr string
}

// Response is the answer to a Request.
type Response struct {
	Status      int
	Header      http.Header
	ContentType string
	Body        []byte
}

// call is a request, and the settings when it came.
type call struct {
	Request
	config site.Config
}

func (c call) url(path ...string) string { return c.config.BaseURL + "/" + strings.Join(path, "") }

// reply is an answer, without the headers that Serve adds.
type reply struct {
	status                            int
	contentType, location, retryAfter string
	body                              []byte
}

func jsonReply[T any](status int, location string, object T) (reply, error) {
	body, err := json.Marshal(object)
	return reply{status: status, contentType: "application/json", location: location, body: body}, err
}

type handler func(context.Context, call) (reply, error)

var errACMEOff = refusal.Invalid("ACME is off: the operator must write acme=true to config")

// Serve answers a request for a resource. A failure becomes a problem document here, since a host would answer it in its
// own form, and without a nonce.
func (s *Server) Serve(ctx context.Context, resource Resource, request Request) (Response, error) {
	header := http.Header{}
	answer, err := s.dispatch(ctx, resource, request, header)
	if request.Method == http.MethodPost || request.Path == pathNewNonce && err == nil {
		header.Set("Replay-Nonce", s.nonces.New())
	}
	if err != nil {
		answer, err = problemReply(s.problemOf(err))
	}
	if answer.location != "" {
		header.Set("Location", answer.location)
	}
	if answer.retryAfter != "" {
		header.Set("Retry-After", answer.retryAfter)
	}
	return Response{Status: answer.status, Header: header, ContentType: answer.contentType, Body: answer.body}, err
}

func (s *Server) dispatch(ctx context.Context, resource Resource, request Request, header http.Header) (reply, error) {
	config, err := s.Settings.Get(ctx)
	if err != nil {
		return reply{}, err
	}
	if config == nil || !config.ACME {
		return reply{}, acme.NotFound("%s", errACMEOff)
	}
	c := call{Request: request, config: *config}
	if c.Path != pathDirectory {
		header.Set("Link", "<"+c.url(pathDirectory)+`>;rel="index"`)
	}
	if !resource.Allows(c.Method) {
		return reply{}, acme.Malformed.Because("this resource does not take this method: " +
			"read renewal information with GET, and all else with a signed POST").WithStatus(http.StatusMethodNotAllowed)
	}
	return resource.handlerFor(c.Method)(ctx, c)
}

func problemReply(problem *acme.Problem) (reply, error) {
	answer, err := jsonReply(problem.Status, problem.Location, problem)
	answer.contentType = "application/problem+json"
	if problem.RetryAfter > 0 {
		answer.retryAfter = strconv.Itoa(int(problem.RetryAfter / time.Second))
	}
	return answer, err
}

// limitRetry is how long a client waits at max_certs. It is not the time until a certificate ends, which may be months,
// since the operator can raise the limit before that.
const limitRetry = time.Hour

// busyRetry is how long a client waits when its queue is full.
const busyRetry = time.Second

// problemOf keeps the engine's own faults from callers, who have no token.
func (s *Server) problemOf(err error) *acme.Problem {
	if problem, ok := errors.AsType[*acme.Problem](err); ok {
		return problem
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return acme.ServerInternal.Because("the request was cancelled, or ran out of time: send it again")
	case !refusal.Is(err):
		s.LogFault(err)
		return acme.ServerInternal.Because("the engine or its storage failed, and the server's log has the cause: send the request again")
	case errors.Is(err, profile.ErrCSR):
		return acme.BadCSR.Because("%s", err)
	case refusal.CodeOf(err) == api.CodeLimitReached:
		return acme.Limited(err, limitRetry)
	case refusal.CodeOf(err) == api.CodeBusy:
		return acme.Limited(err, busyRetry)
	case refusal.Status(err) == http.StatusForbidden:
		return acme.Unauthorized.Because("%s", err)
	case refusal.Status(err) == http.StatusNotFound:
		return acme.NotFound("%s", err)
	}
	return acme.Malformed.Because("%s", err)
}
