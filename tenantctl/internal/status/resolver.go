package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/tenantctl/internal/resolver"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

const (
	resolverTimeout = 5 * time.Second
	otherResolver   = "If clients use another resolver, name it with --resolver, or give --resolver " + resolver.None
)

// checkResolver asks the resolver for each zone that the primary has answered for.
func (r *Report) checkResolver(ctx context.Context, s *session.Session, access session.Access, primary rfc2136.Client) error {
	if s.Settings.Resolver == resolver.None {
		return nil
	}
	sources := map[string][]string{}
	for _, zone := range r.Zones {
		soa, err := primary.SOA(ctx, zone.Zone)
		if err != nil {
			return err
		}
		sources[zone.Zone] = []string{resolver.Source(soa)}
	}
	if len(sources) == 0 {
		return nil
	}
	asked, err := resolver.New(s.Settings.Resolver, resolverTimeout)
	if err != nil {
		r.Problems = append(r.Problems, fmt.Sprintf("%v. %s", err, otherResolver))
		return nil
	}
	mend := resolver.Mend(s.Settings.Mount + "/delegations")
	misses, err := asked.Check(ctx, sources)
	if err != nil {
		r.Problems = append(r.Problems, fmt.Sprintf("%v: check that it runs. If it does, %s. %s", err, mend, otherResolver))
		return nil
	}
	if hasSeveralViews(ctx, s, access) {
		misses = r.noteOtherViews(misses)
	}
	r.Resolver = &Resolver{Address: asked.Address(), OK: len(misses) == 0}
	for _, miss := range misses {
		r.Problems = append(r.Problems, fmt.Sprintf("the resolver %s does not lead to %s", asked.Address(), miss))
	}
	if len(misses) > 0 {
		r.Problems[len(r.Problems)-1] += fmt.Sprintf(": %s. %s", mend, otherResolver)
	}
	return nil
}

func hasSeveralViews(ctx context.Context, s *session.Session, access session.Access) bool {
	if access.Issued == nil {
		return false
	}
	tenant, err := s.Tenant(ctx)
	return err == nil && len(tenant.Pools) > 1
}

// noteOtherViews returns the misses that remain if another zone of the same name is taken for another pool's view of it.
// A key does not say what the other pools' SOAs are.
func (r *Report) noteOtherViews(misses []resolver.Miss) []resolver.Miss {
	return slices.DeleteFunc(misses, func(miss resolver.Miss) bool {
		if miss.Foreign {
			note := fmt.Sprintf("the resolver does not give this key's view of %s: `tenantctl doctor` checks every pool", miss)
			r.Notes = append(r.Notes, note)
		}
		return miss.Foreign
	})
}
