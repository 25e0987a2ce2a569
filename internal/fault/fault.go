// Package fault classifies errors by what their reader should do, which is also the exit code.
package fault

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/backoff"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

// Kind is an exit code.
type Kind int

// The kinds. Scripts depend on the numbers.
const (
	KindNone        Kind = 0
	KindOther       Kind = 1
	KindUsage       Kind = 2 // the command line or a file is wrong
	KindRefused     Kind = 3 // a server refused
	KindUnavailable Kind = 4 // a server is away, and a later try may work
	KindAttention   Kind = 5 // a check found something that needs a person
)

type kindError struct {
	error
	kind Kind
}

func (s kindError) Unwrap() error { return s.error }

// Usage is an error in the command line or in a file.
func Usage(format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), KindUsage}
}

// Refused is a request that a server has refused.
func Refused(format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), KindRefused}
}

// Unavailable is a failure that may pass by itself.
func Unavailable(format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), KindUnavailable}
}

// Attention is the finding of a check.
func Attention(format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), KindAttention}
}

// KindOf returns the outermost kind in err. A file that cannot be read is the user's to mend.
func KindOf(err error) Kind {
	if s, ok := errors.AsType[kindError](err); ok {
		return s.kind
	}
	if e, ok := errors.AsType[*api.Error](err); ok {
		return kindOfCall(e)
	}
	if errors.As(err, new(textfile.ReadError)) {
		return KindUsage
	}
	if err != nil {
		return KindOther
	}
	return KindNone
}

func kindOfCall(e *api.Error) Kind {
	switch {
	case api.IsTemporary(e):
		return KindUnavailable
	case e.Code == api.CodeBadAnswer:
		return KindOther
	case e.Status != 0:
		return KindRefused
	}
	return KindUsage // The settings or the arguments kept the request from reaching OpenBao.
}

// Is reports whether err is of the kind.
func Is(err error, kind Kind) bool { return KindOf(err) == kind }

// Retry calls try again while it is Unavailable, until patience has passed or ctx ends. onRetry, if it is not nil, gets
// the first such error.
func Retry(ctx context.Context, patience time.Duration, onRetry func(error), try func() error) error {
	return backoff.Retry(ctx, patience, func(err error) bool { return Is(err, KindUnavailable) }, onRetry, try)
}
