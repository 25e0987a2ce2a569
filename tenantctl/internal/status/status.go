// Package status finds out whether anything of a tenant's needs a person: a name server that lags or differs,
// a resolver that does not lead to the zones, or a certificate that is due.
package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/clienttrust"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Report is what a check found.
type Report struct {
	OK bool `json:"ok"`
	// Zones are those for which the primary answered.
	Zones        []propagation.Zone     `json:"zones"`
	Certificates []certificates.Finding `json:"certificates"`
	// Resolver is nil unless one has answered.
	Resolver *Resolver `json:"resolver,omitempty"`
	// Problems has a line for each thing that needs a person.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes,omitempty"`
}

// Resolver is the one that was asked, and whether it leads to every zone.
type Resolver struct {
	Address string `json:"address"`
	OK      bool   `json:"ok"`
}

// Check looks at the zones and the certificates. A name server has the session's Wait.Timeout to catch up, and
// certificates that end within the given time count as due. A server that is away is a problem, and not an error.
func Check(ctx context.Context, s *session.Session, within time.Duration) (Report, error) {
	report := Report{Zones: []propagation.Zone{}, Problems: []string{}}
	access, err := s.Access(ctx)
	if err == nil {
		err = report.checkZones(ctx, s, access)
	}
	if fault.Is(err, fault.KindUnavailable) { // This machine's certificates can still be checked.
		report.Problems = append(report.Problems, err.Error())
	} else if err != nil {
		return Report{}, err
	}

	report.Certificates, err = certificates.NeedingAttention(ctx, s, access.Issued != nil, within)
	if ctx.Err() != nil {
		return Report{}, ctx.Err()
	}
	if err != nil {
		report.Problems = append(report.Problems, "not all certificates could be checked: "+err.Error())
	}
	for _, c := range report.Certificates {
		problem := fmt.Sprintf("the certificate for %s is %s: %s", strings.Join(c.Names, ","), c.State, c.Mend)
		report.Problems = append(report.Problems, problem)
	}
	report.Problems = append(report.Problems, clienttrust.Problems(s)...)
	report.OK = len(report.Problems) == 0
	return report, nil
}

// checkZones compares every zone at every name server with the primary, and then asks the resolver.
func (r *Report) checkZones(ctx context.Context, s *session.Session, access session.Access) error {
	if len(access.Zones) == 0 {
		return fault.Usage("a key file does not say which zones it is for: give --zone")
	}
	checker, err := s.Checker(access, s.Wait)
	if err != nil {
		return err
	}
	if len(checker.Addresses) == 0 {
		r.Notes = append(r.Notes, "only the primary was asked: name the other servers with --addresses")
	}

	audit := propagation.Audit{Addresses: checker.Addresses, Patience: s.Wait.Timeout, OnWait: checker.OnWait}
	findings, err := audit.Run(ctx, propagation.Subjects(checker.Primary, access.Zones, access.Issued))
	if err != nil {
		return err
	}
	for _, f := range findings {
		if f.Err != nil {
			r.Problems = append(r.Problems, fmt.Sprintf("%s: %v", f.Zone.Zone, f.Err))
			continue
		}
		r.Zones = append(r.Zones, f.Zone)
		for _, server := range f.Lagging() {
			r.Problems = append(r.Problems, fmt.Sprintf("%s: %s", f.Zone.Zone, server))
		}
		r.Notes = append(r.Notes, f.Doubts...)
	}
	r.Notes = slices.Compact(r.Notes)
	return r.checkResolver(ctx, s, access, checker.Primary)
}
