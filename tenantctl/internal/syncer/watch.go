package syncer

import (
	"context"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/sethvargo/go-retry"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// WatchOptions say when rounds run, besides on the source's own events, and who gets their results.
type WatchOptions struct {
	Interval time.Duration
	// Signals, if set, each start a round.
	Signals <-chan os.Signal
	// Report gets the result of every round.
	Report func(Result)
}

// Watch runs rounds until ctx ends. It waits out every failure, and passes each problem to the session's Progress when
// the problem begins. It returns an error only for settings with which no round could work.
func (s *Syncer) Watch(ctx context.Context, options WatchOptions) error {
	w := &watch{syncer: *s, report: options.Report}
	w.syncer.watching = true
	w.syncer.session = s.session.WithTimeout(0) // The next round is the retry.
	defer w.syncer.session.Close()
	if err := w.syncer.connect(ctx); fault.Is(err, fault.KindUsage) {
		return err
	}
	s.session.Progressf("watching as owner %s", s.options.Owner)
	loop{
		source:   s.source,
		interval: options.Interval,
		signals:  options.Signals,
		round:    w.round,
		lost:     func(err error) { s.session.Progressf("no events, so polling every %s: %v", options.Interval, err) },
	}.run(ctx)
	return nil
}

// watch is what one round of Watch leaves for the next.
type watch struct {
	syncer Syncer
	report func(Result)
	// logged has the ProblemKey of each problem that is not known to be over.
	logged map[string]bool
	// backoff is nil unless the last round failed.
	backoff retry.Backoff
}

// round runs one round, and returns how soon the next is needed, or 0 to leave that to the interval.
func (w *watch) round(ctx context.Context) time.Duration {
	result := w.syncer.Round(ctx)
	w.report(result)
	if ctx.Err() != nil {
		return 0
	}
	w.logNewProblems(result)

	// With three rounds to a lease, one can fail and no record expires.
	renewIn := w.syncer.recordLease / 3
	if !result.Failed() {
		w.backoff = nil
		return renewIn
	}
	if fault.Is(result.Err(), fault.KindRefused) {
		w.syncer.session.ForgetAccess() // The key may have been rotated or revoked.
	}
	if w.backoff == nil {
		w.backoff = retry.WithCappedDuration(time.Hour, retry.NewExponential(firstRetry))
	}
	retryIn, _ := w.backoff.Next()
	if renewIn > 0 {
		return min(retryIn, renewIn)
	}
	return retryIn
}

func (w *watch) logNewProblems(result Result) {
	lines := result.Notes()
	if result.Failed() {
		lines = append(lines, strings.Split(result.Err().Error(), "\n")...)
	} else if w.backoff != nil {
		w.syncer.session.Progressf("working again")
	}
	// A round that was cut short does not know whether the earlier problems are over.
	current := map[string]bool{}
	if result.Stopped != nil && w.logged != nil {
		current = w.logged
	}
	for _, line := range lines {
		key := ProblemKey(line)
		if !w.logged[key] {
			w.syncer.session.Progressf("%s", line)
		}
		current[key] = true
	}
	w.logged = current
}

var localPort = regexp.MustCompile(`:\d+->`)

// ProblemKey is the same for two messages about one problem. It drops the local port, which differs for each connection.
func ProblemKey(message string) string { return localPort.ReplaceAllString(message, "->") }
