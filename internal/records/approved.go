package records

import (
	"context"
	"errors"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// ErrNotApproved is in the error of an Approved operation whose plan has come to hold another change.
var ErrNotApproved = errors.New("the records have changed since the preview")

// Fingerprint names the changes of a dry run, so that a later one can be shown to have the same.
func (r Result) Fingerprint() string {
	lines := make([]string, len(r.Changes))
	for i, c := range r.Changes {
		if c.Action == Raised {
			c.Data = "" // The steps of a serial depend on every other change to the zone.
		}
		lines[i] = c.Zone + " " + c.String()
	}
	return digest(lines)
}

// Approved is an operation that may make no changes but those of its dry run, however often it has to plan again.
type Approved struct {
	Operation
	Preview Result
}

// Apply carries out the operation.
func (o Approved) Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error) {
	limited := *p
	limited.approved = make(map[Change]bool, len(o.Preview.Changes))
	for _, c := range o.Preview.Changes {
		limited.approved[c] = true
	}
	return o.Operation.Apply(ctx, &limited, dryRun)
}

// checkApproved comes before the first message of a plan is sent.
func (p *Publisher) checkApproved(messages []*message, renew renewal) error {
	if p.approved == nil {
		return nil
	}
	for _, m := range messages {
		for _, c := range m.content(renew).changes {
			if planned := (Change{c.action, m.zone, RecordOf(c.rr)}); !p.approved[planned] {
				return fault.Refused("%w, which did not have %q: look at the preview again", ErrNotApproved, planned)
			}
		}
	}
	return nil
}
