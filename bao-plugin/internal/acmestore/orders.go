package acmestore

import (
	"context"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
)

const (
	// orderLife can be short, since no order waits for a challenge.
	orderLife = time.Hour
	// orderRetry is how long a client waits at the limit of orders. Most orders are finalized in seconds, which makes room.
	orderRetry = time.Minute
)

// Order is an ACME order. It has one authorization for each identifier. Its slices are shared between copies.
type Order struct {
	ID      ID `json:"id"`
	Account ID `json:"account"`
	// EntityID is that of the account's holder.
	EntityID    string            `json:"entity_id,omitempty"`
	Identifiers []acme.Identifier `json:"identifiers"`
	// GivenUp is the positions of the authorizations that the client has deactivated.
	GivenUp  []int  `json:"given_up,omitempty"`
	Replaces string `json:"replaces,omitempty"`
	// Serial is empty until the order is finalized.
	Serial revocation.Serial `json:"serial,omitempty"`
	EndsAt time.Time         `json:"ends_at"`
}

// Status returns the order's state.
func (o Order) Status() acme.Status {
	switch {
	case o.Serial != "":
		return acme.Valid
	case len(o.GivenUp) > 0:
		return acme.Invalid
	}
	return acme.Ready
}

// Order returns one of an account's orders. Another's gets the same answer as an unknown one.
func (t LockedTenant) Order(ctx context.Context, account, id ID) (order *Order, err error) {
	if err := t.view(ctx, func() { order = t.orders.get(id) }); err != nil {
		return nil, err
	}
	if order == nil || order.Account != account || !t.now().Before(order.EndsAt) {
		return nil, acme.NotFound("the account has no order %s, and orders last an hour: make a new one", refusal.Quote(string(id)))
	}
	return order, nil
}

// Orders returns the tenant's orders, in no order. The caller must not change them.
func (t LockedTenant) Orders(ctx context.Context) (orders []*Order, err error) {
	err = t.view(ctx, func() {
		for _, order := range t.orders[t.tenant] {
			if t.now().Before(order.EndsAt) {
				orders = append(orders, order)
			}
		}
	})
	return orders, err
}

// AddOrder stores an order whose identifiers the caller has found the account to be allowed.
func (t LockedTenant) AddOrder(ctx context.Context, account *Account, request acme.OrderRequest) (*Order, error) {
	var slots []slot
	err := t.view(ctx, func() {
		for id, o := range t.orders[t.tenant] {
			slots = append(slots, slot{id, o.EntityID, o.EndsAt, o.Status() != acme.Ready || !t.now().Before(o.EndsAt), 1})
		}
	})
	if err == nil {
		err = orderLimit.makeRoom(slots, account.Holder.EntityID, 1, func(id ID) error { return t.putOrder(ctx, id, nil) })
	}
	if refusal.CodeOf(err) == api.CodeLimitReached {
		return nil, acme.Limited(err, orderRetry)
	}
	if err != nil {
		return nil, err
	}
	order := &Order{
		ID: newID(t.tenant), Account: account.ID, EntityID: account.Holder.EntityID,
		Identifiers: request.Identifiers, Replaces: request.Replaces, EndsAt: t.nowInSeconds().Add(orderLife),
	}
	return order, t.putOrder(ctx, order.ID, order)
}

// DeactivateAuthorization deactivates one of an order's authorizations.
func (t LockedTenant) DeactivateAuthorization(ctx context.Context, order Order, position int) (*Order, error) {
	if slices.Contains(order.GivenUp, position) {
		return &order, nil
	}
	order.GivenUp = append(slices.Clone(order.GivenUp), position)
	return &order, t.putOrder(ctx, order.ID, &order)
}

// FinishOrder gives an order its certificate. The account's life is extended first, so that no client has a certificate
// that outlasts the account that must renew it.
func (t LockedTenant) FinishOrder(
	ctx context.Context, account Account, order Order, serial revocation.Serial, notAfter time.Time,
) (*Order, error) {
	if keep := notAfter.Add(keepIdle); account.EndsAt.Before(keep) {
		account.EndsAt = keep.Add(24 * time.Hour) // The slack saves this write for the rest of the day.
		if err := t.putAccount(ctx, account.ID, &account); err != nil {
			return nil, err
		}
	}
	order.Serial = serial
	return &order, t.putOrder(ctx, order.ID, &order)
}
