package goclient_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// world is a site that is set up and used through the typed client alone.
type world struct {
	*wire
	site     *stack.Site
	operator *api.Client
}

func TestTheClientsAnswersHaveExactlyTheEnginesFields(t *testing.T) {
	t.Parallel()
	site := stacktest.EmptySite(t, stacktest.SharedHost(t))
	w := world{wire: newWire(t, site), site: site}
	w.operator = w.client(site.Operator)

	w.configure()
	administrator := w.onboard()
	w.useKeys(administrator)
	w.useRole()
	w.makeCA(administrator.Self())
	w.useCertificates(administrator.Self())
	w.useACME(administrator.Self())
	w.useDNSSEC(administrator.Self())
	w.pollAsAServer()
	w.check(w.operator.Pools().DNSSEC(t.Context(), "default"))
	w.checkAllSent()

	require.NoError(t, administrator.Logout(t.Context()))
	require.NoError(t, w.operator.Tenants().Delete(t.Context(), "tdemo"))
	_, err := administrator.Self().Get(t.Context())
	require.Equal(t, api.CodeNoTenant, api.CodeOf(err), "%v", err)
}

func (w world) configure() {
	ctx, pools := w.t.Context(), w.operator.Pools()
	w.check(w.operator.WriteSite(ctx, api.SiteRequest{
		Domain: new(stack.Domain), Organization: new(stack.Organization), Site: new(stack.SiteName),
		TenantNetwork: new(stack.TenantNetwork),
	}))
	w.check(w.operator.Site(ctx))
	w.check(w.operator.Plugin(ctx))
	pool := api.PoolRequest{Nameservers: []string{stack.NameServer}, Addresses: []string{w.site.DNSPort.V4().String()}}
	w.check(pools.Write(ctx, "default", pool))
	w.check(pools.Get(ctx, "default"))
	w.check(pools.Peers("default").Write(ctx, "second", api.PeerRequest{Address: new("192.0.2.2")}))
	w.check(pools.Peers("default").Rotate(ctx, "second", api.RotateRequest{}))
}

func (w world) newLogin(name string) *stack.Login {
	login, err := w.site.NewLogin(w.t.Context(), name, w.site.TenantPolicy, nil)
	require.NoError(w.t, err)
	return login
}

func (w world) onboard() *api.Client {
	ctx, login := w.t.Context(), w.newLogin("administrator")
	w.check(w.operator.Tenants().Write(ctx, "tdemo", api.TenantRequest{Index: new(api.Index(1)), EntityIDs: api.IDs{login.EntityID}}))
	w.check(w.operator.Delegations(ctx, api.DelegationsRequest{Format: "bind", Pool: "default"}))
	administrator := w.client(login)
	tenant := administrator.As("tdemo")
	w.check(tenant.Get(ctx))
	w.check(tenant.Zones().Write(ctx, "lab.tdemo."+stack.Domain, api.ZoneRequest{Description: new("a lab")}))
	w.check(w.operator.Tenant("tdemo").Peers().Write(ctx, "own", api.PeerRequest{Address: new("192.0.2.3")}))
	return administrator
}

func (w world) useKeys(administrator *api.Client) {
	ctx, keys := w.t.Context(), administrator.Self().Keys()
	w.check(keys.Write(ctx, "web", api.KeyRequest{Names: []string{"web"}}))
	w.check(keys.Rotate(ctx, "web", api.RotateRequest{}))
	w.check(keys.Get(ctx, "default"))
	w.check(administrator.Self().KeyWithVoucher(ctx, "default"))
	names, err := keys.List(ctx)
	require.NoError(w.t, err)
	require.Equal(w.t, []string{"default", "web"}, names)

	creds, err := administrator.Self().Creds(ctx, api.CredsRequest{TTL: 60})
	w.check(creds.Key, err)
	left, err := administrator.RenewLease(ctx, creds.LeaseID, 600)
	require.NoError(w.t, err)
	require.EqualValues(w.t, 600, left)
	require.NoError(w.t, administrator.RevokeLease(ctx, creds.LeaseID))
}

