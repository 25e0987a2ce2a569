package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rfc2136"
)

// accessWithoutKey is for a workload's dry run. A key from creds would take a lease, so it reads by unsigned queries.
func (a *app) accessWithoutKey(tenant engine.Tenant) (dnsAccess, error) {
	role, err := chooseRole(tenant.Roles, a.settings.Role)
	if err != nil {
		return dnsAccess{}, err
	}
	view := tenant.View
	return dnsAccess{
		Server: view.Server, Zones: view.Zones, Addresses: view.Addresses, AutoPTR: tenant.AutoPTR,
		Issued: &engine.Key{Names: role.Names, Types: role.Types}, keyless: &tenant,
	}, nil
}

// chooseRole chooses as creds does.
func chooseRole(roles map[string]engine.Role, name string) (engine.Role, error) {
	names := slices.Sorted(maps.Keys(roles))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	role, found := roles[name]
	if !found {
		return role, fault.Refused("name one of the caller's roles with --role: %s", strings.Join(names, ", "))
	}
	return role, nil
}

// getsOwnView reports whether unsigned queries get the view that a key would, since a plan from another's records is wrong.
func (a *app) getsOwnView(ctx context.Context, access dnsAccess) (bool, error) {
	tenant := access.keyless
	soa, err := a.dnsClient(access).SOA(ctx, tenant.Zone)
	// Any rcode may come from what serves the clients outside the pool, such as a forwarder's SERVFAIL.
	silent := fault.Is(err, fault.KindUnavailable) && rfc2136.Rcode(err) == dns.RcodeSuccess
	if silent || ctx.Err() != nil {
		return false, err // a key would not help
	}
	onlyView := len(tenant.Pools) == 1
	return err == nil && (onlyView || strings.EqualFold(soa.Ns, dns.Fqdn(tenant.View.Primary))), nil
}

// useKeyInDryRun has the rest of a workload's dry run read with a key, as a real run does.
func (a *app) useKeyInDryRun(reason string) {
	a.dryRunNeedsKey = true
	a.progress("this dry run takes a key and gives it back at the end, since %s", reason)
}
