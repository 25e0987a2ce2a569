package certificates

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// spareSearch is how many expired certificates a request looks through for one that has a successor.
const spareSearch = 100

// reserve takes a place under max_certs. Every stored certificate has one, and a revoked one is stored for as long as it
// is on the CRL, so the limit bounds both what a tenant keeps in storage and what it adds to the CRL that all share.
//
// If no place is free, e takes that of an expired certificate. reserve returns that one, and the caller must delete it first.
func (f *folder) reserve(ctx context.Context, e *entry, limit int) (displaced *entry, err error) {
	revocations, err := f.revocations.State(ctx)
	if err != nil {
		return nil, err
	}
	err = f.withIndex(ctx, func(x *index) error {
		if x.isBarred(e.key) {
			return fmt.Errorf("%w: %w", profile.ErrCSR, refusal.New(api.CodeKeyCompromised, "this key was reported as compromised, "+
				"and is not signed again: make a new key, and a CSR for it"))
		}
		displaced, err = f.findPlace(&snapshot{x, revocations, f.now(), map[string]*entry{}}, e.workload, limit)
		if err != nil {
			return err
		}
		if displaced != nil {
			x.remove(displaced) // So no other request takes the same place.
		}
		f.reserved = append(f.reserved, e)
		return nil
	})
	return displaced, err
}

// findPlace returns nil if a place is free. The caller must hold f.mu.
func (f *folder) findPlace(s *snapshot, workload string, limit int) (displaced *entry, err error) {
	if limit == 0 {
		return nil, nil
	}
	const mend = "wait for one to end, or ask the operator to raise max_certs"
	if workload != "" {
		pending := slices.DeleteFunc(slices.Clone(f.reserved), func(e *entry) bool { return e.workload != workload })
		var found bool
		displaced, found = f.placeAmong(s, s.byWorkload[workload], site.WorkloadLimit(limit)-len(pending))
		if !found {
			return nil, refusal.Limit("this entity has %d certificates that are unexpired or still on the CRL, "+
				"and one workload may have a tenth of max_certs: %s", s.countInForce(s.byWorkload[workload])+len(pending), mend)
		}
	}
	spare, found := f.placeAmong(s, s.byEnd, limit-len(f.reserved))
	switch {
	case !found:
		return nil, refusal.Limit("the tenant has %d certificates that are unexpired or still on the CRL, and max_certs is %d: %s",
			s.countInForce(s.byEnd)+len(f.reserved), limit, mend)
	case displaced != nil:
		return displaced, nil
	}
	return spare, nil
}

// placeAmong finds a place for one more certificate beside some that are in the order of byEnd. It prefers to displace
// one that has a successor, since any other still tells the tenant of a missed renewal.
//
// So a tenant that is over its limit only by expired certificates goes on renewing, and does not grow.
func (f *folder) placeAmong(s *snapshot, byEnd []*entry, places int) (displaced *entry, found bool) {
	if len(byEnd) < places {
		return nil, true
	}
	if len(unexpired(byEnd, s.now)) >= places {
		return nil, false
	}
	seen := 0
	for _, e := range expired(byEnd, s.now) {
		if e.revoked(s.revocations) || f.revoking.InUse(e.serial) {
			continue
		}
		if s.successor(e) != nil {
			return e, true
		}
		if displaced == nil {
			displaced = e
		}
		seen++
		if seen == spareSearch {
			break
		}
	}
	return displaced, displaced != nil
}

// countInForce counts the certificates that cannot give up their place.
func (s *snapshot) countInForce(entries []*entry) int {
	count := 0
	for _, e := range entries {
		if !e.expired(s.now) || e.revoked(s.revocations) {
			count++
		}
	}
	return count
}
