package site

import (
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// longestLeaseHold bounds how long the records of machines that are gone outstay their leases after a long suspension.
const longestLeaseHold = 7 * 24 * time.Hour

// Suspension is whether the operator has stopped a tenant. It takes nothing away, so lifting it has nothing to bring back.
type Suspension struct {
	Suspended bool `json:"suspended,omitempty"`
	// SuspendedAt is zero unless the tenant is suspended.
	SuspendedAt time.Time `json:"suspended_at,omitzero"`
	// LeasesHeldUntil keeps the tenant's records past their leases after a suspension, during which none could be renewed.
	LeasesHeldUntil time.Time `json:"leases_held_until,omitzero"`
}

// DateSuspension brings the times in line with Suspended. The owners of leased records get as long to renew them as they
// were kept from it.
func (s *Suspension) DateSuspension(now time.Time) {
	now = now.UTC()
	switch {
	case s.Suspended && s.SuspendedAt.IsZero():
		s.SuspendedAt = now
	case !s.Suspended && !s.SuspendedAt.IsZero():
		unused := max(s.LeasesHeldUntil.Sub(s.SuspendedAt), 0) // What this suspension took of the time after an earlier one.
		lasted := max(now.Sub(s.SuspendedAt), 0)
		s.LeasesHeldUntil = now.Add(min(max(lasted, unused), longestLeaseHold))
		s.SuspendedAt = time.Time{}
	}
}

// CheckActive refuses while the tenant is suspended.
func (t Tenant) CheckActive() error {
	if !t.Suspended {
		return nil
	}
	return refusal.New(api.CodeSuspended, "tenant %s is suspended, since %s: it works again once the operator writes "+
		"suspended=false to tenants/%s", t.Name, t.SuspendedAt.Format(time.RFC3339), t.Name)
}
