// Package acme is the protocol of RFC 8555 and RFC 9773: signed requests, nonces, messages and problems. It does no I/O,
// and knows nothing of tenants.
package acme

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

// Kind is an error type of RFC 8555 section 6.7.
type Kind string

const urn = "urn:ietf:params:acme:error:"

// The kinds of problem that the engine reports.
const (
	AccountDoesNotExist     Kind = urn + "accountDoesNotExist"
	AlreadyReplaced         Kind = urn + "alreadyReplaced"
	AlreadyRevoked          Kind = urn + "alreadyRevoked"
	BadCSR                  Kind = urn + "badCSR"
	BadNonce                Kind = urn + "badNonce"
	BadPublicKey            Kind = urn + "badPublicKey"
	BadRevocationReason     Kind = urn + "badRevocationReason"
	BadSignatureAlgorithm   Kind = urn + "badSignatureAlgorithm"
	ExternalAccountRequired Kind = urn + "externalAccountRequired"
	InvalidContact          Kind = urn + "invalidContact"
	Malformed               Kind = urn + "malformed"
	OrderNotReady           Kind = urn + "orderNotReady"
	RateLimited             Kind = urn + "rateLimited"
	RejectedIdentifier      Kind = urn + "rejectedIdentifier"
	ServerInternal          Kind = urn + "serverInternal"
	Unauthorized            Kind = urn + "unauthorized"
	UnsupportedContact      Kind = urn + "unsupportedContact"
	UnsupportedIdentifier   Kind = urn + "unsupportedIdentifier"
)

var statuses = map[Kind]int{
	AlreadyReplaced: http.StatusConflict,
	OrderNotReady:   http.StatusForbidden,
	RateLimited:     http.StatusTooManyRequests,
	ServerInternal:  http.StatusInternalServerError,
	Unauthorized:    http.StatusForbidden,
}

// Problem is a problem document (RFC 7807), and an error.
type Problem struct {
	Type        Kind        `json:"type"`
	Detail      string      `json:"detail"`
	Status      int         `json:"status"`
	Identifier  *Identifier `json:"identifier,omitempty"`
	Subproblems []*Problem  `json:"subproblems,omitempty"`
	Algorithms  []string    `json:"algorithms,omitempty"`
	// Location and RetryAfter go in the headers of those names.
	Location   string        `json:"-"`
	RetryAfter time.Duration `json:"-"`
}

func (p *Problem) Error() string { return p.Detail }

// Because returns a problem of this kind, with its usual status.
func (k Kind) Because(format string, args ...any) *Problem {
	return &Problem{Type: k, Detail: fmt.Sprintf(format, args...), Status: cmp.Or(statuses[k], http.StatusBadRequest)}
}

// WithStatus sets the status, and returns p.
func (p *Problem) WithStatus(status int) *Problem {
	p.Status = status
	return p
}

// Limited is the problem of a request that a limit stops, and that is worth sending again after a time
// (RFC 8555 section 6.6).
func Limited(cause error, retryAfter time.Duration) *Problem {
	problem := RateLimited.Because("%s", cause)
	problem.RetryAfter = retryAfter
	return problem
}

// NotFound is the problem of a resource that is not there, or is another account's.
func NotFound(format string, args ...any) *Problem {
	return Malformed.Because(format, args...).WithStatus(http.StatusNotFound)
}

// CheckIdentifiers asks check about each identifier, and returns a problem with a subproblem for each that it refuses
// (RFC 8555 section 6.7.1). The first reason is in the detail too, since many clients show nothing else.
func CheckIdentifiers(kind Kind, identifiers []Identifier, check func(Identifier) error) error {
	var refused []*Problem
	for _, id := range identifiers {
		if err := check(id); err != nil {
			sub := kind.Because("%s", err)
			sub.Identifier = &id
			refused = append(refused, sub)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	problem := kind.Because("%s", refused[0])
	problem.Subproblems = refused
	if len(refused) > 1 {
		problem.Detail += fmt.Sprintf(" (and %d more in subproblems)", len(refused)-1)
	}
	return problem
}
