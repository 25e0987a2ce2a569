package acme

import (
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestABindingMakesOneAccount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b := w.binding(w.demo.Login, nil)
	_, err := w.register(newKey(t), binding{ID: b.ID, Key: w.binding(w.demo.Login, nil).Key})
	requireProblem(t, err, "unauthorized")
	_, err = newWorld(t).register(newKey(t), b)
	requireProblem(t, err, "unauthorized")

	cancelled := w.binding(w.demo.Login, nil)
	require.NoError(t, w.demo.Delete(t.Context(), "self/acme-accounts/"+cancelled.ID))
	_, err = w.register(newKey(t), cancelled)
	requireProblem(t, err, "unauthorized")

	var racers sync.WaitGroup
	accounts, errs := make([]*account, 6), make([]error, 6)
	for i := range accounts {
		key := newKey(t)
		racers.Go(func() { accounts[i], errs[i] = w.register(key, b) })
	}
	racers.Wait()
	for i, a := range accounts {
		require.NoError(t, errs[i])
		require.Equal(t, b.ID, a.id(), "keys that one client registers at once share the account")
		a.issue(www)
	}
	require.Len(t, w.read(w.demo.Client, "self/acme-accounts/"+b.ID).Strings("further_thumbprints"), len(accounts)-1)

	again, err := w.register(accounts[0].PrivateKey, b)
	require.NoError(t, err, "a client that lost the answer asks again")
	require.Equal(t, accounts[0].Location, again.Location)
	require.Equal(t, []string{b.ID}, w.list(w.demo.Client, "self/acme-accounts"))

	_, err = again.client.AccountKeyRollover(t.Context(), again.Account, newKey(t))
	require.NoError(t, err)
	for _, a := range accounts {
		_, err = a.tryOrder(www)
		requireProblem(t, err, "malformed")
	}
	_, err = w.register(newKey(t), b)
	requireProblem(t, err, "unauthorized")
}

func TestAUsedBindingIsRefusedFromAnotherAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b := w.binding(w.demo.Login, nil)
	_, err := w.register(newKey(t), b)
	require.NoError(t, err)

	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	w.source.Store(&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true})
	_, err = w.register(newKey(t), b)
	requireProblem(t, err, "unauthorized")
}

func TestAccountsAreListedAndDeactivated(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	byTenant, byOperator := w.account(w.demo.Login, nil), w.account(w.demo.Login, nil)
	byItself, kept := w.account(w.demo.Login, nil), w.account(w.demo.Login, nil)
	page := w.list(w.demo.Client, "self/acme-accounts", [2]string{"limit", "3"})
	require.Len(t, page, 3)
	all := slices.Concat(page, w.list(w.demo.Client, "self/acme-accounts", [2]string{"after", page[2]}))
	require.ElementsMatch(t, []string{byTenant.id(), byOperator.id(), byItself.id(), kept.id()}, all)
	require.Equal(t, all, w.list(w.site.Operator.Client, "tenants/tdemo/acme-accounts"))

	for a, deactivate := range map[*account]func(){
		byTenant: func() { require.NoError(t, w.demo.Delete(t.Context(), "self/acme-accounts/"+byTenant.id())) },
		byOperator: func() {
			require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo/acme-accounts/"+byOperator.id()))
		},
		byItself: func() { w.succeeded(w.post(byItself.message(byItself.Location, `{"status": "deactivated"}`))) },
	} {
		cert, open := a.issue(www), a.order(api)
		require.Equal(t, acme.StatusValid, w.read(w.demo.Client, "self/acme-accounts/"+a.id()).Text("status"))
		deactivate()
		a.requireDead(open, "unauthorized")
		_, err := a.client.GetAccount(t.Context(), acme.Account{PrivateKey: a.PrivateKey})
		requireProblem(t, err, "unauthorized")
		requireProblem(t, a.revoke(cert, acme.ReasonUnspecified), "unauthorized")
		require.Equal(t, notRevoked, w.reason(cert.Certificate))
	}
	kept.issue(www)
}

func (a *account) requireDead(open acme.Order, kind string) {
	a.t.Helper()
	_, err := a.tryOrder(www)
	requireProblem(a.t, err, kind)
	_, err = a.tryFinalize(open, newKey(a.t))
	requireProblem(a.t, err, kind)
}

func TestAccountsAndBindingsDieWithTheirTenant(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, unused := w.account(w.demo.Login, nil), w.binding(w.demo.Login, nil)
	cert, open := a.issue(www), a.order(api)
	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo"))
	require.Equal(t, acme.ReasonCessationOfOperation, w.reason(cert.Certificate))
	a.requireDead(open, "accountDoesNotExist")

	namesake := stacktest.Onboard(t, w.site, "tdemo", fields{"index": 1})
	a.requireDead(open, "accountDoesNotExist")
	_, err := w.register(newKey(t), unused)
	requireProblem(t, err, "unauthorized")
	require.Empty(t, w.list(namesake.Client, "self/acme-accounts"))
	again, err := w.register(a.PrivateKey, w.binding(namesake.Login, nil))
	require.NoError(t, err)
	w.refused(again.fetch(cert.order.Certificate), "malformed")
	again.issue(www)
}

