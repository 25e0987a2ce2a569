package backend

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
)

const (
	acmeAdmin    = faultTenant + "-admin"
	acmeWorkload = faultTenant + "-vm"
	acmeTenant   = "tenants/" + faultTenant
	www, apiName = "www" + acmeZone, "api" + acmeZone
)

func TestACMEIsOffUntilItIsTurnedOnWithABaseURL(t *testing.T) {
	s := newFaultSite(t)
	require.Contains(t, s.client().want(404, acme.Malformed, s.acme(logical.ReadOperation, acmeDirectory, nil)).Detail, "acme=true")
	_, err := s.eab(acmeAdmin, nil)
	require.ErrorContains(t, err, "acme=true")
	_, err = s.call(logical.UpdateOperation, "config", object{"acme": true})
	require.ErrorContains(t, err, "base_url")
	require.Equal(t, 200, s.withACME().acme(logical.ReadOperation, acmeDirectory, nil).code)
}

func TestAnOrderNeedsNoChallengeAndAlwaysGivesANewCertificate(t *testing.T) {
	c, key := newFaultSite(t).withACME().account(acmeAdmin, nil), catest.Key(t)
	order := c.want(201, "", c.order(www, apiName))
	require.JSONEq(t, `"ready"`, string(order.Status))
	require.Contains(t, string(c.post(order.Authorizations[1], nil).body), `"value":"`+apiName+`"},"challenges":[]`)
	for _, names := range [][]string{{www}, {www, apiName, "db" + acmeZone}, nil} {
		c.want(400, acme.BadCSR, c.finalize(order, key, names...))
	}
	c.want(400, acme.BadCSR, c.finalize(order, c.key, www, apiName))
	leaf := c.download(c.want(200, "", c.finalize(order, key, strings.ToUpper(www), apiName)))
	require.Equal(t, []string{www, apiName}, leaf.DNSNames)
	require.Equal(t, 720*time.Hour+30*time.Second, leaf.NotAfter.Sub(leaf.NotBefore))
	c.want(403, acme.OrderNotReady, c.finalize(order, key, www, apiName))
	require.NotEqual(t, leaf.SerialNumber, c.issue(key, www, apiName).SerialNumber)

	dropped := c.order(www)
	c.want(200, "", c.post(dropped.Authorizations[0], object{"status": "deactivated"}))
	c.want(403, acme.OrderNotReady, c.finalize(dropped, key, www))
	require.Equal(t, 2, strings.Count(string(c.post(c.url+"/orders", nil).Orders), acmeOrder))
	c.want(405, acme.Malformed, c.acme(logical.ReadOperation, c.url, nil))

	c.must(logical.UpdateOperation, acmeTenant, object{"max_certs": 5})
	c.want(429, acme.RateLimited, c.finalize(c.order(www), key, www))
}

func TestOptInsAreCheckedWhenOrderingAndAgainWhenFinalizing(t *testing.T) {
	c := newFaultSite(t).withACME().account(acmeAdmin, nil)
	c.must(logical.UpdateOperation, acmeTenant, object{"networks": "10.1.2.0/24"})
	for option, name := range map[string]string{
		"allow_wildcards": "*" + acmeZone, "allow_apex": acmeZone[1:], "allow_subdomains": "a." + www, "allow_ip_sans": "10.1.2.3",
	} {
		require.Contains(t, c.want(400, acme.RejectedIdentifier, c.order(www, name)).Detail, option)
		c.must(logical.UpdateOperation, acmeTenant, object{option: true})
		require.Equal(t, name, acme.IdentifiersOf(c.issue(catest.Key(t), name))[0].Value)
		order := c.order(name)
		c.must(logical.UpdateOperation, acmeTenant, object{option: false})
		c.want(403, acme.Unauthorized, c.finalize(order, catest.Key(t), name))
	}
}

