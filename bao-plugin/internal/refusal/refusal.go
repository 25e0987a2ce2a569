// Package refusal marks the errors that are the caller's to mend. Their text is written for the caller, and names the
// cause and the mend. Any other error is a fault of the engine or its storage.
package refusal

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/privatekey"
)

// Kind says why a request was refused.
type Kind int

// The kinds of refusal.
const (
	KindInvalid   Kind = iota // the request breaks a rule
	KindForbidden             // the caller may not ask this
	KindNotFound              // what was asked for is not there
)

// Error is a refusal. Wrapping it with %w adds context and keeps it a refusal.
type Error struct {
	Kind Kind
	// AtLimit marks a request that would pass if the caller had used less.
	AtLimit bool
	message string
}

func (e *Error) Error() string { return e.message }

// Invalid refuses a request that breaks a rule.
func Invalid(format string, args ...any) error {
	return &Error{Kind: KindInvalid, message: fmt.Sprintf(format, args...)}
}

// Limit is Invalid for a request that a limit stops.
func Limit(format string, args ...any) error {
	return &Error{Kind: KindInvalid, AtLimit: true, message: fmt.Sprintf(format, args...)}
}

// Forbidden refuses a caller.
func Forbidden(format string, args ...any) error {
	return &Error{Kind: KindForbidden, message: fmt.Sprintf(format, args...)}
}

// NotFound refuses a request for something that is not there.
func NotFound(format string, args ...any) error {
	return &Error{Kind: KindNotFound, message: fmt.Sprintf(format, args...)}
}

// Quote makes a caller's text safe to repeat in a message: short, ASCII, and on one line.
func Quote(text string) string {
	const most = 80
	switch {
	case strings.Contains(text, "PRIVATE KEY"), privatekey.In(text[:min(len(text), 2*most)]):
		return "(a private key)"
	case len(text) > most:
		return strconv.QuoteToASCII(text[:most]) + "..."
	}
	return strconv.QuoteToASCII(text)
}
