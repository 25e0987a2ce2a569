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
	Kind    Kind
	message string
}

func (e *Error) Error() string { return e.message }

// Invalid refuses a request that breaks a rule.
func Invalid(format string, args ...any) error {
	return &Error{KindInvalid, fmt.Sprintf(format, args...)}
}

// Forbidden refuses a caller.
func Forbidden(format string, args ...any) error {
	return &Error{KindForbidden, fmt.Sprintf(format, args...)}
}

// NotFound refuses a request for something that is not there.
func NotFound(format string, args ...any) error {
	return &Error{KindNotFound, fmt.Sprintf(format, args...)}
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
