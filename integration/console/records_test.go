package console_test

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// zoneOwner is a tenant with a network of its own, and its administrator at the console.
type zoneOwner struct {
	*visitor
	site   *site
	tenant *stack.Tenant
	// base is /t/NAME. network is the start of the tenant's addresses, up to the last dot.
	base, network string
}

var zoneOwners atomic.Int64

func newZoneOwner(t *testing.T, s *site, name string, fields stack.Fields) *zoneOwner {
	t.Helper()
	network := fmt.Sprintf("172.29.%d.", zoneOwners.Add(1))
	all := stack.Fields{"networks": network + "0/24"}
	maps.Copy(all, fields)
	tenant := stacktest.Onboard(t, s.Stack, name, all)
	return &zoneOwner{visitor: s.visit(t, tenant.Token()), site: s, tenant: tenant, base: "/t/" + name, network: network}
}

// workload logs in with a role in the tenant.
func (o *zoneOwner) workload(names, types string) *zoneOwner {
	o.t.Helper()
	login, err := o.site.Stack.NewLogin(o.t.Context(), o.tenant.Name+"-workload", o.site.Stack.TenantPolicy, nil)
	require.NoError(o.t, err)
	role := stack.Fields{"entity_ids": login.EntityID, "names": names, "types": types}
	_, err = o.site.Stack.Operator.Write(o.t.Context(), "tenants/"+o.tenant.Name+"/roles/web", role)
	require.NoError(o.t, err)
	other := *o
	other.visitor = o.site.visit(o.t, login.Token())
	return &other
}

func (o *zoneOwner) nsupdate() tool.NSUpdate {
	return tool.NSUpdate{Server: o.site.DNS.Addr(), Key: o.tenant.Key, TCP: true}
}

// served asks the DNS server, and returns the TTL and the data of each record. A name with no final dot is the tenant's.
func (o *zoneOwner) served(name string, rrtype uint16) (set []string) {
	o.t.Helper()
	if !dns.IsFqdn(name) {
		name += "." + o.tenant.Zone
	}
	client := &dns.Client{Net: "tcp"}
	reply, _, err := client.ExchangeContext(o.t.Context(), new(dns.Msg).SetQuestion(name, rrtype), o.site.DNS.Addr().String())
	require.NoError(o.t, err)
	for _, rr := range reply.Answer {
		set = append(set, fmt.Sprintf("%d %s", rr.Header().Ttl, strings.TrimPrefix(rr.String(), rr.Header().String())))
	}
	return slices.Sorted(slices.Values(set))
}

func (o *zoneOwner) servedPTR(host string) []string {
	o.t.Helper()
	name, err := dns.ReverseAddr(o.network + host)
	require.NoError(o.t, err)
	return o.served(name, dns.TypePTR)
}

func (o *zoneOwner) add(name, rrtype, values string) {
	o.t.Helper()
	o.post(o.base+"/records/new", url.Values{"name": {name}, "type": {rrtype}, "values": {values}}).want(http.StatusOK, "Added")
}

// setURL is that of the page edit or delete.
func (o *zoneOwner) setURL(page, name, rrtype string) string {
	return o.base + "/records/" + page + "?" + url.Values{"name": {name + "." + o.tenant.Zone}, "type": {rrtype}}.Encode()
}

