package console_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// noteWithMarkup would show as an image and run a script, if a page took it for HTML.
const noteWithMarkup = `"></textarea><img src=x onerror=alert(1)><script>alert(2)</script>`

// siteApart is for a test that counts all of a site's tenants or certificates.
func siteApart(t *testing.T) *site {
	t.Helper()
	engine := stacktest.Site(t, stacktest.SharedHost(t))
	server := stacktest.CoreDNS(t, engine, stack.CoreDNSConfig{Refresh: 250 * time.Millisecond})
	return ownConsole(t, engine, server, nil, "--listen", "127.0.0.1:0")
}

func (s *site) operatorWrites(t *testing.T, path string, fields stack.Fields) *stack.Response {
	t.Helper()
	response, err := s.Stack.Operator.Write(t.Context(), path, fields)
	require.NoError(t, err)
	return response
}

func (s *site) tenantSettings(t *testing.T, name string) *stack.Response {
	t.Helper()
	response, err := s.Stack.Operator.Read(t.Context(), "tenants/"+name)
	require.NoError(t, err)
	return response
}

func (s *site) operatorSigns(t *testing.T, tenant, label, ttl string) (serial string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	require.NoError(t, err)
	csr := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
	return s.operatorWrites(t, "sign/"+tenant, stack.Fields{"csr": csr, "labels": label, "ttl": ttl}).Text("serial_number")
}

// tenantWithHosts onboards a tenant that has some records.
func (s *site) tenantWithHosts(t *testing.T, name string, hosts int, fields stack.Fields) *stack.Tenant {
	t.Helper()
	tenant := stacktest.Onboard(t, s.Stack, name, fields)
	stacktest.Eventually(t, "the tenant's records", func() error {
		return dnsload.Tenant{Name: name, Secret: tenant.Key.Secret, Records: hosts}.Fill(t.Context(), "tcp", s.DNS.Addr())
	})
	return tenant
}

// reloadUntil loads a page until it has a text.
func reloadUntil(c *visitor, path, text string) (p *page) {
	c.t.Helper()
	stacktest.Eventually(c.t, text, func() error {
		p = c.get(path)
		if !strings.Contains(p.Text(), text) {
			return fmt.Errorf("the page has %s", p.Text())
		}
		return nil
	})
	return p
}

var hiddenInputTag = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)">`)

// fieldsAsShown returns a page's hidden fields. For a tenant's form it adds each visible field, as it was first shown.
func fieldsAsShown(p *page) url.Values {
	form := url.Values{}
	for _, match := range hiddenInputTag.FindAllStringSubmatch(p.Body, -1) {
		form.Set(match[1], html.UnescapeString(match[2]))
	}
	for name, values := range form {
		if visible, isShown := strings.CutPrefix(name, "shown."); isShown && !form.Has(visible) {
			form[visible] = values
		}
	}
	return form
}

func TestTheOperatorOnboardsATenant(t *testing.T) {
	s := sharedSite(t)
	c := s.operator(t)
	form := url.Values{"name": {"op-new"}, "networks": {"198.18.1.0/24"}, "max_bytes": {"1MiB"}, "entity_ids": {"nobody"}}
	c.post("/site/tenants/new", form).want(http.StatusOK, "Onboarded op-new.", "no entity with the ID", "1.18.198.in-addr.arpa")
	require.Equal(t, "1048576 10000", fmt.Sprint(s.tenantSettings(t, "op-new").Data["max_bytes"], " ",
		s.tenantSettings(t, "op-new").Data["max_records"]))

	for _, bad := range []struct{ field, value, want string }{
		{"name", "op-new", "already a tenant"},
		{"name", "Not a label", "label"},
		{"name", "a/b", "slash"},
		{"networks", "198.18.1.0/24", "overlaps a zone of tenant op-new"},
		{"networks", "nonsense", "nonsense"},
		{"pools", "absent", "absent"},
		{"max_keys", "-1", "whole number"},
		{"metadata", "no pair", "key=value"},
	} {
		form := url.Values{"name": {"op-refused"}, "max_zones": {"4321"}}
		form.Set(bad.field, bad.value)
		p := c.post("/site/tenants/new", form).want(http.StatusUnprocessableEntity)
		require.Contains(t, p.fieldError(bad.field), bad.want, p.Text())
		require.Contains(t, p.Body, `value="4321"`, "the input is kept")
	}
	c.get("/site/tenants/op-refused").want(http.StatusNotFound)
	c.post("/site/tenants/new", url.Values{"name": {"new"}}).want(http.StatusOK, "Onboarded new.", "new."+stack.Domain, "Open its view")
}