func TestAnAccountGetsNothingOfAnotherTenant(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	neighbour := stacktest.Onboard(t, w.site, "tother",
		fields{"index": 2, "allow_subdomains": true, "allow_wildcards": true, "allow_apex": true, "allow_ip_sans": true})
	owner, other := w.account(w.demo.Login, nil), w.account(neighbour.Login, nil)
	cert, open := owner.issue(www), owner.order(api)
	own := "www.tother." + stack.Domain

	for _, name := range []string{
		www, demoZone, "*." + demoZone, stack.Domain, "*." + stack.Domain, "www.xtother." + stack.Domain, "www.example.org", "10.20.129.5",
	} {
		other.rejects(name)
		other.rejects(own, name)
	}
	_, err := other.client.FinalizeOrder(t.Context(), other.Account, other.order(own), csrFor(t, newKey(t), identifiers(own, www)))
	requireProblem(t, err, "badCSR")

	for _, url := range []string{owner.Location, owner.Orders, open.Location, open.Authorizations[0], cert.order.Certificate} {
		w.succeeded(owner.fetch(url))
		r := other.fetch(url)
		w.refused(r, "unauthorized", "malformed")
		require.NotContains(t, string(r.body), demoZone)
	}
	for _, url := range []string{owner.Location, open.Authorizations[0]} {
		w.refused(w.post(other.message(url, `{"status": "deactivated"}`)), "unauthorized", "malformed")
	}
	_, err = other.tryFinalize(open, newKey(t))
	requireProblem(t, err, "unauthorized", "malformed")
	requireProblem(t, other.revoke(cert, acme.ReasonKeyCompromise), "unauthorized", "malformed")
	require.Equal(t, notRevoked, w.reason(cert.Certificate))

	require.Equal(t, []string{other.id()}, w.list(neighbour.Client, "self/acme-accounts"))
	_, err = neighbour.Read(t.Context(), "self/acme-accounts/"+owner.id())
	require.Equal(t, http.StatusNotFound, stack.Status(err), "%v", err)
	require.NoError(t, neighbour.Delete(t.Context(), "self/acme-accounts/"+owner.id()), "as for an unknown account")
	for _, path := range []string{"as/tdemo/acme-eab", "tenants/tdemo/acme-eab"} {
		_, err = neighbour.Write(t.Context(), path, nil)
		require.Equal(t, http.StatusForbidden, stack.Status(err), "%v", err)
	}
	require.Empty(t, w.list(neighbour.Client, "self/certs"))
	owner.finalize(open, newKey(t))
}

func TestABindingsNamesLimitItsAccount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("tenants/tdemo", fields{"allow_subdomains": true})
	a := w.account(w.demo.Login, fields{"names": "www,*.apps"})
	cert := a.issue(www, "shop.apps."+demoZone)
	for _, name := range []string{api, "a.b.apps." + demoZone} {
		require.Contains(t, a.rejects(www, name), strings.TrimSuffix(name, "."+demoZone))
	}
	outside := w.account(w.demo.Login, nil).issue(api)
	requireProblem(t, a.revoke(outside, acme.ReasonUnspecified), "unauthorized")
	require.Equal(t, notRevoked, w.reason(outside.Certificate))
	require.NoError(t, a.revoke(cert, acme.ReasonSuperseded))
}

func TestAWorkloadsAccountStaysWithinItsRole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	workload := w.workload("www,shop")
	_, err := workload.Write(t.Context(), "self/acme-eab", fields{"names": "api"})
	require.Equal(t, http.StatusForbidden, stack.Status(err), "%v", err)
	_, err = workload.List(t.Context(), "self/acme-accounts")
	require.Equal(t, http.StatusForbidden, stack.Status(err), "%v", err)

	shop := "shop." + demoZone
	w.account(workload, fields{"names": "www"}).rejects(shop)
	a := w.account(workload, nil)
	a.issue(www, shop)
	a.rejects(api)

	forShop, forWWW := a.order(shop), a.order(www)
	w.operate("tenants/tdemo/roles/web", fields{"names": "www"})
	_, err = a.tryFinalize(forShop, newKey(t))
	requireProblem(t, err, "unauthorized")

	entity := "identity/entity/id/" + workload.EntityID
	w.write(w.site.Host.Root, entity, fields{"disabled": true})
	a.requireDead(forWWW, "unauthorized")
	w.write(w.site.Host.Root, entity, fields{"disabled": false})
	a.order(www)

	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo/roles/web"))
	a.requireDead(forWWW, "accountDoesNotExist")
	w.operate("tenants/tdemo/roles/web", fields{"entity_ids": workload.EntityID, "names": "www"})
	a.requireDead(forWWW, "accountDoesNotExist")
	require.Len(t, w.list(w.demo.Client, "self/certs"), 1)
}
