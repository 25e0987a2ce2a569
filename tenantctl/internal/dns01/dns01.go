// Package dns01 publishes the answers to ACME's DNS challenges, and removes them again. The zones are on a DNS server
// (server.go) or at a service (service.go).
package dns01

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
)

const ttl = 60

// Answer is one TXT value that a CA will look for.
type Answer struct{ Name, Value string }

func (a Answer) record(ttl uint32) dns.RR { return records.TXT(dns.Fqdn(a.Name), a.Value, ttl) }

// Zones is a Server or a Service.
type Zones interface {
	findZone(ctx context.Context, name string) (string, error)
	// aliasAt returns the target of the alias that keeps a name from holding a TXT record, or nothing.
	aliasAt(ctx context.Context, name string) (string, error)
	// add reports whether any of the answers may be in the zone now, also with an error.
	add(ctx context.Context, zone string, answers []Answer) (mayBeThere bool, err error)
	remove(ctx context.Context, zone string, answers []Answer) error
	// await returns the name servers that lack the answers when the timeout ends.
	await(ctx context.Context, zone string, answers []Answer, timeout time.Duration) ([]propagation.Server, error)
}

// Solver changes single values, so it leaves those of other clients alone.
type Solver struct {
	Zones Zones
	// Timeout is how long the name servers may take.
	Timeout time.Duration
	// Notice gets a line for each value that could not be removed.
	Notice func(text string)
}

// Publish calls validate while every name server has the answers. It removes them however that ends, also once ctx has ended.
func (s Solver) Publish(ctx context.Context, answers []Answer, validate func() error) error {
	byZone := map[string][]Answer{}
	for _, answer := range answers {
		name, zone, err := s.locate(ctx, answer.Name)
		if err != nil {
			return err
		}
		byZone[zone] = append(byZone[zone], Answer{name, answer.Value})
	}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		mayBeThere, err := s.Zones.add(ctx, zone, byZone[zone])
		if mayBeThere {
			defer s.remove(ctx, zone, byZone[zone])
		}
		if err != nil {
			return err
		}
	}
	if err := s.await(ctx, byZone); err != nil {
		return err
	}
	return validate()
}

func (s Solver) remove(ctx context.Context, zone string, answers []Answer) {
	if err := s.Zones.remove(context.WithoutCancel(ctx), zone, answers); err != nil {
		for _, answer := range answers {
			s.Notice(fmt.Sprintf("the TXT value %s may be left at %s, so remove it with tenantctl dns: %v", answer.Value, answer.Name, err))
		}
	}
}

func (s Solver) await(ctx context.Context, byZone map[string][]Answer) error {
	end := time.Now().Add(s.Timeout)
	var late []error
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		lagging, err := s.Zones.await(ctx, zone, byZone[zone], time.Until(end))
		if err != nil {
			return err
		}
		for _, server := range lagging {
			late = append(late,
				fault.Unavailable("the CA was not asked to look at %s, since after %s %s: see --wait-timeout and --addresses",
					zone, s.Timeout, server))
		}
	}
	return errors.Join(late...)
}