func TestAnEditWritesOnlyWhatWasChangedAndOverwritesNobodyUnseen(t *testing.T) {
	s := sharedSite(t)
	s.operatorWrites(t, "tenants/op-edit", stack.Fields{"auto_ptr": true, "metadata": map[string]string{"a": noteWithMarkup, "b": "2"}})
	c, path := s.operator(t), "/site/tenants/op-edit/edit"
	form := fieldsAsShown(c.get(path))
	c.post(path, form).want(http.StatusOK, "Nothing was changed.")

	s.operatorWrites(t, "tenants/op-edit", stack.Fields{"max_keys": 7, "allow_apex": true})
	form.Set("max_records", "500")
	form.Del("auto_ptr")
	c.post(path, form).want(http.StatusOK, "Saved auto_ptr, max_records.", noteWithMarkup)
	now := s.tenantSettings(t, "op-edit").Data
	require.Equal(t, "500 7 true false", fmt.Sprint(now["max_records"], " ", now["max_keys"], " ", now["allow_apex"], now["auto_ptr"]))

	form.Set("max_keys", "9")
	p := c.post(path, form).want(http.StatusUnprocessableEntity)
	require.Contains(t, p.fieldError("max_keys"), `someone has changed this to "7"`)
	form.Set("shown.max_keys", fieldsAsShown(p).Get("shown.max_keys"))
	c.post(path, form).want(http.StatusOK, "Saved max_keys.")

	require.NoError(t, s.Stack.Operator.Delete(t.Context(), "tenants/op-edit"))
	for _, action := range []string{"edit", "suspend", "resume"} {
		c.post("/site/tenants/op-edit/"+action, form).want(http.StatusNotFound)
	}
	c.get("/site/tenants/op-edit").want(http.StatusNotFound)
}

func TestAChangeThatDeletesRecordsIsConfirmedFirst(t *testing.T) {
	s := sharedSite(t)
	s.operatorWrites(t, "tenants/op-force", stack.Fields{"networks": "198.18.2.0/24,198.18.3.0/24,198.18.4.0/24"})
	c, path := s.operator(t), "/site/tenants/op-force/edit"
	form := fieldsAsShown(c.get(path))
	form.Set("networks", "198.18.4.0/24")
	question := c.post(path, form).want(http.StatusOK, "Nothing is saved yet", "Of 198.18.2.0/24", "Of 198.18.3.0/24").lacks("Of 198.18.4")
	require.Len(t, s.tenantSettings(t, "op-force").Strings("networks"), 3)
	c.post(path, fieldsAsShown(question)).want(http.StatusOK, "Saved networks.")
	require.Equal(t, []string{"198.18.4.0/24"}, s.tenantSettings(t, "op-force").Strings("networks"))

	s.operatorWrites(t, "tenants/op-force", stack.Fields{"allowed_zones": "force.example.org"})
	for _, zone := range []string{"a.force.example.org", "b.force.example.org", "c.force.example.org", "d.op-force." + stack.Domain} {
		s.operatorWrites(t, "tenants/op-force/zones/"+zone, nil)
	}
	form = fieldsAsShown(c.get(path))
	form.Set("allowed_zones", "C.force.example.org.")
	c.post(path, form).want(http.StatusOK, "The zone a.force.", "The zone b.force.").lacks("The zone c.", "The zone d.")
}

