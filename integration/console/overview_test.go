package console_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// lab is a tenant on a site that signs its zones and has ACME, with a console that asks a real resolver.
type lab struct {
	*site
	t      *testing.T
	tenant *stack.Tenant
	// bot is a workload.
	bot *stack.Login
}

func newLab(t *testing.T) lab {
	t.Helper()
	engine := stacktest.Site(t, stacktest.SharedHost(t))
	writeTo(t, engine.Operator.Client, "pools/default", stack.Fields{"dnssec": true})
	enableACME(t, engine)
	tenant := stacktest.Onboard(t, engine, "robotics", stack.Fields{"index": 4, "networks": "10.99.7.0/24", "auto_ptr": true})
	bot := workloadOf(t, engine, tenant, "ci,registry")
	nameEntity(t, engine, tenant.Login, "lab-admin")
	nameEntity(t, engine, bot, "deploy-bot")
	server := stacktest.CoreDNS(t, engine, stack.CoreDNSConfig{Refresh: 250 * time.Millisecond})
	delegations, err := engine.Operator.Read(t.Context(), "delegations")
	require.NoError(t, err)
	resolver := tool.Unbound(t, delegations.Text("config"))
	return lab{ownConsole(t, engine, server, nil, "--listen", "127.0.0.1:0", "--resolver", resolver.String()), t, tenant, bot}
}

func writeTo(t *testing.T, client *stack.Client, path string, fields stack.Fields) *stack.Response {
	t.Helper()
	response, err := client.Write(t.Context(), path, fields)
	require.NoError(t, err)
	return response
}

func workloadOf(t *testing.T, engine *stack.Site, tenant *stack.Tenant, names string) *stack.Login {
	t.Helper()
	login, err := engine.NewLogin(t.Context(), tenant.Name+"-deploy", engine.TenantPolicy, nil)
	require.NoError(t, err)
	writeTo(t, engine.Operator.Client, "tenants/"+tenant.Name+"/roles/deploy", stack.Fields{"entity_ids": login.EntityID, "names": names})
	return login
}

// nameEntity gives the name back at the end, since all the package's sites share the host's entities.
func nameEntity(t *testing.T, engine *stack.Site, login *stack.Login, name string) {
	t.Helper()
	path := "identity/entity/id/" + login.EntityID
	writeTo(t, engine.Host.Root, path, stack.Fields{"name": name})
	t.Cleanup(func() {
		_, err := engine.Host.Root.API.Logical().Delete(path)
		require.NoError(t, err)
	})
}

// tokenAs moves a login to an AppRole of another name, which is what the console shows. The role's ID keeps its entity.
func (l lab) tokenAs(login *stack.Login, name string) string {
	t, root, role := l.t, l.Stack.Host.Root, "auth/approle/role/"+name
	t.Helper()
	require.NoError(t, root.Delete(t.Context(), "auth/approle/role/"+login.Role))
	writeTo(t, root, role, stack.Fields{"role_id": login.RoleID, "token_policies": l.Stack.TenantPolicy})
	secret := writeTo(t, root, role+"/secret-id", nil).Text("secret_id")
	return writeTo(t, root, "auth/approle/login", stack.Fields{"role_id": login.RoleID, "secret_id": secret}).Auth.ClientToken
}

// updateWith adds one record, and returns the server's rcode.
func updateWith(t *testing.T, s *site, key stack.Key, zone, record string) int {
	t.Helper()
	rr, err := dns.NewRR("$ORIGIN " + zone + "\n" + record)
	require.NoError(t, err)
	update := new(dns.Msg).SetUpdate(zone)
	update.Insert([]dns.RR{rr})
	client := dns.Client{Net: "tcp", Timeout: time.Minute, TsigSecret: key.Sign(update)}
	reply, _, err := client.ExchangeContext(t.Context(), update, s.DNS.Addr().String())
	require.NotNil(t, reply, "%v", err) // The refusal of a key comes with an error too.
	return reply.Rcode
}

func (l lab) dns(login *stack.Login, args string) {
	l.t.Helper()
	cmd := exec.CommandContext(l.t.Context(), stacktest.Built(l.t, stack.CLIBinary), strings.Fields("dns "+args)...)
	cmd.Env = stack.Environ("BAO_ADDR="+l.Stack.Host.Addr, "BAO_TOKEN="+login.Token(), "TENANTCTL_MOUNT="+l.Stack.Mount,
		"HOME="+l.t.TempDir())
	output, err := cmd.CombinedOutput()
	require.NoError(l.t, err, "%s", output)
}

