package elsewhere_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const (
	delegationGuide = "guides/delegation.md"
	parentHeading   = "## A parent that is served elsewhere"

	domain        = stack.Domain + "."
	reverseParent = "20.10.in-addr.arpa."
	parentApex    = "$TTL 300\n@ SOA ns.example.net. h.example.net. 1 3600 600 86400 60\n@ NS ns.example.net.\n"
)

// parents is a site with no DNS server, and a BIND that serves the zones above its tenants, set up as the guide says.
type parents struct {
	*world
	bind tool.Named
	key  stack.Key
	// sync is the guide's command.
	sync string
}

func newParents(t *testing.T, forwardRecords string, options ...string) *parents {
	t.Helper()
	p := &parents{world: newWorld(t)}
	p.key = p.world.key("parent-key", "parent.key")
	p.write("pools/default", fields{"addresses": "127.0.0.2"})
	recipe := func(language string) string { return stacktest.Recipes(t, delegationGuide, parentHeading, language)[0] }

	config := tool.NamedConfig{Body: p.key.File, Files: map[string]string{domain: parentApex + forwardRecords, reverseParent: parentApex}}
	config.Options = strings.Join(options, "\n")
	for zone := range config.Files {
		config.Body += fmt.Sprintf("zone %[1]q { type primary; file %[1]q; %s };\n", zone, recipe("named"))
	}
	p.bind = tool.StartNamed(t, config)

	policy := p.site.Mount + "-delegations"
	rules := strings.ReplaceAll(recipe("hcl"), stack.PluginName, p.site.Mount)
	require.NoError(t, p.site.Host.Root.API.Sys().PutPolicyWithContext(t.Context(), policy, rules))
	login, err := p.site.NewLogin(t.Context(), "delegations", policy, nil)
	require.NoError(t, err)
	p.env = []string{"BAO_TOKEN=" + login.Token()}
	p.sync = strings.TrimSpace(strings.Replace(recipe("sh"), "10.20.99.10", p.bind.Addr.String(), 1))
	require.Contains(t, p.sync, p.bind.Addr.String())
	return p
}

// records returns both parents' records, without the types that are given.
func (p *parents) records(without ...string) []string {
	forward := contents(p.t, p.bind.Addr, p.key, domain, without...)
	return slices.Concat(forward, contents(p.t, p.bind.Addr, p.key, reverseParent, without...))
}

func (p *parents) update(commands ...string) {
	p.t.Helper()
	tool.NSUpdate{Server: p.bind.Addr, Key: p.key}.Apply(p.t, append([]string{"zone " + domain}, commands...)...)
}

func delegation(zone string) string { return zone + " 3600 IN NS ns1." + domain }

// through returns the flag for a proxy that edits the host's answers.
func (p *parents) through(edit func(path string, answer *httptest.ResponseRecorder)) string {
	target, err := url.Parse(p.site.Host.Addr)
	require.NoError(p.t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Accept-Encoding")
		answer := httptest.NewRecorder()
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(answer, r)
		edit(r.URL.Path, answer)
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}))
	p.t.Cleanup(proxy.Close)
	return " --addr " + proxy.URL
}

func TestTheParentsFollowTheTenantsAndEndAsTheyBegan(t *testing.T) {
	t.Parallel()
	p := newParents(t, "www A 192.0.2.80\nlab NS ns.example.net.\n")
	before, untouched := p.records("SOA"), p.records()
	p.write("tenants/tdemo", fields{"index": 1})
	p.write("tenants/tother", fields{"index": 2})
	require.Contains(t, p.exits(0, p.sync+" --dry-run"), "add tdemo."+domain+" 3600 NS ns1."+domain)
	require.Equal(t, untouched, p.records())

	p.exits(0, p.sync)
	require.ElementsMatch(t, append([]string{
		delegation("tdemo." + domain), delegation("tother." + domain),
		delegation("129." + reverseParent), delegation("130." + reverseParent),
		"ns1." + domain + " 3600 IN A 127.0.0.2",
	}, before...), p.records("SOA", "TXT"))
	require.Equal(t, []string{delegation("tdemo." + domain)}, tool.Dig(t, p.bind.Addr, "+norecurse", "api.tdemo."+domain).Authority)
	synced := p.records()
	require.Equal(t, "no change\n", p.exits(0, p.sync))
	require.Equal(t, synced, p.records(), "not even a serial")

	// The pool changes, a tenant goes, and someone deletes one of our records.
	p.write("pools/default", fields{"nameservers": "ns2." + stack.Domain, "addresses": "127.0.0.3", "ttl": "10m"})
	p.delete("tenants/tother")
	p.update("update delete tdemo." + domain + " NS")
	p.exits(0, p.sync)
	require.ElementsMatch(t, append([]string{
		"tdemo." + domain + " 600 IN NS ns2." + domain, "129." + reverseParent + " 600 IN NS ns2." + domain,
		"ns2." + domain + " 600 IN A 127.0.0.3",
	}, before...), p.records("SOA", "TXT"))
	p.write("pools/default", fields{"ttl": "20m"})
	require.Contains(t, p.exits(0, p.sync), "ttl tdemo."+domain+" 1200 NS")
	require.Equal(t, "no change\n", p.exits(0, p.sync))

	p.delete("tenants/tdemo")
	require.Contains(t, p.exits(5, p.sync), "give --allow-empty")
	p.exits(0, p.sync+" --allow-empty")
	require.Equal(t, before, p.records("SOA"))
}

