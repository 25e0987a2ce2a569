package cli

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rfc2136"
)

// waitOptions travel in the context of a command that has their flags.
type waitOptions struct {
	wait      bool
	patience  time.Duration
	addresses []string
}

type waitKey struct{}

func waitOptionsOf(ctx context.Context) waitOptions {
	options, _ := ctx.Value(waitKey{}).(waitOptions)
	return options
}

// waits gives a command --wait.
func (a *app) waits(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&waitFlags(cmd).wait, "wait", false, "return only when each of the pool's addresses has the change")
}

// waitFlags gives a command the flags that say whom to wait for, and how long.
func waitFlags(cmd *cobra.Command) *waitOptions {
	var options waitOptions
	options.addFlags(cmd, time.Minute)
	cmd.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		cmd.SetContext(context.WithValue(cmd.Context(), waitKey{}, options))
	}
	return &options
}

func (o *waitOptions) addFlags(cmd *cobra.Command, patience time.Duration) {
	cmd.Flags().DurationVar(&o.patience, "wait-timeout", patience, "how long a name server may take to catch up")
	cmd.Flags().StringSliceVar(&o.addresses, "addresses", nil, "name servers to ask, as `ip[:port]`, in place of the pool's")
}

func (o waitOptions) addressesFor(access dnsAccess) ([]string, error) {
	for _, address := range o.addresses {
		if _, err := netip.ParseAddrPort(rfc2136.HostPort(address)); err != nil {
			return nil, fault.Usage("--addresses: %q is not an IP address, with or without a port", address)
		}
	}
	switch {
	case len(o.addresses) > 0:
		return o.addresses, nil
	case len(access.Addresses) == 0 && o.wait:
		return nil, fault.Usage("--wait does not know which name servers to ask: give --addresses")
	}
	return access.Addresses, nil
}

// wait returns once every address has the zones of the changes, and any further zones, if --wait was given.
// A command names its zones also when it changed nothing, so that its repeat waits for what the first run sent.
func (a *app) wait(ctx context.Context, changes []records.Change, zones ...string) error {
	options := waitOptionsOf(ctx)
	for _, c := range changes {
		zones = append(zones, c.Zone)
	}
	if !options.wait || a.dryRun || len(zones) == 0 {
		return nil
	}
	access, err := a.dnsAccess(ctx)
	if err != nil {
		return err
	}
	checker, err := a.checker(access, options)
	if err != nil {
		return err
	}
	end := time.Now().Add(options.patience)
	var late []error
	for _, zone := range slices.Compact(slices.Sorted(slices.Values(zones))) {
		result, err := checker.Await(ctx, zone, time.Until(end))
		if err != nil {
			return err
		}
		for _, s := range result.Lagging() {
			late = append(late, fault.Unavailable("the primary has %s as asked, but after %s %s", zone, options.patience, s))
		}
	}
	return errors.Join(late...)
}

func (a *app) checker(access dnsAccess, options waitOptions) (propagation.Checker, error) {
	addresses, err := options.addressesFor(access)
	return propagation.Checker{
		Primary: a.dnsClient(access), Addresses: addresses,
		Notice: func(zone string, s propagation.Server) { a.progress("waiting for %s: %s", zone, s) },
	}, err
}
