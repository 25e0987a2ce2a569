package cli

import (
	"context"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
)

// ownPort differs for each connection, and would make every failure seem new.
var ownPort = regexp.MustCompile(`:\d+->`)

type syncWatch struct {
	*syncer
	said    map[string]bool
	failing bool
	retry   time.Duration
}

// watch ends without an error when it is told to stop.
func (s *syncer) watch(ctx context.Context, interval time.Duration) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	s.watching = true
	s.settings.Timeout = 0 // the next round is the retry
	if err := s.connect(ctx); fault.Is(err, fault.KindUsage) {
		return err
	}
	s.progress("watching as owner %s", s.reconciler.Owner)
	w := &syncWatch{syncer: s}
	reconcile.Loop{
		Source: s.source.Source, Interval: interval, Signals: hangups, Round: w.next,
		Lost: func(err error) { s.progress("no events, so polling every %s: %v", interval, err) },
	}.Run(ctx)
	return nil
}

// next runs a round, and returns how soon the one after it is needed.
func (w *syncWatch) next(ctx context.Context) time.Duration {
	r := w.round(ctx)
	if r.Changed || (w.json && ctx.Err() == nil) {
		_ = w.report(r) // a full disk or a closed pipe is no reason to stop publishing
	}
	if ctx.Err() != nil {
		return 0
	}
	w.say(r)
	if !w.failing {
		w.retry = 0
		return w.lease / 3
	}
	if r.Code == fault.KindRefused {
		w.forgetAccess()
	}
	if w.retry = min(max(2*w.retry, time.Second), time.Hour); w.lease > 0 {
		return min(w.retry, w.lease/3)
	}
	return w.retry
}

// say prints each problem when it begins.
func (w *syncWatch) say(r syncResult) {
	lines := r.notes()
	failing := r.stopped != nil || len(r.failures) > 0
	if failing {
		lines = append(lines, strings.Split(r.Error, "\n")...)
	} else if w.failing {
		w.progress("working again")
	}
	// A round that was cut short does not know whether the earlier problems are over.
	now := map[string]bool{}
	if r.stopped != nil && w.said != nil {
		now = w.said
	}
	for _, line := range lines {
		problem := ownPort.ReplaceAllString(line, "->")
		if !w.said[problem] {
			w.progress("%s", line)
		}
		now[problem] = true
	}
	w.said, w.failing = now, failing
}