// fill gives the tenant what a small team would have.
func (l lab) fill() {
	t, admin := l.t, l.tenant.Login
	t.Helper()
	for i, c := range []struct {
		by     *stack.Login
		labels string
		days   int
	}{
		{l.bot, "ci", 6}, {admin, "grafana", 19}, {l.bot, "registry", 30}, {admin, "www,api", 47}, {admin, "mqtt", 62},
		{admin, "git", 64}, {admin, "wiki", 75}, {admin, "nas", 88}, {admin, "pve1", 90}, {admin, "pve2", 90}, {admin, "pve3", 90},
	} {
		csr, _ := requestAndKey(t)
		writeTo(t, c.by.Client, "sign", stack.Fields{"csr": csr, "labels": c.labels, "ttl": fmt.Sprintf("%dh", 24*c.days-i)})
	}
	writeTo(t, admin.Client, "self/keys/proxmox", stack.Fields{"names": "*.vm", "types": "A,AAAA", "transfer": true})
	writeTo(t, admin.Client, "self/keys/certbot", stack.Fields{"names": "_acme-challenge.www", "types": "TXT"})
	made := writeTo(t, admin.Client, "self/keys/router", stack.Fields{"names": "gateway", "types": "A,AAAA"})
	router, err := stack.Decode[stack.Key](made)
	require.NoError(t, err)
	certbot, err := stack.Decode[stack.Key](readKeyOf(t, l.tenant, "certbot"))
	require.NoError(t, err)

	l.dns(admin, "add www 10.99.7.10")
	l.dns(admin, "add grafana 10.99.7.21")
	l.dns(admin, "add staging 10.99.7.40")
	l.dns(admin, "add-cname api www")
	l.dns(admin, "remove staging")
	require.Equal(t, dns.RcodeRefused, updateWith(t, l.site, router, l.tenant.Zone, "www 60 A 10.99.7.1"))
	require.Equal(t, dns.RcodeSuccess, updateWith(t, l.site, router, l.tenant.Zone, "gateway 60 A 10.99.7.1"))
	require.Equal(t, dns.RcodeRefused, updateWith(t, l.site, certbot, l.tenant.Zone, "_acme-challenge.www 60 CNAME acme"))
	l.dns(admin, "set grafana 10.99.7.22")
	l.dns(l.bot, "add registry 10.99.7.31")
}

// awaitOverview asks until a page has a text. The overview gives up on a server soon, so a loaded machine may take several tries.
func awaitOverview(c *visitor, path, text string) (last *page) {
	c.t.Helper()
	stacktest.Eventually(c.t, fmt.Sprintf("%q at %s", text, path), func() error {
		last = c.get(path)
		if !strings.Contains(last.Text(), text) {
			return errors.New(last.Text())
		}
		return nil
	})
	return last
}

