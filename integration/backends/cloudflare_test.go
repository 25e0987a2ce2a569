package backends_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/fakecloudflare"
	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
)

var cloudflareHarness = harness{provider: "cloudflare", start: startCloudflare, manyHosts: fakecloudflare.MaxBatch/2 + 10}

func init() { harnesses = append(harnesses, cloudflareHarness) }

const cloudflareZone = "example.org."

type cloudflare struct {
	fake *fakecloudflare.Server
	// ids has each zone's ID by its name.
	ids map[string]string
	env []string
}

func startCloudflare(t *testing.T, proxy *faultproxy.Proxy) backEnd {
	fake := &fakecloudflare.Server{}
	server := httptest.NewServer(proxy.Handler(fake, faultproxy.API{
		Classify: func(r *http.Request, _ []byte) faultproxy.Kind {
			switch {
			case r.Method != http.MethodGet:
				return faultproxy.Write
			case strings.HasSuffix(r.URL.Path, "/dns_records"):
				return faultproxy.Page
			}
			return faultproxy.Other
		},
		Throttle: func(w http.ResponseWriter, _ *http.Request) { fakecloudflare.Throttle(w, time.Second) },
	}))
	t.Cleanup(server.Close)
	return &cloudflare{
		fake: fake,
		ids:  map[string]string{cloudflareZone: fake.AddZone(cloudflareZone), reverseZone: fake.AddZone(reverseZone)},
		env:  []string{"CLOUDFLARE_BASE_URL=" + server.URL + fakecloudflare.BasePath, "CLOUDFLARE_API_TOKEN=" + fakecloudflare.Token},
	}
}

func (c *cloudflare) Zone() string  { return cloudflareZone }
func (c *cloudflare) Env() []string { return c.env }

func (c *cloudflare) Records(t *testing.T, zone string) []dns.RR {
	var rrs []dns.RR
	for _, r := range c.fake.Records(c.ids[zone]) {
		rr, err := r.RR()
		if assert.NoError(t, err) && !r.Proxied {
			rrs = append(rrs, rr)
		}
	}
	return rrs
}

func (c *cloudflare) Put(t *testing.T, zone string, rrs ...dns.RR) {
	for _, rr := range rrs {
		r, err := fakecloudflare.FromRR(rr)
		require.NoError(t, err)
		c.add(zone, r)
	}
}

func (c *cloudflare) add(zone string, more ...fakecloudflare.Record) {
	c.fake.Edit(c.ids[zone], func(all []fakecloudflare.Record) []fakecloudflare.Record { return append(all, more...) })
}

// stored returns the forward zone as the API has it.
func (c *cloudflare) stored() []fakecloudflare.Record { return c.fake.Records(c.ids[cloudflareZone]) }

func (c *cloudflare) MakeForeign(_ *testing.T, name string) string {
	c.fake.Edit(c.ids[cloudflareZone], func(all []fakecloudflare.Record) []fakecloudflare.Record {
		all = slices.DeleteFunc(all, func(r fakecloudflare.Record) bool { return r.Name+"." == name && r.Type == "A" })
		return append(all, fakecloudflare.Record{
			Name: strings.TrimSuffix(name, "."), Type: "A", TTL: 1, Content: "192.0.2.80", Proxied: true,
		})
	})
	return "proxied"
}

func (c *cloudflare) IsForeign(_ *testing.T, name string) bool {
	addresses := slices.DeleteFunc(c.stored(), func(r fakecloudflare.Record) bool {
		return r.Name+"." != name || r.Type != "A" && r.Type != "AAAA"
	})
	return len(addresses) == 1 && addresses[0].Proxied && addresses[0].Content == "192.0.2.80"
}

func (c *cloudflare) AddTwin(*testing.T) (firstID, twinID string) {
	return c.ids[cloudflareZone], c.fake.AddZone(cloudflareZone)
}

// atCloudflare begins a parallel test of what is particular to Cloudflare.
func atCloudflare(t *testing.T) (*world, *cloudflare) {
	t.Parallel()
	w := newWorld(t, cloudflareHarness)
	return w, w.backEnd.(*cloudflare)
}

