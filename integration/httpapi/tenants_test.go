package httpapi_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestAWriteIsAnOrdinaryUpdate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tenant, c := s.onboard(t, "tone", stack.Fields{"index": 1, "auto_ptr": true, "max_records": 4})
	z := tenant.Zone
	path, www := zones+"/"+z, "www."+z
	serial := func() uint32 {
		return decode[struct{ Serial uint32 }](t, c.want(http.StatusOK, "GET", path, "")).Serial
	}

	before := serial()
	for range 2 {
		c.patch(http.StatusNoContent, z, replace(www, "A", "10.20.129.5"), replace(www, "TXT", `"x"`))
		assert.Equal(t, before+1, serial(), "one request is one change, and a repeat is none")
	}
	assert.Equal(t, []string{www}, s.resolve(t, "5.129.20.10.in-addr.arpa.", dns.TypePTR))

	first := replace("first."+z, "TXT", `"x"`)
	for set, words := range map[string]string{
		replace("more."+z, "A", "192.0.2.1", "192.0.2.2"):                       "max_records",
		replace(z, "NS", "ns.elsewhere.test."):                                  "come from the pool",
		remove(z, "SOA"):                                                        "come from the pool",
		replace("*."+z, "NS", "ns.elsewhere.test."):                             "a wildcard cannot",
		replace("child."+z, "DS", "1 13 2 "+strings.Repeat("ab", 32)):           "add the NS records",
		remove(www, "RRSIG"):                                                    "signing records itself",
		strings.Replace(replace(www, "A", "192.0.2.1"), "false", "true", 1):     "no disabled records",
		strings.Replace(replace(www, "A"), `"ttl"`, `"comments":[{}],"ttl"`, 1): "no comments",
	} {
		assert.Contains(t, c.patch(http.StatusUnprocessableEntity, z, first, set), words)
	}
	assert.Equal(t, before+1, serial(), "no part of a refused request is applied")
	history := s.history(t, tenant)
	assert.Regexp(t, `key=tone\. from=127\.0\.0\.1 NOERROR .*add `+www+` 60 A 10\.20\.129\.5`, history)
	assert.Contains(t, history, "REFUSED (conflict)")
	c.want(http.StatusMethodNotAllowed, "DELETE", path, "")
	c.want(http.StatusMethodNotAllowed, "POST", zones, "{}")

	s.server.Process.Kill()
	require.NoError(t, s.server.Start(t.Context()))
	c.transport.CloseIdleConnections()
	assert.Equal(t, []string{"10.20.129.5"}, s.resolve(t, www, dns.TypeA))

	s.write(t, "pools/default", stack.Fields{"dnssec": true})
	stacktest.Eventually(t, "the zone to be signed", func() error {
		if answer := c.want(http.StatusOK, "GET", path, ""); !strings.Contains(answer, `"dnssec":true`) {
			return fmt.Errorf("it is %s", answer)
		}
		return nil
	})
	c.patch(http.StatusNoContent, z, first)
	assert.Len(t, c.records(z), 4, "the NS, the A and two TXTs, and none of signing")
	query := new(dns.Msg).SetQuestion("first."+z, dns.TypeTXT).SetEdns0(1232, true)
	reply, err := dns.ExchangeContext(t.Context(), query, s.server.Addr().String())
	require.NoError(t, err)
	require.Len(t, reply.Answer, 2)
	assert.IsType(t, &dns.RRSIG{}, reply.Answer[1])

	s.write(t, "tenants/tone", stack.Fields{"max_update_rate": 1})
	assert.Contains(t, c.await(http.StatusTooManyRequests, "PATCH", path, patchOf(first)), "max_update_rate")
	s.write(t, "tenants/tone", stack.Fields{"allow_update_from": "192.0.2.0/24"})
	assert.Contains(t, c.await(http.StatusForbidden, "PATCH", path, patchOf(first)), "allow_update_from")
	c.want(http.StatusForbidden, "PUT", path+"/notify", "")
	c.want(http.StatusOK, "GET", path, "")

	s.server.Process.Stop()
	require.NoError(t, os.RemoveAll(s.server.DataDir))
	require.NoError(t, s.server.Start(t.Context()))
	c.await(http.StatusServiceUnavailable, "GET", path, "") // A server that has lost its records does not show an empty zone.
	c.patch(http.StatusServiceUnavailable, z, first)
}

