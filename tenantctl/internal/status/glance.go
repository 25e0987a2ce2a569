package status

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
	"github.com/tenantzone/tenantzone/tenantctl/internal/resolver"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

const (
	// glanceTimeout is how long the name servers may take together, and after them the resolver.
	glanceTimeout = 1500 * time.Millisecond
	// glancePatience lets a secondary catch up with a change that was made just now.
	glancePatience = 300 * time.Millisecond
)

// ZoneGlance is whether one zone resolves.
type ZoneGlance struct {
	propagation.Zone
	// Err is the primary's. With it, Zone has only the name.
	Err error
	// Miss is nil unless the resolver has answered, and does not lead to the zone.
	Miss *resolver.Miss

	// source tells the zone from another of its name.
	source string
}

// Glance is whether some zones resolve.
type Glance struct {
	Zones []ZoneGlance
	// Resolver is the address of the one that answered. If it is empty, either ResolverErr says why, or none was to be asked.
	Resolver    string
	ResolverErr error
}

// Glancer is a quick Check of a tenant's zones, for someone who waits at a screen. It compares serials and no records,
// gives up on a server soon, and looks at no certificate.
type Glancer struct {
	checker  propagation.Checker
	resolver string
	// severalViews means that the resolver may rightly lead to another pool's zone of the same name.
	severalViews bool
}

// NewGlancer takes what it needs of the session, so that Glance can run beside the session's other work.
func NewGlancer(ctx context.Context, s *session.Session, access session.Access) (Glancer, error) {
	checker, err := s.Checker(access, session.WaitOptions{})
	checker.Primary.RetryFor, checker.Primary.Timeout = 0, glanceTimeout
	return Glancer{checker, s.Settings.Resolver, hasSeveralViews(ctx, s, access)}, err
}

// Glance asks about all the zones at once, so give it few.
func (g Glancer) Glance(ctx context.Context, zones []string) Glance {
	glance := Glance{Zones: make([]ZoneGlance, len(zones))}
	var all sync.WaitGroup
	for i, zone := range zones {
		all.Go(func() { glance.Zones[i] = g.askServers(ctx, zone) })
	}
	all.Wait()
	if g.resolver != resolver.None {
		glance.Resolver, glance.ResolverErr = g.askResolver(ctx, glance.Zones)
	}
	return glance
}

func (g Glancer) askServers(ctx context.Context, zone string) ZoneGlance {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	result := ZoneGlance{Zone: propagation.Zone{Zone: zone}}
	soa, err := g.checker.Primary.SOA(ctx, zone)
	if err != nil {
		result.Err = err
		return result
	}
	result.source = resolver.Source(soa)
	found, err := g.checker.Await(ctx, zone, glancePatience)
	if found.Zone == "" { // With a zone, an error says only that some server took too long.
		result.Err = err
		return result
	}
	for i, server := range found.Servers {
		if server.State == "" {
			found.Servers[i] = propagation.Server{Address: g.checker.Addresses[i], State: propagation.Unreachable}
		}
	}
	result.Zone = found
	return result
}

// askResolver notes each miss in its zone, and returns the resolver's address if it was asked.
func (g Glancer) askResolver(ctx context.Context, zones []ZoneGlance) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	sources := map[string][]string{}
	byName := map[string]*ZoneGlance{}
	for i, zone := range zones {
		if zone.Err == nil {
			sources[zone.Zone.Zone], byName[zone.Zone.Zone] = []string{zone.source}, &zones[i]
		}
	}
	if len(sources) == 0 {
		return "", nil
	}
	asked, err := resolver.New(g.resolver, glanceTimeout/3)
	if err != nil {
		return "", err
	}
	misses, err := asked.Check(ctx, sources)
	if err != nil && ctx.Err() != nil {
		return "", errors.New("the resolver " + asked.Address() + " gives no answer in time")
	}
	if err != nil {
		return "", err
	}
	for _, miss := range misses {
		if !miss.Foreign || !g.severalViews {
			byName[miss.Zone].Miss = &miss
		}
	}
	return asked.Address(), nil
}
