// Package refusal marks the errors that are the caller's to mend. Their text is written for the caller, and names the
// cause and the mend. Any other error is a fault of the engine or its storage.
package refusal

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/privatekey"
)

// Error is a refusal. Wrapping it with %w adds context and keeps it a refusal.
type Error struct {
	code    api.Code
	message string
}

func (e *Error) Error() string { return e.message }

// New refuses a request with one of the stable codes, on which a program can act.
func New(code api.Code, format string, args ...any) error {
	return &Error{code: code, message: fmt.Sprintf(format, args...)}
}

// Invalid refuses a request that breaks a rule.
func Invalid(format string, args ...any) error { return New(api.CodeInvalid, format, args...) }

// Limit refuses a request that would pass if the caller had used less.
func Limit(format string, args ...any) error { return New(api.CodeLimitReached, format, args...) }

// Forbidden refuses a caller.
func Forbidden(format string, args ...any) error { return New(api.CodeForbidden, format, args...) }

// NotFound refuses a request for something that is not there.
func NotFound(format string, args ...any) error { return New(api.CodeNotFound, format, args...) }

// CodeOf returns the code of the refusal in err, or "" if err is nil or a fault.
func CodeOf(err error) api.Code {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.code
	}
	return ""
}

// Is reports whether err is a refusal.
func Is(err error) bool { return CodeOf(err) != "" }

// Status returns the HTTP status of the refusal in err, or 0 if err is nil or a fault.
func Status(err error) int {
	switch CodeOf(err) {
	case "":
		return 0
	case api.CodeForbidden, api.CodeNoEntity, api.CodeNoTenant, api.CodeSuspended:
		return http.StatusForbidden
	case api.CodeNotFound, api.CodeUnknownTenant, api.CodeNoCA:
		return http.StatusNotFound
	case api.CodeBusy:
		return http.StatusTooManyRequests
	}
	return http.StatusBadRequest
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