func TestATenantWalksThroughItsOverviewKeysAndCertificatesInChromium(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.fill()
	admin := l.visit(t, l.tokenAs(l.tenant.Login, "lab-admin"))
	const base = "/t/robotics"
	awaitOverview(admin, base+"/", "Your names resolve").want(http.StatusOK,
		"Finds 3 of 3 zones", "Signed", "Certificates 11", "Refused 2", "www A the name is outside", "from key router.robotics",
		"Changed grafana A 10.99.7.22", "by deploy-bot", "asked by lab-admin").lacks(l.tenant.Key.Secret, "pve1")
	awaitOverview(l.visit(t, l.bot.Token()), base+"/", "Your names resolve").
		want(http.StatusOK, "Role deploy", "ci, registry").lacks("grafana", "router", base+"/keys")

	b := admin.browser()
	stacktest.Eventually(t, "a healthy overview", func() error {
		b.open(base + "/")
		if verdict := b.eval(`document.querySelector("#health h2").innerText`); verdict != "Your names resolve" {
			return errors.New(verdict)
		}
		return nil
	})
	b.inspect("overview")

	b.open(base + "/keys")
	b.inspect("keys")
	b.follow(`a[href$="/_new"]`)
	b.fill("#field-name", "router")
	b.waitText("#error-name", "already")
	b.fill("#field-name", "home")
	b.fill("#field-names", "home, *.lan")
	b.waitText("[data-check-note]", "*.lan.robotics.")
	b.fill("#field-types", hostileLabel)
	b.waitText("#error-types", "is not a type of record")
	b.inspect("key-new")
	b.fill("#field-types", "A")
	b.navigate(pressEnter())
	b.waitText("#flash", "The key home is made")
	b.follow(`a[href*="client=ddclient"]`)
	b.fill("#field-api_url", "https://ns1.example.net:8443")
	b.navigate(pressEnter())
	b.waitText("#settings", "home.robotics.")
	b.inspect("key")
	b.follow(`a[href$="/rotate"]`)
	b.inspect("key-rotate")

	b.open(base + "/certificates")
	b.inspect("certificates")
	b.fill("#field-q", "deploy-bot")
	b.waitText("#announcer", "2 rows")
	b.follow(`a[href$="/sign"]`)
	csr, _ := requestAndKey(t, "vpn."+strings.TrimSuffix(l.tenant.Zone, "."))
	b.fill("#field-csr", csr)
	b.waitText("[data-check-note]", "This asks for vpn.robotics.")
	b.inspect("certificate-sign")
	b.follow("main form button.primary")
	b.waitText("#flash", "The certificate is signed")
	b.inspect("certificate")
	b.follow(`a[href*="/revoke"]`)
	b.inspect("certificate-revoke")

	registerAccount(t, admin.post(base+"/certificates/acme", url.Values{"names": {"www"}}))
	b.open(base + "/certificates/acme")
	b.inspect("acme")
	b.follow("main form button.primary")
	b.inspect("acme-credentials")

	stacktest.AddClientCA(t, l.Stack)
	b.open(base + "/certificates/clients")
	b.inspect("mutual-tls")

	l.DNS.Close()
	b.open(base + "/")
	b.waitText("#health h2", "The DNS server is not available")
	b.waitText("#ending", "grafana")
	b.inspect("overview-down")
}

func TestTheOverviewNamesAResolverThatLeadsElsewhere(t *testing.T) {
	t.Parallel()
	shared := sharedSite(t)
	tenant := stacktest.Onboard(t, shared.Stack, "astray", nil)
	impostor := tool.Unbound(t, fmt.Sprintf("server:\n\tlocal-zone: %[1]q static\n"+
		"\tlocal-data: \"%[1]s SOA ns.public.example. h.public.example. 1 1 1 1 1\"\n", tenant.Zone))
	s := ownConsole(t, shared.Stack, shared.DNS, nil, "--listen", "127.0.0.1:0", "--resolver", impostor.String())
	awaitOverview(s.visit(t, tenant.Token()), "/t/astray/", "The resolver does not lead to all your zones").
		want(http.StatusOK, "another zone of that name, from ns.public.example.", "Does not resolve", "1 of 1 up to date")
}

func TestTheOverviewSaysWhatIsEmptyExpiredOrSuspended(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	tenant := stacktest.Onboard(t, s.Stack, "glance", nil)
	c := s.visit(t, tenant.Token())
	awaitOverview(c, "/t/glance/", "Your names are served").
		want(http.StatusOK, "Resolver Not asked", "No certificates are in use", "Nothing has been refused", "Off")

	require.Equal(t, dns.RcodeSuccess, updateWith(t, s, tenant.Key, tenant.Zone, `note 60 TXT "`+hostileLabel+`"`))
	require.NotContains(t, awaitOverview(c, "/t/glance/", hostileLabel).Body, hostileLabel)

	csr, _ := requestAndKey(t)
	writeTo(t, tenant.Client, "sign", stack.Fields{"csr": csr, "labels": "brief", "ttl": "1s"})
	awaitOverview(c, "/t/glance/", "1 expired already").want(http.StatusOK, "brief Expired")

	writeTo(t, s.Stack.Operator.Client, "tenants/glance", stack.Fields{"suspended": true})
	c.get("/t/glance/").want(http.StatusOK, "This tenant is suspended", "brief Expired").lacks("Add a record")
	c.get("/t/glance/keys").want(http.StatusOK, "default", "Delete").lacks("Rotate", "New key")
	c.get("/t/glance/keys/default/delete").want(http.StatusOK, "Delete the key default?")
}
