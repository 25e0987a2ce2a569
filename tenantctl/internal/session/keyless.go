package session

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// keylessAccess is for a workload's dry run. Taking a key would create a lease, and a dry run should leave no trace, so
// it reads the zones by unsigned queries.
func keylessAccess(tenant api.Tenant, roleName string) (Access, error) {
	role, err := chooseRole(tenant.Roles, roleName)
	if err != nil {
		return Access{}, err
	}
	return Access{
		Server:    tenant.View.Server,
		Zones:     tenant.View.Zones,
		Addresses: tenant.View.Addresses,
		AutoPTR:   tenant.AutoPTR,
		Issued:    &api.Key{Names: role.Names, Types: role.Types},
		keyless:   &tenant,
	}, nil
}

// chooseRole picks the role that the engine's creds path would: the named one, or else the caller's only one.
func chooseRole(roles map[string]api.RoleScope, name string) (api.RoleScope, error) {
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

// unsignedQueriesReachOwnView reports whether unsigned queries get the view that a key would. The server chooses their
// view by the client's address, and a plan that is made from the records of another view is wrong.
func (s *Session) unsignedQueriesReachOwnView(ctx context.Context, access Access) (bool, error) {
	tenant := access.keyless
	soa, err := s.dnsClient(access).SOA(ctx, tenant.Zone)
	// An error code may come from whatever serves the clients outside the pool, such as a forwarder's SERVFAIL. A key may
	// get past that, but it cannot help when the server does not answer at all.
	noAnswer := fault.Is(err, fault.KindUnavailable) && rfc2136.Rcode(err) == dns.RcodeSuccess
	if noAnswer || ctx.Err() != nil {
		return false, err
	}
	onlyView := len(tenant.Pools) == 1
	return err == nil && (onlyView || strings.EqualFold(soa.Ns, dns.Fqdn(tenant.View.Primary))), nil
}

// useKeyInDryRun has the rest of a workload's dry run read with a key, as a real run does.
func (s *Session) useKeyInDryRun(reason string) {
	s.dryRunNeedsKey = true
	s.Progressf("this dry run takes a key and gives it back at the end, since %s", reason)
}
