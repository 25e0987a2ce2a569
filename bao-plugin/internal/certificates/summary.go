package certificates

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Summary is the figures of one tenant.
type Summary struct {
	// Valid and Revoked count the certificates that have not ended, and Expired those that have and are still kept.
	Valid, Revoked, Expired int
	// Soonest is the first end among the certificates that need renewing, in Unix seconds, or 0.
	Soonest int64

	lastLeaves map[string]int64 // By issuer ID.
	// The figures hold between these times, inclusive, unless something is written.
	from, until int64
}

// Summaries is the figures of several tenants.
type Summaries map[site.TenantID]Summary

// Summaries returns the figures of every tenant that has a certificate, deleted or not. It calls storage only to list a
// folder for the first time, and counts only where something has changed.
func (v *Inventory) Summaries(ctx context.Context) (Summaries, error) {
	folders, err := v.listedFolders(ctx)
	if err != nil {
		return nil, err
	}
	summaries := make(Summaries, len(folders))
	for _, f := range folders {
		err := f.view(ctx, func(s *snapshot) {
			if now := s.now.Unix(); f.summary == nil || now < f.summary.from || now > f.summary.until {
				f.summary = s.summarize()
			}
			summaries[f.tenant] = *f.summary
		})
		if err != nil {
			return nil, err
		}
	}
	return summaries, nil
}

func (s *snapshot) summarize() *Summary {
	sum := &Summary{lastLeaves: map[string]int64{}, from: s.now.Unix(), until: math.MaxInt64}
	for _, e := range s.byEnd {
		sum.lastLeaves[e.issuer] = e.notAfter
		if sum.Soonest == 0 && s.needsRenewal(e) {
			sum.Soonest = e.notAfter
		}
		if e.expired(s.now) {
			sum.Expired++
			if !revocation.PastRetention(e.notAfter, s.now) {
				sum.until = min(sum.until, e.notAfter+int64(revocation.Retention/time.Second))
			}
			continue
		}
		sum.until = min(sum.until, e.notAfter)
		if e.revoked(s.revocations) {
			sum.Revoked++
		} else {
			sum.Valid++
		}
	}
	return sum
}

// LastLeaves returns when the last of these tenants' certificates from each issuer ends, by issuer ID.
func (summaries Summaries) LastLeaves() map[string]time.Time {
	last := map[string]time.Time{}
	for _, sum := range summaries {
		for issuer, notAfter := range sum.lastLeaves {
			if end := time.Unix(notAfter, 0); end.After(last[issuer]) {
				last[issuer] = end
			}
		}
	}
	return last
}

func (v *Inventory) dropSummaries() {
	v.mu.Lock()
	folders := slices.Collect(maps.Values(v.folders))
	v.mu.Unlock()
	for _, f := range folders {
		f.dropSummary()
	}
}
