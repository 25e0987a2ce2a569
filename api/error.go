package api

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	openbao "github.com/openbao/openbao/api/v2"
)

// Error is a call that failed. A call whose context has ended returns the context's cause instead.
type Error struct {
	Code Code
	// Status is the HTTP status, or 0 if there was no answer.
	Status int
	// Path is the path in OpenBao that answered, or empty if there was no answer.
	Path string
	// Message is for people. The engine's messages give the cause, then a colon, then what to do about it.
	Message string
	// Err is the error of the network, the file system or the decoder that lies behind this one, if any.
	Err error

	// empty marks a 404 with no message, which is how OpenBao answers a listing that has no entries.
	empty bool
}

func (e *Error) Error() string {
	if e.Path == "" {
		return e.Message
	}
	return e.Path + ": " + e.Message
}

func (e *Error) Unwrap() error { return e.Err }

// StatusOf returns the HTTP status of the Error in err, or 0 if there is none.
func StatusOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// IsTemporary reports whether the same call may work later, because OpenBao was away or busy.
func IsTemporary(err error) bool {
	code := CodeOf(err)
	return code == CodeUnavailable || code == CodeUnreachable || code == CodeBusy
}

// errorf returns an error that the client found by itself.
func errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), Err: errors.Unwrap(err)}
}

// classify turns an error of OpenBao's library, for a request to the node at address, into an Error.
func classify(address, path string, err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if response, ok := errors.AsType[*openbao.ResponseError](err); ok {
		return fromResponse(path, response)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // The rest is the URL, whose query can be long.
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errorf(CodeUntrusted, "OpenBao at %s is not trusted: %w", address, err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errorf(CodeNotTLS, "OpenBao at %s does not speak TLS: check the address: %w", address, err)
	}
	return errorf(CodeUnreachable, "OpenBao at %s cannot be reached: %w", address, err)
}

// listMarkup is what OpenBao puts around a list of errors, even a list of one.
var listMarkup = regexp.MustCompile(`\d+ errors? occurred:|\n\t\* `)

func fromResponse(path string, response *openbao.ResponseError) *Error {
	text := listMarkup.ReplaceAllString(strings.Join(response.Errors, "; "), " ")
	text = strings.Join(strings.Fields(text), " ")
	e := &Error{Status: response.StatusCode, Path: path}
	switch {
	case text == "" && e.Status == http.StatusNotFound:
		e.Message, e.empty = "nothing is there", true
	case text == "":
		e.Message = http.StatusText(e.Status)
	case response.RawError: // This is the page of a proxy.
		e.Message = fmt.Sprintf("%s %.200q", http.StatusText(e.Status), text)
	default:
		e.Message, e.Code = unmark(text)
	}
	if e.Code == "" {
		e.Code = unmarkedCode(e.Status, text)
	}
	return e
}

// unmarkedCode returns the code of an answer that has no marker, which as a rule is OpenBao's own.
func unmarkedCode(status int, text string) Code {
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusPreconditionFailed:
		return CodeUnavailable
	case status == http.StatusForbidden:
		return CodePermissionDenied
	case status == http.StatusNotFound && strings.HasPrefix(text, "no handler for route"):
		return CodeNotMounted // OpenBao and Vault have no other way to say so.
	case status == http.StatusNotFound:
		return CodeNotFound
	}
	return CodeInvalid
}