func TestCloudflareStoresEveryTypeItHas(t *testing.T) {
	w, _ := atCloudflare(t)
	digest := strings.Repeat("AB", 32)
	lines := []string{
		"a A 192.0.2.1", "a AAAA 2001:db8::1", "b CNAME a", "@ MX 0 .", `a TXT "one" "two"`, "a PTR b", "a OPENPGPKEY AAEC",
		"sub DS 7 13 2 " + digest, "sub NS ns.example.net.", `@ CAA 0 issue "ca.example.net"`, "a CERT PKIX 7 RSASHA256 AAEC",
		"a HTTPS 1 . alpn=h2,h3", "a SVCB 0 b", "a LOC 52 2 3.5 N 4 53 32 W -2m 1m 10000m 10m", `a NAPTR 1 2 "S" "SIP+D2T" "" b`,
		"_a._tcp SRV 0 5 443 a", "a SSHFP 4 2 " + digest, "a TLSA 3 1 1 abcd", "a SMIMEA 3 1 1 abcd", `a URI 1 2 "https://example.net/"`,
	}
	file := w.file("all.zone", "$TTL 300\n"+strings.Join(lines, "\n")+"\n")
	w.must("dns", "import", file)
	assert.Equal(t, w.lines(w.parse(lines...)), w.contents())
	assert.Contains(t, w.must("dns", "import", file, "--prune"), "no change")
}

func TestCloudflareKeepsTheIDAndNotesOfARecordThatStays(t *testing.T) {
	w, c := atCloudflare(t)
	c.add(cloudflareZone, fakecloudflare.Record{
		Name: "a.example.org", Type: "TXT", TTL: 1, Content: "no quotes", Comment: new("Ours"), Tags: []string{"a:b"},
	})
	want := c.stored()[0]
	assert.Contains(t, w.must("dns", "add-txt", "a", "no quotes", "--ttl", "300"), "no change")
	w.must("dns", "add-txt", "a", "second")
	assert.Contains(t, c.stored(), want, "its TTL is still automatic")

	w.must("dns", "set", "a", "TXT", "no quotes", "--ttl", "5")
	want.TTL = 60
	assert.Equal(t, []fakecloudflare.Record{want}, c.stored())
}

func TestCloudflareGetsNoRecordThatItWouldProxyOrFlatten(t *testing.T) {
	w, c := atCloudflare(t)
	c.MakeForeign(t, "www."+cloudflareZone)
	out, code := w.run("dns", "add", "www", "2001:db8::1")
	assert.Equal(t, 3, code, out)
	assert.Contains(t, out, "proxied")
	out, code = w.run("dns", "add-cname", "@", "example.net.")
	assert.NotZero(t, code, out)
	assert.Zero(t, w.proxy.Count(faultproxy.Write))
}

func TestCloudflareGetsBackARecordThatChangedAsItWasDeleted(t *testing.T) {
	w, c := atCloudflare(t)
	w.Put(t, cloudflareZone, w.parse("www A 192.0.2.1")...)
	c.fake.BeforeNextBatch(func() {
		c.fake.Edit(c.ids[cloudflareZone], func(all []fakecloudflare.Record) []fakecloudflare.Record {
			all[0].Content, all[0].Comment = "192.0.2.2", new("Moved")
			return all
		})
	})
	w.must("dns", "remove", "www", "A", "192.0.2.1")
	require.Equal(t, []string{"www 300 A 192.0.2.2"}, w.contents())
	assert.Equal(t, new("Moved"), c.stored()[0].Comment)
}

func TestCloudflareListingThatIsShortOfItsTotalChangesNothing(t *testing.T) {
	w, c := atCloudflare(t)
	w.Put(t, cloudflareZone, w.parse("a A 192.0.2.1", "b A 192.0.2.2")...)
	c.fake.Withhold(1)
	out, code := w.run("dns", "import", w.file("empty.zone", ""), "--prune", "--force", "--timeout", "0s")
	assert.Equal(t, 4, code, out)
	assert.Contains(t, out, "1 of a total of 2")
	assert.Zero(t, w.proxy.Count(faultproxy.Write))
}

func TestCloudflareFindsAZoneOnALaterPage(t *testing.T) {
	w, c := atCloudflare(t)
	for i := range 60 {
		c.fake.AddZone(strings.Repeat("z", i+1) + ".example.")
	}
	last := c.fake.AddZone("last.example.")
	w.must("dns", "add", "www.last.example.", "192.0.2.1")
	assert.Len(t, c.fake.Records(last), 1)
}

func TestCloudflareTakesAKeyAndNamesAWrongToken(t *testing.T) {
	w, c := atCloudflare(t)
	c.env = append(c.env, "CLOUDFLARE_API_TOKEN=a-wrong-one")
	out, code := w.run("dns", "list")
	assert.Equal(t, 3, code, out)
	assert.Contains(t, out, "refused the credentials")
	assert.NotContains(t, out, "a-wrong-one")

	c.env = append(c.env, "CLOUDFLARE_API_TOKEN=", "CLOUDFLARE_API_KEY="+fakecloudflare.Key, "CLOUDFLARE_EMAIL="+fakecloudflare.Email)
	w.must("dns", "add", "www", "192.0.2.1")
	assert.Equal(t, []string{"www 300 A 192.0.2.1"}, w.contents())
}
