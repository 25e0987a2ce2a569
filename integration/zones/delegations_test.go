package zones_test

import (
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// hosts has a name in each kind of forward zone, with an address in each half of an IPv4 and an IPv6 network.
var hosts = map[string]string{
	"api." + own: "10.20.129.1", "www." + child: "192.168.4.1", "www." + shop: "192.168.5.1",
	"six." + own: "fd00:20:2::1", "six." + shop: "fd00:20:3::1",
}

func addressType(address string) string {
	if strings.Contains(address, ":") {
		return "AAAA"
	}
	return "A"
}

// wideSite is newSite with the zones that hosts needs.
func wideSite(t *testing.T) (*stack.Site, *stack.Tenant) {
	t.Helper()
	s, tenant := newSite(t)
	write(t, s.Operator, "tenants/tdemo", fields{"networks": "192.168.4.0/23,fd00:20:2::/47", "auto_ptr": true})
	write(t, tenant.Login, "self/zones/"+child, nil)
	write(t, tenant.Login, "self/zones/"+shop, nil)
	return s, tenant
}

func publish(t *testing.T, server netip.AddrPort, tenant *stack.Tenant) {
	t.Helper()
	for name, address := range hosts {
		tool.NSUpdate{Server: server, Key: tenant.Key}.Apply(t, "zone "+strings.SplitN(name, ".", 2)[1],
			fmt.Sprintf("update add %s 60 %s %s", name, addressType(address), address))
	}
}

func requireResolves(t *testing.T, resolver netip.AddrPort) {
	t.Helper()
	for name, address := range hosts {
		require.Equal(t, []string{address}, tool.Dig(t, resolver, name, addressType(address)).Values(), name)
		require.Equal(t, []string{name + "."}, tool.Dig(t, resolver, "-x", address).Values(), address)
	}
}

// check gives a checking program a file as its last argument, and returns what it said.
func check(t *testing.T, text, debianPackage, program string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "checked")
	require.NoError(t, stack.WriteFile(path, text))
	out, err := exec.CommandContext(t.Context(), stacktest.Tool(t, program, debianPackage), append(args, path)...).CombinedOutput()
	require.NoError(t, err, "%s\n%s", out, text)
	return string(out)
}

// resolverView validates from an anchor that nothing matches, has the built-in empty zones, and forwards all else to a
// loopback port where nothing listens.
const resolverView = `
view resolver {
    recursion yes;
    allow-recursion { 127.0.0.0/8; };
    dnssec-validation yes;
    trust-anchors { . static-ds 1 13 2 "0000000000000000000000000000000000000000000000000000000000000001"; };
    forward only;
    forwarders { 127.0.0.1 port %d; };
    %s
    %s
};`

// bindResolver may have zone statements of its own.
func bindResolver(t *testing.T, s *stack.Site, zones ...string) netip.AddrPort {
	t.Helper()
	answer := read(t, s.Operator, "delegations", "format=bind")
	require.Empty(t, check(t, "options {\n"+answer.Text("options")+"};\n"+answer.Text("config"), "bind9-utils", "named-checkconf"))
	statements := answer.Text("config") + strings.Join(zones, "\n")
	return tool.StartNamed(t, tool.NamedConfig{
		Body:  fmt.Sprintf(resolverView, stacktest.Port(t).Number(), answer.Text("options"), statements),
		Files: map[string]string{"tenants-aliases.db": answer.Text("aliases")},
	}).Addr
}

func TestEveryKindOfZoneResolvesThroughBINDAndUnboundOnAnyPort(t *testing.T) {
	t.Parallel()
	s, tenant := wideSite(t)
	publish(t, stacktest.CoreDNS(t, s, stack.CoreDNSConfig{}).Addr(), tenant)
	requireResolves(t, bindResolver(t, s))

	config := read(t, s.Operator, "delegations").Text("config")
	require.Contains(t, check(t, "server:\n\tusername: \"\"\n\tchroot: \"\"\n\tdirectory: \"\"\n"+config, "unbound",
		"unbound-checkconf"), "no errors")
	requireResolves(t, tool.Unbound(t, config))

	records := read(t, s.Operator, "delegations", "format=zone")
	require.Len(t, records.Warnings, 1)
	require.Contains(t, records.Warnings[0], "no referral can name")
	require.NotContains(t, records.Text("config"), " IN A ")
}

// parentZone is a zone file that holds the engine's records for it, and that named-checkzone has no remark on.
func parentZone(t *testing.T, s *stack.Site, parent string) string {
	t.Helper()
	text := "@ 60 SOA parent.test. hostmaster.test. 1 60 60 600 60\n@ 60 NS parent.test.\n" +
		read(t, s.Operator, "delegations", "format=zone", "parent="+parent).Text("config")
	// With -i local it looks no name up.
	require.Equal(t, "zone "+parent+"/IN: loaded serial 1\nOK\n", check(t, text, "bind9-utils", "named-checkzone", "-i", "local", parent))
	return text
}

func TestRecordsAreGroupedByParentAndLeaveOutWhatThePoolDelegates(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	write(t, s.Operator, "pools/default", fields{"addresses": "127.0.0.2,::1"})
	write(t, s.Operator, "tenants/tdemo", fields{"pools": "default,edge"})
	for zone, pools := range map[string]string{child: "default,edge", shop: "default", "eu." + shop: "edge"} {
		write(t, tenant.Login, "self/zones/"+zone, fields{"pools": pools})
	}
	records := func(parameters ...string) string {
		return read(t, s.Operator, "delegations", append(parameters, "format=zone")...).Text("config")
	}
	_, all, _ := strings.Cut(records(), "\n")
	require.Equal(t, `
; For the zone that holds 20.10.in-addr.arpa.
129.20.10.in-addr.arpa. 3600 IN NS ns1.mobile.example.net.

; For the zone that holds example.org.
shop.example.org. 3600 IN NS ns1.mobile.example.net.

; For the zone that holds mobile.example.net.
tdemo.mobile.example.net. 3600 IN NS ns1.mobile.example.net.
ns1.mobile.example.net. 3600 IN A 127.0.0.2
ns1.mobile.example.net. 3600 IN AAAA ::1

; For the zone that holds shop.example.org.
eu.shop.example.org. 3600 IN NS ns.dns.example.org.
`, all)
	owners := func(text string) []string { return regexp.MustCompile(`(?m)^\w\S*`).FindAllString(text, -1) }
	require.Equal(t, []string{shop + "."}, owners(parentZone(t, s, "example.org")))
	require.Equal(t, []string{own + "."}, owners(records("parent=example.net", "glue=false")))
	require.Equal(t, []string{"eu." + shop + ".", "ns.dns.example.org."}, owners(records("parent=example.org", "pool=edge")))
	require.Len(t, read(t, s.Operator, "delegations", "parent=example.com").Warnings, 1)
}
