package acmestore

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/jwstest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

type world struct {
	LockedTenant
	t       *testing.T
	storage *storetest.Storage
	clock   time.Time
}

// newWorld does not take the tenant's lock, since one goroutine uses it.
func newWorld(t *testing.T) *world {
	w := &world{t: t, storage: &storetest.Storage{}, clock: catest.Now}
	w.LockedTenant = LockedTenant{Store: New(w.storage, func() time.Time { return w.clock }), tenant: site.NewTenantID()}
	return w
}

func (w *world) invite(entity string) (*Account, error) {
	return w.NewCredentials(w.t.Context(), nil, Holder{EntityID: entity}, site.Requester{}, time.Hour)
}

func (w *world) key() (key acme.Key) {
	text, err := jwstest.JWK(catest.Key(w.t)).MarshalJSON()
	require.NoError(w.t, err)
	require.NoError(w.t, key.UnmarshalJSON(text))
	return key
}

func (w *world) register(entity string) *Account {
	account, err := w.invite(entity)
	require.NoError(w.t, err)
	account, err = w.Register(w.t.Context(), account.ID, Registration{Key: w.key()})
	require.NoError(w.t, err)
	return account
}

// after lets time pass, tidies, and counts the records.
func (w *world) after(d time.Duration) int {
	w.clock = w.clock.Add(d)
	require.NoError(w.t, w.Tidy(w.t.Context(), func(context.Context, site.TenantID, Holder) (bool, error) { return false, nil }))
	return len(w.storage.Snapshot())
}

func TestUnusedCredentialsAreBoundedAndExpire(t *testing.T) {
	w := newWorld(t)
	fill := func(entity string) (count int) {
		for ; ; count++ {
			if _, err := w.invite(entity); err != nil {
				require.ErrorContains(t, err, "which is the most")
				return count
			}
		}
	}
	first, err := w.invite("vm")
	require.NoError(t, err)
	require.Equal(t, 99, fill("vm"))
	require.Equal(t, 900, fill(""))
	require.Zero(t, fill("other"))

	w.clock = w.clock.Add(time.Hour)
	_, err = w.Register(t.Context(), first.ID, Registration{Key: w.key()})
	require.Error(t, err)
	require.Equal(t, 1000, fill(""))
	require.Len(t, w.storage.Snapshot(), 1000)
}

func TestAccountsAreBoundedAndADeactivatedOneGivesWay(t *testing.T) {
	w := newWorld(t)
	var last *Account
	for range 1000 {
		last = w.register("vm")
	}
	_, err := w.invite("vm")
	require.ErrorContains(t, err, "entity vm has 1000 ACME accounts")
	_, err = w.Deactivate(t.Context(), last.ID)
	require.NoError(t, err)
	w.register("vm")
	require.Len(t, w.storage.Snapshot(), 1000)
}

func TestTheNamesOfAccountsAreBounded(t *testing.T) {
	w := newWorld(t)
	entry, err := scope.ParseEntry("www", []string{"a.example.net"})
	require.NoError(t, err)
	inviteLarge := func() (*Account, error) {
		return w.NewCredentials(t.Context(), slices.Repeat([]scope.Entry{entry}, 100), Holder{EntityID: "vm"}, site.Requester{}, time.Hour)
	}
	var small []*Account
	for range 10 {
		small = append(small, w.register("vm"))
	}
	for range 90 {
		_, err = inviteLarge()
		require.NoError(t, err)
	}
	for _, account := range small {
		_, err = w.Deactivate(t.Context(), account.ID)
		require.NoError(t, err)
	}
	_, err = inviteLarge()
	require.ErrorContains(t, err, "entity vm has 1000 ACME accounts")
	require.Len(t, w.storage.Snapshot(), 100, "a refusal deletes nothing")

	w.clock = w.clock.Add(time.Hour)
	_, err = inviteLarge()
	require.NoError(t, err)
	require.Len(t, w.storage.Snapshot(), 100, "one large record gave way")
}

func TestOrdersAreBoundedAndAFinishedOneGivesWay(t *testing.T) {
	w := newWorld(t)
	account := w.register("vm")
	var order *Order
	var err error
	for range 100 {
		order, err = w.AddOrder(t.Context(), account, acme.OrderRequest{})
		require.NoError(t, err)
	}
	_, err = w.AddOrder(t.Context(), account, acme.OrderRequest{})
	require.ErrorContains(t, err, "100 open ACME orders")
	var problem *acme.Problem
	require.ErrorAs(t, err, &problem)
	require.Equal(t, time.Minute, problem.RetryAfter)
	_, err = w.FinishOrder(t.Context(), *account, *order, "1", w.clock)
	require.NoError(t, err)
	_, err = w.AddOrder(t.Context(), account, acme.OrderRequest{})
	require.NoError(t, err)
	require.Equal(t, 101, w.after(orderLife-time.Second))
	require.Equal(t, 1, w.after(time.Second))
}

func TestAnAccountOutlastsItsCertificatesAndIsThenTidied(t *testing.T) {
	const day = 24 * time.Hour
	w := newWorld(t)
	w.register("idle")
	busy := w.register("busy")
	_, err := w.Deactivate(t.Context(), w.register("retired").ID)
	require.NoError(t, err)
	order, err := w.AddOrder(t.Context(), busy, acme.OrderRequest{})
	require.NoError(t, err)
	_, err = w.FinishOrder(t.Context(), *busy, *order, "1", w.clock.Add(365*day))
	require.NoError(t, err)
	require.Equal(t, []int{3, 2, 1, 1, 0}, []int{w.after(6 * day), w.after(day), w.after(83 * day), w.after(365 * day), w.after(day)})
	require.Empty(t, w.byKey)
}
