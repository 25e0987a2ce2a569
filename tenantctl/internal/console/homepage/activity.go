package homepage

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	wire "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/history"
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
	Time time.Time
	Who  string
	// Subject is the name and the type that were refused, if the server says so.
	Subject, Reason string
	Times           int
}

// answerParts matches the server's answer: an rcode, perhaps the rule, perhaps a name and a type, and then the reason.
var answerParts = regexp.MustCompile(`^[A-Z]+(?: \([a-z_ -]+\))?: (?:(\S+\.) ([A-Z0-9]+): )?(.+)$`)

func refusalOf(event *history.Event, data history.Data) refusal {
	r := refusal{Time: event.Time(), Who: who(data), Reason: data.Answer, Times: data.Times}
	if parts := answerParts.FindStringSubmatch(data.Answer); parts != nil {
		r.Reason = parts[3]
		if parts[1] != "" {
			r.Subject = relative(parts[1], data.Zone.String()) + " " + parts[2]
		}
	}
	return r
}

// relative returns a name as a zone file has it. One outside the zone stays whole.
func relative(name, zone string) string {
	if name == zone {
		return "@"
	}
	return strings.TrimSuffix(name, "."+zone)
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
			a.Refusals = append(a.Refusals, refusalOf(event, data))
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
			c.Record.Name = relative(one.Name, one.Zone)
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
