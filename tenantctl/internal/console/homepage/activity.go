package homepage

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	wire "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/history"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

// mostRefusals is fewer than mostRows, because each takes several lines.
const mostRefusals = 3

// activity is the newest of the history, newest first.
type activity struct {
	Changes  []change
	Refusals []refusal
	// ChangedToday and RefusedToday count the last 24 hours.
	ChangedToday, RefusedToday int
	Failure                    string
}

type change struct {
	Time time.Time
	Who  string
	// Verb is Added, Removed or Changed. Record is one of those that it touched, and Names is how many names it touched.
	Verb   string
	Record records.Record
	Names  int
}

type refusal struct {
	Time        time.Time
	Who, Reason string
	Times       int
}

func readActivity(ctx context.Context, publisher *records.Publisher) activity {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	h, err := history.Read(ctx, publisher, "")
	if err != nil {
		return activity{Failure: web.Explain(err)}
	}
	var a activity
	since := time.Now().Add(-24 * time.Hour)
	for _, event := range slices.Backward(h.Events) {
		isRecent := event.Time().After(since)
		if event.ID() != "" { // A change can be large, so only those that are shown are unpacked.
			if isRecent {
				a.ChangedToday++
			}
			if len(a.Changes) < mostRows {
				a.addChange(event)
			}
			continue
		}
		data := event.Data()
		if data.Outcome != wire.Refused {
			continue
		}
		if isRecent {
			a.RefusedToday += max(data.Times, 1)
		}
		if len(a.Refusals) < mostRefusals {
			a.Refusals = append(a.Refusals, refusal{event.Time(), who(data), data.Answer, data.Times})
		}
	}
	return a
}

// addChange passes over one that touched only the SOA. It leaves out other zones than the first, which have the automatic PTRs.
func (a *activity) addChange(event *history.Event) {
	data := event.Data()
	names, actions := map[string]bool{}, map[records.Action]bool{}
	c := change{Time: event.Time(), Who: who(data), Verb: "Changed"}
	for _, one := range data.Changes {
		if one.Zone == data.Zone.String() {
			names[one.Name], actions[one.Action] = true, true
			c.Record = one.Record
			c.Record.Name = cmp.Or(strings.TrimSuffix(strings.TrimSuffix(one.Name, one.Zone), "."), "@")
		}
	}
	c.Names = len(names)
	switch {
	case c.Names == 0:
		return
	case !actions[records.Removed]:
		c.Verb = "Added"
	case !actions[records.Added]:
		c.Verb = "Removed"
	}
	a.Changes = append(a.Changes, c)
}

func who(event history.Data) string {
	switch {
	case event.EntityName != "":
		return event.EntityName
	case event.Operator:
		return "the operator"
	case event.Key != dnsname.Root:
		return "key " + bare(event.Key.String())
	}
	return "the server"
}