func TestAKeySeesAndChangesOnlyWhatIsItsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tenant, c := s.onboard(t, "tone", nil)
	other, _ := s.onboard(t, "ttwo", stack.Fields{"index": 2})
	z := tenant.Zone
	path, challenge := zones+"/"+z, "_acme-challenge."+z

	t.Run("another tenant's zone looks like one that does not exist", func(t *testing.T) {
		c := s.client(t, tenant.Key)
		for foreign, absent := range map[string]string{
			other.Zone: "tnone." + stack.Domain + ".", other.ReverseZones[0]: "9.9.10.in-addr.arpa.",
		} {
			for _, call := range [][2]string{{"GET", ""}, {"PATCH", ""}, {"GET", "/export"}, {"PUT", "/notify"}} {
				answer := func(zone string) string {
					body := patchOf(replace("1."+zone, "TXT", `"x"`))
					return strings.ReplaceAll(c.want(http.StatusNotFound, call[0], zones+"/"+zone+call[1], body), zone, "ZONE")
				}
				assert.Equal(t, answer(absent), answer(foreign))
			}
		}
		assert.NotContains(t, c.want(http.StatusOK, "GET", zones, ""), other.Zone)
		assert.JSONEq(t, "[]", c.want(http.StatusOK, "GET", zones+"?zone="+other.Zone, ""))
		c.patch(http.StatusUnprocessableEntity, z, replace("www."+other.Zone, "A", "192.0.2.1"))
		assert.Empty(t, c.records(z+"?rrset_name="+other.Zone))
	})

	c.patch(http.StatusNoContent, z, replace("hidden."+z, "TXT", `"x"`), replace(challenge, "A", "192.0.2.1"))
	scope := stack.Fields{"names": "_acme-challenge", "types": "TXT"}
	scoped := s.newKey(t, "tenants/tone/keys/acme", scope)
	scoped.patch(http.StatusNoContent, z, replace(challenge, "TXT", `"token"`))
	assert.Contains(t, scoped.patch(http.StatusForbidden, z, remove("hidden."+z, "TXT")), "outside the key's names")
	assert.Contains(t, scoped.patch(http.StatusForbidden, z, remove(challenge, "A")), "outside the key's types")
	own := []string{challenge + ` 60 TXT "token"`}
	assert.Equal(t, own, scoped.records(z))
	assert.Equal(t, own, scoped.records(z+"?rrset_name="+challenge))
	assert.Empty(t, scoped.records(z+"?rrset_name=hidden."+z))
	exported := decode[struct{ Zone string }](t, scoped.want(http.StatusOK, "GET", path+"/export", "")).Zone
	assert.Regexp(t, "^; This is only what the key's scope covers.*\n"+challenge+"\t60\tIN\tTXT\t\"token\"\n$", exported)

	scope["transfer"] = true
	assert.Equal(t, c.records(z), s.newKey(t, "tenants/tone/keys/reader", scope).records(z))

	peer := s.newKey(t, "pools/default/peers/second", stack.Fields{"address": stacktest.Port(t).V4().String()})
	assert.Equal(t, c.records(z), peer.records(z))
	assert.Contains(t, peer.want(http.StatusOK, "GET", zones, ""), other.Zone)
	assert.Contains(t, peer.patch(http.StatusForbidden, z, remove(challenge, "A")), "only reads")
	peer.want(http.StatusForbidden, "PUT", path+"/notify", "")
	s.write(t, "pools/default/peers/second", stack.Fields{"address": fmt.Sprintf("127.0.0.2:%d", stacktest.Port(t).Number())})
	assert.Contains(t, peer.await(http.StatusForbidden, "GET", path, ""), "is for the peer at 127.0.0.2")
}

