package session

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
)

// WaitOptions say which name servers must catch up with the primary, and how long they may take.
type WaitOptions struct {
	// Enabled makes Await wait. A status check and an ACME challenge use the other fields without it.
	Enabled bool
	Timeout time.Duration
	// Addresses, as ip or ip:port, are asked in place of the pool's, or of a service's name servers.
	Addresses []string
}

// Check refuses an address that is not one.
func (o WaitOptions) Check() error {
	for _, address := range o.Addresses {
		if _, err := netip.ParseAddrPort(rfc2136.HostPort(address)); err != nil {
			return fault.Usage("--addresses: %q is not an IP address, with or without a port", address)
		}
	}
	return nil
}

// CheckFor refuses a wait that could not work with a key. A command calls it before it changes anything.
func (o WaitOptions) CheckFor(access Access) error {
	if !o.Enabled {
		return nil
	}
	if access.Service != nil {
		return o.CheckResolver(access.resolver)
	}
	_, err := o.addressesFor(access)
	return err
}

func (o WaitOptions) addressesFor(access Access) ([]string, error) {
	if len(o.Addresses) > 0 {
		return o.Addresses, o.Check()
	}
	if len(access.Addresses) == 0 && o.Enabled {
		return nil, fault.Usage("--wait does not know which name servers to ask: give --addresses")
	}
	return access.Addresses, nil
}

// Checker returns what compares the name servers with the primary.
func (s *Session) Checker(access Access, options WaitOptions) (propagation.Checker, error) {
	addresses, err := options.addressesFor(access)
	if err != nil {
		return propagation.Checker{}, err
	}
	return propagation.Checker{Primary: s.dnsClient(access), Addresses: addresses, OnWait: s.reportWait}, nil
}

func (s *Session) reportWait(zone string, server propagation.Server) {
	s.Progressf("waiting for %s: %s", zone, server)
}

// Await returns once every name server has the zones of the changes, and any further zones, if Wait is enabled.
// A command names its zones even when it changed nothing, so that its repeat waits for what the first run sent.
// At a service it waits for sets, and not for zones: see Expect.
func (s *Session) Await(ctx context.Context, changes []records.Change, zones ...string) error {
	if !s.Wait.Enabled || s.DryRun {
		return nil
	}
	if s.Settings.Provider.IsService() {
		return s.awaitService(ctx, changes)
	}
	for _, change := range changes {
		zones = append(zones, change.Zone)
	}
	if len(zones) == 0 {
		return nil
	}
	access, err := s.Access(ctx)
	if err != nil {
		return err
	}
	checker, err := s.Checker(access, s.Wait)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(s.Wait.Timeout)
	var late []error
	for _, zone := range slices.Compact(slices.Sorted(slices.Values(zones))) {
		result, err := checker.Await(ctx, zone, time.Until(deadline))
		if err != nil {
			return err
		}
		for _, server := range result.Lagging() {
			late = append(late, fault.Unavailable("the primary has %s as asked, but after %s %s", zone, s.Wait.Timeout, server))
		}
	}
	return errors.Join(late...)
}
