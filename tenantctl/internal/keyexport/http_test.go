package keyexport

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func httpAccess() Access {
	a := access()
	a.APIURL, a.Hosts = "HTTPS://NS1.example:8443/", []string{"home"}
	return a
}

func TestEachHTTPToolGetsTheURLInItsOwnForm(t *testing.T) {
	for tool, want := range map[string]string{
		"proxmox":   "\npowerdns: tenantzone\n\turl https://ns1.example:8443/api/v1/servers/localhost\n\tkey 010.:1e30\n",
		"ddclient":  "\nserver=ns1.example:8443\nssl=yes\nlogin=010.\npassword='1e30'\nhome.a.example\n",
		"lego-pdns": "\nPDNS_API_URL='https://ns1.example:8443'\nPDNS_API_KEY='010.:1e30'\n",
	} {
		text, err := Render(tool, httpAccess())
		require.NoError(t, err)
		require.Contains(t, text, want)
		_, err = Render(tool, access())
		require.ErrorContains(t, err, "give its URL with --api-url")
	}
}

func TestDDClientUpdatesTheHostsGivenOrElseTheKeysPlainNames(t *testing.T) {
	a := httpAccess()
	a.Names, a.Hosts = []string{"@", "*.dhcp", "vpn", "x.b.example."}, nil
	a.ExpireRecordsAfter = time.Hour
	text, err := Render("ddclient", a)
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(text, "\nmax-interval=1200s\na.example\nvpn.a.example\nx.b.example\n"), text)

	a.Hosts = []string{"WWW", "www.a.example", "*.lab", "ba.example"}
	text, err = Render("ddclient", a)
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(text, "s\nwww.a.example\n*.lab.a.example\nba.example.a.example\n"), text)
}

func TestSettingsThatAnHTTPToolCouldNotUseAreRefused(t *testing.T) {
	for _, c := range []struct {
		tool, cause string
		spoil       func(*Access)
	}{
		{"ddclient", "ignores a server without a dot", func(a *Access) { a.APIURL = "http://localhost:8081" }},
		{"ddclient", "ignores a server without a dot", func(a *Access) { a.APIURL = "http://[::1]:8081" }},
		{"ddclient", "give them with --host", func(a *Access) { a.Hosts, a.Names = nil, []string{"*"} }},
		{"ddclient", "is no host name", func(a *Access) { a.Hosts = []string{"a\nserver=b.example"} }},
		{"ddclient", "in none of the key's zones", func(a *Access) { a.Hosts = []string{"c.example."} }},
		{"ddclient", "name its zone with --zone", func(a *Access) { a.Zones = nil }},
		{"ddclient", "add them to its types", func(a *Access) { a.Types = []string{"TXT"} }},
		{"proxmox", "set its expire_records_after to 0", func(a *Access) { a.ExpireRecordsAfter = time.Hour }},
		{"lego-pdns", "add TXT to its types", func(a *Access) { a.Types = []string{"A"} }},
	} {
		a := httpAccess()
		c.spoil(&a)
		_, err := Render(c.tool, a)
		require.ErrorContains(t, err, c.cause)
	}
}

func TestAURLWithMoreThanAHostAndAPortIsRefused(t *testing.T) {
	for _, text := range []string{
		"ns1.example:8443", "ftp://a.example", "https://", "https://u:p@a.example", "https://a.example/api/v1", "https://a.example?x",
		"https://a'b.example", "https://a.example:0", "https://a.example:65536", "https://[fe80::1%25eth0]", "https://*.example",
	} {
		_, err := parseAPIURL(text)
		require.ErrorContains(t, err, "--api-url must be", text)
	}
}

func FuzzAPIURL(f *testing.F) {
	f.Add("https://[2001:db8::1]:8443/")
	f.Add("http://ns1.example.")
	f.Fuzz(func(t *testing.T, text string) {
		v, err := parseAPIURL(text)
		if err != nil {
			return
		}
		require.Regexp(t, `^https?://[][a-z0-9_.:-]+$`, v.URL)
		again, err := parseAPIURL(v.URL)
		require.NoError(t, err)
		require.Equal(t, v, again)
	})
}