func TestProxmoxsReverseZonesReachOnlyTheTenantsAddresses(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	networks := "10.1.2.0/24,10.1.3.32/27,172.17.5.0/24,192.168.7.0/24,198.18.0.0/16,198.51.100.64/26,2001:db8:1::/48"
	tenant, c := s.onboard(t, "tone", stack.Fields{"networks": networks})
	_, neighbour := s.onboard(t, "ttwo", stack.Fields{"networks": "10.1.3.64/27,10.1.4.0/24"})
	host := "vm." + tenant.Zone
	neighbour.patch(http.StatusNoContent, "10.in-addr.arpa.", replace("70.3.1.10.in-addr.arpa.", "PTR", "neighbour.test."))

	for _, step := range []struct{ zone, address, storedAt string }{
		{"10.in-addr.arpa.", "10.1.2.9", ""},
		{"10.in-addr.arpa.", "10.1.3.40", "40.32-63.3.1.10.in-addr.arpa."},
		{"16-31.172.in-addr.arpa.", "172.17.5.9", ""},
		{"168.192.in-addr.arpa.", "192.168.7.9", ""},
		{"4.18.198.in-addr.arpa.", "198.18.4.9", ""},
		{"100.51.198.in-addr.arpa.", "198.51.100.70", "70.64-127.100.51.198.in-addr.arpa."},
		{"2.0.0.0.1.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa.", "2001:db8:1:2::9", ""},
	} {
		name, err := dns.ReverseAddr(step.address)
		require.NoError(t, err)
		storedAt := cmp.Or(step.storedAt, name)
		assert.Contains(t, c.want(http.StatusOK, "GET", zones+"/"+step.zone+"?rrsets=false", ""), `"name":"`+step.zone+`"`)
		c.patch(http.StatusNoContent, step.zone, replace(name, "PTR", host))
		assert.Equal(t, []string{host}, s.resolve(t, storedAt, dns.TypePTR))
		assert.Equal(t, []string{name + " 60 PTR " + host}, c.records(step.zone))
		assert.Equal(t, []string{name + " 60 PTR " + host}, c.records(step.zone+"?rrset_name="+name))
		c.patch(http.StatusNoContent, step.zone, remove(name, "PTR"))
		assert.Empty(t, s.resolve(t, storedAt, dns.TypePTR))
	}

	for _, name := range []string{"70.3.1.10", "70.64-95.3.1.10", "9.4.1.10", "9.9.9.10", "9.7.168.192", "10"} {
		answer := c.patch(http.StatusUnprocessableEntity, "10.in-addr.arpa.", remove(name+".in-addr.arpa.", "PTR"))
		assert.Contains(t, answer, "the tenant's own networks")
	}
	assert.Equal(t, []string{"70.3.1.10.in-addr.arpa. 60 PTR neighbour.test."}, neighbour.records("10.in-addr.arpa."))
	assert.Contains(t, c.patch(http.StatusUnprocessableEntity, "10.in-addr.arpa.",
		remove("9.2.1.10.in-addr.arpa.", "PTR"), remove("40.3.1.10.in-addr.arpa.", "PTR")), "one request for each")
	neighbour.want(http.StatusNotFound, "GET", zones+"/168.192.in-addr.arpa.", "")
	assert.NotContains(t, c.want(http.StatusOK, "GET", zones, ""), `"name":"10.in-addr.arpa."`)
}

func TestALoginFollowsItsKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tenant, first := s.onboard(t, "tone", nil)
	secret := tenant.Key.Secret
	newClient(t, first.url, "TONE:"+secret).want(http.StatusOK, "GET", "/api", "")
	wrong := newClient(t, first.url, "tone.:AAAA")
	refusal := wrong.want(http.StatusUnauthorized, "GET", "/api", "")
	for _, apiKey := range []string{"", secret, "tone.:", "tone.:!", "nobody.:" + secret, secret + ":tone"} {
		assert.Equal(t, refusal, newClient(t, first.url, apiKey).want(http.StatusUnauthorized, "GET", zones, ""), apiKey)
	}
	assert.Contains(t, s.history(t, tenant), "wrong secret")
	assert.NotContains(t, strings.ToLower(s.server.Process.Log()), strings.ToLower(secret))

	second := s.newKey(t, "tenants/tone/keys/default/rotate", nil)
	first.want(http.StatusOK, "GET", zones, "")
	s.write(t, "tenants/tone", stack.Fields{"suspended": true})
	assert.Contains(t, second.await(http.StatusForbidden, "GET", zones, ""), "suspended")
	s.write(t, "tenants/tone", stack.Fields{"suspended": false})
	second.await(http.StatusOK, "GET", zones, "")

	third := s.newKey(t, "tenants/tone/keys/default/rotate", stack.Fields{"overlap": 0})
	first.want(http.StatusUnauthorized, "GET", zones, "")
	second.want(http.StatusUnauthorized, "GET", zones, "")
	doomed := s.newKey(t, "tenants/tone/keys/doomed", nil)
	body := patchOf(replace("late."+tenant.Zone, "A", "192.0.2.1"))
	underWay := s.connect(t, doomed.head("PATCH", zones+"/"+tenant.Zone, len(body)))
	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/tone/keys/doomed"))
	doomed.await(http.StatusUnauthorized, "GET", zones, "")
	_, err := io.WriteString(underWay, body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, statusOn(t, underWay), "a slow body does not outlast its key")

	// Failures from an address lock out neither a known key nor a new one.
	wrong.await(http.StatusTooManyRequests, "GET", "/api", "")
	third.want(http.StatusOK, "GET", zones, "")
	s.newKey(t, "tenants/tone/keys/late", nil)
	refused, err := s.server.Metric(t.Context(), "coredns_tenantzone_http_requests_total", stack.Labels{"api": "powerdns", "code": "401"})
	require.NoError(t, err)
	assert.GreaterOrEqual(t, refused, 20.0)
}