var hiddenField = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`)

// formOf returns a page's hidden fields, and further pairs of name and value.
func formOf(p *page, pairs ...string) url.Values {
	form := url.Values{}
	for _, match := range hiddenField.FindAllStringSubmatch(p.Body, -1) {
		form.Set(match[1], html.UnescapeString(match[2]))
	}
	for pair := range slices.Chunk(pairs, 2) {
		form.Set(pair[0], pair[1])
	}
	return form
}

func TestARecordIsAddedEditedAndDeletedWithItsPTR(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "rec-life", nil)
	o.get(o.base+"/records").want(http.StatusOK, "No records of your own yet", "Kept by the server").lacks("/records/edit")

	form := url.Values{"name": {"www"}, "type": {"A"}, "values": {o.network + "1\r\n\r\n"}, "ttl": {"1h"}, "ptr": {"on"}}
	o.post(o.base+"/records/new", form).want(http.StatusOK, "Added www.", o.network+"1")
	assert.Equal(t, []string{"3600 www." + o.tenant.Zone}, o.servedPTR("1"))

	edit := o.setURL("edit", "www", "A")
	opened := o.get(edit).want(http.StatusOK)
	assert.Regexp(t, `id="field-ptr"[^>]* checked`, opened.Body)
	o.post(edit, formOf(opened, "values", o.network+"2", "ttl", "60", "ptr", "on")).want(http.StatusOK, "Saved")
	assert.Equal(t, []string{"60 " + o.network + "2"}, o.served("www", dns.TypeA))
	assert.Empty(t, o.servedPTR("1"))
	assert.Len(t, o.servedPTR("2"), 1)

	remove := o.setURL("delete", "www", "A")
	question := o.get(remove).want(http.StatusOK, "A "+o.network+"2", "PTR www.")
	assert.Len(t, o.served("www", dns.TypeA), 1)
	o.post(remove, formOf(question)).want(http.StatusOK, "Deleted")
	assert.Empty(t, o.served("www", dns.TypeA))
	assert.Empty(t, o.servedPTR("2"))
	o.get(edit).want(http.StatusNotFound)
}

func TestARefusedRecordHasItsReasonBesideTheField(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "rec-refused", stack.Fields{"max_records": 1})
	o.add("alias", "CNAME", "example.org.")
	for _, bad := range []struct{ field, value, reason string }{
		{"name", "a b", "not a DNS name"},
		{"name", "example.org.", "no zone of yours"},
		{"name", "alias", "is a CNAME"},
		{"type", "ANY", "not a type"},
		{"ttl", "soon", "not a time"},
		{"values", "192.0.2.300", "not an IP address"},
		{"values", "2001:db8::1", "AAAA"},
		{"ptr", "on", "can have no PTR"},
		{"values", "192.0.2.9", "max_records"},
	} {
		form := url.Values{"name": {"www"}, "type": {"A"}, "values": {"192.0.2.1"}}
		form.Set(bad.field, bad.value)
		refused := o.post(o.base+"/records/new", form).want(http.StatusUnprocessableEntity, form.Get("values"))
		assert.Contains(t, refused.fieldError(bad.field), bad.reason)
		assert.Contains(t, refused.Body, `value="`+form.Get("name")+`"`)
	}
	checked := o.post(o.base+"/records/new/check", url.Values{"name": {"db"}, "type": {"A"}, "values": {"192.0.2.1"}})
	checked.want(http.StatusOK, "This adds db.")
	assert.Empty(t, o.served("db", dns.TypeA))
}

func TestTheListFindsRecordsInEveryZoneAndMarksTheServersOwn(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "rec-list", stack.Fields{"auto_ptr": true})
	child := "lab." + o.tenant.Zone
	_, err := o.tenant.Write(t.Context(), "self/zones/"+strings.TrimSuffix(child, "."), nil)
	require.NoError(t, err)
	o.add("www", "A", o.network+"7")
	o.add("@", "TXT", "Needle in a text")
	stacktest.Eventually(t, "the child zone to be served", func() error {
		if len(o.served(child, dns.TypeSOA)) == 0 {
			return fmt.Errorf("%s has no SOA", child)
		}
		return nil
	})
	o.post(o.base+"/records/new", url.Values{"name": {"db"}, "zone": {child}, "type": {"CNAME"}, "values": {"host"}}).want(http.StatusOK)
	assert.Equal(t, []string{"300 host." + child}, o.served("db.lab", dns.TypeCNAME))

	list := o.base + "/records?"
	o.get(list+"q=NEEDLE").want(http.StatusOK, "Needle in a text", "1 record in 1 set")
	o.get(list+"q="+o.network+"7").want(http.StatusOK, "www", "1 record in 1 set")
	o.get(list+"zone="+child+"&by=tenant").want(http.StatusOK, "host."+child, "1 record in 1 set")
	o.get(list+"type=PTR").want(http.StatusOK, "www."+o.tenant.Zone, "Kept by the server").lacks("/records/edit")
	o.get(list+"type=NS&q=lab&zone="+o.tenant.Zone).want(http.StatusOK, "Kept by the server").lacks("/records/edit")
	o.get(list+"q=nothing-like-it").want(http.StatusOK, "No record matches")
	o.get(list + "zone=example.org").want(http.StatusNotFound)
}

func TestAnEditKeepsTheRecordsThatItDoesNotTouchByteForByte(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "rec-odd", nil)
	const name = `my\032printer._ipp._tcp`
	update := "update add " + name + "." + o.tenant.Zone + " 60 TXT "
	o.nsupdate().Apply(t, "zone "+o.tenant.Zone, update+`"a=1" "b=2"`, update+`" \010\255"`, update+`"plain \\ \"text\""`)
	before := o.served(name, dns.TypeTXT)

	edit := o.setURL("edit", name, "TXT")
	opened := o.get(edit).want(http.StatusOK)
	values := html.UnescapeString(regexp.MustCompile(`(?s)<textarea[^>]*>(.*)</textarea>`).FindStringSubmatch(opened.Body)[1])
	o.post(edit, formOf(opened, "values", values+"\r\nzebra")).want(http.StatusOK, "Saved")
	assert.Equal(t, append(before, `60 "zebra"`), o.served(name, dns.TypeTXT))
}

func TestTwoEditorsDoNotOverwriteEachOtherUnseen(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "rec-race", nil)
	o.add("www", "A", "192.0.2.1")
	edit, remove := o.setURL("edit", "www", "A"), o.setURL("delete", "www", "A")
	opened, question := o.get(edit), o.get(remove)

	o.post(edit, formOf(opened, "values", "192.0.2.1", "ttl", "77")).want(http.StatusOK, "Saved")
	conflict := o.post(edit, formOf(opened, "values", "192.0.2.2", "ttl", "300"))
	conflict.want(http.StatusConflict, "Your version Values 192.0.2.2", "Their version Values 192.0.2.1 TTL 77")
	o.post(remove, formOf(question)).want(http.StatusUnprocessableEntity, "nothing was deleted", "77 A 192.0.2.1")
	assert.Equal(t, []string{"77 192.0.2.1"}, o.served("www", dns.TypeA))
	o.post(edit, formOf(conflict, "values", "192.0.2.2", "ttl", "300")).want(http.StatusOK, "Saved")
	assert.Equal(t, []string{"300 192.0.2.2"}, o.served("www", dns.TypeA))

	// These differ in the TTL alone, which no prerequisite on the set can test.
	editors := make([]*visitor, 4)
	for i := range editors {
		editors[i] = o.site.visit(t, o.tenant.Token())
	}
	for round := range 5 {
		statuses := make([]int, len(editors))
		forms := make([]url.Values, len(editors))
		for i, editor := range editors {
			forms[i] = formOf(editor.get(edit), "values", "192.0.2.2", "ttl", strconv.Itoa(1000+10*round+i))
		}
		var saving sync.WaitGroup
		for i, editor := range editors {
			saving.Go(func() { statuses[i] = editor.post(edit, forms[i]).Status })
		}
		saving.Wait()
		require.ElementsMatch(t, []int{http.StatusOK, http.StatusConflict, http.StatusConflict, http.StatusConflict}, statuses)
		winner := forms[slices.Index(statuses, http.StatusOK)]
		assert.Equal(t, []string{winner.Get("ttl") + " 192.0.2.2"}, o.served("www", dns.TypeA))
	}
}

func TestAnImportAppliesOnlyWhatItsPreviewShowed(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "rec-import", nil)
	o.add("old", "A", "192.0.2.1")
	path := o.base + "/records/import"
	for text, reason := range map[string]string{
		"a 60 A 192.0.2.1\nb 60 A nonsense": "line 2",
		"$INCLUDE other.zone":               "is not supported",
		"old 60 CNAME example.org.":         "can stand beside no others",
		"@ 60 MX 10 mx.example.org":         "no final dot",
		"; only a comment":                  "no records to import",
	} {
		refused := o.upload(path, nil, text).want(http.StatusUnprocessableEntity)
		assert.Contains(t, refused.fieldError("text"), reason)
		assert.Contains(t, refused.Body, text)
	}
	tooLarge := o.upload(path, nil, strings.Repeat(";", 4<<20+1))
	assert.Contains(t, tooLarge.fieldError("text"), "over 4 MiB")
	o.post(path, url.Values{"text": {"@ 60 MX 10 mx.example.org"}, "dotless": {"full"}}).want(http.StatusOK, "10 mx.example.org. 60").
		lacks("--prune")

	preview := o.upload(path, url.Values{"prune": {"on"}}, "\ufeffnew 60 A 192.0.2.2\r\n\r\n")
	preview.want(http.StatusOK, "To add 1", "To remove 1")
	o.add("late", "A", "192.0.2.3")
	again := o.post(path, formOf(preview, "step", "apply")).want(http.StatusConflict, "To remove 2", "late.")
	assert.Empty(t, o.served("new", dns.TypeA))
	o.post(path, formOf(again, "step", "apply")).want(http.StatusOK, "with 3 changes")
	assert.Equal(t, []string{"60 192.0.2.2"}, o.served("new", dns.TypeA))
	assert.Empty(t, o.served("old", dns.TypeA))

	exported := o.get(o.base+"/records/export?zone="+o.tenant.Zone).want(http.StatusOK, "new 60 IN A 192.0.2.2")
	assert.Contains(t, exported.Header.Get("Content-Disposition"), o.tenant.Zone+"zone")
	o.upload(path, url.Values{"prune": {"on"}}, exported.Body).want(http.StatusOK, "Nothing to change")
}

func TestAWorkloadSeesAndChangesOnlyItsShare(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "rec-share", nil)
	o.add("one.apps", "A", "192.0.2.1")
	o.add("one.apps", "TXT", "hidden-text")
	o.add("hidden-name", "A", "192.0.2.2")
	w := o.workload("*.apps", "A")

	w.get(w.base+"/records").want(http.StatusOK, "192.0.2.1", "Your role covers the names *.apps", "1 record in 1 set").lacks("hidden-n")
	w.get(w.base+"/records/export?zone="+o.tenant.Zone).want(http.StatusOK, "192.0.2.1", "not the whole zone").lacks("hidden-", "SOA")
	w.get(w.setURL("edit", "hidden-name", "A")).want(http.StatusForbidden).lacks("192.0.2.2")
	w.get(w.setURL("delete", "one.apps", "TXT")).want(http.StatusForbidden).lacks("hidden-text")

	form := url.Values{"name": {"two.apps"}, "type": {"A"}, "values": {o.network + "2"}, "ptr": {"on"}}
	assert.Contains(t, w.post(w.base+"/records/new", form).fieldError("ptr"), "not yours to change")
	text := url.Values{"text": {"two.apps 60 A 192.0.2.3\nother 60 A 192.0.2.3"}}
	assert.Contains(t, w.post(w.base+"/records/import", text).fieldError("text"), "not yours to change")
	assert.Empty(t, o.served("two.apps", dns.TypeA))

	edit := w.setURL("edit", "one.apps", "A")
	w.post(edit, formOf(w.get(edit), "values", "192.0.2.4")).want(http.StatusOK, "Saved")
	history := w.get(w.base+"/history").want(http.StatusOK, "192.0.2.4").lacks("hidden-name", "hidden-text")
	undo := newestChange(t, history) + "/undo"
	w.post(undo, formOf(w.get(undo))).want(http.StatusOK, "Undid")
	assert.Equal(t, []string{"300 192.0.2.1"}, o.served("one.apps", dns.TypeA))
	o.get(o.base+"/history?show=refused").want(http.StatusOK).lacks("(transfer)", "(scope)")
}

func TestAListingIsRefusedWithoutAKeyOfTheTenant(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	o, stranger := newZoneOwner(t, s, "rec-listed", nil), newZoneOwner(t, s, "rec-stranger", nil)
	o.add("www", "A", "192.0.2.1")
	for key, want := range map[stack.Key]int{{}: dns.RcodeRefused, stranger.tenant.Key: dns.RcodeRefused, o.tenant.Key: dns.RcodeSuccess} {
		query := &dns.Msg{Question: []dns.Question{{Name: "records." + o.tenant.Zone, Qtype: dns.TypeNULL, Qclass: dns.ClassCHAOS}}}
		client := &dns.Client{Net: "tcp"}
		if key.Name != "" {
			client.TsigSecret = key.Sign(query)
		}
		reply, _, err := client.ExchangeContext(t.Context(), query, s.DNS.Addr().String())
		require.NoError(t, err)
		assert.Equal(t, want, reply.Rcode, key.Name)
		assert.Equal(t, want == dns.RcodeSuccess, len(reply.Answer) > 0, key.Name)
	}
}

func TestASignedZoneOfTenThousandRecordsIsPaged(t *testing.T) {
	t.Parallel()
	engine := stacktest.Site(t, stacktest.SharedHost(t))
	_, err := engine.Operator.Write(t.Context(), "pools/default", stack.Fields{"dnssec": true})
	require.NoError(t, err)
	s := ownConsole(t, engine, stacktest.CoreDNS(t, engine, stack.CoreDNSConfig{}), nil, "--listen", "127.0.0.1:0")
	o := newZoneOwner(t, s, "large", nil)
	var file strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&file, "host%05d 60 A 10.1.%d.%d\n", i, i/256, i%256)
	}
	path := o.base + "/records/import"
	preview := o.upload(path, nil, file.String()).want(http.StatusOK, "To add 10,000")
	o.post(path+"?page=200", formOf(preview)).want(http.StatusOK, "9,951–10,000 of 10,000")
	o.post(path, formOf(preview, "step", "apply")).want(http.StatusOK, "with 10,000 changes")
	stacktest.Eventually(t, "the zone to be signed", func() error {
		if len(o.served(o.tenant.Zone, dns.TypeDNSKEY)) == 0 {
			return fmt.Errorf("%s has no DNSKEY", o.tenant.Zone)
		}
		return nil
	})

	o.get(o.base+"/records?by=tenant&page=200").want(http.StatusOK, "host09999", "10,000 records").lacks("host00000", "RRSIG", "DNSKEY")
	o.get(o.base+"/records?q=10.1.20.200").want(http.StatusOK, "host05320", "1 record in 1 set")
	change := newestChange(t, o.get(o.base+"/history?name=host00001").want(http.StatusOK, "and 9,997 more"))
	o.get(change+"?page=200").want(http.StatusOK, "10,000 added", "9,951–10,000 of 10,000")
}
