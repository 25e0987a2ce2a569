package session

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
	"github.com/tenantzone/tenantzone/tenantctl/internal/resolver"
)

// relistAfter is how long name servers are held to one listing. Someone else may have changed the same set since.
const relistAfter = 15 * time.Second

// awaitedSet is a set at a service that the session has changed, or found to be right.
type awaitedSet struct {
	zone, name string
	rrtype     uint16
}

// waitState says what is left to do for an awaitedSet.
type waitState int

const (
	awaitValues waitState = iota
	awaitValuesAndTTL
	// served spares a watcher from asking in each round about all that it finds to be right.
	served
)

// Expect has the next Await wait for a set at a service, although it may not have changed. An earlier run may have written it.
func (s *Session) Expect(zone, name string, rrtype uint16) {
	set := awaitedSet{zone, name, rrtype}
	if _, known := s.awaited[set]; !known {
		s.markAwaited(set, awaitValues)
	}
}

func (s *Session) markAwaited(set awaitedSet, state waitState) {
	if !s.Wait.Enabled || !s.Settings.Provider.IsService() {
		return
	}
	if s.awaited == nil {
		s.awaited = map[awaitedSet]waitState{}
	}
	s.awaited[set] = state
}

// awaitService waits for the sets of the changes, and for those that are expected, or left from an earlier call.
func (s *Session) awaitService(ctx context.Context, changes []records.Change) error {
	for _, change := range changes {
		set := awaitedSet{change.Zone, change.Name, dns.StringToType[change.Type]}
		switch {
		case change.Action == records.Retimed:
			s.markAwaited(set, awaitValuesAndTTL)
		case s.awaited[set] != awaitValuesAndTTL:
			s.markAwaited(set, awaitValues)
		}
	}
	byZone := map[string][]propagation.Want{}
	for set, state := range s.awaited {
		if state != served {
			want := propagation.Want{Name: set.name, Type: set.rrtype, WithTTL: state == awaitValuesAndTTL}
			byZone[set.zone] = append(byZone[set.zone], want)
		}
	}
	access, err := s.Access(ctx)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(s.Wait.Timeout)
	var late []error
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		lagging, err := s.awaitListed(ctx, access.Service, zone, byZone[zone], deadline)
		if err != nil {
			return err
		}
		for _, server := range lagging {
			late = append(late, fault.Unavailable("%s has %s as asked, but after %s %s", s.Settings.Provider, zone, s.Wait.Timeout, server))
		}
		if len(lagging) == 0 {
			for _, want := range byZone[zone] {
				s.markAwaited(awaitedSet{zone, want.Name, want.Type}, served)
			}
		}
	}
	return errors.Join(late...)
}

// awaitListed returns the name servers that do not answer as the service's listing says by the deadline.
func (s *Session) awaitListed(
	ctx context.Context, service backend.Backend, zone string, wants []propagation.Want, deadline time.Time,
) ([]propagation.Server, error) {
	for {
		listing, err := service.List(ctx, zone)
		if err != nil {
			return nil, err
		}
		checker, err := s.ValueChecker(ctx, zone, listing.NameServers, s.Wait)
		if err != nil {
			return nil, err
		}
		left := time.Until(deadline)
		lagging, err := checker.Await(ctx, zone, propagation.Listed(listing, wants), min(left, relistAfter))
		if err != nil || len(lagging) == 0 || left <= relistAfter {
			return lagging, err
		}
	}
}

// CheckResolver refuses a wait at a service that could not find the name servers.
func (o WaitOptions) CheckResolver(setting string) error {
	if len(o.Addresses) == 0 && setting == resolver.None {
		return fault.Usage("the zone's name servers cannot be looked up with --resolver none: name a resolver, or give --addresses")
	}
	return o.Check()
}

// ValueChecker returns what asks the name servers of a zone at a service, or in their place the addresses of the options.
func (s *Session) ValueChecker(ctx context.Context, zone string, hosts []string, options WaitOptions) (propagation.ValueChecker, error) {
	checker := propagation.ValueChecker{OnWait: s.reportWait}
	if err := options.CheckResolver(s.Settings.Resolver); err != nil {
		return checker, err
	}
	for _, address := range options.Addresses {
		checker.Servers = append(checker.Servers, propagation.NameServer{Addresses: []string{rfc2136.HostPort(address)}})
	}
	switch {
	case len(checker.Servers) > 0:
		return checker, nil
	case len(hosts) == 0:
		return checker, fault.Usage("%s names no name servers for %s, as for a private zone: give --addresses", s.Settings.Provider, zone)
	}
	for _, host := range hosts {
		addrs, err := resolver.Addresses(ctx, s.Settings.Resolver, host)
		if err != nil {
			return checker, fault.Unavailable("the name server %s of %s was not found: %w: see --resolver and --addresses", host, zone, err)
		}
		var server propagation.NameServer
		for _, addr := range addrs {
			server.Addresses = append(server.Addresses, netip.AddrPortFrom(addr.Unmap(), 53).String())
		}
		checker.Servers = append(checker.Servers, server)
	}
	return checker, nil
}
