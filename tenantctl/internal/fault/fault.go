// Package fault sorts errors by what their reader should do, which is also the exit code.
package fault

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

// Kind is an exit code.
type Kind int

// The kinds. Scripts depend on the numbers.
const (
	KindNone        Kind = 0
	KindOther       Kind = 1
	KindUsage       Kind = 2 // the command line or a file is wrong
	KindRefused     Kind = 3 // a server said no
	KindUnavailable Kind = 4 // a server is away, and a later try may work
	KindAttention   Kind = 5 // a check found something that needs a person
)

type sorted struct {
	error
	kind Kind
}

func (s sorted) Unwrap() error { return s.error }

// Usage is an error in the command line or in a file.
func Usage(format string, args ...any) error { return sorted{fmt.Errorf(format, args...), KindUsage} }

// Refused is a server's no.
func Refused(format string, args ...any) error {
	return sorted{fmt.Errorf(format, args...), KindRefused}
}

// Unavailable is a failure that may pass by itself.
func Unavailable(format string, args ...any) error {
	return sorted{fmt.Errorf(format, args...), KindUnavailable}
}

// Attention is the finding of a check.
func Attention(format string, args ...any) error {
	return sorted{fmt.Errorf(format, args...), KindAttention}
}

// KindOf returns the outermost kind in err. A file that cannot be read is the user's to mend.
func KindOf(err error) Kind {
	if s, ok := errors.AsType[sorted](err); ok {
		return s.kind
	}
	if errors.As(err, new(textfile.ReadError)) {
		return KindUsage
	}
	if err != nil {
		return KindOther
	}
	return KindNone
}

// Is reports whether err is of the kind.
func Is(err error, kind Kind) bool { return KindOf(err) == kind }

const firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second

// Retry calls try again while it is Unavailable, until patience has passed. notice, if not nil, is told the first such
// error. The result is that of the last try.
func Retry(ctx context.Context, patience time.Duration, notice func(error), try func() error) error {
	end := time.Now().Add(patience)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := try()
		if !Is(err, KindUnavailable) || ctx.Err() != nil || !time.Now().Before(end) {
			return err
		}
		if notice != nil && pause == firstPause {
			notice(err)
		}
		select {
		case <-time.After(min(pause, time.Until(end))):
		case <-ctx.Done():
			return err
		}
	}
}
