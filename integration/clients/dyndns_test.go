package clients_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// dynRequest makes a request to /nic/update. In the query, @ stands for the tenant's zone.
func (w *httpWorld) dynRequest(key stack.Key, query string) *http.Request {
	w.t.Helper()
	url := w.url + "/nic/update?" + strings.ReplaceAll(query, "@", strings.TrimSuffix(zone, "."))
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, url, nil)
	require.NoError(w.t, err)
	request.SetBasicAuth(key.Name, key.Secret)
	return request
}

// answers requires the lines of a reply, and a reason for each that is a refusal.
func (w *httpWorld) answers(request *http.Request, lines ...string) {
	w.t.Helper()
	response, body := w.send(request)
	reasons := response.Header.Values("Tenantzone-Reason")
	require.Equal(w.t, strings.Join(lines, "\n")+"\n", body, "%s: %s", request.URL.RawQuery, reasons)
	require.Len(w.t, reasons, len(lines)-strings.Count(body, "good ")-strings.Count(body, "nochg "))
	if lines[0] == "badauth" {
		require.Equal(w.t, http.StatusUnauthorized, response.StatusCode)
		require.Contains(w.t, response.Header.Get("WWW-Authenticate"), "Basic")
	} else {
		require.Equal(w.t, http.StatusOK, response.StatusCode)
	}
}

func TestDynDNSReplacesTheAddressesOfOneFamily(t *testing.T) {
	t.Parallel()
	w := newHTTPWorld(t, stack.Fields{"index": 1, "auto_ptr": true})
	key, m := w.tenant.Key, newUpdate()
	m.Insert(w.parse("a 900 A 10.20.129.1", "a 900 A 10.20.129.2", "a 900 TXT kept"))
	w.client("tcp").send(m, dns.RcodeSuccess)

	w.answers(w.dynRequest(key, "hostname=A.@.&myip=fd00::1,10.20.129.1"), "good 10.20.129.1,fd00::1")
	w.holds("a 900 A 10.20.129.1", "a 60 AAAA fd00::1", "a 900 TXT kept", "1."+reverse+" 900 PTR a")
	w.unchangedBy(func() {
		w.answers(w.dynRequest(key, "hostname=a.@&myip=::ffff:10.20.129.1,&myipv6=fd00::1"), "nochg 10.20.129.1,fd00::1")
	})

	request := w.dynRequest(key, "hostname=a.@,*.b.@&myip=")
	request.Header.Set("X-Forwarded-For", "192.0.2.1")
	w.answers(request, "good 127.0.0.1", "good 127.0.0.1")
	w.holds("a 900 A 127.0.0.1", "a 60 AAAA fd00::1", "a 900 TXT kept", "*.b 60 A 127.0.0.1")
	require.Contains(t, w.history(), "127.0.0.1")

	body := strings.NewReader("myip=fd00::2&hostname=a." + zone)
	form, err := http.NewRequestWithContext(t.Context(), http.MethodPost, w.url+"/nic/update", body)
	require.NoError(t, err)
	form.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	form.SetBasicAuth(strings.TrimSuffix(key.Name, "."), key.Secret)
	w.answers(form, "good fd00::2")
}

func TestDynDNSAnswersForEachHostAndRefusesWhatIsWrong(t *testing.T) {
	t.Parallel()
	w := newHTTPWorld(t, stack.Fields{"index": 1})
	other := stacktest.Onboard(t, w.site, "tother", stack.Fields{"index": 2})
	m := newUpdate()
	m.Insert(w.parse("alias 60 CNAME home", "www 60 A 10.20.129.1"))
	w.client("tcp").send(m, dns.RcodeSuccess)
	key := w.scopedKey(stack.Fields{"names": "home,alias", "types": "A", "transfer": true})

	w.answers(w.dynRequest(key, "myip=10.20.129.1&hostname=www.@,home,home."+other.Zone+",alias.@,a%0Agood.@,home.@,a.example.org"),
		"nohost", "notfqdn", "nohost", "dnserr", "notfqdn", "good 10.20.129.1", "nohost")
	w.holds("alias 60 CNAME home", "www 60 A 10.20.129.1", "home 60 A 10.20.129.1")
	require.Empty(t, w.lookup("home."+other.Zone, "A"))

	w.unchangedBy(func() {
		for query, line := range map[string]string{
			"myip=10.20.129.2":                             "notfqdn",
			"hostname=" + strings.Repeat("home.@,", 21):    "numhost",
			"hostname=home.@&myip=10.20.129.2,fd00::2":     "nohost",
			"hostname=home.@&myip=10.20.129":               "badagent",
			"hostname=home.@&myip=0.0.0.0":                 "badagent",
			"hostname=home.@&myip=10.20.129.2,10.20.129.3": "badagent",
			"hostname=home.@&myip=%zz":                     "badagent",
			"hostname=home.@&offline=YES":                  "!donator",
		} {
			w.answers(w.dynRequest(key, query), line)
		}
		request := w.dynRequest(key, "hostname=home.@")
		request.Header.Set("Sec-Fetch-Site", "cross-site")
		w.answers(request, "badagent")

		request = w.dynRequest(key, "hostname=home.@")
		request.Method = http.MethodDelete
		w.answers(request, "badagent")
		request.Header.Del("Authorization")
		w.answers(request, "badauth")
		w.answers(w.dynRequest(stack.Key{Name: key.Name, Secret: other.Key.Secret}, "hostname=home.@"), "badauth")
	})
}

func TestDynDNSSaysAbuseToAClientThatIsShutOut(t *testing.T) {
	t.Parallel()
	w := newHTTPWorld(t, stack.Fields{"index": 1, "allow_update_from": "10.20.99.0/24"})
	request := w.dynRequest(w.tenant.Key, "hostname=home.@")
	change := func(fields stack.Fields) {
		_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", fields)
		require.NoError(t, err)
		w.awaitFeed()
	}
	w.answers(request, "abuse")
	change(stack.Fields{"allow_update_from": "", "suspended": true})
	w.answers(request, "abuse")
	change(stack.Fields{"suspended": false})

	wrong, body := w.dynRequest(stack.Key{Name: w.tenant.Key.Name, Secret: "not base64"}, "hostname=home.@"), ""
	for attempts := 0; attempts < 200 && body != "abuse\n"; attempts++ {
		_, body = w.send(wrong)
	}
	require.Equal(t, "abuse\n", body)
	w.answers(request, "good 127.0.0.1")
}

func TestDynDNSRenewsARecordThatExpiresAlsoWhenNothingChanges(t *testing.T) {
	t.Parallel()
	w := newHTTPWorld(t, stack.Fields{"index": 1})
	key := w.scopedKey(stack.Fields{"expire_records_after": "1h"})
	w.answers(w.dynRequest(key, "hostname=home.@"), "good 127.0.0.1")

	// Only a renewal can give the record the shorter time.
	w.scopedKey(stack.Fields{"expire_records_after": "1s"})
	w.answers(w.dynRequest(key, "hostname=home.@"), "nochg 127.0.0.1")
	stacktest.Eventually(t, "the record to expire", func() error {
		if len(w.lookup("home."+zone, "A")) > 0 {
			return errors.New("it is still there")
		}
		return nil
	})
}
