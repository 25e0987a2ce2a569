package history

import (
	"fmt"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/serverlog"
)

// How many refusals reach the log: of each tenant's own, and of all that are unsigned or badly signed together.
const (
	refusalLogRate, refusalLogBurst   = 20, 1000
	unprovenLogRate, UnprovenLogBurst = 1, 20
)

// maxLogWrite is about how many bytes go to the log in one write. A restore can have a million records to log.
const maxLogWrite = 32 << 10

// Recorder writes events to the log, and to their tenant's Recent. It is safe for concurrent use.
type Recorder struct {
	Log serverlog.Logger

	unprovenLog throttle
	// Committed keeps these from call to call. The committer's write lock guards them.
	line, lines []byte
}

// Committed logs every record that a commit of this server changed. It is a subscriber to commits.
func (r *Recorder) Committed(event commit.Event) {
	for _, c := range event.Batch.Changes {
		for _, entry := range c.Journal {
			if entry.Cause != journal.Signing {
				r.logChange(Event{Entry: entry, Zone: c.Zone.Apex(), Outcome: Changed})
			}
		}
	}
	r.flush()
}

func (r *Recorder) logChange(e Event) {
	for line := range e.lines(r.line, logLine) {
		r.line = line
		r.lines = append(append(r.lines, line...), '\n')
		if len(r.lines) >= maxLogWrite {
			r.flush()
		}
	}
}

func (r *Recorder) flush() {
	if len(r.lines) > 0 {
		r.Log.InfoLines(r.lines)
		r.lines = r.lines[:0]
	}
}

// Signed records a request with a good signature that changed nothing.
func (r *Recorder) Signed(recent *Recent, e Event) {
	recent.add(e)
	if e.Outcome == Refused {
		recent.refusalLog.log(r.Log, e, refusalLogRate, refusalLogBurst)
	} else {
		r.Log.Infof("%s", e.Text())
	}
}

// Unproven records a request that was unsigned or badly signed. recent is that of the tenant whose key or zone it names,
// or nil. The event must name no key but that tenant's.
func (r *Recorder) Unproven(recent *Recent, e Event) {
	if recent != nil {
		recent.addUnproven(e)
	}
	r.unprovenLog.log(r.Log, e, unprovenLogRate, UnprovenLogBurst)
}

// throttle bounds one kind of log line, and counts those that it leaves out.
type throttle struct {
	limit   ratelimit.Lazy
	skipped atomic.Int64
}

func (t *throttle) log(log serverlog.Logger, e Event, perSecond rate.Limit, burst int) {
	if !t.limit.Limiter(perSecond, burst).AllowN(e.Time, 1) {
		t.skipped.Add(1)
		return
	}
	text := e.Text()
	if skipped := t.skipped.Swap(0); skipped > 0 {
		text += fmt.Sprintf(" (%d earlier refusals were not logged)", skipped)
	}
	log.Infof("%s", text)
}
