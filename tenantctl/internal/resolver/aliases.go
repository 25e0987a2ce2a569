package resolver

import (
	"context"
	"fmt"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// checkAliases returns a miss for a classless zone (RFC 2317) that no CNAME leads into, since clients never ask for such a
// zone by its name. It tries an address in the middle, because a parent that is kept by hand may leave out both ends.
func (r *Resolver) checkAliases(ctx context.Context, zone string) ([]Miss, error) {
	name, err := dnsname.Parse(zone)
	aliases := reverse.Aliases(name)
	if len(aliases) == 0 {
		return nil, err
	}
	alias := aliases[len(aliases)/2]
	reply, err := r.ask(ctx, alias.Name.String(), dns.TypeCNAME)
	if err != nil {
		return nil, fmt.Errorf("the resolver %s gives no answer for %s: %w", r.Address(), alias.Name, err)
	}
	for _, record := range reply.Answer {
		if cname, ok := record.(*dns.CNAME); ok && dns.CanonicalName(cname.Target) == alias.Target.String() {
			return nil, nil
		}
	}
	return []Miss{{Zone: zone, Got: fmt.Sprintf("%s has no CNAME to %s", alias.Name, alias.Target)}}, nil
}