func TestAnAccountGetsNothingBeyondItsTenantNamesAndRole(t *testing.T) {
	s := newFaultSite(t).withACME()
	owner := s.account(acmeAdmin, nil)
	order := owner.finalize(owner.order(apiName), catest.Key(t), apiName)
	leaf := owner.download(order)
	for _, c := range []*acmeClient{
		s.account(faultBystander+"-admin", nil), s.account(acmeAdmin, object{"names": "www"}), s.account(acmeWorkload, nil),
	} {
		c.want(400, acme.RejectedIdentifier, c.order(apiName))
		for _, url := range []string{order.header.Get("Location"), order.Finalize, order.Authorizations[0], order.Certificate} {
			c.want(404, acme.Malformed, c.post(url, nil))
		}
		c.want(403, acme.Unauthorized, c.post(owner.url, object{"status": "deactivated"}))
		c.want(403, acme.Unauthorized, c.revokeCert(leaf, 0))
		c.url = owner.url
		c.want(400, acme.Malformed, c.order(apiName))
	}
	_, err := s.eab(acmeWorkload, object{"names": "api"})
	require.ErrorContains(t, err, "outside role web")

	foreign := "tenants/" + faultBystander + "/acme-accounts/" + strings.TrimPrefix(owner.url, acmeBase+acmeAccount)
	_, err = s.call(logical.ReadOperation, foreign, nil)
	require.ErrorContains(t, err, "no ACME account")
	s.must(logical.DeleteOperation, foreign, nil)
	owner.want(200, "", owner.post(owner.url, nil))
	s.must(logical.DeleteOperation, strings.Replace(foreign, faultBystander, faultTenant, 1), nil)
	owner.want(401, acme.Unauthorized, owner.order(apiName))
	owner.want(401, acme.Unauthorized, owner.post(acmeNewAccount, object{}))
}

func TestAWorkloadsAccountFollowsItsRoleAndItsEntity(t *testing.T) {
	c := newFaultSite(t).withACME().account(acmeWorkload, nil)
	order := c.want(201, "", c.order(www))
	c.must(logical.UpdateOperation, acmeTenant+"/roles/web", object{"names": "api"})
	c.want(403, acme.Unauthorized, c.finalize(order, catest.Key(t), www))
	c.issue(catest.Key(t), apiName)

	entity := c.backend.System().(*hostSystem).SystemView.(*logical.StaticSystemView).EntityVal
	entity.Disabled = true
	c.want(403, acme.Unauthorized, c.order(apiName))
	c.periodic()
	entity.Disabled = false
	c.want(201, "", c.order(apiName))
}

func TestAnAccountEndsWithItsRoleOrTenantAndANamesakeDoesNotReviveIt(t *testing.T) {
	role := func(s *faultSite, entity string) {
		s.must(logical.UpdateOperation, acmeTenant+"/roles/web", object{"entity_ids": entity, "names": "www"})
	}
	for name, end := range map[string]func(*faultSite){
		"unlisted": func(s *faultSite) { role(s, "another") },
		"entity": func(s *faultSite) {
			s.backend.System().(*hostSystem).SystemView.(*logical.StaticSystemView).EntityVal = nil
		},
		"role": func(s *faultSite) {
			s.must(logical.DeleteOperation, acmeTenant+"/roles/web", nil)
			role(s, acmeWorkload)
		},
		"tenant": func(s *faultSite) {
			require.NoError(t, s.delete(faultTenant))
			require.NoError(t, s.onboard(faultTenant))
			role(s, acmeWorkload)
		},
	} {
		s := newFaultSite(t).withACME()
		c := s.account(acmeWorkload, nil)
		unused, err := s.eab(acmeWorkload, nil)
		require.NoError(t, err)
		end(s)
		c.want(400, acme.AccountDoesNotExist, c.order(www))
		c.want(403, acme.Unauthorized, s.client().register(unused))
		require.Empty(t, s.list(acmeTenant+"/acme-accounts/"), name)

		var fresh object
		require.NoError(t, json.Unmarshal([]byte(s.must(logical.UpdateOperation, acmeTenant+"/acme-eab", nil).whole), &fresh))
		c.want(201, "", c.register(fresh))
		s.periodic()
		stored, err := s.storage.List(t.Context(), acmestore.AccountsPrefix)
		require.NoError(t, err)
		require.Equal(t, []string{fresh["id"].(string)}, stored, name)
	}
}

