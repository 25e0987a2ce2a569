package engine

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func requireData(t *testing.T, want string, response *stack.Response) {
	t.Helper()
	got, err := json.Marshal(response.Data)
	require.NoError(t, err)
	require.JSONEq(t, want, string(got))
}

func TestAWriteChangesOnlyTheFieldsItNames(t *testing.T) {
	t.Parallel()
	s := stacktest.EmptySite(t, stacktest.SharedHost(t))
	refused(t, s.Operator, "tenants/tdemo", nil, "write domain to config first")
	refused(t, s.Operator, "config", fields{"site": "Mobile"}, "domain is required")
	write(t, s.Operator, "config", fields{"domain": "Mobile.Example.NET.", "tenant_network": "10.20.128.0/17"})
	refused(t, s.Operator, generate, nil, "write organization and site")
	write(t, s.Operator, "config", fields{"organization": "Example", "reserved_names": "WWW,bao"})
	requireData(t, `{"domain": "mobile.example.net", "organization": "Example", "site": "", "tenant_network": "10.20.128.0/17",
		"tenant_prefix_length": 24, "reserved_names": ["www", "bao"], "base_url": "", "crl_url": "", "issuer_url": "",
		"cert_ttl": 31536000, "renew_before": 5184000, "acme": false, "acme_ttl": 2592000}`, read(t, s.Operator, "config"))

	refused(t, s.Operator, "tenants/tdemo", nil, `there is no pool "default"`)
	write(t, s.Operator, "pools/default", fields{
		"nameservers": "old.example.net", "addresses": "10.20.99.30,[2001:db8::1]:5353", "retry": "5m",
	})
	write(t, s.Operator, "pools/default", fields{"nameservers": "ns1.example.net,ns2.example.net"})
	requireData(t, `{"name": "default", "nameservers": ["ns1.example.net", "ns2.example.net"], "primary": "ns1.example.net",
		"addresses": ["10.20.99.30", "[2001:db8::1]:5353"], "update_server": "10.20.99.30", "hostmaster": "hostmaster@mobile.example.net",
		"attributes": {}, "match_clients": [], "catalog_zone": "default.mobile.example.net.catalog.invalid", "site_zones": [],
		"dnssec": false, "ttl": 3600, "negative_ttl": 10, "refresh": 3600, "retry": 300, "expire": 1209600}`,
		read(t, s.Operator, "pools/default"))

	tenant := stacktest.Onboard(t, s, "tdemo", fields{"index": "1", "allow_update_from": "10.20.99.0/24,2001:db8::7"})
	write(t, s.Operator, "tenants/tdemo", fields{"networks": "192.168.4.0/23,2001:db8:10::/47", "metadata": "owner=Team A"})
	want := fmt.Sprintf(`{"name": "tdemo", "zone": "tdemo.mobile.example.net", "index": 1, "subnet": "10.20.129.0/24",
		"networks": ["192.168.4.0/23", "2001:db8:10::/47"], "pools": ["default"], "entity_ids": [%q], "group_ids": [],
		"reverse_zones": ["129.20.10.in-addr.arpa", "4.168.192.in-addr.arpa", "5.168.192.in-addr.arpa",
			"0.1.0.0.8.b.d.0.1.0.0.2.ip6.arpa", "1.1.0.0.8.b.d.0.1.0.0.2.ip6.arpa"],
		"allow_update_from": ["10.20.99.0/24", "2001:db8::7/128"], "metadata": {"owner": "Team A"},
		"auto_ptr": false, "max_records": 10000, "max_update_rate": 1000, "max_keys": 1000, "max_certs": 10000,
		"max_bytes": 67108864, "max_zones": 50, "allowed_zones": [], "further_zones": [], "pool_attributes": {},
		"suspended": false, "suspended_at": "",
		"allow_subdomains": false, "allow_wildcards": false, "allow_apex": false, "allow_ip_sans": false,
		"allow_client_certs": false}`, tenant.EntityID)
	requireData(t, want, read(t, s.Operator, "tenants/tdemo"))
	requireData(t, `{"roles": {}, "view": {}, `+want[1:], read(t, tenant.Login, "self"))

	key := read(t, s.Operator, "tenants/tdemo/keys/default")
	require.Equal(t, key.Data, read(t, tenant.Login, "self/keys/default").Data)
	require.Equal(t, "key \"tdemo.\" {\n\talgorithm hmac-sha256;\n\tsecret \""+tenant.Key.Secret+"\";\n};\n", key.Text("key_file"))
	require.Equal(t, "10.20.99.30:53", key.Text("server"))
	require.Len(t, key.Strings("zones"), 6)
	write(t, s.Operator, "pools/default", fields{"update_server": "update.example.net:5300"})
	require.Equal(t, "update.example.net:5300", read(t, tenant.Login, "self/keys/default").Text("server"))

	require.Contains(t, write(t, s.Operator, "tenants/typo", fields{"entity_ids": "alice"}).Warnings[0], `no entity with the ID "alice"`)
}

