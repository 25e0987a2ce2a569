package syncer

import (
	"context"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/sethvargo/go-retry"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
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
	watching := *s
	watching.watching = true
	watching.session = s.session.WithTimeout(0) // The next round is the retry.
	defer watching.session.Close()
	if err := watching.connect(ctx); fault.Is(err, fault.KindUsage) {
		return err
	}
	s.session.Progressf("watching as owner %s", s.options.Owner)
	w := &watch{
		session: watching.session, run: watching.Round, report: options.Report,
		recordLease: func() time.Duration { return watching.recordLease },
	}
	loop{
		source:   s.source,
		interval: options.Interval,
		signals:  options.Signals,
		round:    w.round,
		lost:     func(err error) { s.session.Progressf("no events, so polling every %s: %v", options.Interval, err) },
	}.run(ctx)
	return nil
}

// Repeat is Watch for the rounds of a reconciler that has no Source, and whose records do not expire. It calls onSignal
// before the round that a signal starts, and never during a round.
func Repeat(ctx context.Context, s *session.Session, round func(context.Context) Result, onSignal func(), options WatchOptions) {
	w := &watch{session: s, run: round, report: options.Report, recordLease: func() time.Duration { return 0 }}
	loop{interval: options.Interval, signals: options.Signals, onSignal: onSignal, round: w.round}.run(ctx)
}

// watch is what one round of Watch leaves for the next.
type watch struct {
	session     *session.Session
	run         func(context.Context) Result
	report      func(Result)
	recordLease func() time.Duration
	// logged has the ProblemKey of each problem that is not known to be over.
	logged map[string]bool
	// backoff is nil unless the last round failed.
	backoff retry.Backoff
}

// round runs one round, and returns how soon the next is needed, or 0 to leave that to the interval.
func (w *watch) round(ctx context.Context) time.Duration {
	result := w.run(ctx)
	w.report(result)
	if ctx.Err() != nil {
		return 0
	}
	w.logNewProblems(result)

	// With three rounds to a lease, one can fail and no record expires.
	renewIn := w.recordLease() / 3
	if !result.Failed() {
		w.backoff = nil
		return renewIn
	}
	if fault.Is(result.Err(), fault.KindRefused) {
		w.session.ForgetAccess() // The key may have been rotated or revoked.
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
		w.session.Progressf("working again")
	}
	// A round that was cut short does not know whether the earlier problems are over.
	current := map[string]bool{}
	if result.Stopped != nil && w.logged != nil {
		current = w.logged
	}
	for _, line := range lines {
		key := ProblemKey(line)
		if !w.logged[key] {
			w.session.Progressf("%s", line)
		}
		current[key] = true
	}
	w.logged = current
}

var localPort = regexp.MustCompile(`:\d+->`)

// ProblemKey is the same for two messages about one problem. It drops the local port, which differs for each connection.
func ProblemKey(message string) string { return localPort.ReplaceAllString(message, "->") }
