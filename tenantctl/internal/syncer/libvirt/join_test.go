package libvirt

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	rpc "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/nat"
)

const macA, macB = "52:54:00:00:00:0a", "52:54:00:00:00:0b"

func domainXML(name, address, source string) string {
	return fmt.Sprintf(`<domain><name>%s</name><devices><interface><mac address='%s'/><source %s/></interface></devices></domain>`,
		name, address, source)
}

func lab(body string, leases ...rpc.NetworkDhcpLease) []networkAnswer {
	return []networkAnswer{{xml: `<network><name>lab</name><bridge name='virbr1'/>` + body + `</network>`, leases: leases}}
}

func leased(address, ip string, end int64) rpc.NetworkDhcpLease {
	return rpc.NetworkDhcpLease{Mac: rpc.OptString{address}, Ipaddr: ip, Expirytime: end, Hostname: rpc.OptString{"b"}}
}

func joined(t *testing.T, s *Source, networks []networkAnswer, domains ...string) []string {
	t.Helper()
	hosts, err := s.join(snapshot{domains: domains, networks: networks})
	require.NoError(t, err)
	var lines []string
	for _, host := range hosts {
		lines = append(lines, fmt.Sprintf("%s %s%s", host.Name, host.Addrs, host.Unknown))
	}
	return lines
}

var a = domainXML("a", macA, "network='lab'")

func TestADomainGetsTheAddressesOfItsMACOnItsNetwork(t *testing.T) {
	networks := lab(`<forward mode='route'/>
		<ip address='192.0.2.1'><dhcp><host mac='52:54:0:0:0:A' name='b' ip='192.0.2.10'/>
			<host name='b' ip='192.0.2.11'/><host mac='`+macB+`' name='b'/></dhcp></ip>
		<ip address='2001:db8::1' prefix='64'><dhcp><host id='0:3:0:1:`+macA+`' ip='2001:db8::a'/>
			<host id='0:1:0:1:1:2:3:4:`+macB+`' ip='2001:db8::b'/></dhcp></ip>`,
		leased(macA, "192.0.2.10", 9), leased(macA, "2001:db8::aa", 5), leased("52:54:00:00:00:0c", "192.0.2.12", 9),
		rpc.NetworkDhcpLease{Ipaddr: "2001:db8::c", Hostname: rpc.OptString{"b"}})
	require.Equal(t, []string{"a [192.0.2.10 2001:db8::a 2001:db8::aa]", "b [2001:db8::b]"},
		joined(t, &Source{NAT: &nat.Filter{}, EUI64: true}, networks,
			a, domainXML("b", macB, "bridge='virbr1'"), domainXML("direct", macA, "dev='eth0'")))
}

func TestADomainOnANetworkThatIsNotShownKeepsWhatItHas(t *testing.T) {
	elsewhere := domainXML("elsewhere", macA, "network='other'")
	networks := lab("", leased(macA, "192.0.2.1", 5))
	require.Equal(t, []string{`elsewhere []libvirt shows no network "other": bring that back, or detach the NIC`},
		joined(t, &Source{NAT: &nat.Filter{}}, networks, elsewhere))
	require.Empty(t, joined(t, &Source{NAT: &nat.Filter{}, Networks: []string{"lab"}}, networks, elsewhere))
}

func TestADomainThatCannotBeReadCostsOnlyItself(t *testing.T) {
	snap := snapshot{
		domains: []string{a}, networks: lab("", leased(macA, "192.0.2.1", 5)), unreadDomains: map[string]error{"b": rpc.Error{}},
	}
	hosts, err := (&Source{NAT: &nat.Filter{Wanted: nat.All}}).join(snap)
	require.ErrorAs(t, err, new(*syncer.PartialError))
	require.Equal(t, []syncer.Host{
		{Name: "a", Addrs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}},
		{Name: "b", Unknown: "libvirt cannot read this domain"},
	}, hosts)
}

func TestARunningDomainKeepsAnAddressWhoseLeaseIsMissing(t *testing.T) {
	running := strings.Replace(a, "<domain>", "<domain id='1'>", 1)
	for name, c := range map[string]struct {
		domain, old string
		leases      []rpc.NetworkDhcpLease
		kept        bool
	}{
		"no leases":          {running, "192.0.2.10", nil, true},
		"it is stopped":      {a, "192.0.2.10", nil, false},
		"it has a new lease": {running, "192.0.2.10", []rpc.NetworkDhcpLease{leased(macA, "192.0.2.11", 5)}, false},
		"another has it":     {running, "192.0.2.10", []rpc.NetworkDhcpLease{leased(macB, "192.0.2.10", 5)}, false},
		"of another network": {running, "192.0.2.200", nil, false},
	} {
		networks := lab(`<ip address='192.0.2.1' netmask='255.255.255.128'><dhcp/></ip>`, c.leases...)
		hosts, err := (&Source{NAT: &nat.Filter{Wanted: nat.All}}).join(snapshot{domains: []string{c.domain}, networks: networks})
		require.NoError(t, err)
		require.Equal(t, c.kept, hosts[0].Keeps != nil && hosts[0].Keeps(netip.MustParseAddr(c.old)), name)
	}
}

