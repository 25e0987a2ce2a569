package dnsmasq

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// dnsmasq runs one script at a time, so an event gets little time, and during an outage only a short probe.
const (
	eventTimeout = 10 * time.Second
	retryTimeout = 2 * time.Second
	probeTimeout = time.Second
	// outageMemory is how long a server that was found away is assumed to be away still.
	outageMemory = time.Minute
)

// Hook is the work of dnsmasq's dhcp-script.
type Hook struct {
	// StartRetry starts a process that outlives this one, writes to log, and calls Retry.
	StartRetry func(log *os.File) error

	session *session.Session
	source  *Source
	options syncer.Options
}

// NewHook contacts no server, and writes nothing.
func NewHook(s *session.Session, options syncer.Options) (*Hook, error) {
	source, err := NewSource(s, options, nil)
	return &Hook{session: s, source: source, options: options}, err
}

// Handle saves the event, and then publishes every name that is pending. What it cannot finish goes to the background,
// because dnsmasq never repeats an event. An error means that no round was run. The errors of a round are in its result.
func (h *Hook) Handle(ctx context.Context, event Event) (syncer.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	table, err := h.source.add(ctx, event)
	if err != nil {
		return syncer.Result{}, err
	}
	inOutage := time.Since(table.Outage).Abs() < outageMemory
	timeout := min(h.session.Settings.Timeout, retryTimeout)
	if inOutage {
		timeout = 0
	}
	hurried := h.session.WithTimeout(timeout)
	defer hurried.Close()
	s, err := syncer.New(hurried, h.source, h.options)
	if err != nil {
		return syncer.Result{}, err
	}

	h.explainMissingName(event, table)
	if len(table.Pending) == 0 {
		return syncer.NewResult(h.source.owner), nil
	}
	if inOutage && s.ServerIsAway(ctx, probeTimeout) {
		h.retryInBackground()
		return syncer.Result{}, fault.Unavailable("a server is still away: the event is saved")
	}
	result := h.publishPending(ctx, s, table)
	if result.Failed() {
		h.retryInBackground()
	}
	return result, nil
}

func (h *Hook) explainMissingName(event Event, table Table) {
	if event.Refusal != "" && !event.Ended {
		h.session.Progressf("%s gets no name: %s", event.Lease.Addr, event.Refusal)
	}
	_, waiting := table.Hosts()
	for _, lease := range waiting {
		if lease.Addr == event.Lease.Addr {
			h.session.Progressf("%s waits for the name %s, which another lease holds: rename one of the guests", lease.Addr, lease.Name)
		}
	}
}

// publishPending runs a round for the table's pending names. The round reads the table again once it has the owner's
// lock, and publishes what the table says then. It replays no event, so an old event cannot undo a newer one.
func (h *Hook) publishPending(ctx context.Context, s *syncer.Syncer, table Table) syncer.Result {
	names := slices.Sorted(maps.Keys(table.Pending))
	result := s.RoundFor(ctx, names)
	if result.Stopped != nil && ctx.Err() != nil {
		result.Stopped = fault.Unavailable("out of time: %w", result.Stopped)
	}
	failed := func(label string) bool {
		return slices.ContainsFunc(result.Failures, func(f syncer.Failure) bool { return strings.HasPrefix(f.Name, label+".") })
	}
	h.saveOutcome(ctx, func(t *Table) {
		if result.Stopped == nil {
			t.Settle(slices.DeleteFunc(names, failed), table.Events)
			t.Outage = time.Time{}
		} else if fault.Is(result.Stopped, fault.KindUnavailable) {
			t.Outage = time.Now()
		}
	})
	return result
}

// saveOutcome changes the table, even after a try that has used up its time.
func (h *Hook) saveOutcome(ctx context.Context, change func(*Table)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryTimeout)
	defer cancel()
	_, err := h.source.update(ctx, func(t *Table) error {
		change(t)
		return nil
	})
	if err != nil {
		h.session.Progressf("these names will be looked at again: %v", err)
	}
}