func TestWhatSomeoneElseMadeIsNeverTouched(t *testing.T) {
	t.Parallel()
	p := newParents(t, "taken NS ns.example.net.\nwww.busy A 192.0.2.80\nalias CNAME www.busy\nbyhand 3600 NS ns1\n")
	before := p.records("SOA")
	tenants := []string{"taken", "busy", "alias", "byhand", "tdemo"}
	for _, name := range tenants {
		p.write("tenants/"+name, nil)
	}
	out := p.exits(5, p.sync)
	require.Regexp(t, "conflict at taken.* NS ns.example.net., which no reconciler made", out)
	require.Regexp(t, "conflict at busy.* would hide the parent's www.busy", out)
	require.Regexp(t, "conflict at alias.* CNAME", out)
	glue := "ns1." + domain + " 3600 IN A 127.0.0.2"
	require.ElementsMatch(t, append([]string{delegation("tdemo." + domain), glue}, before...), p.records("SOA", "TXT"))
	require.Regexp(t, "conflict at tdemo.* the reconciler delegations-", p.exits(5, p.sync+" --owner another"))

	p.update("update add tdemo." + domain + " 3600 NS ns.example.net.")
	for _, name := range tenants {
		p.delete("tenants/" + name)
	}
	require.Contains(t, p.exits(0, p.sync+" --allow-empty --owner another"), "no change")
	p.exits(0, p.sync+" --allow-empty")
	// The delegation that was made by hand relies on the glue.
	require.ElementsMatch(t, append([]string{"tdemo." + domain + " 3600 IN NS ns.example.net.", glue}, before...), p.records("SOA", "TXT"))
}

func TestAListingThatFailsOrMayBeShortDeletesNothing(t *testing.T) {
	t.Parallel()
	p := newParents(t, "")
	p.sync += " --owner site --timeout 0s"
	for i := range 13 {
		p.write(fmt.Sprintf("tenants/t%d", i), nil)
	}
	p.exits(0, p.sync)
	all := p.records()
	p.delete("tenants/t0")

	p.exits(4, p.sync+" --addr http://"+stacktest.Port(t).V4().String())
	p.exits(3, p.sync+" --token ended")
	p.exits(1, p.sync+p.through(func(_ string, answer *httptest.ResponseRecorder) { answer.Body.Truncate(answer.Body.Len() / 2) }))
	require.Contains(t, p.exits(1, p.sync+p.through(func(_ string, answer *httptest.ResponseRecorder) {
		answer.Body = bytes.NewBufferString(`{"data": {}}`)
	})), "cut short")
	require.Contains(t, p.exits(5, p.sync+p.through(func(path string, answer *httptest.ResponseRecorder) {
		if strings.HasSuffix(path, "/restored") {
			answer.Code, answer.Body = http.StatusOK, bytes.NewBufferString(`{"data": {"server": "dns1"}}`)
		}
	})), "restored or rebuilt")
	for i := 1; i < 11; i++ {
		p.delete(fmt.Sprintf("tenants/t%d", i))
	}
	require.Contains(t, p.exits(5, p.sync), "no longer lists 11 of the 13 delegations")
	require.Equal(t, all, p.records())

	p.exits(0, p.sync+" --force")
	require.NotContains(t, p.records(), delegation("t0."+domain))
	require.Contains(t, p.records(), delegation("t12."+domain))
}

func TestEveryKindOfRecordThatTheEngineListsIsKept(t *testing.T) {
	t.Parallel()
	p := newParents(t, "ns1 A 127.0.0.2\n")
	p.sync += " --owner site"
	before := p.records("SOA")
	p.write("tenants/tdemo", nil)
	more := []string{
		"tdemo." + domain + " 3600 IN DS 1 13 1 " + strings.Repeat("AB", 20),
		"alias." + domain + " 3600 IN CNAME a.tdemo." + domain,
	}
	firstNS := regexp.MustCompile(`\\ntdemo\.`)
	unconfirmed := regexp.MustCompile(`"unconfirmed":\[.*?\]`) // This site has no DNS server to confirm a DS.
	withMore := p.through(func(_ string, answer *httptest.ResponseRecorder) {
		body := firstNS.ReplaceAll(answer.Body.Bytes(), []byte(`\n`+strings.Join(more, `\n`)+`$0`))
		answer.Body = bytes.NewBuffer(unconfirmed.ReplaceAll(body, []byte(`"unconfirmed":[]`)))
	})
	p.exits(0, p.sync+withMore)
	require.ElementsMatch(t, slices.Concat(before, more, []string{delegation("tdemo." + domain)}), p.records("SOA", "TXT"))
	require.Contains(t, p.exits(0, p.sync+withMore), "no change")
	p.delete("tenants/tdemo")
	p.exits(0, p.sync+" --allow-empty")
	require.Equal(t, before, p.records("SOA"))
}