func TestTheOperatorSuspendsResumesAndDeletesATenant(t *testing.T) {
	s := sharedSite(t)
	tenant := s.tenantWithHosts(t, "op-gone", 3, stack.Fields{"networks": "198.18.5.0/24"})
	s.operatorWrites(t, "tenants/op-gone/keys/ci", nil)
	s.operatorSigns(t, "op-gone", "www", "1h")
	c, path := s.operator(t), "/site/tenants/op-gone"

	administrator := s.visit(t, tenant.Token())
	for _, page := range []string{"/site/", "/site/doctor", "/site/tenants", "/site/certificates", path, path + "/delete"} {
		administrator.get(page).want(http.StatusForbidden)
	}
	administrator.post(path+"/delete", url.Values{"confirm": {"op-gone"}}).want(http.StatusForbidden)

	c.get(path+"/suspend").want(http.StatusOK, "Suspend op-gone?")
	require.Equal(t, false, s.tenantSettings(t, "op-gone").Data["suspended"])
	c.post(path+"/suspend", nil).want(http.StatusOK, "Suspended since")
	c.get("/site/tenants?show=suspended&q=op-").want(http.StatusOK, "op-gone Suspended")
	reloadUntil(c, path+"/delete", "3 records").want(http.StatusOK, "2 zones: op-gone."+stack.Domain+", 5.18.198.in-addr.arpa",
		"2 keys: ci, default", "1 valid certificate: www.op-gone."+stack.Domain).lacks(tenant.Key.Secret)
	c.post(path+"/resume", nil).want(http.StatusOK, "Resumed op-gone.").lacks("Suspended since")

	refused := c.post(path+"/delete", url.Values{"confirm": {"other"}}).want(http.StatusUnprocessableEntity)
	require.NotEmpty(t, refused.fieldError("confirm"))
	c.post(path+"/delete", url.Values{"confirm": {"op-gone"}}).want(http.StatusOK, "Deleted op-gone.")
	c.get(path).want(http.StatusNotFound)
}

func nextPagePath(p *page) string {
	p.t.Helper()
	match := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(p.Body)
	require.NotNil(p.t, match, p.Text())
	return html.UnescapeString(match[1])
}

func TestTheOperatorsListsComeInPages(t *testing.T) {
	s := siteApart(t)
	c := s.operator(t)
	c.get("/site/tenants").want(http.StatusOK, "No tenants yet")
	c.get("/site/certificates").want(http.StatusOK, "No current certificates")
	var serial string
	for i := range 52 {
		name := fmt.Sprintf("t%02d", i)
		s.operatorWrites(t, "tenants/"+name, nil)
		serial = s.operatorSigns(t, name, "www", fmt.Sprint(100-i, "h")) // The last tenant's ends first.
	}
	s.tenantWithHosts(t, "zeta", 7, stack.Fields{"max_records": 100})

	first := c.get("/site/tenants").want(http.StatusOK, "t49", "1–50 of 53").lacks("t50")
	reloadUntil(c, nextPagePath(first), "zeta 7 of 100 ").want(http.StatusOK, "51–53 of 53", " B of 64 MiB")
	c.get("/site/tenants?page=99999999999").want(http.StatusOK, "51–53 of 53")
	c.get("/site/tenants?order=fullest").want(http.StatusOK, "Actions zeta")
	c.get("/site/tenants?q=T5").want(http.StatusOK, "t50", "t51").lacks("t49", "zeta")
	c.get("/site/tenants?q=absent").want(http.StatusOK, "No tenant matches")

	s.operatorWrites(t, "tenants/t51/revoke", stack.Fields{"serial_number": serial})
	c.get("/site/certificates").want(http.StatusOK, "by www.t50.").lacks("www.t51.")
	first = c.get("/site/certificates?show=all").want(http.StatusOK, "by www.t51.", "Revoked").lacks("www.t01.")
	c.get(nextPagePath(first)).want(http.StatusOK, "by www.t01.", "www.t00.", "First page").lacks("www.t02.")
	c.get("/site/certificates?name=WWW.t07."+stack.Domain).want(http.StatusOK, "by www.t07.").lacks("www.t08.")
	require.Contains(t, c.get("/site/certificates?name=www").fieldError("name"), "full name")

	c.post("/site/doctor", url.Values{"tenant": {"zeta"}}).want(http.StatusOK, "No check failed", "takes updates of zeta.")
	require.NotEmpty(t, c.post("/site/doctor", url.Values{"tenant": {"absent"}}).fieldError("tenant"))
	s.DNS.Process.Kill()
	c.post("/site/doctor", url.Values{"tenant": {"zeta"}}).want(http.StatusOK, "feed Failed", "start the DNS server")
	c.get("/site/tenants?q=zeta").want(http.StatusOK, "zeta 7 of 100 ")
}

