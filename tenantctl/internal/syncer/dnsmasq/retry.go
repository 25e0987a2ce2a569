package dnsmasq

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/sethvargo/go-retry"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/statefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// The pause between tries doubles. A server that is away may be back at any time, while a refusal waits for a person.
const (
	pollInterval    = time.Second
	maxPauseAway    = 15 * time.Second
	maxPauseRefused = 10 * time.Minute
)

// serviceRoundTimeout bounds a try at a service, which lists whole zones within its rate limit, and may be told to wait for minutes.
const serviceRoundTimeout = 15 * time.Minute

var errOtherProvider = errors.New("the settings now name another provider or zone ID, and these events were not for it: " +
	"run tenantctl sync dnsmasq")

// logPath is the output of the background process. Whoever holds its lock is that process.
func (h *Hook) logPath() string { return strings.TrimSuffix(h.source.tablePath, ".json") + ".log" }

// retryInBackground makes sure that a process goes on with the pending names.
func (h *Hook) retryInBackground() {
	if h.session.DryRun {
		return
	}
	if err := h.startUnlessRunning(); err != nil {
		h.session.Progressf("cannot try again in the background, so the next event or sync dnsmasq must: %v", err)
		return
	}
	h.session.Progressf("trying again in the background: see %s", h.logPath())
}

func (h *Hook) startUnlessRunning() error {
	unlock, err := statefile.TryLock(h.logPath())
	if unlock == nil {
		return err // Without an error, a process is running and will find the event in the table.
	}
	unlock()
	log, err := os.OpenFile(h.logPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	return h.StartRetry(log)
}

// RetryOptions connect Retry to the program that runs it.
type RetryOptions struct {
	// LoadSettings is called for each try, so that a mended setting or a new secret counts.
	LoadSettings func() (settings.Settings, error)
	// Report gets the result of each round that changed something.
	Report func(syncer.Result)
}

// Retry is the work of the background process. It returns when no name is pending, or when another process does the work.
func (h *Hook) Retry(ctx context.Context, options RetryOptions) error {
	for ctx.Err() == nil {
		// An event that fails while the lock is held starts no process, so the table is read again after each release.
		table, err := statefile.Load[Table](h.source.tablePath)
		if err != nil || len(table.Pending) == 0 {
			return err
		}
		unlock, err := statefile.TryLock(h.logPath())
		if unlock == nil {
			return err
		}
		err = h.retryUntilSettled(ctx, options)
		unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// retryUntilSettled reads the table more often than it tries, because a later event may settle the names or add one.
func (h *Hook) retryUntilSettled(ctx context.Context, options RetryOptions) error {
	var (
		lastEvent uint64
		backoff   retry.Backoff
		nextTry   time.Time
		logged    string
	)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollInterval):
		}
		table, err := statefile.Load[Table](h.source.tablePath)
		if err != nil || len(table.Pending) == 0 {
			return err
		}
		if backoff == nil || table.Events != lastEvent {
			lastEvent = table.Events
			backoff = retry.WithCappedDuration(maxPauseRefused, retry.NewExponential(2*pollInterval))
		} else if time.Now().Before(nextTry) {
			continue
		}

		err = h.tryAgain(ctx, options, table)
		if err == nil {
			continue
		}
		if errors.Is(err, errOtherProvider) {
			return err
		}
		if problem := syncer.ProblemKey(err.Error()); problem != logged {
			h.session.Progressf("%s: %v", time.Now().Format(time.RFC3339), err)
			logged = problem
		}
		pause, _ := backoff.Next()
		if fault.Is(err, fault.KindUnavailable) {
			pause = min(pause, maxPauseAway)
		}
		nextTry = time.Now().Add(pause)
	}
}

// tryAgain logs in anew, as an event does.
func (h *Hook) tryAgain(ctx context.Context, options RetryOptions, table Table) error {
	current, err := options.LoadSettings()
	if err != nil {
		return err
	}
	if current.ServicePlace() != h.session.Settings.ServicePlace() {
		return errOtherProvider
	}
	// The names still belong to this table's owner, and share a lock with its events.
	current.StateDir = h.session.Settings.StateDir
	current.Zones = h.session.Settings.Zones
	current.Timeout = 0
	fresh := h.session.With(current)
	defer fresh.Close()
	s, err := syncer.New(fresh, h.source, h.options)
	if err != nil {
		return err
	}
	// While the outage stays noted, events keep to their short probe, and none of them waits for the owner's lock.
	if !table.Outage.IsZero() && s.ServerIsAway(ctx, eventTimeout) {
		h.saveOutcome(ctx, func(t *Table) { t.Outage = time.Now() })
		if current.Provider.IsService() {
			return fault.Unavailable("%s, or OpenBao, is still away", current.Provider)
		}
		return fault.Unavailable("a server is still away: tenantctl status says which")
	}
	limit := eventTimeout
	if current.Provider.IsService() {
		limit = serviceRoundTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result := h.publishPending(ctx, s, table)
	if result.Changed() {
		options.Report(result)
	}
	return result.Err()
}
