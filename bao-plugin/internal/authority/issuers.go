package authority

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// Issuer is a CA that the engine holds. Only the active one signs certificates; each signs its own CRL.
type Issuer struct {
	*ca.Issuer
	Active bool
}

// Issuers returns every issuer in order of ID, and none before the first ceremony has ended. Callers share the list, and
// must not change it.
func (a *Authority) Issuers(ctx context.Context) ([]Issuer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.all != nil {
		return a.all, nil
	}
	state, err := a.ceremony(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := a.storage.List(ctx, issuersPrefix)
	if err != nil {
		return nil, fmt.Errorf("listing the issuers in storage: %w", err)
	}
	slices.Sort(ids)
	all := make([]Issuer, len(ids))
	for i, id := range ids {
		key, chain, err := a.issuer(ctx, id)
		if err != nil {
			return nil, err
		}
		if all[i].Issuer, err = ca.NewIssuer(key, chain); err != nil {
			return nil, err
		}
		all[i].Active = id == state.Active
	}
	a.all = all
	return all, nil
}

// Issuer returns one issuer, and refuses an unknown ID. Once the cache is filled, neither costs a read from storage.
func (a *Authority) Issuer(ctx context.Context, id string) (Issuer, error) {
	all, err := a.Issuers(ctx)
	if err != nil {
		return Issuer{}, err
	}
	for _, issuer := range all {
		if issuer.ID == id {
			return issuer, nil
		}
	}
	return Issuer{}, refusal.NotFound("there is no issuer %s: list issuers for the IDs, or import its key at config/ca", refusal.Quote(id))
}
