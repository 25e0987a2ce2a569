// Package httpapi_test calls the DNS server's HTTP API as its clients do.
package httpapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const zones = "/api/v1/servers/localhost/zones"

func TestMain(m *testing.M) { stacktest.Main(m) }

// site is an engine with a DNS server that has the HTTP API.
type site struct {
	*stack.Site
	server *stack.CoreDNS
}

// newSite's server polls so seldom by itself that whatever a test sees of the engine's news was fetched for a request.
func newSite(t *testing.T) site {
	t.Helper()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	return site{s, stacktest.CoreDNS(t, s, stack.CoreDNSConfig{HTTP: stacktest.Port(t), Refresh: time.Hour})}
}

// onboard makes a tenant, and a client with its default key that the server already knows.
func (s site) onboard(t *testing.T, name string, fields stack.Fields) (*stack.Tenant, client) {
	t.Helper()
	tenant := stacktest.Onboard(t, s.Site, name, fields)
	c := s.client(t, tenant.Key)
	c.await(http.StatusOK, "GET", zones+"/"+tenant.Zone, "")
	return tenant, c
}

// newKey writes to a path that answers with a key, and returns a client with that.
func (s site) newKey(t *testing.T, path string, fields stack.Fields) client {
	t.Helper()
	written, err := s.Operator.Write(t.Context(), path, fields)
	require.NoError(t, err)
	if written.Text("secret") == "" {
		written, err = s.Operator.Read(t.Context(), strings.TrimSuffix(path, "/rotate"))
		require.NoError(t, err)
	}
	key, err := stack.Decode[stack.Key](written)
	require.NoError(t, err)
	c := s.client(t, key)
	c.await(http.StatusOK, "GET", "/api", "")
	return c
}

func (s site) write(t *testing.T, path string, fields stack.Fields) {
	t.Helper()
	_, err := s.Operator.Write(t.Context(), path, fields)
	require.NoError(t, err)
}

// resolve returns the data of the DNS server's answer.
func (s site) resolve(t *testing.T, name string, rrtype uint16) (data []string) {
	t.Helper()
	asker := dns.Client{Net: "tcp", Timeout: time.Minute}
	reply, _, err := asker.ExchangeContext(t.Context(), new(dns.Msg).SetQuestion(name, rrtype), s.server.Addr().String())
	require.NoError(t, err)
	for _, rr := range reply.Answer {
		data = append(data, strings.TrimPrefix(rr.String(), rr.Header().String()))
	}
	return data
}

// history returns a tenant's latest events, one to a line.
func (s site) history(t *testing.T, tenant *stack.Tenant) (lines string) {
	t.Helper()
	query := new(dns.Msg).SetQuestion("history."+tenant.Zone, dns.TypeTXT)
	query.Question[0].Qclass = dns.ClassCHAOS
	asker := dns.Client{Net: "tcp", Timeout: time.Minute, TsigSecret: tenant.Key.Sign(query)}
	reply, _, err := asker.ExchangeContext(t.Context(), query, s.server.Addr().String())
	require.NoError(t, err)
	for _, rr := range reply.Answer {
		if event, ok := rr.(*dns.TXT); ok {
			lines += strings.Join(event.Txt, "") + "\n"
		}
	}
	return lines
}

// client calls an API with one key.
type client struct {
	t           *testing.T
	url, apiKey string
	accept      string
	transport   *http.Transport
}

func (s site) client(t *testing.T, key stack.Key) client {
	return newClient(t, s.server.HTTPURL(), key.Name+":"+key.Secret)
}

func newClient(t *testing.T, url, apiKey string) client {
	c := client{t: t, url: url, apiKey: apiKey, accept: "application/json", transport: &http.Transport{}}
	t.Cleanup(c.transport.CloseIdleConnections)
	return c
}

func (c client) try(method, path string, body io.Reader) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, body)
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("X-API-Key", c.apiKey)
	request.Header.Set("Accept", c.accept)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (c client) call(method, path, body string) (status int, answer string) {
	c.t.Helper()
	status, answer, err := c.try(method, path, strings.NewReader(body))
	require.NoError(c.t, err)
	return status, answer
}

// want returns the answer to a call that must get a status.
func (c client) want(status int, method, path, body string) string {
	c.t.Helper()
	got, answer := c.call(method, path, body)
	assert.Equal(c.t, status, got, "%s %s %.300s: %.300s", method, path, body, answer)
	return answer
}

// await is want for a call that needs the engine's news, for which the server waits only briefly on a loaded machine.
func (c client) await(status int, method, path, body string) (answer string) {
	c.t.Helper()
	stacktest.Eventually(c.t, fmt.Sprintf("%s %s to get %d", method, path, status), func() (err error) {
		var got int
		got, answer, err = c.try(method, path, strings.NewReader(body))
		if err == nil && got != status {
			err = fmt.Errorf("%d: %s", got, answer)
		}
		return err
	})
	return answer
}

func (c client) patch(status int, zone string, sets ...string) string {
	c.t.Helper()
	return c.want(status, "PATCH", zones+"/"+zone, patchOf(sets...))
}

// records returns what a zone's URL shows, each as "name ttl type content", without the SOA.
func (c client) records(zoneAndQuery string) (lines []string) {
	c.t.Helper()
	var zone struct {
		RRsets []struct {
			Name, Type string
			TTL        int
			Records    []struct{ Content string }
		}
	}
	require.NoError(c.t, json.Unmarshal([]byte(c.want(http.StatusOK, "GET", zones+"/"+zoneAndQuery, "")), &zone))
	for _, set := range zone.RRsets {
		for _, record := range set.Records {
			if set.Type != "SOA" {
				lines = append(lines, fmt.Sprintf("%s %d %s %s", set.Name, set.TTL, set.Type, record.Content))
			}
		}
	}
	return lines
}

func patchOf(sets ...string) string { return `{"rrsets":[` + strings.Join(sets, ",") + `]}` }

func replace(name, rrtype string, contents ...string) string {
	var records []string
	for _, content := range contents {
		records = append(records, fmt.Sprintf(`{"content":%q,"disabled":false}`, content))
	}
	return fmt.Sprintf(`{"name":%q,"type":%q,"ttl":60,"changetype":"REPLACE","records":[%s]}`, name, rrtype, strings.Join(records, ","))
}

func remove(name, rrtype string) string {
	return fmt.Sprintf(`{"name":%q,"type":%q,"changetype":"DELETE","records":[]}`, name, rrtype)
}