func withKcliAddress(domain, text string) string {
	metadata := `<metadata><kvirt:info xmlns:kvirt="kvirt"><kvirt:ip >` + text + `</kvirt:ip></kvirt:info></metadata>`
	return strings.Replace(domain, "<devices>", metadata+"<devices>", 1)
}

func TestKclisAddressIsReadAsPlansHaveIt(t *testing.T) {
	bridged := domainXML("a", macA, "bridge='br0'")
	for text, want := range map[string]string{
		"192.0.2.9": "[a [192.0.2.9]]", "\n  192.0.2.9/24\n  ": "[a [192.0.2.9]]", "2001:db8::9": "[a [2001:db8::9]]",
		"None": "[]", "": "[]", "dhcp": `its <kvirt:ip>, "dhcp", is no usable`, "127.0.0.1": "is no usable",
	} {
		lines := joined(t, &Source{NAT: &nat.Filter{}}, lab(""), withKcliAddress(bridged, text))
		require.Contains(t, fmt.Sprint(lines), want)
	}
	foreign := strings.Replace(withKcliAddress(bridged, "192.0.2.9"), `="kvirt"`, `="urn:other"`, 1)
	require.Empty(t, joined(t, &Source{NAT: &nat.Filter{}}, lab(""), foreign))
}

func TestOnlyAMACsNewestLeaseCounts(t *testing.T) {
	s := &Source{NAT: &nat.Filter{Wanted: nat.All}}
	leases := []rpc.NetworkDhcpLease{leased(macA, "192.0.2.1", 5), leased(macA, "192.0.2.2", 9), leased(macA, "192.0.2.3", 7)}
	require.Equal(t, []string{"a [192.0.2.2]"}, joined(t, s, lab("", leases...), a))
	require.Equal(t, []string{"a [192.0.2.4]"}, joined(t, s, lab("", append(leases, leased(macA, "192.0.2.4", 0))...), a))
}

func TestDomainsThatShareAMACAreReportedAndNotGuessed(t *testing.T) {
	why := " []a and copy share the MAC " + macA
	require.Equal(t, []string{"a" + why, "copy" + why},
		joined(t, &Source{NAT: &nat.Filter{Wanted: nat.All}}, lab("", leased(macA, "192.0.2.1", 5)), a,
			domainXML("copy", macA, "network='lab'")))
}

func TestTheForwardModeSaysWhatIsBehindNAT(t *testing.T) {
	const v6 = "2001:db8::5054:ff:fe00:a"
	for forward, want := range map[string]string{
		``:                       "a []",
		`<forward/>`:             "a [" + v6 + "]",
		`<forward mode='nat'/>`:  "a [" + v6 + "]",
		`<forward mode='open'/>`: "a [192.0.2.1 " + v6 + "]",
		`<forward mode='nat'><nat ipv6='yes'/></forward>`: "a []",
	} {
		networks := lab(forward+`<ip address='2001:db8::1' prefix='64'/><ip address='2001:db8:1::1' prefix='96'/>`,
			leased(macA, "192.0.2.1", 5))
		require.Equal(t, []string{want}, joined(t, &Source{NAT: &nat.Filter{}, EUI64: true}, networks, a), forward)
	}
}

func TestAnyPartThatCannotBeParsedFailsTheWholeRead(t *testing.T) {
	for cause, snap := range map[string]snapshot{
		"a domain's XML":  {domains: []string{a, "<domain>"}, networks: lab("")},
		"a network's XML": {domains: []string{a}, networks: lab("<ip address='x'/>")},
		`network "lab"`:   {domains: []string{a}, networks: lab("", leased(macA, "x", 1))},
		"check --network": {domains: []string{a}},
	} {
		hosts, err := (&Source{NAT: &nat.Filter{}, Networks: []string{"lab"}}).join(snap)
		require.ErrorContains(t, err, cause)
		require.Empty(t, hosts)
	}
}

func FuzzAMACReadsTheSameAloneAndInADUID(f *testing.F) {
	f.Add(macA)
	f.Add("0:3:0:1:52:54:0:0:0:A")
	f.Fuzz(func(t *testing.T, text string) {
		m, ok := parseMAC(text)
		for _, header := range []string{"0:3:0:1:", "00:01:00:01:a:b:c:d:"} {
			inside, found := macOfDUID(header + text)
			require.Equal(t, ok, found)
			require.Equal(t, m, inside)
		}
		if standard, err := net.ParseMAC(text); ok && err == nil {
			require.Equal(t, mac(standard), m)
		}
		if _, found := macOfDUID(text); found {
			require.False(t, ok)
		}
	})
}

func FuzzNoNetworkGivesAnInvalidAddress(f *testing.F) {
	f.Add(`<ip address='2001:db8::1' prefix='64'/><ip><dhcp><host mac='` + macA + `'/></dhcp></ip>`)
	f.Fuzz(func(t *testing.T, body string) {
		hosts, _ := (&Source{NAT: &nat.Filter{Wanted: nat.All}, EUI64: true}).join(snapshot{domains: []string{a}, networks: lab(body)})
		for _, host := range hosts {
			require.Equal(t, "a", host.Name)
			require.NotContains(t, host.Addrs, netip.Addr{})
		}
	})
}