func TestCredentialsMakeOneAccountEvenAtOnce(t *testing.T) {
	s := newFaultSite(t).withACME()
	credentials, err := s.eab(acmeAdmin, nil)
	require.NoError(t, err)
	before, c := s.storage.writes.Load(), s.client()
	c.want(400, acme.ExternalAccountRequired, c.post(acmeNewAccount, object{}))
	c.want(400, acme.AccountDoesNotExist, c.post(acmeNewAccount, object{"onlyReturnExisting": true}))
	c.want(403, acme.Unauthorized, c.register(object{"id": credentials["id"], "key": strings.Repeat("A", 88)}))
	require.Equal(t, before, s.storage.writes.Load(), "a stranger stores nothing")

	codes := make([]int, 8)
	var group sync.WaitGroup
	for i := range codes {
		group.Go(func() { codes[i] = s.client().register(credentials).code })
	}
	group.Wait()
	slices.Sort(codes)
	require.Equal(t, []int{201, 403, 403, 403, 403, 403, 403, 403}, codes)
}

func TestARequestCannotBeReplayedEvenAfterARestart(t *testing.T) {
	c := newFaultSite(t).withACME().account(acmeAdmin, nil)
	request := c.signed(acmeNewOrder, orderOf(www))
	order := c.want(201, "", c.acme(logical.UpdateOperation, acmeNewOrder, request))
	c.want(400, acme.BadNonce, c.acme(logical.UpdateOperation, acmeNewOrder, request))
	c.restart()
	require.NotEmpty(t, c.want(400, acme.BadNonce, c.acme(logical.UpdateOperation, acmeNewOrder, request)).header.Get("Replay-Nonce"))
	c.want(200, "", c.finalize(order, catest.Key(t), www))
}

func TestAKeyChangeRetiresTheOldKeyAndRefusesOneInUse(t *testing.T) {
	s := newFaultSite(t).withACME()
	c, other, key := s.account(acmeAdmin, nil), s.account(faultBystander+"-admin", nil), catest.Key(t)
	require.Equal(t, other.url, c.want(409, acme.Malformed, c.changeKey(other.key)).header.Get("Location"))
	c.want(200, "", c.changeKey(key))
	c.want(400, acme.Malformed, c.order(www))
	c.want(400, acme.AccountDoesNotExist, c.post(acmeNewAccount, object{"onlyReturnExisting": true}))
	c.key = key
	require.Equal(t, c.url, c.want(200, "", c.post(acmeNewAccount, object{"onlyReturnExisting": true})).header.Get("Location"))
}

func TestRevocationByTheAccountOrByTheCertificatesKey(t *testing.T) {
	s := newFaultSite(t).withACME()
	c, holder, stranger := s.account(acmeAdmin, nil), s.client(), s.client()
	first, second := c.issue(holder.key, www), c.issue(holder.key, apiName)
	c.want(400, acme.BadRevocationReason, c.revokeCert(first, 6))
	c.want(200, "", c.revokeCert(first, 4))
	c.want(400, acme.AlreadyRevoked, c.revokeCert(first, 0))

	c.want(403, acme.Unauthorized, stranger.revokeCert(second, 0))
	template := &x509.Certificate{SerialNumber: second.SerialNumber}
	forged, err := x509.CreateCertificate(rand.Reader, template, template, stranger.key.Public(), stranger.key)
	require.NoError(t, err)
	c.want(400, acme.Malformed, stranger.revokeCert(&x509.Certificate{Raw: forged}, 0))
	require.Len(t, s.crl().RevokedCertificateEntries, 3)

	c.want(200, "", holder.revokeCert(first, 1))
	require.Len(t, s.crl().RevokedCertificateEntries, 4)
	require.Contains(t, c.want(400, acme.BadCSR, c.finalize(c.order(www), holder.key, www)).Detail, "compromised")
}