func TestEachMistakeIsRefusedWithItsCauseAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	write(t, s.Operator, "config", fields{"reserved_names": "bao"})
	write(t, s.Operator, "pools/edge", fields{"nameservers": "a.dns." + stack.Domain, "addresses": "10.20.99.31"})
	write(t, s.Operator, "tenants/tdemo", fields{"index": 1, "networks": "172.16.0.0/16,2001:db8:1::/48", "pools": "default,edge"})
	before := poll(t, s, "default", "").Version

	for _, c := range []struct {
		path  string
		body  fields
		cause string
	}{
		{"config", fields{"domain": "example.org"}, "domain cannot change"},
		{"config", fields{"tenant_network": "10.30.0.0/16"}, "tenant_network cannot change"},
		{"config", fields{"tenant_prefix_length": 23}, "tenant_prefix_length cannot change"},
		{"config", fields{"tenant_prefix_length": 31}, "use 8 to 30"},
		{"config", fields{"tenant_network": "2001:db8::/32"}, "is not IPv4"},
		{"config", fields{"domain": "10.in-addr.arpa"}, "belongs to reverse zones"},
		{"config", fields{"reserved_names": "tdemo"}, "there is a tenant named tdemo"},
		{"config", fields{"organization": "a\nb"}, "does not print"},
		{"config", fields{"site": strings.Repeat("s", 47)}, "at most 46"},
		{"config", fields{"cert_ttl": 0}, "cert_ttl is 0"},
		{"config", fields{"domian": "x"}, `unknown field "domian": this request takes acme, acme_ttl, base_url`},

		{"pools/new", fields{"addresses": "10.0.0.1"}, "nameservers is empty"},
		{"pools/new", fields{"nameservers": "ns.example.net"}, "addresses is empty"},
		{"pools/Default", fields{"ttl": 5}, "upper case"},
		{"pools/default", fields{"nameservers": "10.20.99.30"}, "like an IP address"},
		{"pools/default", fields{"nameservers": "ns." + zone}, "in a zone of tenant tdemo"},
		{"pools/default", fields{"primary": zone}, "in a zone of tenant tdemo"},
		{"pools/default", fields{"addresses": "ns1.example.net"}, "not an IP address"},
		{"pools/default", fields{"addresses": "0.0.0.0"}, "unicast"},
		{"pools/default", fields{"addresses": "fe80::1%x\nserver:"}, "unicast"},
		{"pools/default", fields{"update_server": "ns.example.net:70000"}, "no valid port"},
		{"pools/default", fields{"hostmaster": "a b@example.net"}, "not a mailbox"},
		{"pools/default", fields{"expire": "1h"}, "refresh plus retry"},
		{"pools/default", fields{"ttl": 1 << 31}, "out of range"},

		{"tenants/Tdemo", nil, "upper case"},
		{"tenants/a.b", nil, "one DNS label"},
		{"tenants/a_b", nil, "one DNS label"},
		{"tenants/self", nil, "caller's own tenant"},
		{"tenants/bao", nil, "reserved"},
		{"tenants/ns1", nil, "a name server of pool default"},
		{"tenants/dns", nil, "a name server of pool edge"},
		{"tenants/new", fields{"index": 1}, "1 belongs to tenant tdemo"},
		{"tenants/new", fields{"index": 128}, "use 0 to 127"},
		{"tenants/new", fields{"index": -1}, "not a whole number"},
		{"tenants/new", fields{"index": 2.5}, "not a whole number"},
		{"tenants/new", fields{"index": true}, "not a whole number"},
		{"tenants/new", fields{"networks": "10.20.129.0/24"}, "overlaps a zone of tenant tdemo"},
		{"tenants/new", fields{"networks": "10.0.0.0/8"}, "overlaps a zone of tenant tdemo"},
		{"tenants/new", fields{"networks": "172.16.8.0/22"}, "overlaps a zone of tenant tdemo"},
		{"tenants/new", fields{"networks": "2001:db8::/47"}, "overlaps a zone of tenant tdemo"},
		{"tenants/new", fields{"index": 2, "networks": "10.20.130.0/23"}, "give only one of them"},
		{"tenants/new", fields{"networks": "192.0.0.0/7"}, "from /8 to /32"},
		{"tenants/new", fields{"networks": "192.168.1.5/24"}, "write 192.168.1.0/24"},
		{"tenants/new", fields{"networks": "11.0.0.0/9,12.0.0.0/9,13.0.0.0/9,14.0.0.0/9,15.0.0.0/9"}, "more than 512 reverse zones"},
		{"tenants/new", fields{"allow_update_from": "anywhere"}, "not a prefix"},
		{"tenants/new", fields{"pools": "nowhere"}, "choose one of [default edge]"},
		{"tenants/new", fields{"pools": ""}, "pools is empty"},
		{"tenants/new", fields{"entity_ids": "a b"}, "is not an ID"},
		{"tenants/new", fields{"tenant": "tdemo"}, `unknown field "tenant"`},
		{"tenants/tdemo", fields{"index": 2}, "takes zone 129.20.10.in-addr.arpa"},
		{"tenants/tdemo", fields{"index": ""}, "force=true"},
		{"tenants/tdemo", fields{"networks": "172.16.0.0/16"}, "ip6.arpa from tenant tdemo"},
		{"tenants/tdemo", fields{"pools": "default"}, "out of pool edge"},
		{"sign/nobody", fields{"csr": newCSR(t), "labels": "api"}, "there is no tenant nobody"},
	} {
		t.Run(c.cause, func(t *testing.T) { refused(t, s.Operator, c.path, c.body, c.cause) })
	}
	require.ErrorContains(t, s.Operator.Delete(t.Context(), "pools/edge"), "in use")
	_, err := s.Operator.Read(t.Context(), "delegations", [2]string{"format", "hosts"})
	require.ErrorContains(t, err, "use unbound")
	require.Equal(t, before, poll(t, s, "default", before).Version)
}

