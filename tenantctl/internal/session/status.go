package session

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
)

// zonesAtOnce keeps a tenant with many reverse zones from flooding the name servers.
const zonesAtOnce = 16

// ZoneStatus is what the name servers have of a key's zones.
type ZoneStatus struct {
	// Zones are those for which the primary answered.
	Zones []propagation.Zone
	// Problems has a line for each other zone, and for each server that is not current.
	Problems []string
	Notes    []string
}

// CheckZones compares every zone at every name server with the primary. A server has Wait.Timeout to catch up.
func (s *Session) CheckZones(ctx context.Context, access Access) (ZoneStatus, error) {
	var status ZoneStatus
	if len(access.Zones) == 0 {
		return status, fault.Usage("a key file does not say which zones it is for: give --zone")
	}
	checker, err := s.Checker(access, s.Wait)
	if err != nil {
		return status, err
	}
	if len(checker.Addresses) == 0 {
		status.Notes = []string{"only the primary was asked: name the other servers with --addresses"}
	}

	results := make([]propagation.Zone, len(access.Zones))
	errs := make([]error, len(access.Zones))
	deadline := time.Now().Add(s.Wait.Timeout)
	var group errgroup.Group
	group.SetLimit(zonesAtOnce)
	for i, zone := range access.Zones {
		group.Go(func() error {
			results[i], errs[i] = checker.Await(ctx, zone, time.Until(deadline))
			return nil
		})
	}
	_ = group.Wait() // Each zone's error is in errs.

	for i, zone := range access.Zones {
		if errs[i] != nil {
			status.Problems = append(status.Problems, fmt.Sprintf("%s: %v", zone, errs[i]))
			continue
		}
		status.Zones = append(status.Zones, results[i])
		for _, server := range results[i].Lagging() {
			status.Problems = append(status.Problems, fmt.Sprintf("%s: %s", zone, server))
		}
	}
	return status, nil
}
