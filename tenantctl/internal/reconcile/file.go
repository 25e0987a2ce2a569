package reconcile

import (
	"context"
	"os"
	"time"

	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// ReadFile reads a source's file once it has been still for a moment. One that
// is being written in place would seem to have lost hosts.
func ReadFile(ctx context.Context, path string, limit int64) (string, error) {
	const still, tries = 200 * time.Millisecond, 15
	for range tries {
		before, err := os.Stat(path)
		if err != nil || path == "-" || !before.Mode().IsRegular() {
			return textfile.Read(path, limit)
		}
		if !pause(ctx, min(still, still-time.Since(before.ModTime()))) {
			return "", ctx.Err()
		}
		text, err := textfile.Read(path, limit)
		if err != nil {
			return "", err
		}
		if after, err := os.Stat(path); err == nil && after.Size() == before.Size() && after.ModTime().Equal(before.ModTime()) {
			return text, nil
		}
	}
	return "", fault.Unavailable("%s keeps changing: try again once it is written", path)
}