func (w world) useRole() {
	ctx, login := w.t.Context(), w.newLogin("workload")
	role := api.RoleRequest{EntityIDs: api.IDs{login.EntityID}, Names: []string{"web"}}
	w.check(w.operator.Tenant("tdemo").Roles().Write(ctx, "web", role))
	w.check(w.client(login).Self().Get(ctx))
}

func (w world) useDNSSEC(tenant api.TenantClient) {
	ctx, pools := w.t.Context(), w.operator.Pools()
	w.check(pools.Write(ctx, "default", api.PoolRequest{DNSSEC: new(true)}))
	w.check(pools.RotateDNSSEC(ctx, "default"))
	w.check(pools.RetireDNSSEC(ctx, "default"))
	w.check(pools.DS(ctx, "default", "tdemo."+stack.Domain))
	w.check(tenant.DS(ctx, api.DSRequest{Zone: "lab.tdemo." + stack.Domain, Pool: "default"}))
	_, err := w.operator.Tenant("tdemo").DS(ctx, api.DSRequest{})
	require.NoError(w.t, err)
}

func (w world) newKey() (key *ecdsa.PrivateKey, csr string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	require.NoError(w.t, err)
	return key, encodePEM("CERTIFICATE REQUEST", der)
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (w world) makeCA(tenant api.TenantClient) {
	ctx, ca := w.t.Context(), w.operator.CA()
	key, ownCSR := w.newKey()
	_, err := tenant.Sign(ctx, api.SignRequest{CSR: ownCSR, Labels: []string{"web"}})
	require.Equal(w.t, api.CodeNoCA, api.CodeOf(err), "%v", err)

	parent, err := siteca.New(stack.Domain)
	require.NoError(w.t, err)
	chainFor := func(csr string) string {
		certificate, err := parent.Sign(csr, func(c *x509.Certificate) { c.Subject.CommonName = rand.Text() })
		require.NoError(w.t, err)
		return siteca.PEM(certificate, parent.Site, parent.Root)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(w.t, err)
	w.check(ca.Import(ctx, api.ImportRequest{PEMBundle: encodePEM("PRIVATE KEY", keyDER) + chainFor(ownCSR)}))

	csr, err := ca.Generate(ctx, api.GenerateRequest{KeyType: "ec"})
	w.checkOnly("csr", err)
	issuer, err := ca.SetSigned(ctx, chainFor(csr))
	w.check(issuer, err)
	w.check(ca.Issuers(ctx))
	w.check(ca.Issuer(ctx, issuer.IssuerID))
	chain, err := ca.Chain(ctx)
	require.NoError(w.t, err)
	require.Contains(w.t, chain, issuer.CAChain[0])

	clients := ca.For(api.UsageClient)
	csr, err = clients.Generate(ctx, api.GenerateRequest{KeyType: "ec"})
	w.checkOnly("csr", err)
	certificate, err := parent.Sign(csr, siteca.ForClients(stack.Domain))
	require.NoError(w.t, err)
	issuer, err = clients.SetSigned(ctx, siteca.PEM(certificate))
	w.check(issuer, err)
	require.Equal(w.t, api.UsageClient, issuer.Usage)
	_, err = clients.Import(ctx, api.ImportRequest{PEMBundle: encodePEM("PRIVATE KEY", keyDER) + chainFor(ownCSR)})
	require.ErrorContains(w.t, err, "one usage for good")
}

func (w world) useCertificates(tenant api.TenantClient) {
	ctx, ca := w.t.Context(), w.operator.CA()
	sign := func(label string) string {
		_, csr := w.newKey()
		signed, err := tenant.Sign(ctx, api.SignRequest{CSR: csr, Labels: []string{label}, TTL: 3600})
		w.check(signed, err)
		return signed.SerialNumber
	}
	w.check(tenant.Certificate(ctx, sign("web")))
	w.check(tenant.Certificates(ctx))
	w.check(tenant.Expiring(ctx, 7200))
	inventory, err := tenant.Inventory(ctx, api.InventoryQuery{Search: "web"})
	require.Equal(w.t, 1, inventory.Total)
	require.Positive(w.t, inventory.Valid())
	w.checkRows(inventory.Certificates, err)
	page, err := w.operator.Certificates(ctx, api.CertificateQuery{Name: "web.tdemo." + stack.Domain})
	require.Len(w.t, page.Certificates, 1)
	require.Equal(w.t, "tdemo", page.Certificates[0].Tenant)
	w.checkRows(page.Certificates, err)
	page, err = w.operator.Expiring(ctx, api.CertificateQuery{Within: 7200})
	require.Len(w.t, page.Certificates, 1)
	w.checkRows(page.Certificates, err)
	w.check(w.operator.Usage(ctx))
	w.check(w.operator.TenantUsage(ctx, api.TenantQuery{Search: "demo", FullestFirst: true}))
	w.check(tenant.Revoke(ctx, api.RevokeRequest{SerialNumber: sign("db"), Reason: "key_compromise"}))
	w.check(ca.Revoke(ctx, api.RevokeRequest{SerialNumber: sign("mail")}))
	revoked, err := tenant.RevokeName(ctx, "web.tdemo."+stack.Domain, "superseded")
	w.checkOnly("revoked", err)
	require.Len(w.t, revoked, 1)

	crl, err := ca.CRL(ctx, "")
	require.NoError(w.t, err)
	w.check(ca.MergeCRL(ctx, encodePEM("X509 CRL", crl)))
}

func (w world) useACME(tenant api.TenantClient) {
	ctx := w.t.Context()
	headers := stack.Fields{"allowed_response_headers": []string{"Replay-Nonce", "Link", "Location", "Retry-After"}}
	_, err := w.site.Host.Root.Write(ctx, "sys/mounts/"+w.mount+"/tune", headers)
	require.NoError(w.t, err)
	w.check(w.operator.WriteSite(ctx, api.SiteRequest{ACME: new(true), BaseURL: new(w.URL + "/v1/" + w.mount)}))
	binding, err := tenant.NewACMEBinding(ctx, api.ACMEBindingRequest{})
	w.check(binding, err)

	key, _ := w.newKey()
	client, account := &acme.Client{Directory: binding.Directory, HTTPClient: w.Client()}, acme.Account{PrivateKey: key}
	require.NoError(w.t, account.SetExternalAccountBinding(ctx, client, acme.EAB{KeyID: binding.ID, MACKey: binding.Key}))
	_, err = client.NewAccount(ctx, account)
	require.NoError(w.t, err)
	w.check(tenant.ACMEAccounts().Get(ctx, binding.ID))
}

// pollAsAServer leaves a report. Its stamp is later than any that the engine has sent, which is how a restore shows.
func (w world) pollAsAServer() {
	ctx := w.t.Context()
	query := feed.Query{Stamp: time.Now().Add(time.Minute), Position: "1", Status: feed.Status{Store: "store"}}
	lags := []feed.PeerLag{{Name: "own", Tenant: "tdemo"}}
	query.Health = new(feed.NewHealth(lags, []feed.Usage{{Tenant: "tdemo", Limit: "max_records"}}))
	query.Health.Signing = feed.SigningProgress{Zones: 2, WaitsUntil: query.Stamp, EarliestEnd: query.Stamp}
	page, err := w.client(w.site.DNS).Feed(ctx, "default", feed.Server{Name: "ns1", Release: "v1"}, query)
	require.NoError(w.t, err)
	require.Empty(w.t, page.Faults)
	require.Len(w.t, page.Tenants, 1)
	w.check(w.operator.Pools().Servers(ctx, "default"))
	w.check(w.operator.RestoreNotice(ctx))
	require.NoError(w.t, w.operator.DismissRestoreNotice(ctx))
}