func TestTheOperatorsScreensInABrowser(t *testing.T) {
	s := siteApart(t)
	s.tenantWithHosts(t, "lab", 42, stack.Fields{
		"index": 1, "max_records": 50, "allow_wildcards": true, "metadata": map[string]string{"owner": noteWithMarkup},
	})
	s.tenantWithHosts(t, "platform", 400, stack.Fields{"index": 2})
	s.operatorWrites(t, "tenants/guests", stack.Fields{"suspended": true})
	s.operatorWrites(t, "pools/default/peers/ns2", stack.Fields{"address": stacktest.Port(t).V4().String()})
	s.operatorWrites(t, "pools/default", stack.Fields{"dnssec": true})
	s.operatorSigns(t, "lab", "nas", "72h")
	s.operatorSigns(t, "platform", "www", "2000h")
	s.operatorSigns(t, "platform", "old", "1s")
	c := s.operator(t)
	reloadUntil(c, "/site/", "42 of 50").want(http.StatusOK, "1 of 1 serving", "ns2", "behind", "Pool default Key", "authority Subject")
	reloadUntil(c, "/site/tenants", "400 of 10,000")

	b := c.browser()
	inspect := func(name string) {
		b.inspect("site-" + name)
		require.Equal(t, "0", b.eval(`document.querySelectorAll("main img, main script").length`), name)
	}
	b.open("/site/")
	inspect("status")
	b.open("/site/certificates")
	inspect("certificates")
	b.open("/site/doctor")
	b.fill("#field-tenant", "lab")
	b.follow("#run")
	b.waitText("#others", "OpenBao is unsealed")
	inspect("doctor")

	b.open("/site/tenants")
	inspect("tenants")
	b.click("#field-q")
	b.press("onerror")
	stacktest.Eventually(t, "the search as one types", func() error {
		if rows := b.eval(`document.querySelectorAll("#results tbody tr").length`); rows != "1" {
			return fmt.Errorf("there are %s rows", rows)
		}
		return nil
	})
	b.follow("#results tbody th a")
	b.waitText("#notes", noteWithMarkup)
	inspect("tenant")

	b.follow(`a[href$="/edit"]`)
	b.fill("#field-index", "3")
	inspect("edit")
	b.follow("#save")
	b.waitText(".losses", "10.20.129.0/24")
	b.follow("button.danger")
	b.waitText("#flash", "Saved index.") // So a browser sends the other fields back as they were.
	b.follow("#delete")
	inspect("delete")

	b.open("/site/tenants/new")
	b.click("#field-name")
	b.press("lab\r")
	b.waitText("#error-name", "already a tenant")
	inspect("onboard")
	b.fill("#field-name", "by-keyboard")
	b.press("\r")
	b.waitText("#flash", "Onboarded by-keyboard.")
}
