package machine

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

func TestOnlyAnAbsolutePatternWithTheTypeCoversAPTR(t *testing.T) {
	addr := netip.MustParseAddr("10.20.129.5")
	mayPoint := func(key *api.Key) bool {
		return machine{publisher: &records.Publisher{}, access: session.Access{Issued: key}}.mayPoint(addr)
	}
	for pattern, want := range map[string]bool{
		"5.129.20.10.in-addr.arpa.": true, "*.129.20.10.in-addr.arpa.": true, "**.20.10.in-addr.arpa.": true,
		"**.129.20.10.in-addr.arpa.": true, "**.5.129.20.10.in-addr.arpa.": false,
		"6.129.20.10.in-addr.arpa.": false, "*.20.10.in-addr.arpa.": false, "**": false, "**.*": false,
	} {
		require.Equal(t, want, mayPoint(&api.Key{Names: []string{"web", pattern}}), pattern)
	}
	require.True(t, mayPoint(nil))
	require.True(t, mayPoint(&api.Key{}))
	require.False(t, mayPoint(&api.Key{Types: []string{"A"}}))
}

func FuzzAddressesThatAreReadReadTheSameAgain(f *testing.F) {
	f.Add("10.0.0.1/24, ::ffff:10.0.0.1 2001:DB8::1")
	f.Fuzz(func(t *testing.T, text string) {
		addrs, _ := ParseAddresses([]string{text})
		for _, addr := range addrs {
			again, err := ParseAddresses([]string{addr.String()})
			require.NoError(t, err)
			require.Equal(t, []netip.Addr{addr}, again)
		}
	})
}

func TestAMachinesCertificateHasItsNameFirstAndADefaultDirectory(t *testing.T) {
	spec := specFor(certificates.Spec{Labels: []string{"www"}}, "web.example.net.", "/state")
	require.Equal(t, []string{"web.example.net.", "www"}, spec.Labels)
	require.Equal(t, "/state/hosts/web.example.net", spec.Dir)
	require.Equal(t, "/tls", specFor(certificates.Spec{Dir: "/tls"}, "web.example.net.", "/state").Dir)
}