func TestWatchFollowsTheTenantsThroughAnOutageOfTheParent(t *testing.T) {
	t.Parallel()
	p := newParents(t, "")
	p.write("tenants/tdemo", nil)
	watch, err := proc.Start(p.command("exec "+p.sync+" --watch --interval 100ms"), p.path("watch.log"))
	require.NoError(t, err)
	t.Cleanup(watch.Stop)
	await := func(tenant string, wanted bool) {
		stacktest.Eventually(t, "the delegation of "+tenant, func() error {
			if slices.Contains(p.records(), delegation(tenant+"."+domain)) != wanted {
				return fmt.Errorf("the log has:\n%s", watch.Log())
			}
			return nil
		})
	}
	await("tdemo", true)
	p.update("update delete tdemo." + domain + " NS")
	await("tdemo", true)

	p.bind.Process.Stop()
	p.write("tenants/tother", nil)
	stacktest.Eventually(t, "the outage to be reported", func() error {
		if !strings.Contains(watch.Log(), "does not answer") {
			return fmt.Errorf("the log has:\n%s", watch.Log())
		}
		return nil
	})
	p.bind.Start(t)
	await("tother", true)
	p.delete("tenants/tdemo")
	await("tdemo", false)
	require.NoError(t, watch.Signal(syscall.SIGTERM))
	require.NoError(t, watch.Wait())
}

func TestSyncDelegationsSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	p := newParents(t, "")
	p.write("tenants/tdemo", nil)
	server := " --server " + p.bind.Addr.String()
	require.Contains(t, p.exits(2, "tenantctl sync delegations --key-file parent.key"+server), "name the parent zones")
	require.Contains(t, p.exits(2, "tenantctl sync delegations "+domain+server), "--key-file")

	// A parent that the server lacks does not hold up the others.
	require.Contains(t, p.exits(3, p.sync+" example.org"), "example.org.: ")
	require.Contains(t, p.records(), delegation("tdemo."+domain))
}

func TestASiteZoneIsDelegatedWithTheGlueThatLiesInsideIt(t *testing.T) {
	t.Parallel()
	p := newParents(t, "")
	before := p.records("SOA")
	const siteZone = "edge." + domain
	p.write("pools/default", fields{"site_zones": siteZone, "nameservers": "ns1." + siteZone})
	p.exits(0, p.sync)
	referral := tool.Dig(t, p.bind.Addr, "+norecurse", "www."+siteZone)
	require.Equal(t, []string{siteZone + " 3600 IN NS ns1." + siteZone}, referral.Authority)
	require.Equal(t, []string{"ns1." + siteZone + " 3600 IN A 127.0.0.2"}, referral.Additional)
	require.Contains(t, p.exits(0, p.sync), "no change")

	p.write("pools/default", fields{"addresses": "127.0.0.3"})
	p.exits(0, p.sync)
	referral = tool.Dig(t, p.bind.Addr, "+norecurse", "www."+siteZone)
	require.Equal(t, []string{"ns1." + siteZone + " 3600 IN A 127.0.0.3"}, referral.Additional)
	p.write("pools/default", fields{"site_zones": "", "force": true})
	p.exits(0, p.sync+" --allow-empty")
	require.Equal(t, before, p.records("SOA"))
}

func TestTenantsStayDelegatedUntilASiteZoneHasTakenOver(t *testing.T) {
	t.Parallel()
	p := newParents(t, "")
	p.write("tenants/tdemo", fields{"networks": "10.20.99.32/30"})
	p.exits(0, p.sync)
	tool.NSUpdate{Server: p.bind.Addr, Key: p.key}.Apply(t, "zone "+reverseParent, "update add 1.99."+reverseParent+" 60 TXT theirs")
	before := p.records()

	p.write("pools/default", fields{"site_zones": "99." + reverseParent})
	require.Contains(t, p.exits(5, p.sync), "would hide the parent's 1.99.")
	require.Equal(t, before, p.records())
	p.write("pools/default", fields{"site_zones": "99." + reverseParent + "," + domain})
	require.Contains(t, p.exits(5, p.sync+" --allow-empty"), "a pool now serves "+domain+" itself")
	require.Equal(t, before, p.records())

	tool.NSUpdate{Server: p.bind.Addr, Key: p.key}.Apply(t, "zone "+reverseParent, "update delete 1.99."+reverseParent+" TXT")
	p.exits(0, p.sync+" --force")
	require.ElementsMatch(t, []string{
		domain + " 300 IN NS ns.example.net.", reverseParent + " 300 IN NS ns.example.net.", delegation("99." + reverseParent),
	}, p.records("SOA", "TXT"))
}
