// Package file reads the file behind a source, which another program may be writing at that very time.
package file

import (
	"context"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/sethvargo/go-retry"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/interrupt"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const (
	quietTime = 200 * time.Millisecond
	maxWait   = 3 * time.Second
)

// Read returns a file's text once the file has stopped changing. One that is read half written would seem to have lost hosts.
func Read(ctx context.Context, path string, limit int64) (string, error) {
	backoff := retry.WithMaxDuration(maxWait, retry.NewConstant(time.Millisecond))
	return retry.DoValue(ctx, backoff, func(ctx context.Context) (string, error) {
		before, err := os.Stat(path)
		if err != nil || path == "-" || !before.Mode().IsRegular() {
			return interrupt.Do(ctx, func() (string, error) { return textfile.Read(path, limit) }) // A pipe may never end.
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(min(quietTime, quietTime-time.Since(before.ModTime()))):
		}
		text, err := textfile.Read(path, limit)
		if err != nil {
			return "", err
		}
		after, err := os.Stat(path)
		if err != nil || after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime()) {
			return "", retry.RetryableError(fault.Unavailable("%s keeps changing: try again once it is written", path))
		}
		return text, nil
	})
}

// IsPipe reports whether a path can be read only once.
func IsPipe(path string) bool {
	if path == "-" || path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

// Lookalike is a format that users give to a source by mistake.
type Lookalike struct {
	// Pattern is a regular expression for a line that only this format has.
	Pattern string
	// Advice names the format, and says what to do instead.
	Advice string
}

// Advise returns the advice of the first format that the start of text matches, or "".
func Advise(text string, formats []Lookalike) string {
	text = text[:min(len(text), 64<<10)]
	for _, format := range formats {
		if regexp.MustCompile("(?m)" + format.Pattern).MatchString(text) {
			return format.Advice
		}
	}
	return ""
}