func TestWhatIsAbsentReadsAsAbsentToTheUsualClient(t *testing.T) {
	t.Parallel()
	s, _ := signingSite(t)
	for _, path := range []string{"tenants/nobody", "tenants/nobody/keys/default", "tenants/tdemo/keys/other", "pools/nowhere"} {
		_, err := s.Operator.Read(t.Context(), path)
		require.Equal(t, http.StatusNotFound, stack.Status(err), path)
		// Terraform and its like take anything but nil for "it exists".
		secret, err := s.Operator.API.Logical().ReadWithContext(t.Context(), s.Mount+"/"+path)
		require.NoError(t, err, path)
		require.Nil(t, secret, path)
	}
}

func TestOfTenantsThatRaceForANetworkOneGetsIt(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	claims := []fields{{"index": 7}, {"networks": "10.20.135.0/24"}, {"networks": "10.20.0.0/16"}}
	_, errs := together(24, func(i int) (*stack.Response, error) {
		return s.Operator.Write(t.Context(), fmt.Sprint("tenants/t", i), claims[i%len(claims)])
	})
	var winners []string
	for i, err := range errs {
		if err == nil {
			winners = append(winners, fmt.Sprint("t", i))
		} else {
			require.Equal(t, http.StatusBadRequest, stack.Status(err), "%v", err)
		}
	}
	require.Len(t, winners, 1)
	names, err := s.Operator.List(t.Context(), "tenants")
	require.NoError(t, err)
	require.Equal(t, winners, names)

	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/"+winners[0]))
	write(t, s.Operator, "tenants/next", fields{"index": 7})
}

func TestListsComeInPages(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	for _, name := range []string{"e", "b", "gone", "a", "d", "c"} {
		write(t, s.Operator, "tenants/"+name, nil)
	}
	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/gone"))
	list := func(path, after, limit string) []string {
		names, err := s.Operator.List(t.Context(), path, [2]string{"after", after}, [2]string{"limit", limit})
		require.NoError(t, err)
		return names
	}
	require.Equal(t, []string{"a", "b", "c", "d", "e"}, list("tenants", "", ""))
	require.Equal(t, []string{"a", "b"}, list("tenants", "", "2"))
	require.Equal(t, []string{"c", "d"}, list("tenants", "b", "2"))
	require.Equal(t, []string{"e"}, list("tenants", "dd", "2"))
	require.Empty(t, list("tenants", "e", "2"))
	require.Equal(t, []string{"default"}, list("pools", "", "0"))
	require.Equal(t, []string{"default"}, list("tenants/a/keys", "", "1"))
}

func TestDelegationsSendEachZoneToItsPool(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	write(t, s.Operator, "pools/edge", fields{"nameservers": "ns.example.net", "addresses": "10.20.99.31,[2001:db8::1]:5353"})
	write(t, s.Operator, "tenants/tdemo", fields{"index": 1, "pools": "default,edge"})
	write(t, s.Operator, "tenants/other", nil)

	all := read(t, s.Operator, "delegations", [2]string{"format", "unbound"}).Text("config")
	require.Equal(t, 3, strings.Count(all, fmt.Sprintf("stub-addr: 127.0.0.1@%d\n", s.DNSPort.V4().Port())))
	require.Contains(t, all, "do-not-query-localhost: no")

	edge := read(t, s.Operator, "delegations", [2]string{"pool", "edge"}).Text("config")
	require.Contains(t, edge, "name: \"129.20.10.in-addr.arpa.\"\n\tstub-addr: 10.20.99.31@53\n\tstub-addr: 2001:db8::1@5353\n")
	require.NotContains(t, edge, "other.")
	require.NotContains(t, edge, "do-not-query-localhost")
}
