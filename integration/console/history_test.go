package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var changeLink = regexp.MustCompile(`href="(/t/[^/"]+/history/\w+)"`)

// newestChange returns the path of the first change on a page of the history.
func newestChange(t *testing.T, history *page) string {
	t.Helper()
	match := changeLink.FindStringSubmatch(history.Body)
	require.NotNil(t, match, history.Text())
	return match[1]
}

func TestTheHistorySaysWhoChangedWhatAndHowToMendARefusal(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "hist-who", nil)
	list := o.base + "/history?"
	o.get(list).want(http.StatusOK, "Nothing has happened yet")
	o.add("mine", "A", "192.0.2.1")
	o.nsupdate().Apply(t, "zone "+o.tenant.Zone, "update add keyed."+o.tenant.Zone+" 60 A 192.0.2.2")
	require.Contains(t, o.nsupdate().Send(t, "zone "+o.tenant.Zone, "update add "+o.tenant.Zone+" 60 NS ns.example.org."), "REFUSED")
	form := url.Values{"name": {"theirs"}, "type": {"A"}, "values": {"192.0.2.3"}}
	o.site.operator(t).post(o.base+"/records/new", form).want(http.StatusOK, "Added")

	o.get(list+"person="+o.tenant.EntityID).want(http.StatusOK, "192.0.2.1").lacks("192.0.2.2", "192.0.2.3")
	o.get(list+"person=operator").want(http.StatusOK, "192.0.2.3", "as the operator").lacks("192.0.2.1")
	o.get(list+"name=keyed&key=default&since=1h").want(http.StatusOK, "Key hist-who", "192.0.2.2").lacks("192.0.2.1")
	o.get(list+"show=refused").want(http.StatusOK, "come from the pool", "What to do: Have the client leave").lacks("192.0.2.")
	o.get(list+"until=1h").want(http.StatusOK, "Nothing matches")
	assert.Contains(t, o.get(list+"since=soon").want(http.StatusUnprocessableEntity).fieldError("since"), "write a time")
	o.get(newestChange(t, o.get(list+"name=mine"))).want(http.StatusOK, o.tenant.EntityID, "Added A 192.0.2.1")
	o.get(o.base + "/history/unknown").want(http.StatusNotFound)
}

func TestAnUndoOverwritesALaterChangeOnlyWithConsent(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "hist-undo", nil)
	o.add("www", "A", "192.0.2.1")
	edit := o.setURL("edit", "www", "A")
	o.post(edit, formOf(o.get(edit), "values", "192.0.2.2")).want(http.StatusOK, "Saved")
	undo := newestChange(t, o.get(o.base+"/history")) + "/undo"
	plan := o.get(undo).want(http.StatusOK, "Remove A 192.0.2.2", "Add A 192.0.2.1").lacks("overwrites")

	o.post(edit, formOf(o.get(edit), "values", "192.0.2.3")).want(http.StatusOK, "Saved")
	conflict := o.post(undo, formOf(plan, "overwrite", "on")).want(http.StatusConflict, "was changed later", "Remove A 192.0.2.3")
	assert.NotEmpty(t, o.post(undo, formOf(conflict)).want(http.StatusUnprocessableEntity).fieldError("overwrite"))
	assert.Equal(t, []string{"300 192.0.2.3"}, o.served("www", dns.TypeA))

	o.post(undo, formOf(conflict, "overwrite", "on")).want(http.StatusOK, "Undid")
	assert.Equal(t, []string{"300 192.0.2.1"}, o.served("www", dns.TypeA))
	o.get(undo).want(http.StatusOK, "Nothing to undo")
}

func TestRecordsAndHistoryInABrowser(t *testing.T) {
	t.Parallel()
	o := newZoneOwner(t, sharedSite(t), "shop", nil)
	const hostile = `</textarea><img src=x onerror=alert(1)>`
	b := o.browser()
	b.open(o.base + "/records")
	b.inspect("records-empty")

	b.follow(`.page-head a[href$="/records/new"]`)
	b.fill("#field-name", "www")
	b.fill("#field-values", o.network)
	b.waitText("#error-values", "not an IP address")
	b.press("10")
	b.click("#field-ptr")
	b.waitText("[data-check-note]", "PTR www.")
	b.inspect("records-add")
	b.fill("#field-ttl", "1h")
	b.navigate(chromedp.KeyEvent("\r"))
	b.waitText("#flash", "Added www.")

	b.open(o.base + "/records/import")
	b.fill("#field-text", "@ 3600 MX 10 mail\nmail 300 A "+o.network+"25\nmail 300 AAAA 2001:db8::25\nblog 300 CNAME www\n")
	b.inspect("records-import")
	b.follow("main .primary")
	b.inspect("records-preview")
	b.follow(`[value="apply"]`)
	b.waitText("#flash", "with 4 changes")

	o.add("note", "TXT", hostile)
	b.open(o.base + "/records")
	b.waitText("#results", hostile)
	b.inspect("records")
	b.fill("#field-q", "onerror")
	b.waitText("#results", "1 record in 1 set")
	b.follow(`#results a[href*="/edit"]`)
	assert.Equal(t, hostile, b.eval(`document.querySelector("#field-values").value`))
	edit := o.setURL("edit", "note", "TXT")
	o.post(edit, formOf(o.get(edit), "values", hostile+"\nA second line")).want(http.StatusOK, "Saved")
	b.fill("#field-values", "My version")
	b.waitText("[data-check-note]", "Somebody else")
	b.follow("main .primary")
	b.waitText("#theirs", hostile)
	b.inspect("records-conflict")
	b.follow("main .primary")
	assert.Equal(t, []string{`300 "My version"`}, o.served("note", dns.TypeTXT))
	b.follow(`#results a[href*="/delete"]`)
	b.inspect("records-delete")
	b.open(o.base + "/records/export")
	b.inspect("records-export")

	o.nsupdate().Send(t, "zone "+o.tenant.Zone, "update add "+o.tenant.Zone+" 60 NS ns.example.org.")
	b.open(o.base + "/history")
	b.waitText("#results", hostile)
	b.inspect("history")
	replacing := newestChange(t, o.get(o.base+"/history"))
	o.add("note", "TXT", "A later one")
	b.open(replacing)
	b.waitText("main", hostile)
	b.inspect("history-change")
	b.follow(`a[href$="/undo"]`)
	b.inspect("history-undo")
	b.click("#field-overwrite")
	b.follow("main .danger")
	b.waitText("#flash", "Undid")
	assert.Len(t, o.served("note", dns.TypeTXT), 2)
}
