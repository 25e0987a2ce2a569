package historypages

import (
	"cmp"
	"strings"
	"time"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/history"
)

// event is a history.Event in the words of a page.
type event struct {
	history.Data
	At time.Time
	// Who is a person, a key or the server. How is what else is known of the author.
	Who, How       string
	Added, Removed int
	Reversible     bool
	// Refusal is nil unless the event is one.
	Refusal *refusal
}

// serverCauses say why the server changed records by itself.
var serverCauses = map[api.Cause]string{
	api.Expiry: "a record's lease ended",
	"auto_ptr": "automatic PTRs were turned on or off",
	"pool":     "the pool's settings changed",
	"zones":    "a zone was made or deleted",
	"restore":  "a backup was restored",
}

func eventOf(e *history.Event) event {
	shown := event{Data: e.Data(), At: e.Time(), Reversible: e.Reversible()}
	shown.Who, shown.How = author(shown.Data)
	for _, c := range shown.Changes {
		if c.Action == records.Removed {
			shown.Removed++
		} else {
			shown.Added++
		}
	}
	if shown.Outcome == api.Refused {
		shown.Refusal = refusalOf(shown.Answer)
	}
	return shown
}

func author(e history.Data) (who, how string) {
	if e.Cause != api.Update {
		return "The server", cmp.Or(serverCauses[e.Cause], string(e.Cause))
	}
	var details []string
	key := strings.TrimSuffix(e.Key.String(), ".")
	switch person := cmp.Or(e.EntityName, e.EntityID); {
	case person != "" && e.Operator:
		who, details = person, []string{"as the operator", "key " + key}
	case person != "":
		who, details = person, []string{"key " + key}
	case e.Operator:
		who, details = "The operator", []string{"key " + key}
	case e.Key != dnsname.Root:
		who = "Key " + key
	default:
		who = "No known key"
	}
	if e.Source.IsValid() {
		details = append(details, "from "+e.Source.String())
	}
	return who, strings.Join(details, ", ")
}

// recordsInRow is how many of a change's records the list shows. Its own page has them all.
const recordsInRow = 3

// Sample returns the records that the list shows.
func (e event) Sample() []records.Change { return e.Changes[:min(len(e.Changes), recordsInRow)] }

// More counts those that it leaves out.
func (e event) More() int { return len(e.Changes) - len(e.Sample()) }