func TestARevocationOrANewCAMovesTheRenewalWindowIntoThePast(t *testing.T) {
	c := newFaultSite(t).withACME().account(acmeAdmin, nil)
	revoked, kept := c.issue(catest.Key(t), www), c.issue(catest.Key(t), apiName)
	info := func(leaf *x509.Certificate) acmeAnswer {
		return c.want(200, "", c.acme(logical.ReadOperation, acmeRenewalInfo+"/"+certID(leaf), nil))
	}
	c.want(200, "", c.revokeCert(revoked, 0))
	require.True(t, info(revoked).Window.End.Before(time.Now()))
	require.WithinDuration(t, kept.NotAfter.Add(-240*time.Hour), info(kept).Window.Start, 0)
	require.WithinDuration(t, kept.NotAfter.Add(-120*time.Hour), info(kept).Window.End, 0)
	require.Equal(t, "3600", info(kept).header.Get("Retry-After"))
	c.want(404, acme.Malformed, c.acme(logical.ReadOperation, acmeRenewalInfo+"/AAAA"+certID(kept), nil))
	c.ceremony()
	require.True(t, info(kept).Window.End.Before(time.Now()))

	replace := func(name string) acmeAnswer {
		request := orderOf(name)
		request["replaces"] = certID(kept)
		return c.post(acmeNewOrder, request)
	}
	c.want(400, acme.Malformed, replace(www))
	require.Contains(t, string(c.want(201, "", replace(apiName)).body), certID(kept))
	c.want(200, "", c.finalize(replace(apiName), catest.Key(t), apiName))
	c.want(409, acme.AlreadyReplaced, replace(apiName))
}

// testdata/format1-acme.json adds ACME to format1.json: credentials, two accounts and two orders. It never changes.
func TestStoredAccountsAndOrdersOpenAndAnswerAsDescribed(t *testing.T) {
	const (
		workload = "6ba2b4ec2b2f9d3d9a19849b16855ac059dd3ec8130305e6"
		retired  = "6ba2b4ec2b2f9d3d72d1676a1f6270719faa0642945f37be"
		unused   = "6ba2b4ec2b2f9d3da7ca00dded5a457dbcc7248820b11dff"
	)
	s := &faultSite{t: t, storage: &faultStorage{}}
	load(t, s.storage, "format1.json")
	require.Subset(t, certsMount{mount(t, s.storage, 0), t}.call(logical.ReadOperation, "config", nil),
		object{"acme": false, "acme_ttl": int64(2592000)})
	load(t, s.storage, "format1-acme.json")
	s.backend = mountAt(t, s.storage, 0, func() time.Time { return time.Unix(1798219500, 0) })
	m := certsMount{s.backend, t}

	require.Equal(t, []string{retired, workload}, s.list(acmeTenant+"/acme-accounts/"))
	require.Equal(t, "deactivated", m.call(logical.ReadOperation, acmeTenant+"/acme-accounts/"+retired, nil)["status"])
	require.Subset(t, m.call(logical.ReadOperation, acmeTenant+"/acme-accounts/"+workload, nil), object{
		"status": "valid", "role": "web", "entity_id": "vm", "names": []string{"www"}, "contact": []string{"mailto:ops@example.org"},
	})
	require.Equal(t, acmeBase+acmeDirectory, m.call(logical.UpdateOperation, acmeTenant+"/acme-eab", nil)["directory"])
	c := s.client()
	c.want(201, "", c.register(object{
		"id": unused, "key": "R_-JpPn5gE1OwN5GKf7VOgKOlgKN2rRL9a6Yq47YFLANm7wPpNr959YBuOwiiTapfq5TiUcz7orIk6i64lon377f",
	}))

	locked, err := s.backend.accounts.Store.Lock(t.Context(), acmestore.ID(workload).Tenant())
	require.NoError(t, err)
	defer locked.Unlock()
	orders, err := locked.Orders(t.Context())
	require.NoError(t, err)
	require.Len(t, orders, 2)
	require.ElementsMatch(t, []acme.Status{acme.Valid, acme.Invalid}, []acme.Status{orders[0].Status(), orders[1].Status()})
}
