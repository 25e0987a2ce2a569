package history

import (
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/serverlog"
)

// How many refusals reach the log: of each tenant's own, and of all that are unsigned or badly signed together.
const (
	refusalLogRate, refusalLogBurst   = 20, 1000
	unprovenLogRate, UnprovenLogBurst = 1, 20
)

// maxLogLines is how many lines go to the log in one write. A restore can have a million records to log.
const maxLogLines = 1024

// Recorder writes events to the log, and to their tenant's Recent. It is safe for concurrent use.
type Recorder struct {
	Log serverlog.Logger

	unprovenLog throttle
}

// Committed logs every record that a commit of this server changed. It is a subscriber to commits.
func (r *Recorder) Committed(event commit.Event) {
	var lines []string
	for _, c := range event.Batch.Changes {
		for _, entry := range c.Journal {
			if entry.Cause == journal.Signing {
				continue
			}
			for line := range (Event{Entry: entry, Zone: c.Zone.Apex(), Outcome: Changed}).lines(logLine) {
				if len(lines) == maxLogLines {
					r.Log.InfoLines(lines)
					lines = lines[:0]
				}
				lines = append(lines, line)
			}
		}
	}
	if len(lines) > 0 {
		r.Log.InfoLines(lines)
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

// throttle bounds one kind of log line, and counts those that it leaves out. Its limiter is made on first use, since most
// tenants are never refused.
type throttle struct {
	start   sync.Once
	limiter *rate.Limiter
	skipped atomic.Int64
}

func (t *throttle) log(log serverlog.Logger, e Event, perSecond rate.Limit, burst int) {
	t.start.Do(func() { t.limiter = rate.NewLimiter(perSecond, burst) })
	if !t.limiter.AllowN(e.Time, 1) {
		t.skipped.Add(1)
		return
	}
	text := e.Text()
	if skipped := t.skipped.Swap(0); skipped > 0 {
		text += fmt.Sprintf(" (%d earlier refusals were not logged)", skipped)
	}
	log.Infof("%s", text)
}
